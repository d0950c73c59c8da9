-- The phrases that this model found in the `textless` documents of the model that replaces it,
-- by the numbers that they have there.
SELECT place AS document_id, phrase, count
FROM (SELECT document_id, unnest(phrases) AS phrase_id, unnest(counts) AS count FROM stored_mentions)
JOIN stored_documents USING (document_id)
JOIN textless USING (id)
JOIN stored_phrases USING (phrase_id);

-- The stored documents whose text is not known.
SELECT document_id AS place, id FROM stored_documents
WHERE document_id NOT IN (SELECT document_id FROM stored_contents WHERE text IS NOT NULL);

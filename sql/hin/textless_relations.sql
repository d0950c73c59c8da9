-- Without its text, a document's facts are the triples between the entities that it mentions.
INSERT INTO stored_relations
WITH found AS (
    SELECT DISTINCT document_id, unnest(entities) AS entity_id FROM stored_mentions
    WHERE document_id NOT IN (SELECT document_id FROM stored_contents WHERE text IS NOT NULL)
)
SELECT heads.document_id, head, relation, tail, true
FROM stored_triples
JOIN found AS heads ON heads.entity_id = head
JOIN found AS tails ON tails.entity_id = tail AND tails.document_id = heads.document_id
ORDER BY ALL;

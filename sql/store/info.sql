-- The figures of `echosql info`.
WITH facts AS (SELECT map(list(name), list(value)) AS fact FROM (SELECT DISTINCT ON (name) * FROM stored_facts WHERE name IS NOT NULL))
SELECT
    fact['method'] AS method,
    fact['input'] AS input,
    TRY_CAST(fact['documents'] AS BIGINT) AS documents,
    TRY_CAST(fact['labelled_documents'] AS BIGINT) AS labelled_documents,
    TRY_CAST(fact['stale_documents'] AS BIGINT) AS stale_documents,
    (SELECT count(*) FROM stored_classes
     WHERE n_documents > 0 OR label IN (SELECT label FROM stored_names)) AS classes,
    (SELECT count(DISTINCT label) FROM stored_names) AS named_classes,
    round((SELECT sum(n_documents) FROM stored_classes) / greatest(labelled_documents, 1), 3)
        AS labels_per_document,
    (SELECT count(*) FROM stored_terms WHERE n_documents > 0) AS terms,
    (SELECT count(*) FROM stored_hierarchy) AS hierarchy_edges,
    fact['exported'] IS NOT NULL AS exported,
    TRY_CAST(fact['format'] AS BIGINT) AS format,
    (SELECT 12288 + block_size * total_blocks FROM pragma_database_size()
     WHERE database_name = 'model') AS bytes
FROM facts;

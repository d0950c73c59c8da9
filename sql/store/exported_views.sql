-- A query for each view that `export --parquet` writes: those with a comment, less what documents
-- said in their own words. Rows are sorted, so that their order shows nothing of a text's.
SELECT
    view_name AS name,
    format(
        'SELECT COLUMNS(lambda c: {}) FROM "{}" ORDER BY ALL',
        if(view_name = 'documents', 'c NOT IN (''text'', ''fields'', ''vector'')', 'true'),
        view_name
    ) AS query
FROM duckdb_views()
WHERE database_name = current_database()
    AND comment IS NOT NULL
    AND view_name NOT IN ('corrections', 'document_fields', 'document_vectors')
ORDER BY name;

-- A query for each view that `export --parquet` writes: those with a comment, less what documents
-- and their correctors said themselves. Rows are sorted, so that their order shows nothing.
SELECT
    view_name AS name,
    CASE view_name
        WHEN 'documents' THEN 'SELECT * EXCLUDE (text, fields) FROM documents'
        WHEN 'relations' THEN 'FROM relations WHERE known'
        ELSE format('FROM "{}"', view_name)
    END || ' ORDER BY ALL' AS query
FROM duckdb_views()
WHERE database_name = current_database() AND comment IS NOT NULL AND view_name <> 'corrections'
ORDER BY name;

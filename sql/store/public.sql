-- The views that users see: those with a comment.
SELECT view_name AS name
FROM duckdb_views()
WHERE database_name = current_database() AND comment IS NOT NULL
ORDER BY name;

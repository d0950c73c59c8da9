-- The indexes that a user made on some of the package's own $tables.
SELECT index_name AS name, sql
FROM duckdb_indexes()
WHERE database_name = 'model' AND schema_name = 'main' AND list_contains($tables, table_name);

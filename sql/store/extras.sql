-- Statements that drop all but the checked tables, $tables, from a copy of someone's model.
WITH objects AS (
    SELECT 1 AS turn, 'VIEW' AS kind, database_name, schema_name, view_name AS name
    FROM duckdb_views()
    UNION ALL
    SELECT 2, 'INDEX', database_name, schema_name, index_name FROM duckdb_indexes()
    UNION ALL
    SELECT 3, 'TABLE', database_name, schema_name, table_name
    FROM duckdb_tables()
    WHERE NOT list_contains($tables, table_name)
    UNION ALL
    SELECT DISTINCT 4, if(function_type = 'table_macro', 'MACRO TABLE', 'MACRO'),
        database_name, schema_name, function_name
    FROM duckdb_functions()
    WHERE NOT internal
    UNION ALL
    SELECT 5, 'SEQUENCE', database_name, schema_name, sequence_name FROM duckdb_sequences()
    UNION ALL
    SELECT 6, 'TYPE', database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal
)
SELECT turn, format('DROP {} IF EXISTS model.main."{}" CASCADE', kind, replace(name, '"', '""')) AS statement
FROM objects
WHERE database_name = 'model' AND schema_name = 'main'
UNION ALL
SELECT 0, format('DROP SCHEMA IF EXISTS model."{}" CASCADE', replace(schema_name, '"', '""'))
FROM duckdb_schemas()
WHERE database_name = 'model' AND schema_name <> 'main'
ORDER BY ALL;

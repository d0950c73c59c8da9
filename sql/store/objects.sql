-- Everything in the catalogue of the file attached as `model`, in an order in which it can be dropped.
WITH objects AS (
    SELECT 1 AS turn, 'VIEW' AS kind, database_name, schema_name, view_name AS name
    FROM duckdb_views()
    UNION ALL
    SELECT 2, 'INDEX', database_name, schema_name, index_name FROM duckdb_indexes()
    UNION ALL  -- A table with a foreign key is younger than the table that it refers to.
    SELECT 3 + 1 / table_oid, 'TABLE', database_name, schema_name, table_name FROM duckdb_tables()
    UNION ALL
    SELECT DISTINCT 5, if(function_type = 'table_macro', 'MACRO TABLE', 'MACRO'),
        database_name, schema_name, function_name
    FROM duckdb_functions()
    WHERE NOT internal
    UNION ALL
    SELECT 6, 'SEQUENCE', database_name, schema_name, sequence_name FROM duckdb_sequences()
    UNION ALL
    SELECT 7, 'TYPE', database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal
    UNION ALL
    SELECT 8, 'SCHEMA', database_name, NULL, schema_name
    FROM duckdb_schemas()
    WHERE schema_name <> 'main'
)
SELECT kind, schema_name AS schema, name
FROM objects
WHERE database_name = 'model'
ORDER BY turn, schema_name, name;

-- The tables that still have every column that they had in the database `old`, with its type.
WITH columns AS (FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid))
SELECT earlier.table_name
FROM (FROM columns WHERE database_name = 'old' AND schema_name = 'main') AS earlier
LEFT JOIN (FROM columns WHERE database_name = 'model') AS later
    USING (table_name, column_name, data_type)
WHERE list_contains($checked, earlier.table_name)
GROUP BY ALL
HAVING count(later.table_oid) = count(*)
ORDER BY ALL;

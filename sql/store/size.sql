-- About how many values the model's tables hold. A document's lists count as 40.
SELECT coalesce(sum(estimated_size * if(table_name = 'stored_documents', 40, column_count)), 0)::BIGINT AS n_values
FROM duckdb_tables()
WHERE database_name = 'model';

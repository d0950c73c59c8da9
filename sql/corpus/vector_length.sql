-- The length of the documents' vectors, which all share it; no row if none has one.
SELECT len(vector) AS length FROM stored_contents WHERE vector IS NOT NULL LIMIT 1;

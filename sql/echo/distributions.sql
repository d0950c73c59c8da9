-- Section 3.4: the score distributions. DuckDB skips the row groups whose range of values misses
-- a filter, so the sort order is the index for the counts of equation 6.
DELETE FROM stored_distributions;
INSERT INTO stored_distributions
SELECT class_id, score, member, document_id
FROM entries
ORDER BY class_id, score, document_id;

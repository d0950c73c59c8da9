-- How many values the tables hold that scoring loads.
SELECT
    (SELECT count(*) FROM stored_connections) AS connections,
    (SELECT count(*) FROM stored_distributions) AS distributions,
    (SELECT 4000 * count(*) FROM stored_arrays) AS array_bytes;

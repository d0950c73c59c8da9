-- How large an imported base is.
SELECT
    (SELECT count(*) FROM entities) AS entities,
    (SELECT count(*) FROM aliases WHERE prior > 0) AS aliases,
    (SELECT count(*) FROM triples) AS triples;

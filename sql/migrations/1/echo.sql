-- Fills the echo tables of format 2 that differ from format 1's, which are in the database `old`.
DELETE FROM stored_ranker;  -- It comes back by name, in methods/echo/migration.py.

INSERT INTO stored_settings
SELECT *, 'tuned'
FROM (VALUES ('lemmas', 'none'), ('shortlist', '64'))
WHERE EXISTS (FROM stored_facts WHERE name = 'method' AND value = 'ranked');

-- The ranked method now keeps only the connections that it uses, which format 1 stored twice.
DELETE FROM stored_connections
WHERE EXISTS (FROM stored_facts WHERE name = 'method' AND value = 'ranked');
INSERT INTO stored_connections
SELECT unnest(classes) AS class_id, term_id, unnest(masses) AS mass
FROM old.stored_strong_connections
ORDER BY term_id, class_id;

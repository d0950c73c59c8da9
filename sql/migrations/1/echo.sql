-- Fills the echo tables of format 2 that differ from format 1's, which are in the database `old`.
DELETE FROM stored_ranker;  -- It comes back by name, in methods/echo/migration.py.

INSERT INTO stored_settings
SELECT *, 'tuned'
FROM (VALUES ('lemmas', 'none'), ('shortlist', '64'))
WHERE EXISTS (FROM stored_facts WHERE name = 'method' AND value = 'ranked');

-- Fills the hin tables of format 2 that differ from format 1's, which are in the database `old`.
-- With no text to learn from, the lexicon has only the names of the commonest relations.
INSERT INTO stored_lexicon
SELECT DISTINCT ON (cue) 'between, head first', lower(replace(relation, '_', ' ')) AS cue, relation, 2
FROM (SELECT relation FROM stored_triples GROUP BY relation ORDER BY count(*) DESC, relation LIMIT 400)
ORDER BY cue, relation;

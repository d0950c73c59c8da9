-- World knowledge specification: the part of a base that the aliases with these `keys` reach.
CREATE TEMP TABLE senses AS
SELECT entity, alias, prior, cased, key,
    dense_rank() OVER (PARTITION BY key ORDER BY prior DESC, entity) AS place
FROM aliases SEMI JOIN keys USING (key)
WHERE prior > 0
QUALIFY place <= $most_senses;

CREATE TEMP TABLE reached AS SELECT DISTINCT entity FROM senses;
-- Walks start from each alias's likeliest senses.
CREATE TEMP TABLE frontier AS SELECT DISTINCT entity FROM senses WHERE place <= $walking_senses;

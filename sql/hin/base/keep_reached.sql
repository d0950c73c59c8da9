-- What a model keeps of a base that it takes in part. An entity that the corpus does not mention
-- keeps an alias only if it is that alias's likeliest sense in the whole base.
CREATE TEMP TABLE kept_entities AS FROM entities SEMI JOIN reached USING (entity);
CREATE TEMP TABLE kept_types AS FROM types SEMI JOIN reached USING (entity);
CREATE TEMP TABLE kept_triples AS
FROM triples
WHERE head IN (SELECT entity FROM reached) AND tail IN (SELECT entity FROM reached);

CREATE TEMP TABLE kept_aliases AS
WITH theirs AS MATERIALIZED (
    SELECT entity, alias, prior, cased, key FROM aliases SEMI JOIN reached USING (entity)
), unmentioned AS (
    FROM theirs ANTI JOIN senses USING (key)
), likeliest AS (
    SELECT key, max(prior) AS prior FROM aliases SEMI JOIN unmentioned USING (key) GROUP BY key
)
SELECT entity, alias, prior, cased, key FROM senses
UNION ALL
FROM unmentioned SEMI JOIN likeliest USING (key, prior)
UNION ALL
FROM theirs WHERE prior = 0;

-- Joins the spellings that have the same words into phrases, with priors that sum to 1.
-- Text with a capital may mean any of them; a lone lower-case word, only those that are not cased.
INSERT INTO stored_phrases
WITH spellings AS MATERIALIZED (
    SELECT entity_id, alias, prior, cased, key FROM given_aliases JOIN numbered USING (entity)
), phrases AS (
    SELECT key, cased, arg_min(alias, (prior = 0, alias)) AS phrase FROM spellings GROUP BY ALL
), senses AS (
    SELECT phrase, phrases.cased, entity_id, max(prior) AS prior
    FROM phrases
    JOIN spellings ON spellings.key = phrases.key AND (phrases.cased OR NOT spellings.cased)
    GROUP BY ALL
), grouped AS (
    SELECT phrase, cased, list_sort(list({'less': -prior, 'entity': entity_id})) AS ranked
    FROM senses
    GROUP BY ALL
), split AS (
    SELECT phrase, cased, [sense.entity FOR sense IN ranked] AS entities,
        [-sense.less FOR sense IN ranked] AS priors
    FROM grouped
    UNION ALL
    SELECT phrase, false, [], [] FROM stops
)
SELECT row_number() OVER (ORDER BY phrase) - 1 AS phrase_id, phrase, cased, entities,
    list_transform(priors, lambda prior: if(prior > 0, greatest(round(prior / total, 4), 0.0001), 0))
FROM (SELECT *, list_sum(priors) AS total FROM split)
ORDER BY phrase_id;

DROP TABLE numbered;
DROP TABLE typed;

-- How a knowledge base writes its aliases: the shares of those with letters that end like a
-- plural and that have a capital, and the share of single words that are all capitals.
SELECT
    coalesce(avg((alias LIKE '%s' AND alias NOT LIKE '%ss')::INTEGER), 0) AS plural,
    -- Wikidata and Freebase have capitals nearly throughout because they hold proper names.
    coalesce(avg((alias <> lower(alias) AND NOT regexp_full_match(entity, 'Q\d+|/m/.*'))::INTEGER), 0)
        AS capitalised,
    coalesce(avg((alias = upper(alias))::INTEGER) FILTER (NOT contains(alias, ' ')), 0) AS upper
FROM given_aliases
WHERE NOT alias[1] BETWEEN '0' AND '9';

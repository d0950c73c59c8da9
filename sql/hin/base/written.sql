-- Every way of writing each entity. An alias also goes without its qualifier, in brackets or after
-- a comma, at a lower prior. `is_typed` tells a number that is a value from one that is a title.
CREATE TEMP TABLE written AS
WITH shortened AS (
    SELECT entity, alias, prior FROM given_aliases
    UNION ALL
    SELECT entity, trim(split_part(alias, '(', 1), ' "_'), prior / 2 FROM given_aliases
    WHERE alias LIKE '_%(%)'
    UNION ALL
    SELECT entity, split_part(alias, ', ', 1), prior / 4 FROM given_aliases
    WHERE contains(split_part(alias, '(', 1), ', ')
)
SELECT entity, alias, prior, false AS is_typed FROM shortened WHERE NOT alias[1] BETWEEN '0' AND '9'
UNION ALL
SELECT entity, alias, prior, entity IN (SELECT entity FROM types) FROM shortened
WHERE alias[1] BETWEEN '0' AND '9';
DROP TABLE given_aliases;

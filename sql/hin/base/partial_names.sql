-- Parts of the kept entities' proper names, which may stand for them where a link bears that out:
-- a name's first or last word, the name without its last word, and its initials.
SELECT DISTINCT entity, alias, 0::DOUBLE AS prior, false AS is_typed
FROM (
    SELECT entity, unnest([
        words[1],
        words[-1],
        array_to_string(words[:-2], ' '),
        array_to_string(words[2:], ' '),
        array_to_string([word[1] FOR word IN words IF word[1] <> lower(word[1])], '')
    ]) AS alias
    FROM (
        SELECT entity, string_split(trim(regexp_extract(name, '^[^(,]*')), ' ') AS words
        FROM kept_entities
    )
    WHERE len(words) BETWEEN 2 AND 6 AND words[1][1] <> lower(words[1][1])
)
WHERE alias[1] <> lower(alias[1]);

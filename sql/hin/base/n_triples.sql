-- Statements from the lines of an N-Triples file, each cut into `subject`, `predicate` and `rest`.
SELECT
    subject,
    predicate,
    CASE
        WHEN starts_with(rest, '<') THEN substr(split_part(rest, '>', 1), 2)
        WHEN NOT quoted THEN regexp_extract(rest, '^\S*[^\s.]')
        WHEN NOT contains(rest, '\') THEN split_part(rest, '"', 2)
        ELSE array_to_string([
            CASE
                WHEN part[1] <> '\' THEN part
                WHEN len(part) > 2 THEN try(chr(('0x' || part[3:])::INTEGER))
                ELSE translate(part[2], 'tnrbf', '     ')
            END
            FOR part IN regexp_extract_all(
                regexp_extract(rest, '^"((?:[^"\\]|\\.)*)', 1), '\\u.{4}|\\U.{8}|\\.|[^\\]+'
            )
        ], '')
    END AS object,
    if(quoted AND contains(rest, '"@'), regexp_extract(rest, '"@([\w-]+)[^"]*$', 1), '') AS language,
    CASE
        WHEN quoted THEN if(contains(rest, '"^^<'), regexp_extract(rest, '"\^\^<([^>]*)', 1), '')
        WHEN literal AND rest[1] NOT IN ('t', 'f') THEN 'xsd#decimal'
        ELSE ''
    END AS datatype,
    literal
FROM (
    SELECT *, starts_with(rest, '"') AS quoted,
        NOT (starts_with(rest, '<') OR starts_with(rest, '_')) AS literal
    FROM lines
);

-- The characters that words are made of, as ranges that share a shift to lower case.
-- The table comes from DuckDB so that the tokeniser and the SQL macros agree.
WITH points AS (
    SELECT range::INTEGER AS point FROM range(1, 55296)
    UNION ALL SELECT range::INTEGER FROM range(63744, 212992)
    UNION ALL SELECT range::INTEGER FROM range(917760, 918000)
),
letters AS (
    SELECT
        point,
        unicode(lower(chr(point))) - point AS shift,
        regexp_matches(
            chr(point), '[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]'
        ) AS unspaced
    FROM points
    WHERE regexp_matches(chr(point), '[\p{L}\p{M}\p{N}]')
),
runs AS (
    SELECT *, point - row_number() OVER (PARTITION BY shift, unspaced ORDER BY point) AS run
    FROM letters
)
SELECT min(point) AS first, max(point) AS last, shift, unspaced
FROM runs
GROUP BY shift, unspaced, run
ORDER BY first;

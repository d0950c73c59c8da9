-- What every model shows of its corpus, by labels, terms and ids rather than internal numbers.
CREATE VIEW documents AS
SELECT
    id, length, len(terms) AS n_terms, len(classes) AS n_labels, text,
    coalesce(weight, 1) AS weight,
    map_from_entries([
        (_name, [_field.value FOR _field IN fields IF _field.name = _name])
        FOR _name IN list_sort(list_distinct([_field.name FOR _field IN fields]))
    ]) AS fields
FROM stored_documents
LEFT JOIN stored_contents USING (document_id);
COMMENT ON VIEW documents IS 'The training documents. Empty in an exported model.';
COMMENT ON COLUMN documents.id IS 'The id that was given, as text, or else auto-ROW-HASH.';
COMMENT ON COLUMN documents.length IS 'Tokens, or the sum of the feature values.';
COMMENT ON COLUMN documents.n_terms IS 'Distinct terms.';
COMMENT ON COLUMN documents.text IS 'Exactly as read; null where it is not known.';
COMMENT ON COLUMN documents.weight IS 'How much the document counts.';
COMMENT ON COLUMN documents.fields IS 'Each field''s values, as text: fields[''year''] is a list.';

CREATE VIEW corrections AS
SELECT id, time, old_labels, new_labels FROM stored_corrections ORDER BY position;
COMMENT ON VIEW corrections IS 'What people have corrected or confirmed, oldest first. Empty in an exported model.';
COMMENT ON COLUMN corrections.time IS 'In UTC.';
COMMENT ON COLUMN corrections.old_labels IS 'Those that the model held for the text or, if it held none, predicted.';

CREATE VIEW document_labels AS
SELECT id, label
FROM (SELECT id, unnest(classes) AS class_id FROM stored_documents)
JOIN stored_classes USING (class_id);
COMMENT ON VIEW document_labels IS 'A row for each label of each training document.';

CREATE VIEW document_terms AS
SELECT id, term, count
FROM (
    SELECT id, unnest(terms) AS term_id, unnest(coalesce(amounts, counts::FLOAT[])) AS count
    FROM stored_documents
)
JOIN stored_terms USING (term_id);
COMMENT ON VIEW document_terms IS 'How often each term occurs in each training document.';

CREATE VIEW classes AS
SELECT label, name, n_documents, notation, description
FROM stored_classes
LEFT JOIN (SELECT label, arg_min(name, position) AS name FROM stored_names GROUP BY label)
    USING (label)
LEFT JOIN (SELECT label, arg_min(notation, position) AS notation FROM stored_notations GROUP BY label)
    USING (label)
LEFT JOIN (SELECT label, arg_min(description, position) AS description FROM stored_descriptions GROUP BY label)
    USING (label)
WHERE n_documents > 0 OR name IS NOT NULL OR description IS NOT NULL;
COMMENT ON VIEW classes IS 'Every class that has a training document, a name or a description.';
COMMENT ON COLUMN classes.name IS 'In the model''s language, if it has one there; see the view names for all.';

CREATE VIEW names AS SELECT label, name, nullif(language, '') AS language, kind FROM stored_names;
COMMENT ON VIEW names IS 'Every name of every class, in every language.';
COMMENT ON COLUMN names.kind IS 'preferred, alternative or hidden.';

CREATE VIEW terms AS SELECT term, n_documents FROM stored_terms WHERE n_documents > 0;
COMMENT ON VIEW terms IS 'The vocabulary: words with their case folded, or feature numbers.';
COMMENT ON COLUMN terms.n_documents IS 'Training documents that have the term.';

CREATE VIEW hierarchy AS SELECT parent, child FROM stored_hierarchy;
COMMENT ON VIEW hierarchy IS 'The edges between labels. A child may have several parents.';

CREATE VIEW settings AS
SELECT name, value, 'given' AS source FROM stored_facts WHERE name = 'method'
UNION ALL
SELECT name, value, source FROM stored_settings;
COMMENT ON VIEW settings IS 'The method and its settings.';
COMMENT ON COLUMN settings.source IS 'given (kept at every refit), tuned (chosen again at every refit) or default.';

-- The tokeniser, by the model's own rules. `_folded` spells each character as its kind asks, with
-- chr(1) before an unspaced one and a space for what separates words. ASCII goes by whole runs.
CREATE MACRO tokens(text) AS TABLE
WITH _rules AS (
    SELECT
        coalesce(string_agg(chr(_point::INTEGER), '' ORDER BY _point), '') AS _narrow,
        coalesce(string_agg(chr(_point::INTEGER + _shift), '' ORDER BY _point), '') AS _wide,
        (SELECT if(bool_or(c.kind = 'sign'), '[^a-z0-9\n+#]+', '[^a-z0-9\n]+') FROM stored_characters c) AS _gaps
    FROM (SELECT unnest(range(c.first, c.last + 1)) AS _point, c.shift AS _shift FROM stored_characters c WHERE c.kind = 'widened')
),
_ranges AS (
    SELECT
        unnest(range(c.first // 64, c.last // 64 + 1)) AS _page,
        c.first AS _first, c.last AS _last, c.kind AS _kind, c.shift AS _shift, c.spelling AS _spelling
    FROM stored_characters c
),
_split AS (
    SELECT
        regexp_extract_all(nfc_normalize(translate(text::VARCHAR, _narrow, _wide)), '[[:ascii:]]+|[^[:ascii:]]') AS _list,
        _gaps
    FROM _rules
),
_pieces AS (SELECT unnest(_list) AS _piece, unnest(range(len(_list))) AS _place, _gaps FROM _split),
_spelled AS (
    SELECT _place, _piece, _gaps, _kind, coalesce(_spelling, chr(unicode(_piece) + _shift)) AS _letters
    FROM _pieces
    LEFT JOIN _ranges ON _page = unicode(_piece) // 64 AND unicode(_piece) BETWEEN _first AND _last
),
_folded AS (
    SELECT ltrim(string_agg(
        CASE
            WHEN unicode(_piece) < 128 THEN regexp_replace(lower(_piece), _gaps, ' ', 'g')
            WHEN _kind IN ('unspaced', 'widened') THEN chr(1) || _letters
            WHEN _kind = 'symbol' THEN ' ' || _letters || ' '
            ELSE coalesce(_letters, ' ')
        END, '' ORDER BY _place
    ), e' \n+#') AS _all
    FROM _spelled
),
_parts AS (
    SELECT
        unnest([split_part(_all, e'\n', 1), substr(_all, length(split_part(_all, e'\n', 1)) + 1)]) AS _part,
        unnest([regexp_matches(_all, '\n[ \n+#]*[^ \n+#]'), false]) AS _in_head
    FROM _folded
),
_runs AS (
    SELECT unnest(regexp_extract_all(_part, '(?:\x01.)+|[^ \n\x01+#]#|[^ \n\x01+#]+(?:\+\+)?')) AS _run, _in_head
    FROM _parts
),
_tokens AS (
    SELECT
        unnest(CASE
            WHEN starts_with(_run, chr(1))
            THEN regexp_extract_all(_run, '..') || regexp_extract_all(_run, '....') || regexp_extract_all(_run[3:], '....')
            ELSE [_run]
        END) AS _token,
        _in_head
    FROM _runs
)
SELECT replace(_token, chr(1), '') AS term, count(*) AS count, bool_or(_in_head) AS in_head
FROM _tokens
GROUP BY ALL;
COMMENT ON MACRO TABLE tokens IS 'The terms of a text with their counts, known to the model or not. in_head marks those in the first of several lines.';

-- The corpus of format 1 had no text, languages or corrections, and two kinds of character.
INSERT INTO stored_characters BY NAME
SELECT first, last, if(unspaced, 'unspaced', 'letter') AS kind, shift FROM old.stored_characters;

UPDATE stored_names SET language = '', kind = if(position = shown, 'preferred', 'alternative')
FROM (SELECT label, min(position) AS shown FROM old.stored_names GROUP BY label) AS firsts
WHERE stored_names.label = firsts.label;

-- `learn` appended the documents that it changed, and counted them as stale.
SET VARIABLE last_trained = (
    SELECT (SELECT max(rowid) FROM old.stored_documents) - max(TRY_CAST(value AS BIGINT))
    FROM old.stored_facts
    WHERE name = 'stale_documents'
);
INSERT INTO stored_documents BY NAME
SELECT
    * EXCLUDE (annotations, counts, has_text),
    if(has_text, counts, NULL) AS counts,
    if(has_text, NULL, counts) AS amounts,
    stored_documents.rowid > getvariable('last_trained') AS learned
FROM old.stored_documents,
    (SELECT count(*) = 0 AS has_text FROM old.stored_facts WHERE name = 'input' AND value = 'features')
ORDER BY stored_documents.rowid;

INSERT INTO stored_facts
SELECT 'language', value FROM old.stored_settings WHERE name = 'language' AND value IS NOT NULL
UNION ALL
SELECT 'model_id', md5(concat(
    (SELECT string_agg(name || '=' || value, ';' ORDER BY name) FROM old.stored_facts),
    (SELECT string_agg(label || '=' || n_documents, ';' ORDER BY class_id) FROM old.stored_classes)
));

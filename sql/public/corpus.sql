-- What every model shows of its corpus, by labels, terms and ids rather than internal numbers.
CREATE VIEW documents AS
SELECT id, length, len(terms) AS n_terms, len(classes) AS n_labels FROM stored_documents;
COMMENT ON VIEW documents IS 'The training documents, without their text. Empty in an exported model.';
COMMENT ON COLUMN documents.id IS 'The id that was given, as text, or else auto-ROW-HASH.';
COMMENT ON COLUMN documents.length IS 'Tokens, or the sum of the feature values.';
COMMENT ON COLUMN documents.n_terms IS 'Distinct terms.';

CREATE VIEW document_labels AS
SELECT id, label
FROM (SELECT id, unnest(classes) AS class_id FROM stored_documents)
JOIN stored_classes USING (class_id);
COMMENT ON VIEW document_labels IS 'A row for each label of each training document.';

CREATE VIEW document_terms AS
SELECT id, term, count
FROM (SELECT id, unnest(terms) AS term_id, unnest(counts) AS count FROM stored_documents)
JOIN stored_terms USING (term_id);
COMMENT ON VIEW document_terms IS 'How often each term occurs in each training document.';

CREATE VIEW classes AS
SELECT label, name, n_documents
FROM stored_classes
LEFT JOIN (SELECT label, arg_min(name, position) AS name FROM stored_names GROUP BY label)
    USING (label)
WHERE n_documents > 0 OR name IS NOT NULL;
COMMENT ON VIEW classes IS 'Every class that has a training document or a name.';
COMMENT ON COLUMN classes.name IS 'The first of its names; see the view names for all.';

CREATE VIEW names AS SELECT label, name FROM stored_names;
COMMENT ON VIEW names IS 'Every name of every class.';

CREATE VIEW terms AS SELECT term, n_documents FROM stored_terms WHERE n_documents > 0;
COMMENT ON VIEW terms IS 'The vocabulary: words in lower case, or feature numbers.';
COMMENT ON COLUMN terms.n_documents IS 'Training documents that have the term.';

CREATE VIEW hierarchy AS SELECT parent, child FROM stored_hierarchy;
COMMENT ON VIEW hierarchy IS 'The edges between labels. A child may have several parents.';

CREATE VIEW settings AS
SELECT name, value, 'given' AS source FROM stored_facts WHERE name = 'method'
UNION ALL
SELECT name, value, source FROM stored_settings;
COMMENT ON VIEW settings IS 'The method and its settings.';
COMMENT ON COLUMN settings.source IS 'given (kept at every refit), tuned (chosen again at every refit) or default.';

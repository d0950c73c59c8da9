-- The knowledge base and the network of a HIN model, by name.

CREATE VIEW entities AS SELECT entity, name FROM stored_entities;
COMMENT ON VIEW entities IS 'The knowledge base''s entities.';

CREATE VIEW aliases AS
SELECT entity, phrase AS alias, prior
FROM (SELECT phrase, unnest(entities) AS entity_id, unnest(priors) AS prior FROM stored_phrases)
JOIN stored_entities USING (entity_id);
COMMENT ON VIEW aliases IS 'The phrases that text can match, each with P(entity | alias). One of prior 0 counts only where a link bears it out.';

CREATE VIEW types AS
SELECT entity, type, is_domain
FROM (SELECT entity, unnest(types) AS type_id FROM stored_entities)
JOIN stored_types USING (type_id);
COMMENT ON VIEW types IS
    'Each entity''s types. Domains are the network''s node types; subtypes serve the filters.';

CREATE VIEW triples AS
SELECT heads.entity AS head, relation, tails.entity AS tail
FROM stored_triples
JOIN stored_entities AS heads ON heads.entity_id = stored_triples.head
JOIN stored_entities AS tails ON tails.entity_id = stored_triples.tail;
COMMENT ON VIEW triples IS 'The knowledge base''s relations between entities.';

CREATE VIEW mentions AS
SELECT id, phrase AS alias, entity, name, count
FROM (
    SELECT document_id, unnest(phrases) AS phrase_id, unnest(entities) AS entity_id,
        unnest(counts) AS count
    FROM stored_mentions
)
JOIN stored_documents USING (document_id)
JOIN stored_phrases USING (phrase_id)
JOIN stored_entities USING (entity_id);
COMMENT ON VIEW mentions IS
    'The aliases found in each training document, with the entity that the filter chose.';

CREATE VIEW relations AS
SELECT id, heads.entity AS head, heads.name AS head_name, relation,
    tails.entity AS tail, tails.name AS tail_name, known
FROM stored_relations
JOIN stored_documents USING (document_id)
JOIN stored_entities AS heads ON heads.entity_id = stored_relations.head
JOIN stored_entities AS tails ON tails.entity_id = stored_relations.tail;
COMMENT ON VIEW relations IS
    'The facts that the parser read in each training document. Those that the knowledge base lacks are not known.';

CREATE VIEW lexicon AS
SELECT cue AS phrase, place, relation, weight FROM stored_lexicon WHERE relation IS NOT NULL;
COMMENT ON VIEW lexicon IS
    'What a phrase, a word''s stem or a type says for a relation, by its place in a fact.';

CREATE VIEW edges AS
WITH domains AS (
    SELECT entity, type FROM types WHERE is_domain
), links AS (
    FROM triples
    UNION ALL
    SELECT head, relation, tail FROM relations WHERE NOT known GROUP BY ALL HAVING count(*) > 1
), words AS (
    SELECT term
    FROM stored_features JOIN stored_meta_paths USING (path_id)
    JOIN stored_terms ON term_id = middle
    WHERE kind = 'words'
)
SELECT id AS source, 'document' AS source_type, 'contains' AS relation,
    term AS target, 'word' AS target_type, count::DOUBLE AS weight
FROM document_terms SEMI JOIN words USING (term)
UNION ALL
SELECT id, 'document', 'mentions', entity, type, sum(count)::DOUBLE
FROM mentions JOIN domains USING (entity)
GROUP BY id, entity, type
UNION ALL
SELECT head, heads.type, relation, tail, tails.type, 1.0
FROM links
JOIN domains AS heads ON heads.entity = head
JOIN domains AS tails ON tails.entity = tail
SEMI JOIN (
    SELECT head, tail FROM links SEMI JOIN mentions ON entity = head
    UNION ALL
    SELECT head, tail FROM links SEMI JOIN mentions ON entity = tail
) USING (head, tail);
COMMENT ON VIEW edges IS
    'The network: documents to words and entities, the triples of the entities mentioned, and new facts that several documents state. An entity of several domains has an edge for each.';

CREATE VIEW nodes AS
WITH ends AS (
    SELECT source AS node, source_type AS type, source_type <> 'document' AS is_entity FROM edges
    UNION
    SELECT target, target_type, relation <> 'contains' FROM edges
    UNION
    SELECT id, 'document', false FROM stored_documents
)
SELECT node, type, CASE WHEN is_entity THEN name ELSE node END AS name
FROM ends LEFT JOIN entities ON entity = node;
COMMENT ON VIEW nodes IS 'The network''s nodes. The type is document, word, or an entity''s domain.';

CREATE VIEW network_schema AS
SELECT source_type, relation, target_type, count(*) AS n_edges FROM edges GROUP BY ALL;
COMMENT ON VIEW network_schema IS 'The kinds of edge between the types of node.';

CREATE VIEW meta_paths AS
SELECT meta_path, kind, weight, laplacian_score, n_documents FROM stored_meta_paths;
COMMENT ON VIEW meta_paths IS
    'The meta-paths that the model uses, with their weights. D is a document, W a word and E an entity of any domain. A low Laplacian score is good.';

-- The knowledge base. Entities, types and phrases are numbered from 0 without gaps.
CREATE TABLE stored_entities (entity_id INTEGER, entity VARCHAR, name VARCHAR, types INTEGER[]);
-- Domains come first, so that a domain's number is its type's.
CREATE TABLE stored_types (type_id INTEGER, type VARCHAR, is_domain BOOLEAN);
CREATE TABLE stored_triples (head INTEGER, relation VARCHAR, tail INTEGER);
-- Aliases of the same words are one phrase. A cased phrase matches only text that has a capital.
-- A prior of 0 marks a tentative sense, which counts only where a link bears it out.
-- A phrase without entities is a stop word: it keeps its words from matching anything else.
CREATE TABLE stored_phrases (
    phrase_id INTEGER, phrase VARCHAR, cased BOOLEAN, entities INTEGER[], priors FLOAT[]
);
-- The file of `echosql kb`, if the tables above hold only the part of it that the corpus reaches.
CREATE TABLE stored_origin (path VARCHAR, fingerprint VARCHAR);

-- Grounding: the entity that the filter chose for each phrase of each document.
CREATE TABLE stored_mentions (
    document_id INTEGER, phrases INTEGER[], entities INTEGER[], counts INTEGER[]
);
-- The facts that the parser read in each document. `known` says whether the base has the triple.
CREATE TABLE stored_relations (
    document_id INTEGER, head INTEGER, relation VARCHAR, tail INTEGER, known BOOLEAN
);
-- What each cue says for each relation or, where that is null, for there being any.
CREATE TABLE stored_lexicon (place VARCHAR, cue VARCHAR, relation VARCHAR, weight FLOAT);
CREATE TABLE stored_type_context (type_id INTEGER, weight DOUBLE);

-- Nodes are the terms and then the entities. A feature counts a document's walks along a
-- meta-path to one middle node or, where that is -1, to any training document. Its walks start at
-- `sources`, each worth `forth`, and on an odd path return from `sources`, each worth `back`.
-- In a model without odd paths, `back` is not read, and may be null.
CREATE TABLE stored_meta_paths (
    path_id INTEGER,
    meta_path VARCHAR,
    kind VARCHAR,
    weight DOUBLE,
    laplacian_score DOUBLE,
    n_documents INTEGER
);
CREATE TABLE stored_features (
    feature_id INTEGER,
    path_id INTEGER,
    middle INTEGER,
    sources INTEGER[],
    forth FLOAT[],
    back FLOAT[]
);

-- One machine for each class that has documents. Lists of weights are in the machines' order.
CREATE TABLE stored_machines (machine_id INTEGER, class_id INTEGER, bias DOUBLE);
CREATE TABLE stored_decision (slope DOUBLE, intercept DOUBLE, threshold DOUBLE, most INTEGER);
CREATE TABLE stored_feature_weights (feature_id INTEGER, weights FLOAT[]);

-- The corpus path of `hin`: the background's principal axes, in 8 bits a value.
CREATE TABLE stored_axes (axis_id INTEGER, centre DOUBLE, scale DOUBLE, weights FLOAT[]);
CREATE TABLE stored_loadings (feature_id INTEGER, scale FLOAT, loadings TINYINT[]);

-- The documents that a KnowSim kernel compares new ones with.
CREATE TABLE stored_support (
    support_id INTEGER, nodes INTEGER[], counts FLOAT[], weights DOUBLE[]
);

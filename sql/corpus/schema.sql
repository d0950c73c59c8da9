-- The tables that every model has. Terms, classes and documents are numbered from 0 without gaps.
CREATE TABLE stored_facts (name VARCHAR, value VARCHAR);
CREATE TABLE stored_settings (name VARCHAR, value VARCHAR, source VARCHAR);

-- The rules by which the model splits text, as ranges of code points. Any other character separates
-- words. A character is folded to `spelling` or, where that is null, moved by `shift`. Its kind is:
--   letter    part of a word
--   unspaced  a term, and another with each neighbour of its kind
--   widened   replaced by its folded form before the text is composed (half-width kana)
--   symbol    a term by itself, as an emoji is
--   sign      part of a word as ++ after it, or as # after a single letter
--   ignored   as if it were not there, as a soft hyphen is
CREATE TABLE stored_characters (
    first INTEGER, last INTEGER, kind VARCHAR, shift INTEGER, spelling VARCHAR
);

-- A fresh fit numbers the terms by how many documents have them, and then by a hash.
CREATE TABLE stored_terms (
    term_id INTEGER,
    term VARCHAR USING COMPRESSION uncompressed,  -- A look-up scans it in a third of the time.
    n_documents INTEGER
);

CREATE TABLE stored_classes (class_id INTEGER, label VARCHAR, n_documents INTEGER);
-- A label's first name, description and notation are those shown. A language may be empty.
CREATE TABLE stored_names (
    position INTEGER, label VARCHAR, name VARCHAR, language VARCHAR, kind VARCHAR
);
CREATE TABLE stored_descriptions (
    position INTEGER, label VARCHAR, description VARCHAR, language VARCHAR
);
CREATE TABLE stored_notations (position INTEGER, label VARCHAR, notation VARCHAR);
CREATE TABLE stored_related (position INTEGER, label VARCHAR, other VARCHAR);
CREATE TABLE stored_hierarchy (position INTEGER, parent VARCHAR, child VARCHAR, implied BOOLEAN);
CREATE TABLE stored_retired (label VARCHAR, replacement VARCHAR);

-- Terms stand in order of first appearance, and the first `head` of them are in the first line.
CREATE TABLE stored_documents (
    document_id INTEGER,
    id VARCHAR,
    length DOUBLE,
    head INTEGER,
    terms INTEGER[],
    counts INTEGER[],  -- In a third of the bytes of floats. Null for numbered features.
    classes INTEGER[],
    weight FLOAT,  -- Null means 1.
    learned BOOLEAN,  -- `learn` brought it, first labelled it or replaced it.
    random BOOLEAN,  -- `pick` drew it at random (true) or chose it (false).
    amounts FLOAT[]  -- The values of numbered features.
);

-- What the documents' counts derive from. A document of which nothing is known has no row.
CREATE TABLE stored_contents (
    document_id INTEGER,
    text VARCHAR USING COMPRESSION uncompressed,  -- Written in a third of the time.
    fields STRUCT(name VARCHAR, value VARCHAR)[],
    vector FLOAT[]
);

-- People's decisions, oldest first. Before one, its document `was` 'labelled', with `old_labels`,
-- or 'unlabelled' or 'absent'. Then `old_labels` are those held for its text under another id or,
-- failing that, those that the model predicted.
CREATE TABLE stored_corrections (
    position INTEGER,
    id VARCHAR,
    time TIMESTAMP,
    old_labels VARCHAR[],
    new_labels VARCHAR[],
    confidence FLOAT,  -- The score of the best class, just before.
    new_score FLOAT,  -- That of the best label that the correction adds.
    was VARCHAR
);

-- In an export, which has no corrections: the kinds of document that they moved between classes.
-- A kind and its opposition are mean vectors, over hashes of words that several documents share.
CREATE TABLE stored_routes (
    old_label VARCHAR, new_label VARCHAR, corrections INTEGER,
    least_similarity DOUBLE, most_confidence DOUBLE,
    kind_words UBIGINT[], kind_weights FLOAT[], opposition_words UBIGINT[], opposition_weights FLOAT[]
);

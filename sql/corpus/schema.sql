-- The tables that every model has. Terms, classes and documents are numbered from 0 without gaps.
CREATE TABLE stored_facts (name VARCHAR, value VARCHAR);
CREATE TABLE stored_settings (name VARCHAR, value VARCHAR, source VARCHAR);
CREATE TABLE stored_characters (first INTEGER, last INTEGER, shift INTEGER, unspaced BOOLEAN);
CREATE TABLE stored_terms (
    term_id INTEGER,
    term VARCHAR USING COMPRESSION uncompressed,  -- A look-up scans it in a third of the time.
    n_documents INTEGER
);
CREATE TABLE stored_classes (class_id INTEGER, label VARCHAR, n_documents INTEGER);
CREATE TABLE stored_names (position INTEGER, label VARCHAR, name VARCHAR);
CREATE TABLE stored_hierarchy (position INTEGER, parent VARCHAR, child VARCHAR, implied BOOLEAN);
CREATE TABLE stored_retired (label VARCHAR, replacement VARCHAR);

-- Terms stand in order of first appearance, and the first `head` of them are in the first line.
CREATE TABLE stored_documents (
    document_id INTEGER,
    id VARCHAR,
    length DOUBLE,
    head INTEGER,
    terms INTEGER[],
    counts FLOAT[],
    classes INTEGER[],
    annotations VARCHAR[]
);

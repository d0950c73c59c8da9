-- The network. A term's mass in a class is the sum of its memberships, in units of 2^-22.
-- In the classic method each class's rows stand together. The ranked method keeps only each term's
-- strong connections, by term and then by class, and the totals still count them all.
CREATE TABLE stored_connections (class_id INTEGER, term_id INTEGER, mass BIGINT);
CREATE TABLE stored_term_totals (term_id INTEGER, mass BIGINT);
CREATE TABLE stored_class_totals (class_id INTEGER, mass BIGINT);

-- The exponent p of equation 10 for each class, and its subset of the hierarchy.
CREATE TABLE stored_exponents (class_id INTEGER, subset INTEGER, p DOUBLE);

-- Leave-one-out scores, sorted by class and score.
CREATE TABLE stored_distributions (
    class_id INTEGER,
    score FLOAT,
    member BOOLEAN,
    document_id INTEGER
);

-- A term's weight multiplies its activation. A connection is strong if its mass, over the root of
-- its class's total, reaches its term's floor. Without a row, a weight is 1 and a floor is 0.
CREATE TABLE stored_term_weights (term_id INTEGER, weight DOUBLE, floor FLOAT);

-- The rest belongs to the ranked method. The ranker has a row for each input of each layer. An
-- input of the layers `linear` and `first` is a named column of a source of evidence.
CREATE TABLE stored_ranker (layer VARCHAR, source VARCHAR, input VARCHAR, weights FLOAT[]);

-- What each source, or another owner, has fitted: the constants that give its numbers their
-- meaning, and its arrays. An array is cut into parts of little-endian numbers of one NumPy type.
CREATE TABLE stored_constants (owner VARCHAR, name VARCHAR, value DOUBLE);
CREATE TABLE stored_arrays (
    owner VARCHAR,
    name VARCHAR,
    type VARCHAR,
    part INTEGER,
    bytes BLOB USING COMPRESSION uncompressed
);

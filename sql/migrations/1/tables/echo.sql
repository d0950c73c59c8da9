-- Format 1, as released. Never edit: files of that format are checked against it.
-- The network. A term's mass in a class is the sum of its memberships, in units of 2^-22.
-- Each class's rows stand together.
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

-- A term's weight multiplies its activation. A connection counts only if its mass, times its
-- class's scale, reaches its term's floor. Without a row, a weight or scale is 1 and a floor is 0.
CREATE TABLE stored_term_weights (term_id INTEGER, weight DOUBLE, floor FLOAT);
CREATE TABLE stored_class_scales (class_id INTEGER, scale FLOAT);

-- The rest belongs to the ranked method. The connections that count, arranged for scoring.
CREATE TABLE stored_strong_connections (
    term_id INTEGER,
    classes INTEGER[],
    masses FLOAT[] USING COMPRESSION uncompressed  -- Every `learn` writes it anew.
);

-- Each class's linear margin. Features are numbered from the terms, in their order.
CREATE TABLE stored_margins (class_id INTEGER, bias FLOAT, features INTEGER[], weights FLOAT[]);

-- Where the commonest features lie among the topics, -1 standing for an empty document; and the sum
-- of each class's documents there. Neither compresses.
CREATE TABLE stored_topics (feature INTEGER, loadings FLOAT[] USING COMPRESSION uncompressed);
CREATE TABLE stored_class_topics (class_id INTEGER, sums FLOAT[] USING COMPRESSION uncompressed);

CREATE TABLE stored_ranker (layer VARCHAR, weights FLOAT[]);

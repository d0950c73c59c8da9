-- The network: the mass of a term in a class is the sum of its memberships, in units of 2^-22.
CREATE TABLE stored_connections (term_id INTEGER, class_id INTEGER, mass BIGINT);

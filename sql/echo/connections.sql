-- Equation 1, numerator: the mass of a term in a class. Equation 2 cancels the denominator.
-- `memberships` has a row for each term of each document of each class.
SELECT class_id, term_id, sum(membership)::BIGINT AS mass
FROM memberships
GROUP BY class_id, term_id;

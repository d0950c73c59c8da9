-- The kept triples, with each relation by its name where it has one.
SELECT head, coalesce(name, relation) AS relation, tail
FROM kept_triples LEFT JOIN relation_names USING (relation);

-- The facts that the base lacks and that become edges. One that a single document states is that
-- document's own, and must not reach the weights that an export keeps.
SELECT head, tail FROM stored_relations WHERE NOT known
GROUP BY head, relation, tail HAVING count(*) > 1;

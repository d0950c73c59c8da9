-- One more step along the triples, to the entities that most of the frontier leads to.
-- A walk does not go on from an entity that has more ways out than $most_ways.
CREATE OR REPLACE TEMP TABLE frontier AS
WITH steps AS MATERIALIZED (SELECT head, tail FROM triples SEMI JOIN frontier ON entity = head)
SELECT tail AS entity
FROM steps
SEMI JOIN (SELECT head FROM steps GROUP BY head HAVING count(*) <= $most_ways) USING (head)
ANTI JOIN reached ON entity = tail
GROUP BY tail
ORDER BY count(*) DESC, tail
LIMIT $most_entities;

INSERT INTO reached FROM frontier;

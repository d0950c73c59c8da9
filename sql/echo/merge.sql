-- Adds signed `changes` of mass to the connections. Masses are integers, so the result is
-- exactly that of summing all the documents again, and a mass that reaches 0 is gone.
CREATE TEMP TABLE merged AS
SELECT class_id, term_id, sum(mass)::BIGINT AS mass
FROM (
    FROM stored_connections WHERE class_id IN (SELECT class_id FROM changes)
    UNION ALL BY NAME
    FROM changes
)
GROUP BY class_id, term_id
HAVING sum(mass) > 0;

DELETE FROM stored_connections WHERE class_id IN (SELECT class_id FROM changes);
INSERT INTO stored_connections FROM merged ORDER BY class_id;
DROP TABLE merged;

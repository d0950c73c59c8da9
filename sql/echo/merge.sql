-- Adds signed `changes` of mass to the connections and their totals. Masses are integers, so the
-- result is exactly that of summing all the documents again, and a mass that reaches 0 is gone.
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

MERGE INTO stored_term_totals stored
USING (SELECT term_id, sum(mass) AS mass FROM changes GROUP BY term_id) changed USING (term_id)
WHEN MATCHED AND stored.mass + changed.mass = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET mass = stored.mass + changed.mass
WHEN NOT MATCHED THEN INSERT;

MERGE INTO stored_class_totals stored
USING (SELECT class_id, sum(mass) AS mass FROM changes GROUP BY class_id) changed USING (class_id)
WHEN MATCHED AND stored.mass + changed.mass = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET mass = stored.mass + changed.mass
WHEN NOT MATCHED THEN INSERT;

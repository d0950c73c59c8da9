-- The connections that count in the ranked method: those that reach their term's floor.
SELECT class_id, term_id, mass
FROM stored_connections
JOIN stored_term_weights USING (term_id)
JOIN stored_class_scales USING (class_id)
WHERE weight > 0 AND mass::FLOAT * scale >= floor
ORDER BY class_id, term_id;

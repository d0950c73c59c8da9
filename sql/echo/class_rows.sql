-- How many connections each class has.
SELECT class_id, count(*) AS n FROM stored_connections GROUP BY class_id ORDER BY class_id;

-- How many non-members the distributions of some classes hold.
SELECT class_id, count(*) AS n
FROM stored_distributions
WHERE class_id IN (SELECT class_id FROM wanted) AND NOT member
GROUP BY class_id;

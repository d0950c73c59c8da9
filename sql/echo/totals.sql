-- Equation 2, denominators: what each term and each class divides among its connections.
DELETE FROM stored_term_totals;
INSERT INTO stored_term_totals
SELECT term_id, sum(mass) FROM stored_connections GROUP BY term_id ORDER BY term_id;

DELETE FROM stored_class_totals;
INSERT INTO stored_class_totals
SELECT class_id, sum(mass) FROM stored_connections GROUP BY class_id ORDER BY class_id;

-- Format 1's SVMs, with a row for every class.
SELECT coalesce(bias, -1) AS bias, coalesce(features, []) AS features, coalesce(weights, []) AS weights
FROM old.stored_classes
LEFT JOIN old.stored_margins USING (class_id)
ORDER BY class_id;

-- Format 1's sums of each class's documents among the topics, with a row for every class.
SELECT coalesce(sums, (SELECT list_transform(loadings, lambda x: 0::FLOAT) FROM old.stored_topics LIMIT 1))
FROM old.stored_classes
LEFT JOIN old.stored_class_topics USING (class_id)
ORDER BY class_id;

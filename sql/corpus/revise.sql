-- Makes way for a change: the `replaced` documents go, and `terms` and `classes` give the new
-- document counts of those that the change touches, known or new.
DELETE FROM stored_documents WHERE document_id IN (FROM replaced);

MERGE INTO stored_terms USING terms USING (term_id)
WHEN MATCHED THEN UPDATE SET n_documents = terms.n_documents
WHEN NOT MATCHED THEN INSERT;

MERGE INTO stored_classes USING classes USING (class_id)
WHEN MATCHED THEN UPDATE SET n_documents = classes.n_documents
WHEN NOT MATCHED THEN INSERT;

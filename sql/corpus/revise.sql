-- Makes way for a change: the `replaced` documents and the list of corrections go. `terms` and
-- `classes` give the new document counts of those that the change touches, known or new.
DELETE FROM stored_documents WHERE document_id IN (FROM replaced);
DELETE FROM stored_contents WHERE document_id IN (FROM replaced);
DELETE FROM stored_corrections;

MERGE INTO stored_terms USING terms USING (term_id)
WHEN MATCHED THEN UPDATE SET n_documents = terms.n_documents
WHEN NOT MATCHED THEN INSERT VALUES (terms.term_id, spelling, terms.n_documents);

MERGE INTO stored_classes USING classes USING (class_id)
WHEN MATCHED THEN UPDATE SET n_documents = classes.n_documents
WHEN NOT MATCHED THEN INSERT VALUES (classes.class_id, spelling, classes.n_documents);

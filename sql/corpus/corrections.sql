-- The corrections, oldest first, each with the number of its document.
SELECT document_id, id, time, old_labels, new_labels, confidence, new_score, was
FROM stored_corrections
JOIN stored_documents USING (id)
ORDER BY position;

-- The counts and classes of the documents numbered from $first to before $stop, in no order.
SELECT * EXCLUDE (id, learned, random)
FROM stored_documents
WHERE document_id >= $first AND document_id < $stop;

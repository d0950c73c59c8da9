-- Some $columns of the contents of the documents whose numbers are `wanted`, in no order.
-- They lie from $first to $last, which spares reading the others.
SELECT document_id, COLUMNS($columns)
FROM (FROM stored_contents WHERE document_id BETWEEN $first AND $last)
SEMI JOIN wanted USING (document_id);

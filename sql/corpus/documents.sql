-- The stored documents whose numbers are `wanted`, in no order.
FROM stored_documents SEMI JOIN wanted USING (document_id);

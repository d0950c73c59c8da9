-- The stored documents whose numbers are `wanted`.
SELECT * FROM stored_documents SEMI JOIN wanted USING (document_id) ORDER BY document_id;

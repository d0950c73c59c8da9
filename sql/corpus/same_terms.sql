-- The stored documents that have the very terms of one of those `given`, and so may have its text.
SELECT document_id FROM stored_documents SEMI JOIN given USING (length, terms);

-- What scoring may need of the documents' contents: their fields and vectors, but never their text.
SELECT * EXCLUDE (text) FROM stored_contents WHERE fields IS NOT NULL OR vector IS NOT NULL;

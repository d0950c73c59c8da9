-- How many documents, terms and classes the model holds.
SELECT
    (SELECT count(*) FROM stored_documents) AS documents,
    (SELECT count(*) FROM stored_terms) AS terms,
    (SELECT count(*) FROM stored_classes) AS classes;

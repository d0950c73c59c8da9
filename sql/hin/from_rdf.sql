-- A knowledge base's four tables from SKOS or any other RDF statements.
CREATE TEMP TABLE facts AS
SELECT subject, regexp_extract(predicate, '[^/#]*$') AS property, object, literal,
    coalesce(lower(split_part(language, '-', 1)), '') AS tongue
FROM statements;

CREATE TEMP TABLE given_aliases AS
SELECT subject AS entity, object AS alias, 1.0::DOUBLE AS prior,
    (property NOT IN ('prefLabel', 'label', 'name'), tongue NOT IN ($language, 'en', ''), object)
        AS preference
FROM facts
WHERE literal
    AND property IN ('prefLabel', 'label', 'name', 'altLabel', 'hiddenLabel', 'alternateName')
    AND ($language = '' OR tongue IN ('', $language));

CREATE TEMP TABLE given_entities AS
SELECT entity, arg_min(alias, preference) AS name FROM given_aliases GROUP BY entity;

CREATE TEMP TABLE given_triples AS
SELECT DISTINCT
    if(property = 'narrower', object, subject) AS head,
    if(property = 'narrower', 'broader', property) AS relation,
    if(property = 'narrower', subject, object) AS tail
FROM facts
WHERE NOT literal AND property NOT IN ('type', 'inScheme', 'topConceptOf', 'hasTopConcept');

-- The class is the domain, and the broader concept the subtype.
CREATE TEMP TABLE given_types AS
SELECT facts.subject AS entity,
    concat_ws(
        '/', lower(coalesce(class.name, regexp_extract(facts.object, '[^/#]*$'))), broader.name
    ) AS type
FROM facts
LEFT JOIN given_entities AS class ON class.entity = facts.object
LEFT JOIN given_triples ON head = facts.subject AND relation IN ('broader', 'subClassOf')
LEFT JOIN given_entities AS broader ON broader.entity = tail
WHERE property = 'type' AND NOT literal AND facts.subject IN (SELECT entity FROM given_entities);

DROP TABLE facts;

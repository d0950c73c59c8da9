-- Sorts a batch of RDF statements by the role that `predicates` gives each one's predicate.
CREATE OR REPLACE TEMP MACRO short_name(iri) AS CASE
    WHEN starts_with(iri, 'http://www.wikidata.org/entity/') THEN substr(iri, 32)
    WHEN starts_with(iri, 'http://rdf.freebase.com/ns/') THEN replace(substr(iri, 27), '.', '/')
    ELSE iri
END;

CREATE TEMP TABLE batch AS
SELECT short_name(subject) AS subject, role, relation, literal, datatype, tongue,
    if(literal, object, short_name(object)) AS object
FROM (SELECT *, lower(split_part(language, '-', 1)) AS tongue FROM statements)
JOIN predicates USING (predicate)
-- Wikidata's `mul` is a name that is the same in every language. With no language chosen, the two
-- great dumps are read in English, and any other RDF in all its languages.
WHERE (tongue IN ('', 'mul', $language)
        OR $language = '' AND (tongue = 'en' OR short_name(subject) = subject))
    -- Wikidata also describes its own pages and predicates, and links to files and web sites.
    AND NOT (subject ^@ 'https://www.wikidata.org/wiki/' OR subject ^@ 'http://www.wikidata.org/prop/')
    AND (literal OR object ^@ 'http://www.wikidata.org/entity/'
        OR NOT (predicate ^@ 'http://www.wikidata.org/' OR object ^@ 'http://wikiba.se/'));

-- Both dumps give each name by several predicates, and Freebase each type.
INSERT INTO labels
SELECT DISTINCT subject, nfc_normalize(object),
    2 * (role = 'alias')::INTEGER + (tongue NOT IN ($language, 'en', ''))::INTEGER
FROM batch WHERE literal AND role IN ('name', 'alias')
    -- Freebase names its own types and properties too.
    AND (NOT starts_with(subject, '/') OR subject LIKE '/_/%');

INSERT INTO instances
SELECT DISTINCT subject, object FROM batch WHERE NOT literal AND role IN ('type', 'instance');

INSERT INTO narrower
SELECT if(role = 'narrower', object, subject), if(role = 'narrower', subject, object)
FROM batch WHERE NOT literal AND role IN ('broader', 'narrower');

INSERT INTO triples
SELECT if(role = 'narrower', object, subject), relation, if(role = 'narrower', subject, object)
FROM batch WHERE NOT literal AND role IN ('link', 'instance', 'broader', 'narrower');

-- A date or a number is an entity, named by its value.
CREATE TEMP TABLE valued AS
SELECT subject, relation, ltrim(split_part(object, 'T', 1), '+') AS value
FROM batch
WHERE literal AND role = 'link'
    AND split_part(datatype, '#', 2) IN
        ('date', 'dateTime', 'gYear', 'decimal', 'integer', 'int', 'double', 'float');
INSERT INTO triples FROM valued;
INSERT INTO literals SELECT DISTINCT value FROM valued;

DROP TABLE batch;
DROP TABLE valued;

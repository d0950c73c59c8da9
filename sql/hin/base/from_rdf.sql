-- Names, aliases and types from the statements of every RDF source.
-- Wikidata describes its properties as it does entities.
INSERT INTO relation_names
SELECT entity, arg_min(label, (preference, label)) FROM labels
WHERE regexp_full_match(entity, 'P\d+') GROUP BY entity;
DELETE FROM labels WHERE entity IN (SELECT relation FROM relation_names);

CREATE TEMP TABLE named AS
SELECT entity, substr(min(preference || label), 2) AS name FROM labels GROUP BY entity;
INSERT INTO entities FROM named;
INSERT INTO entities SELECT DISTINCT value, value FROM literals;

-- Of the entities that share a name, the one that most triples lead to is the likeliest.
INSERT INTO given_aliases
SELECT entity, label, sqrt(1 + coalesce(n_triples, 0))
FROM labels
LEFT JOIN (SELECT tail AS entity, count(*) AS n_triples FROM triples GROUP BY tail) USING (entity);
INSERT INTO given_aliases SELECT DISTINCT value, value, 1 FROM literals;
DROP TABLE labels;

CREATE TEMP TABLE classes AS
SELECT class, n_entities, replace(coalesce(name, regexp_extract(class, '[^/#]*$')), '/', ' ') AS name
FROM (
    SELECT class, sum(n) AS n_entities
    FROM (
        SELECT class, count(*) AS n FROM instances GROUP BY class
        UNION ALL SELECT broader, 0 FROM narrower
    )
    WHERE NOT starts_with(class, '/')
    GROUP BY class
)
LEFT JOIN named ON entity = class;

-- The commonest classes are the domains. Any other is a subtype of the nearest one above it.
CREATE TEMP TABLE class_types AS
WITH RECURSIVE domains AS (
    SELECT class, lower(name) AS domain FROM classes WHERE n_entities > 0
    ORDER BY n_entities DESC, class LIMIT $most_domains
), below(class, domain) USING KEY (class) AS (
    FROM domains
    UNION
    SELECT entity, min(domain) FROM below JOIN narrower ON broader = below.class
    WHERE entity NOT IN (SELECT class FROM recurring.below)
    GROUP BY entity
)
SELECT class, coalesce(below.domain, 'entity') AS domain,
    if(domains.class IS NULL, name, NULL) AS subtype
FROM classes LEFT JOIN below USING (class) LEFT JOIN domains USING (class);

-- An entity of a domain's own class has its broader concept as the subtype.
INSERT INTO types
SELECT instances.entity, concat_ws('/', domain, coalesce(subtype, broader_name))
FROM instances
JOIN class_types USING (class)
SEMI JOIN named USING (entity)
LEFT JOIN (
    SELECT entity, name AS broader_name FROM narrower JOIN classes ON class = broader
) USING (entity);

-- Freebase's types are already domain/subtype. Those left out say nothing, or are users' own.
INSERT INTO types
SELECT entity, substr(class, 2) FROM instances
WHERE starts_with(class, '/')
    AND split_part(class, '/', 2) NOT IN ('common', 'type', 'base', 'user', 'freebase');

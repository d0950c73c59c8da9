-- Numbers a knowledge base's entities and types, and stores them with its triples.
CREATE TEMP TABLE numbered AS
SELECT row_number() OVER (ORDER BY entity) - 1 AS entity_id, entity, min(name) AS name
FROM (
    SELECT entity, name FROM given_entities
    UNION ALL SELECT entity, NULL FROM given_aliases
    UNION ALL SELECT head, NULL FROM given_triples
    UNION ALL SELECT tail, NULL FROM given_triples
)
GROUP BY entity;

-- An entity has each of its types and their domains. One without a type is of the domain `entity`.
CREATE TEMP TABLE typed AS
SELECT DISTINCT entity_id, unnest([given, split_part(given, '/', 1)]) AS type
FROM (
    SELECT entity_id, coalesce(type, 'entity') AS given
    FROM numbered LEFT JOIN given_types USING (entity)
);

INSERT INTO stored_types
SELECT row_number() OVER (ORDER BY NOT is_domain, type) - 1 AS type_id, type, is_domain
FROM (SELECT DISTINCT type, NOT contains(type, '/') AS is_domain FROM typed)
ORDER BY type_id;

INSERT INTO stored_entities
SELECT entity_id, entity, coalesce(name, entity), types
FROM numbered
JOIN (
    SELECT entity_id, list_sort(list(type_id)) AS types
    FROM typed JOIN stored_types USING (type)
    GROUP BY entity_id
) USING (entity_id)
ORDER BY entity_id;

INSERT INTO stored_triples
SELECT DISTINCT heads.entity_id, relation, tails.entity_id
FROM given_triples
JOIN numbered AS heads ON heads.entity = head
JOIN numbered AS tails ON tails.entity = tail
ORDER BY ALL;

-- The name and the types of some entities.
SELECT entity_id, entity, name, coalesce(
    string_agg(type, ', ' ORDER BY type) FILTER (NOT is_domain), string_agg(type, ', ' ORDER BY type)
) AS types
FROM (
    SELECT entity_id, entity, name, unnest(types) AS type_id
    FROM stored_entities SEMI JOIN wanted USING (entity_id)
)
JOIN stored_types USING (type_id)
GROUP BY ALL;

-- A base from the part of one that a model holds, with the `keys` of its phrases.
INSERT INTO entities SELECT entity, name FROM stored_entities;

INSERT INTO types
SELECT entity, type
FROM (SELECT entity, unnest(types) AS type_id FROM stored_entities)
JOIN stored_types USING (type_id);

INSERT INTO triples
SELECT heads.entity, relation, tails.entity
FROM stored_triples
JOIN stored_entities AS heads ON heads.entity_id = head
JOIN stored_entities AS tails ON tails.entity_id = tail;

INSERT INTO aliases
SELECT entity, phrase, prior, cased, key, opening
FROM (
    SELECT phrase_id, phrase, cased, unnest(entities) AS entity_id, unnest(priors) AS prior
    FROM stored_phrases
)
JOIN keys USING (phrase_id)
JOIN stored_entities USING (entity_id);

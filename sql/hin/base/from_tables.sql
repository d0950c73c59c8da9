-- An entity's name is an alias too, where the table of aliases does not give it.
INSERT INTO given_aliases
SELECT entity, name, 1 FROM entities
ANTI JOIN given_aliases ON given_aliases.entity = entities.entity AND lower(alias) = lower(name);

-- Every way of writing each entity: its aliases, and its name where that is not among them.
SELECT entity_id, alias, prior FROM given_aliases JOIN numbered USING (entity)
UNION ALL
SELECT entity_id, name, 1.0 FROM numbered
ANTI JOIN given_aliases ON given_aliases.entity = numbered.entity AND lower(alias) = lower(name)
WHERE name IS NOT NULL;

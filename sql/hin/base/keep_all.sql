-- What a model keeps of a base that it takes whole.
CREATE TEMP VIEW kept_entities AS FROM entities;
CREATE TEMP VIEW kept_types AS FROM types;
CREATE TEMP VIEW kept_triples AS FROM triples;
CREATE TEMP VIEW kept_aliases AS SELECT entity, alias, prior, cased, key FROM aliases;

-- A knowledge base's four tables, as the steps that number them expect them.
CREATE TEMP TABLE given_entities AS FROM entity_rows;
CREATE TEMP TABLE given_aliases AS FROM alias_rows;
CREATE TEMP TABLE given_types AS FROM type_rows;
CREATE TEMP TABLE given_triples AS FROM triple_rows;

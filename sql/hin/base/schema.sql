-- A knowledge base as it is imported: the tables of a file that `echosql kb` writes.
CREATE TABLE base_facts (name VARCHAR, value VARCHAR);
CREATE TABLE entities (entity VARCHAR, name VARCHAR);
CREATE TABLE types (entity VARCHAR, type VARCHAR);
CREATE TABLE triples (head VARCHAR, relation VARCHAR, tail VARCHAR);
-- For relations that go by a code, as Wikidata's do.
CREATE TABLE relation_names (relation VARCHAR, name VARCHAR);
-- `key` is a hash of the alias's words in their plain spelling, and `opening` of the first three.
-- A prior of 0 marks a tentative sense, which counts only where the text bears it out.
CREATE TABLE aliases (
    entity VARCHAR, alias VARCHAR, prior DOUBLE, cased BOOLEAN, key UBIGINT, opening UBIGINT
);

-- What the sources say, until all of them have been read.
CREATE TEMP TABLE given_aliases (entity VARCHAR, alias VARCHAR, prior DOUBLE);
CREATE TEMP TABLE labels (entity VARCHAR, label VARCHAR, preference TINYINT);
CREATE TEMP TABLE instances (entity VARCHAR, class VARCHAR);
CREATE TEMP TABLE narrower (entity VARCHAR, broader VARCHAR);
CREATE TEMP TABLE literals (value VARCHAR);

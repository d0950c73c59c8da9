-- A spelling of each alias whose first words occur in the corpus.
SELECT key, any_value(alias) AS alias
FROM aliases SEMI JOIN openings USING (opening)
WHERE prior > 0
GROUP BY key;

-- What a file of `echosql kb` says of itself.
INSERT INTO base_facts
VALUES ('format', $format), ('fingerprint', $fingerprint), ('language', $language);

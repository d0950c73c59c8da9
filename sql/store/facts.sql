-- Records facts about the model, in place of any of the same names.
DELETE FROM stored_facts WHERE name IN (SELECT name FROM facts);
INSERT INTO stored_facts SELECT name, value FROM facts;

-- The ranked method's connections, which are stored by term and then by class.
SELECT term_id, class_id, mass::FLOAT AS mass FROM stored_connections;

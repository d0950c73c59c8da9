-- The bytes of one stored array, in the order in which they were written.
SELECT part, type, bytes FROM stored_arrays WHERE owner = $owner AND name = $name;

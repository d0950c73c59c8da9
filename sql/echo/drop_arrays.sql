-- Makes way for new versions of some of an owner's arrays.
DELETE FROM stored_arrays WHERE owner = $owner AND name IN $names;

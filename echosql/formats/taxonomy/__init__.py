"""Reads hierarchies, vocabularies, maps from old labels to new, and lists of ids."""

from echosql.formats.taxonomy.read import read_ids, read_label_map, read_taxonomy
from echosql.taxonomy.names import primary

__all__ = ["primary", "read_ids", "read_label_map", "read_taxonomy"]

"""Reads hierarchies, vocabularies, maps from old labels to new, and lists of ids."""

from echosql.formats.taxonomy.read import read_ids, read_label_map, read_taxonomy

__all__ = ["read_ids", "read_label_map", "read_taxonomy"]

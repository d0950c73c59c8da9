"""Moved."""

from echosql.formats.taxonomy import primary  # noqa: F401

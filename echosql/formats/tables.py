"""Moved."""

from echosql.formats.readers import Table  # noqa: F401

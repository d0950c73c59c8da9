"""Moved."""

from echosql.formats.documents import choose  # noqa: F401

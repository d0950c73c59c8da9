"""Moved."""

from echosql.formats.documents import clean_label  # noqa: F401

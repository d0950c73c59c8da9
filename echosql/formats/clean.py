"""Moved."""

from echosql.formats.documents import Cleaner, no_labels, refuse_long  # noqa: F401

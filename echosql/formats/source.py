"""Moved."""

from echosql.formats.documents.stream import *  # noqa: F403
from echosql.formats.documents.stream import TEXTS  # noqa: F401

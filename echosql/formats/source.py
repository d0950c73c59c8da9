"""Moved."""

from echosql.formats.documents import TEXTS, read_documents, text_batch  # noqa: F401
from echosql.formats.options import ReadOptions  # noqa: F401
from echosql.formats.readers import read_table  # noqa: F401

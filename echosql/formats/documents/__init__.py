"""Turns any input into batches of documents: chooses its columns, and cleans them."""

from echosql.formats.documents.clean import Cleaner
from echosql.formats.documents.columns import choose
from echosql.formats.documents.labels import clean_label
from echosql.formats.documents.rows import no_labels, refuse_long
from echosql.formats.documents.stream import TEXTS, read_documents, text_batch

__all__ = [
    "TEXTS",
    "Cleaner",
    "choose",
    "clean_label",
    "no_labels",
    "read_documents",
    "refuse_long",
    "text_batch",
]

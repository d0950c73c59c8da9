"""Turns any input into batches of documents: chooses its columns, and cleans them."""

lazy from echosql.formats.documents.clean import Cleaner, no_labels, refuse_long
lazy from echosql.formats.documents.columns import choose
lazy from echosql.formats.documents.labels import clean_label
lazy from echosql.formats.documents.stream import TEXTS, read_documents, text_batch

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

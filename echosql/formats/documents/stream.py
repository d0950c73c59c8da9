"""The way in: any input, as one stream of batches of documents."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from echosql.errors import InputError, SettingError
from echosql.formats.cells import byte_lengths, compose, text_column
from echosql.formats.documents.clean import Cleaner, no_labels, refuse_long
from echosql.formats.documents.columns import known_keys
from echosql.formats.files import STANDARD_INPUT, files_read, opened
from echosql.formats.options import DEFAULTS, Purpose, ReadOptions
from echosql.formats.readers import memory
from echosql.formats.readers.opening import find_inputs, open_table
from echosql.formats.readers.request import Request
from echosql.types import Documents, DocumentStream

TEXTS = pa.schema(
    [("id", pa.string()), ("labels", pa.list_(pa.string())), ("text", pa.large_string())]
)


def read_documents(
    inputs: Any, options: ReadOptions = DEFAULTS, *, purpose: Purpose = "train"
) -> DocumentStream:
    """Stream documents from paths, globs, ``"-"``, tables in memory or ``(texts, labels)``.

    Missing files are refused at once; anything else that is wrong, when its batch is read.
    """
    found = find_inputs(inputs, options) or ([None] if options.query else [])
    paths = [item for item in found if isinstance(item, Path) and item != STANDARD_INPUT]
    if len({path.resolve() for path in paths}) < len(paths):
        raise SettingError("A file is among the inputs twice. Name each file once.")
    edges: list[tuple[str, str]] = []

    def batches() -> Iterator[Documents]:
        cleaner = Cleaner(options, purpose, several=len(found) > 1)
        request = Request(
            options, known_keys(options), purpose, cleaner.tally, cleaner.needed, edges
        )
        for item in found:
            with open_table(item, request) as table:
                yield from cleaner.documents(table)
        edges.extend(cleaner.finish())

    counts = [_count(item) for item in found]
    total = None if None in counts or purpose == "learn" else sum(filter(None, counts))
    return DocumentStream(batches(), total, files_read(found, options.query), edges)


def _count(item: Any) -> int | None:
    if not isinstance(item, Path):
        return memory.length(item)
    if item.suffix == ".parquet" and item.is_file():
        with suppress(Exception), opened(item) as file:  # The reader will say what is wrong.
            return pq.read_metadata(file.stream).num_rows
    return None


def text_batch(texts: Sequence[str | None]) -> Documents:
    """Texts as documents without ids or labels, at the least cost."""
    try:
        column = text_column([None if text is None else compose(text) for text in texts])
    except TypeError:
        raise InputError("Each text must be a string, or None.") from None
    if column.nbytes > 1_000_000:
        refuse_long(byte_lengths(column), "the texts")
    columns = [pa.nulls(len(column), pa.string()), no_labels(len(column)), column]
    return pa.RecordBatch.from_arrays(columns, schema=TEXTS)

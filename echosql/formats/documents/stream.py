"""The way in: any input, as one stream of batches of documents."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from echosql.errors import InputError, SettingError
from echosql.formats.cells import byte_lengths, text_column, value_column
from echosql.formats.documents import evidence
from echosql.formats.documents.clean import Cleaner
from echosql.formats.documents.columns import known_keys
from echosql.formats.documents.rows import no_labels, refuse_long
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
    inputs: object,
    options: ReadOptions = DEFAULTS,
    *,
    purpose: Purpose = "train",
    unlabelled: bool = False,
) -> DocumentStream:
    """Streams documents from paths, globs, ``"-"``, tables in memory or ``(texts, labels)``.

    ``unlabelled`` lets ``train`` take inputs of which none has a label column. Missing files are
    refused at once; anything else that is wrong, when its batch is read.
    """
    found = find_inputs(inputs, options) or ([None] if options.query else [])
    paths = [item for item in found if isinstance(item, Path) and item != STANDARD_INPUT]
    if len({path.resolve() for path in paths}) < len(paths):
        raise SettingError("A file is among the inputs twice. Name each file once.")
    cleaner = Cleaner(options, purpose, len(found) > 1, unlabelled)
    request = Request(options, known_keys(options), purpose, cleaner.tally, cleaner.needed)

    def batches() -> Iterator[Documents]:
        for item in found:
            with open_table(item, request) as table:
                yield from cleaner.documents(table)
        request.edges.extend(cleaner.finish())

    counts = [_count(item) for item in found]
    total = None if None in counts or purpose == "learn" else sum(filter(None, counts))
    read = files_read(found, options.query)
    return DocumentStream(batches(), total, read, request.edges, cleaner.reading)


def _count(item: object) -> int | None:
    if not isinstance(item, Path):
        return memory.length(item)
    if item.suffix == ".parquet" and item.is_file():
        with suppress(Exception), opened(item) as file:  # The reader will say what is wrong.
            return int(pq.read_metadata(file.stream).num_rows)
    return None


def text_batch(
    texts: Sequence[str | None], fields: Sequence[Mapping[str, object]] | None = None
) -> Documents:
    """Whole texts as documents without ids or labels, at the least cost.

    ``fields`` has a mapping for each text, from a field's name to its value or values.
    """
    try:
        column = text_column(texts)
    except TypeError, AttributeError:
        raise InputError("Each text must be a string, or None.") from None
    if column.nbytes > 1_000_000:
        refuse_long(byte_lengths(column), "the texts")
    columns = [pa.nulls(len(column), pa.string()), no_labels(len(column)), column]
    batch = pa.RecordBatch.from_arrays(columns, schema=TEXTS)
    if not (fields and any(fields)):
        return batch
    names = dict.fromkeys(name for row in fields for name in row)
    values = {name: value_column([row.get(name) for row in fields]) for name in names}
    return batch.append_column("fields", evidence.fields(values, "the texts", set()))

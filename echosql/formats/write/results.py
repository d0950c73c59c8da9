"""Writes results as they come, to a file that appears whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from echosql.errors import InputError, SettingError
from echosql.formats import spreadsheet
from echosql.formats.cells import (
    TEXT,
    constant,
    example,
    is_list,
    is_text,
    joined,
    list_items,
    matching,
    plain,
    simplified,
    text_column,
)
from echosql.formats.tally import quoted
from echosql.formats.write import jsontext
from echosql.formats.write.targets import PathLike, check_output
from echosql.formats.write.workbook import write_workbook
from echosql.notices import warn
from echosql.runtime.arrays import arrow, arrow_lists, flat, utf8
from echosql.store import atomic

type Batches = Iterator[pa.RecordBatch]

SUFFIXES = {
    ".parquet": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
}
ROW_GROUP_ROWS, ROW_GROUP_BYTES = 122_880, 32 << 20


def output_format(path: PathLike | None, format: str | None = None) -> str:
    """The format to write: the one given, or else the extension's, or JSON Lines with none."""
    suffix = Path(path or "").suffix.lower()
    kind = format.lower() if format else SUFFIXES.get(suffix) if suffix else "jsonl"
    if kind is None or kind not in WRITERS:
        raise SettingError(
            f"Cannot write the format {quoted(format or suffix)}. End the file's name in .parquet, "
            f".csv, .tsv, .jsonl or .xlsx, or give --output-format one of: {', '.join(WRITERS)}."
        )
    return kind


def write_batches(
    batches: Iterable[pa.RecordBatch] | pa.Table,
    path: PathLike | None,
    format: str | None = None,
    inputs: Iterable[PathLike] = (),
    stream: Any = None,
) -> int:
    """Write to a file or, with no path, to a stream or standard output. Returns the row count."""
    writer, rows = WRITERS[output_format(path, format)], 0
    if isinstance(batches, pa.Table):
        empty = [pa.nulls(0, field.type) for field in batches.schema]
        batches = batches.to_batches(65_536) or [pa.record_batch(empty, schema=batches.schema)]

    def counted(batches: Iterable[pa.RecordBatch]) -> Batches:
        nonlocal rows
        for batch in batches:
            rows += len(batch)
            yield batch

    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        writer(counted(batches), stream or sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        check_output(path, inputs, overwrite=True)
        with atomic.writing(path) as file:
            writer(counted(batches), file)
    return rows


def _put(lines: pa.Array, file: BinaryIO) -> None:
    file.write(memoryview(utf8(lines)[1]))


def _write_jsonl(batches: Batches, file: BinaryIO) -> None:
    for batch in batches:
        if batch.num_columns:
            _put(jsontext.objects(batch.schema.names, batch.columns, "\n"), file)


def _write_parquet(batches: Batches, file: BinaryIO) -> None:
    first = next(batches, None)
    schema = pa.schema([]) if first is None else first.schema
    try:
        writer = pq.ParquetWriter(file, schema)
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Parquet cannot hold a column ({error}). Write JSON Lines.") from error
    with writer:
        group, rows, size = [], 0, 0
        for batch in chain([] if first is None else [first], batches):
            group.append(_conformed(batch, schema))
            rows, size = rows + len(batch), size + batch.nbytes
            if rows >= ROW_GROUP_ROWS or size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, rows, size = [], 0, 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    try:
        return batch if batch.schema == schema else batch.cast(schema)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"A kept column changes its type along the input ({error}). Write JSON Lines or CSV."
        ) from error


def _write_delimited(batches: Batches, file: BinaryIO, separator: str) -> None:
    if (first := next(batches, None)) is None:
        return
    sheet = "accepted" in first.schema.names  # It is to be edited and read back.
    header = separator.join(_cells(text_column(first.schema.names), False).to_pylist())
    batches = _watched(chain([first], batches), False) if sheet else chain([first], batches)
    rows = (_lines(batch, separator, sheet) for batch in batches)
    parts = chain([text_column([header + "\n"])], rows)
    for lines in _marked(parts) if sheet else parts:
        _put(lines, file)


def _marked(parts: Iterator[pa.Array]) -> Iterator[pa.Array]:
    """With a byte-order mark, without which Excel garbles accents, unless all is ASCII."""
    held, size = [], 0
    for lines in parts:
        held.append(lines)
        size += lines.nbytes
        if size > ROW_GROUP_BYTES or utf8(lines)[1].max(initial=0) > 127:
            return chain([text_column(["\ufeff"])], held, parts)
    return iter(held)


def _lines(batch: pa.RecordBatch, separator: str, sheet: bool) -> pa.Array:
    cells = [_cells(column, sheet) for column in batch.columns]
    return joined(joined(*cells, separator=separator, nulls="replace"), "\n")


def _watched(batches: Batches, cut: bool) -> Batches:
    """The same batches, and then a notice of any text too long for a spreadsheet's cell."""
    too_long = 0
    for batch in batches:
        for column in batch.columns:
            if is_text(column.type):
                lengths = pc.utf8_length(plain(column).fill_null(constant("")))
                too_long += int((flat(lengths, np.int64) > spreadsheet.MOST_CHARACTERS).sum())
        yield batch
    if too_long:
        warn(
            f"Texts that {'the workbook cuts' if cut else 'a spreadsheet would cut'} short: "
            f"{too_long:,}. To review and learn them whole, write JSON Lines."
        )


def _cells(column: pa.Array, exact: bool) -> pa.Array:
    column = simplified(column)
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return jsontext.encode(column)
    if pa.types.is_integer(kind):  # A spreadsheet rounds long numbers.
        text = column.cast(TEXT)
        return pc.replace_substring_regex(text, r"^\d{12,}$", r"'\0") if exact else text
    if pa.types.is_nested(kind):
        text = jsontext.encode(column)
    else:
        text = spreadsheet.protect(plain(column), exact)
    # Any separator is quoted, as a spreadsheet may split at another than ours.
    special = matching(text, r'[",;\t\r\n]|^ |^$')
    if not special.any():
        return text
    return pc.if_else(arrow(special), joined('"', pc.replace_substring(text, '"', '""'), '"'), text)


def _write_submission(batches: Batches, file: BinaryIO) -> None:
    """LSHTC's ``Id,Predicted``. Documents without an id are numbered from 1."""
    file.write(b"Id,Predicted\n")
    above = 0
    for batch in batches:
        if "predicted" not in batch.schema.names or not is_list(batch["predicted"].type):
            raise SettingError("An LSHTC submission holds predictions, a row for each document.")
        offsets, labels = list_items(batch["predicted"])
        labels = labels.cast(TEXT)
        unfit = matching(labels, r'[\s,"]|^[=+@]|^-\D')
        if unfit.any():
            raise InputError(
                f"The label {quoted(example(labels, unfit))} cannot stand in an LSHTC submission, "
                "whose labels are single words or numbers. Write CSV instead."
            )
        numbers = arrow(np.arange(above + 1, above + len(batch) + 1)).cast(TEXT)
        ids = pc.coalesce(_cells(batch["id"], False), numbers)
        predicted = pc.binary_join(arrow_lists(offsets, labels), constant(" "))
        _put(joined(ids, ",", predicted, "\n"), file)
        above += len(batch)


WRITERS: dict[str, Callable[[Batches, BinaryIO], None]] = {
    "parquet": _write_parquet,
    "csv": lambda batches, file: _write_delimited(batches, file, ","),
    "tsv": lambda batches, file: _write_delimited(batches, file, "\t"),
    "jsonl": _write_jsonl,
    "xlsx": lambda batches, file: write_workbook(_watched(batches, True), file),
    "lshtc": _write_submission,
}

"""Writes results as an xlsx workbook, in which text stays text: never a formula, number or link."""

from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import BinaryIO

import pyarrow as pa
lazy import xlsxwriter

from echosql.errors import LimitError, MissingExtraError
from echosql.formats import cells, spreadsheet
from echosql.formats.write import jsontext

MOST_ROWS = 1_048_575
"""Under the header."""
EXACT = 10**15
"""A spreadsheet keeps fifteen digits of a number."""
WIDTHS = {"label": 24, "name": 32, "text": 100, "predicted": 32, "ranking": 48, "names": 48}

type Cell = str | float | bool | None


def write_workbook(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
    """One sheet, with a header that stays in view. Lists are written as JSON."""
    with TemporaryDirectory() as folder:
        try:
            book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder})
        except ImportError:
            raise MissingExtraError("Writing a workbook", "xlsx") from None
        book.use_zip64()
        try:
            _fill(book, batches)
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


def _fill(book: xlsxwriter.Workbook, batches: Iterator[pa.RecordBatch]) -> None:
    sheet, row = book.add_worksheet(), 0
    as_typed = book.add_format({"num_format": "@"})  # So that a label typed as 007 stays so.
    for batch in batches:
        if not row:
            sheet.freeze_panes(1, 0)
            for at, name in enumerate(batch.schema.names):
                sheet.set_column(
                    at, at, WIDTHS.get(name, 12), as_typed if name in ("id", "label") else None
                )
                _put(sheet, 0, at, name)
            row = 1
        if row + len(batch) > MOST_ROWS + 1:
            raise LimitError(f"A workbook holds {MOST_ROWS:,} rows. Write CSV or Parquet instead.")
        for values in zip(*map(_values, batch.columns), strict=True):
            for at, value in enumerate(values):
                _put(sheet, row, at, value)
            row += 1


def _values(column: pa.Array) -> list[Cell]:
    column = cells.simplified(column)
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return [
            it if it is None or abs(it) < EXACT else cells.spelled(it) for it in column.to_pylist()
        ]
    text = jsontext.encode(column) if pa.types.is_nested(kind) else cells.plain(column)
    return list(spreadsheet.keep_apostrophes(text).to_pylist())


def _put(sheet: xlsxwriter.worksheet.Worksheet, row: int, at: int, value: Cell) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, at, value)
    elif isinstance(value, int | float):
        sheet.write_number(row, at, value)
    elif value and (text := value[: spreadsheet.MOST_CHARACTERS]).startswith("<r>"):
        sheet.write_rich_string(row, at, *text[:2], text[2:])  # XlsxWriter would take it for XML.
    elif value:
        sheet.write_string(row, at, text)

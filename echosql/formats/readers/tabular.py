"""Reads the formats whose values have types: Parquet, Arrow, workbooks and DuckDB."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from echosql.errors import InputError, MissingExtraError
from echosql.formats.cells import spelled
from echosql.formats.files import Source, first_line
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS
from echosql.formats.readers import delimited
from echosql.formats.tally import Tally, quoted

Batches = Iterator[pa.RecordBatch]


def read_parquet(source: Source, needed: Callable[[pa.Schema], Sequence[str]]) -> Batches:
    file = pq.ParquetFile(source.seekable(), buffer_size=1 << 20, pre_buffer=False)
    wanted = needed(file.schema_arrow)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    size = sum(group.total_byte_size for group in groups)
    rows = min(BATCH_ROWS, 1 + 2 * BATCH_BYTES * file.metadata.num_rows // max(size, 1))
    yield from file.iter_batches(rows, columns=wanted, use_threads=False)


def read_arrow(source: Source) -> Batches:
    if not source.magic.startswith(b"ARROW1"):
        return iter(pa.ipc.open_stream(source.stream))
    file = pa.ipc.open_file(source.seekable())
    return map(file.get_batch, range(file.num_record_batches))


def read_workbook(
    source: Source, sheet: str | None, known: Collection[str], tally: Tally
) -> Batches:
    """The named sheet, or the only one that has a header."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise MissingExtraError("Reading a workbook", "xlsx") from None
    try:
        book = CalamineWorkbook.from_filelike(source.seekable())
        names = [name for name in book.sheet_names if sheet in (None, name)]
        sheets = {
            name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=True))
            for name in names
        }
    except CalamineError as error:
        raise InputError(
            f"{source.name} is not a workbook that can be read ({first_line(error)}). "
            "Save it as xlsx or CSV, without a password; or unpack it, if it is a zip archive."
        ) from error
    tables = [(rows, delimited.header_among(rows, known)) for rows in sheets.values() if rows]
    tables = [table for table in tables if table[1]] or tables
    if len(tables) != 1:
        raise InputError(
            f"{source.name} has the sheets {', '.join(map(quoted, book.sheet_names))}. "
            "Name the one that holds the table with --query."
        )
    rows, header = tables[0]
    top = next((number for number, row in enumerate(rows) if any(row)), 0)
    header = header or delimited.Header(top, rows[top], 0)
    delimited.count_title((" ".join(row).strip() for row in rows[: header.row]), tally)
    above = header.row + 1
    return delimited.read_rows(iter(rows[above:]), header, source.name, tally, above)


def _sheet_rows(sheet: Any) -> list[list[str]]:
    """Cells as text. One that is merged down several rows, as a label often is, stands in each."""
    rows = [[spelled(cell) or "" for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _rows_of(connection: Any, query: str) -> Batches:
    relation = connection.sql(query)
    if relation is None:
        raise InputError("The query gives no rows. Give --query a table or a SELECT statement.")
    return relation.to_arrow_reader(BATCH_ROWS)


def read_database(path: Path | None, query: str | None) -> Batches:
    """A table or a query, on a connection that can neither change the file nor install anything."""
    import duckdb

    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config=config) as connection:
            with suppress(duckdb.InvalidInputException):  # In Jupyter, without ipywidgets
                connection.execute("SET enable_progress_bar = false")
            if path is not None:
                literal = str(path.resolve()).replace("'", "''")
                connection.execute(f"ATTACH '{literal}' AS input (READ_ONLY, TYPE duckdb)")
                connection.execute("USE input")
            tables = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
            if query is None and len(tables) != 1:
                raise InputError(
                    f"{path} has the tables {', '.join(map(quoted, tables)) or '(none)'}. "
                    "Give --query one of them, or a SELECT statement."
                )
            if query is None:  # The user did not choose this view, so it may read no other file.
                connection.execute("SET enable_external_access = false")
            query = query or tables[0]
            if query in tables or len(query.split()) == 1:
                query = "FROM " + (
                    '"' + query.replace('"', '""') + '"' if query in tables else query
                )
            yield from _rows_of(connection, query)
    except duckdb.Error as error:
        raise InputError(
            f"DuckDB cannot read {path or 'the query'}: {first_line(error)}. "
            "Check --query, and close any program that is writing to the database."
        ) from error

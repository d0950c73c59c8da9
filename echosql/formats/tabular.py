"""Reads the formats whose values have types: Parquet, Arrow, JSON, workbooks and DuckDB."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from echosql.errors import InputError, MissingExtraError
from echosql.formats import delimited
from echosql.formats.cells import BLANKS, spelled, text_column, value_column
from echosql.formats.columns import key
from echosql.formats.files import Source, first_line
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS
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


Decode = Callable[[str], Any]


def read_json(source: Source, kept: Collection[str] = ()) -> Batches:
    """One object a line, or one array of objects. Keys may come and go.

    A number's digits stay as they are written, so that the labels 1.10 and 1.1 stay apart, unless
    there are values to be ``kept``: those go out again, and must keep their types.
    """
    decode = json.JSONDecoder(
        parse_float=float if kept else str, parse_constant=lambda _: None, strict=False
    ).decode
    names: dict[str, None] = {}
    for records in _records(source, decode):
        names.update(dict.fromkeys(chain.from_iterable(records)))
        if records:
            yield record_batch(records, list(names), set(map(key, kept)))


def record_batch(
    records: Sequence[dict[Any, Any]], names: Sequence[Any], typed: Collection[str] = ()
) -> pa.RecordBatch:
    if not names:
        return pa.RecordBatch.from_arrays([pa.nulls(len(records))], ["text"])
    titles = text_column(list(map(str, names))).to_pylist()
    columns = [
        (_typed_column if key(title) in typed else value_column)([it.get(name) for it in records])
        for name, title in zip(names, titles, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, titles)


def _typed_column(values: list[Any]) -> pa.Array:
    if not set(map(type, values)) <= {str, type(None)}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return value_column(values)


def _records(source: Source, decode: Decode) -> Iterator[list[dict[str, Any]]]:
    if "".join(source.sample[:20]).lstrip().startswith("["):
        yield _objects("\n".join(source.chunks()), decode, source.name, 1)
        return
    above = 0
    for chunk in source.chunks():
        lines = chunk.split("\n")
        filled = list(filter(str.strip, lines))
        try:
            records = _objects(f"[{','.join(filled)}]", decode, source.name, 1)
        except InputError:
            records = []
        if len(records) != len(filled):  # Go line by line, to name the one at fault.
            records = [
                record
                for number, line in enumerate(lines, above + 1)
                for record in _objects(f"[{line.strip(BLANKS)}]", decode, source.name, number)
            ]
        above += len(lines)
        yield records


def _objects(array: str, decode: Decode, name: str, line: int) -> list[dict[str, Any]]:
    try:
        records = decode(array)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        fault = getattr(error, "msg", "a value is too long or too deep")
    else:
        if set(map(type, records)) <= {dict}:
            return records
        fault = "not an object"
    raise InputError(
        f"{name}, line {line:,} is not valid JSON ({fault}). Write one whole object on each line, "
        'such as {"text": "…", "labels": ["…"]}, or one array of them.'
    )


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
    title = [" ".join(row).strip() for row in rows[: header.row] if any(row)]
    tally.add("Lines above the header, skipped", len(title), map(quoted, title))
    return delimited.read_rows(iter(rows[header.row + 1 :]), header, source.name, tally)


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

"""Reads a small table, with or without a header, as rows of text."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from operator import itemgetter
from typing import Any

import pyarrow as pa

from echosql.errors import InputError
from echosql.formats import spreadsheet
from echosql.formats.cells import key, spelled, text_column
from echosql.formats.files import Source, expand, is_path, opened
from echosql.formats.options import ReadOptions
from echosql.formats.readers import delimited, opening, read_table
from echosql.formats.readers.detect import declared_format
from echosql.formats.readers.headers import Header, Row, find_header, first_row
from echosql.formats.readers.request import Request
from echosql.formats.tally import quoted

_first = itemgetter(slice(1))


def read_rows(
    source: Any, encoding: str | None, known: Collection[str], spaces: bool = False, least: int = 2
) -> tuple[Row, list[Row]]:
    """A small table's header, if it has ``least`` known names, and its trimmed rows."""
    header: Row = []
    rows: list[Any] = []
    if is_path(source):
        for path in expand(source):
            with opened(path, encoding) as file:
                header, found = _file_rows(file, known, spaces, least)
            rows += found
    else:
        header, rows = _memory_rows(source, known)
    rows = [[(it if type(it) is str else spelled(it) or "").strip() for it in row] for row in rows]
    padded = [row + [""] * (len(header) - len(row)) for row in rows if any(row)]
    return [key(name) for name in header], padded


def _memory_rows(source: Any, known: Collection[str]) -> tuple[Row, list[Any]]:
    if hasattr(source, "items") and not hasattr(type(source), "columns"):  # A dict or a Series
        pairs = list(source.items())
        if len(pairs) < 2 or not all(key(str(k)) in known and _is_many(v) for k, v in pairs):
            return [], [(label, item) for label, value in pairs for item in _several(value)]
    elif not hasattr(source, "__arrow_c_stream__"):
        if not isinstance(source, Iterable):
            raise InputError(
                f"Cannot read a {type(source).__name__}. Give a path, pairs or a dict."
            )
        source = list(source)
        if not all(map(_is_many, source)):
            raise InputError("Each row must be a pair, as in [('a', 'b')]. Or give {'a': 'b'}.")
        if not all(isinstance(row, Mapping) for row in source):
            return [], source
    table = read_table(source)
    if table.num_columns == 1:
        raise InputError("The table has one column, and needs two. An index does not count.")
    return table.schema.names, _table_rows(table, known)


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _several(value: Any) -> Any:
    if isinstance(value, Mapping):
        raise InputError("A dict may not hold dicts. Give each label a string or a list of them.")
    return value if _is_many(value) else [value]


def _table_rows(table: Any, known: Collection[str]) -> list[Any]:
    for field in table.schema:
        if key(field.name) in known and pa.types.is_nested(field.type):
            raise InputError(f"The column {quoted(field.name)} holds lists. Give one value a row.")
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _file_rows(
    file: Source, known: Collection[str], spaces: bool, least: int
) -> tuple[Row, list[Any]]:
    if declared_format(file):
        return _typed_rows(file, known)
    if not file.filled:
        return [], []
    found = find_header(file, known)
    if found and found.recognised < least and "uri" not in map(key, found.names):
        found = None
    if found and found.row and found.recognised == 1 and len(found.names) == 1:
        found = None
    lines = file.lines()
    if not found and least > 1:  # In a list of ids, every line counts.
        lines = (line for line in lines if not line.startswith("# "))
    separator = found.separator if found else _separator(file, least)
    if separator:
        header = found or Header(-1, [""] * least, 0, separator)
        rows = list(delimited.rows(["\n".join(islice(lines, header.end, None))], header, file.name))
    else:
        rows = [_bare_row(line, spaces, file.name) for line in lines]
        if spaces and rows and len(set(map(key, rows[0])) & set(known)) == 2:
            return rows[0], rows[1:]
    return found.names if found else [], [
        spreadsheet.restore(text_column(row))[0].to_pylist() if "'" in map(_first, row) else row
        for row in rows
    ]


def _separator(file: Source, least: int) -> str | None:
    """What stands between the cells of a file without a header, if not mere spaces."""
    filled = [line for line in file.sample if line.strip() and not line.startswith("# ")]
    tabs = ["\t" in line for line in filled]
    if any(tabs):
        return "\t" if file.suffix in (".tsv", ".csv") or 2 * sum(tabs) > len(tabs) else None
    everywhere = [mark for mark in ";,|" if all(mark in line for line in filled)]
    if file.suffix == ".csv":
        return everywhere[0] if everywhere else first_row(file).separator
    # A list of labels may have a comma in each, but hardly a comma with no space after it.
    tight = [mark for mark in everywhere if all(re.search(rf"[{mark}]\S", it) for it in filled)]
    return tight[0] if tight and least > 1 else None


def _bare_row(line: str, spaces: bool, name: str) -> Row:
    if "\t" in line or not spaces:
        return delimited.unquoted(text_column(line.split("\t"))).to_pylist()
    if " > " in line:
        raise InputError(
            f"{name} has paths such as {quoted(line)}. If the documents' labels are such paths, "
            "give --path-separator '>' and no hierarchy; if not, put tabs between the levels."
        )
    return line.split()


def _typed_rows(file: Source, known: Collection[str]) -> tuple[Row, list[Any]]:
    header: Row = []
    rows: list[Any] = []
    table = opening.file_table(file, Request(ReadOptions(), known))
    for batch in table.batches:
        header = batch.schema.names
        rows += _table_rows(batch, known)
    if header and not set(map(key, header)) & set(known):
        if table.kind == "xlsx":
            return [], [header, *rows]  # A sheet's first row need not be a header.
        if table.kind == "jsonl":
            raise InputError(
                f"{file.name} has the keys {', '.join(map(quoted, header[:3]))}, which name no "
                "column. Write an object for each row, or two columns with a tab between them."
            )
    return header, rows

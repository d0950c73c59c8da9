"""Reads a small table or list, with or without a header, as rows of text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa

from echosql.errors import InputError
from echosql.formats import spreadsheet
from echosql.formats.cells import BLANKS, key, spelled, text_column
from echosql.formats.files import Source, expand, is_path, opened
from echosql.formats.options import DEFAULTS
from echosql.formats.readers import delimited, opening, workbook
from echosql.formats.readers.detect import declared_format
from echosql.formats.readers.headers import TITLE_ROWS, Header, Row
from echosql.formats.readers.request import Request
from echosql.formats.tally import Tally, quoted

CODE = re.compile(r"\S*[\d:]\S*")
"""A number, a URI or the like, as no column's name is."""
MANY = re.compile(r"(labels|names|synonyms|aliases|related|parents|broader)$")
"""The keys of columns that may hold lists. Their items stand on the lines of a cell."""
COMMENT = "# "
SAMPLE = 200
"""So many rows show what kind of values a column has."""


@dataclass(frozen=True)
class Known:
    """The keys of the column names that a pattern matches."""

    pattern: str

    def __contains__(self, name: object) -> bool:
        return re.fullmatch(self.pattern, str(name)) is not None


@dataclass(frozen=True)
class Grid:
    """Rows of trimmed cells, without the empty rows."""

    name: str
    rows: list[Row]
    header: Row = field(default_factory=list)
    """The keys of the columns' names, if they have any. Each row is then at least as wide."""
    indents: list[int] = field(default_factory=list)
    """How deep each row's first filled cell stands. Only the order of the numbers has a meaning."""
    separator: str | None = None
    """Of a file's cells: empty for mere lines, and a comma for a worksheet. None for other data."""

    @property
    def usually_headed(self) -> bool:
        """Whether files of this kind mostly have a header."""
        return self.separator not in (None, "", "\t")

    def column(self, at: int, most: int | None = None) -> Row:
        """A cell for each row, or for the ``most`` first."""
        return [row[at] if at < len(row) else "" for row in self.rows[:most]]

    def keeping(self, numbers: list[int]) -> Grid:
        """With only these rows."""
        rows, indents = [self.rows[at] for at in numbers], [self.indents[at] for at in numbers]
        return replace(self, rows=rows, indents=indents)

    def under(self, number: int) -> Grid:
        """With one of the rows as the header, and without those above it or like it."""
        header = self.rows[number]
        below = self.keeping(
            [at for at, row in enumerate(self.rows) if at > number and row != header]
        )
        tally = Tally()
        delimited.count_title((" ".join(row).strip() for row in self.rows[:number]), tally)
        tally.report()
        rows = [row + [""] * (len(header) - len(row)) for row in below.rows]
        # A nameless column is a data frame's index.
        for row in rows if not header[0] else ():
            row[0] = ""
        return replace(below, rows=rows, header=list(map(key, header)))


def read_grid(
    source: object,
    encoding: str | None,
    known: Known,
    labels: Collection[str] | None = None,
    comments: bool = True,
) -> Grid:
    """A file, a glob, a table, a dict or a list of rows.

    A header has two ``known`` names. Given ``labels`` of documents, it may also be any first row
    that is clearly no data. With ``comments``, a file without a header may have some.
    """
    if not is_path(source):
        return _in_memory(source, known)
    grids = []
    for path in expand(source):
        with opened(path, encoding) as file:
            grid = _headed(_file(file, known), known, labels)
        if comments and not grid.header and COMMENT in {row[0][:2] for row in grid.rows}:
            grid = grid.keeping([at for at, it in enumerate(grid.rows) if it[0][:2] != COMMENT])
        grids.append(grid)
    if any(grid.header != grids[0].header for grid in grids):
        raise InputError(f"The files {source} differ in their columns. Give them all the same.")
    rows = [row for grid in grids for row in grid.rows]
    indents = [indent for grid in grids for indent in grid.indents]
    return replace(grids[0], name=str(source), rows=rows, indents=indents)


def _grid(name: str, rows: Iterable[Sequence[str]], separator: str | None = None) -> Grid:
    kept, indents = [], []
    for row in rows:
        if any(trimmed := [cell.strip(BLANKS) for cell in row]):
            indent = 0
            if not trimmed[0] or row[0][0] != trimmed[0][0]:
                at = next(at for at, cell in enumerate(trimmed) if cell)
                indent = 1000 * at + len(row[at][: row[at].index(trimmed[at])].expandtabs())
            kept.append(trimmed)
            indents.append(indent)
    return Grid(name, kept, indents=indents, separator=separator)


def _of_values(name: str, rows: Iterable[Iterable[object]]) -> Grid:
    return _grid(
        name, ([it if type(it) is str else spelled(it) or "" for it in row] for row in rows)
    )


def _file(file: Source, known: Known) -> Grid:
    rows: list[Sequence[str]]
    kind = declared_format(file)
    if kind == "xlsx":
        rows, separator = [*workbook.read_sheet(file, Request(DEFAULTS, known))[0]], ","
    elif kind:
        batches = opening.file_table(file, Request(DEFAULTS, known)).batches
        tables = [pa.Table.from_batches([batch]) for batch in batches] or [pa.table({})]
        grid = _table(file.name, pa.concat_tables(tables, promote_options="permissive"), known)
        if kind == "jsonl" and grid.rows and not any(name in known for name in grid.header):
            raise InputError(
                f"{file.name} has the keys {', '.join(map(quoted, grid.header[:3]))}, which name "
                "no column. Write an object for each row, or two columns with a tab between them."
            )
        return grid
    elif separator := _separator(file):
        width = Counter(line.count(separator) + 1 for line in file.filled).most_common(1)[0][0]
        # A comment's quotes may be in disorder.
        text = re.sub(rf"\A(?:{COMMENT}.*\n)+", "", "\n".join(file.chunks()))
        rows = list(delimited.rows([text], Header(-1, [""] * width, 0, separator), file.name))
    else:
        lines = list(file.lines())
        rows = [line.split("\t") if "\t" in line.strip() else [line] for line in lines]
        rows = [
            delimited.unquoted(text_column(it)).to_pylist() if '"' in it[0] else it for it in rows
        ]
    marked = "\0'" in "\0" + "\0".join(chain.from_iterable(rows))
    for at, row in enumerate(rows if marked else ()):
        if any(cell[:1] == "'" for cell in row):
            rows[at] = spreadsheet.restore(text_column(row))[0].to_pylist()
    return _grid(file.name, rows, separator)


def _separator(file: Source) -> str:
    """What stands between the cells of most lines; empty if nothing but spaces does."""
    text = "\n".join(line for line in file.filled if not line.startswith(COMMENT))
    if file.suffix == ".csv":
        text = re.sub(r'"[^"]*"', "x", text)
    lines, table = text.split("\n"), file.suffix in (".tsv", ".csv")
    tabs = sum("\t" in line.lstrip("\t") for line in lines)
    # Outside CSV, each line of a list may have a comma, but hardly one with no space after it.
    after = "" if file.suffix == ".csv" else r"\S"
    counts = {mark: sum(bool(re.search(f"[{mark}]{after}", it)) for it in lines) for mark in ";,|"}
    best = max(counts, key=counts.__getitem__)
    if tabs and (tabs >= counts[best] or file.suffix != ".csv"):
        return "\t" if table or 2 * tabs > len(lines) else ""
    most = counts[best] >= (0.5 if file.suffix == ".csv" else 0.75) * len(lines)
    return best if most else ""


def _headed(grid: Grid, known: Known, labels: Collection[str] | None) -> Grid:
    """With its header, if it has one under no more than a title."""
    if grid.separator is None:
        return grid
    usual = Counter(sum(map(bool, row)) for row in grid.rows[:SAMPLE]).most_common(1)
    for at, row in enumerate(grid.rows[:TITLE_ROWS]):
        filled = list(filter(None, row))
        if len({key(cell) for cell in filled if key(cell) in known}) > 1:
            return grid.under(at)
        if len(filled) >= usual[0][0] and not filled[0].startswith(COMMENT):
            if labels is not None and _is_no_data(filled, grid, at, known, labels):
                return grid.under(at)
            if len(filled) > 1 and not grid.usually_headed:
                break
            # Under a row that names groups of columns, a header of any words stands over codes.
            second = list(filter(None, [*grid.rows[at + 1 : at + 2], []][0]))
            words = labels is not None and not any(it in labels or CODE.fullmatch(it) for it in row)
            if words and _is_no_data(second, grid, at + 1, Known("$^"), labels or ()):
                return grid.under(at + 1)
            labels = None
    return grid


def _is_no_data(cells: Row, grid: Grid, at: int, known: Known, labels: Collection[str]) -> bool:
    """Whether a row of words, none of them a label, has a known name or stands over codes."""
    if any(cell in labels or CODE.fullmatch(cell) for cell in cells):
        return False
    if not (below := [row for row in grid.rows[at + 1 :] if row != grid.rows[at]]):
        return False
    named = any(key(cell) in known for cell in cells)
    if len(cells) == 1:  # It may be the root of an outline.
        return named and grid.indents[at + 1] <= grid.indents[at]
    if len(set(map(key, cells))) == 1:  # As "topic" is named "Topic".
        return False
    full = [row for row in below[:SAMPLE] if sum(map(bool, row)) > 1 and "-" not in row]
    coded = len(full) > 1 and any(all(map(CODE.fullmatch, it)) for it in zip(*full, strict=False))
    return (named or coded) and set(cells).isdisjoint(chain.from_iterable(below))


def _table(name: str, table: pa.Table, known: Known) -> Grid:
    columns = []
    for title, column in zip(table.schema.names, table.columns, strict=True):
        values = column.to_pylist()
        if pa.types.is_nested(column.type) and MANY.search(key(title)):
            values = ["\n".join(spelled(item) or "" for item in it or ()) for it in values]
        elif pa.types.is_nested(column.type) and key(title) in known:
            raise InputError(f"The column {quoted(title)} holds lists. Give one value a row.")
        columns.append(values)
    return replace(
        _of_values(name, zip(*columns, strict=True)), header=list(map(key, table.schema.names))
    )


def _in_memory(source: object, known: Known) -> Grid:
    name = "The data"
    if hasattr(source, "items") and not hasattr(type(source), "columns"):  # A dict or a Series
        pairs = list(source.items())
        if len(pairs) < 2 or not all(key(str(k)) in known and is_many(v) for k, v in pairs):
            if any(isinstance(value, Mapping) for _, value in pairs):
                raise InputError("A dict may not hold dicts. Give each label a string or a list.")
            return _of_values(
                name, ((k, it) for k, v in pairs for it in (v if is_many(v) else [v]))
            )
    elif not hasattr(source, "__arrow_c_stream__"):
        if not isinstance(source, Iterable):
            raise InputError(
                f"Cannot read a {type(source).__name__}. Give a path, pairs or a dict."
            )
        source = list(source)
        if not all(map(is_many, source)):
            raise InputError("Each row must be a pair, as in [('a', 'b')]. Or give {'a': 'b'}.")
        if not all(isinstance(row, Mapping) for row in source):
            return _of_values(name, source)
    table = opening.read_table(source)
    if table.num_columns == 1:
        raise InputError("The table has one column, and needs two. An index does not count.")
    return _table(name, table, known)


def is_many(value: object) -> bool:
    """Whether a value holds several."""
    return isinstance(value, Iterable) and not isinstance(value, str)


def whole_numbers(values: Row, labels: Collection[str] = ()) -> Row:
    """A column without ``.0`` if every value ends so, as pandas writes one with a gap.

    It stays as it is if documents have such ``labels``.
    """
    if all(re.fullmatch(r"(-?\d+\.0)?", it) and it not in labels for it in values):
        return [value.removesuffix(".0") for value in values]
    return values

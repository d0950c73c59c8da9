"""Reads CSV, TSV and worksheets: every cell as text, and no row dropped or merged in silence.

Arrow's parser and DuckDB's let a stray quote swallow rows. So Arrow's takes only the chunks that
are seen to be regular, and from the first that is not, Python's strict parser takes over.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError, LimitError
from echosql.formats import spreadsheet
from echosql.formats.cells import BLANKS, byte_lengths, constant, null_where, text_column, truths
from echosql.formats.documents.columns import key
from echosql.formats.files import Source
from echosql.formats.options import BATCH_BYTES, BATCH_ROWS, MAX_DOCUMENT_BYTES
from echosql.formats.readers import regular
from echosql.formats.tally import Tally, quoted

SEPARATORS = (",", ";", "\t", "|")
TITLE_ROWS = 20
NAME_LINES = 10
"""The lines that a header may take, where its names are wrapped."""
QUOTED_START = re.compile(r'"[^"]*+(?:""[^"]*+)*+')
QUOTED_CELL = re.compile(QUOTED_START.pattern + '"')

Row = list[str]


@dataclass(frozen=True)
class Header:
    row: int
    """How many rows stand above it."""
    names: Row
    recognised: int
    separator: str = ""

    @property
    def end(self) -> int:
        """How many lines of a file stand above the first row of data."""
        return self.row + 1 + sum(name.count("\n") for name in self.names)


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def header_among(rows: Iterable[Row], known: Collection[str], separator: str = "") -> Header | None:
    """The first row with two known names, or else with one and only a title's rows above it."""
    widest, found = 0, None
    for number, row in enumerate(islice(rows, TITLE_ROWS)):
        recognised = len({key(cell) for cell in row if len(cell) < 200}.intersection(known))
        if recognised > 1:
            return Header(number, row, recognised, separator)
        if recognised and _filled(row) > widest and not found:
            found = Header(number, row, recognised, separator)
        widest = max(widest, _filled(row))
    return found


def _sample_rows(source: Source, separator: str) -> Iterator[Row]:
    """The row that would start on each of the first lines. A title's quotes may be in disorder."""
    lines = [line[:50_000] + "\n" for line in source.sample[: TITLE_ROWS + NAME_LINES]]
    for number, line in enumerate(lines):
        try:
            yield next(_reader(lines[number : number + NAME_LINES], separator))
        except csv.Error:
            yield next(_reader([line.rstrip()], separator, strict=False), [])


def find_header(source: Source, known: Collection[str]) -> Header | None:
    found = [header_among(_sample_rows(source, mark), known, mark) for mark in SEPARATORS]
    usual = "\t" if source.suffix == ".tsv" else ","
    return max(
        filter(None, found),
        key=lambda it: (it.recognised, len(it.names), -it.row, it.separator == usual),
        default=None,
    )


def first_row(source: Source) -> Header:
    """The first row that is not blank, under the separator that gives it most cells."""
    row = next((number for number, line in enumerate(source.sample) if line.strip()), 0)
    line = source.sample[row]
    separator = "\t" if "\t" in line or source.suffix == ".tsv" else max(SEPARATORS, key=line.count)
    return Header(row, next(_reader([line[:50_000]], separator, strict=False), []), 0, separator)


def _reader(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    return csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True)


def parse(lines: Iterable[str], separator: str, name: str, above: int = 0) -> Iterator[Row]:
    """Rows from lines. ``above`` lines came before these."""
    reader = _reader(map(add, lines, repeat("\n")), separator)
    try:
        yield from reader
    except csv.Error as error:
        place = f"{name}, line {above + reader.line_num:,}"  # type: ignore[attr-defined]
        if "field limit" in str(error):
            raise LimitError(
                f"{place}: a cell is past the limit of {MAX_DOCUMENT_BYTES:,} bytes. "
                "Shorten it, or close the quote that opens it."
            ) from error
        raise InputError(
            f"{place}: a quote is out of place, here or on a line above. A cell that starts with "
            'a quote must end with one, and each quote inside it is written twice ("").'
        ) from error


def unquoted(cell: str) -> str:
    return (
        cell[1:-1].replace('""', '"') if cell[:1] == '"' and QUOTED_CELL.fullmatch(cell) else cell
    )


def _left_open(cell: str) -> bool:
    return cell[:1] == '"' and QUOTED_START.fullmatch(cell) is not None


def tab_rows(lines: Iterator[str], width: int, name: str, above: int = 0) -> Iterator[Row]:
    """Rows of a TSV file, whose quotes may be quoting or mere text.

    A line with all its tabs is a row, unless its last cell opens a quote that the next line,
    lacking its own tabs, goes on with.
    """
    line = next(lines, None)
    while line is not None:
        following = next(lines, None)
        row = line.split("\t") if line else []
        above += 1
        if '"' in line:
            quoting = len(row) != width and any(map(_left_open, row))
            if _left_open(row[-1]) and following is not None:
                quoting |= width == 1 or following.count("\t") != width - 1
            if quoting:
                rest = chain([line], [] if following is None else [following], lines)
                yield from parse(rest, "\t", name, above - 1)
                return
            row = [unquoted(cell) for cell in row]
        yield row
        line = following


def count_title(lines: Iterable[str], tally: Tally) -> None:
    title = [line for line in lines if line.strip(" ,;\t")]
    tally.add("Lines above the header, skipped", len(title), map(quoted, title))


def read_delimited(source: Source, header: Header, tally: Tally) -> Iterator[pa.RecordBatch]:
    """The rows under a header. With ``header.row`` at -1, the names are not in the file."""
    count_title(source.sample[: max(header.row, 0)], tally)
    width, separator = len(header.names), header.separator
    chunks, lines_above, rows_above = source.chunks(header.end), header.end, header.row + 1
    left: list[str] = []
    for chunk in chunks:
        chunk = "\n".join([*left, chunk])
        rows, rest = (chunk, "") if separator == "\t" else regular.whole_rows(chunk)
        columns = (
            regular.split_tsv(rows, width)
            if separator == "\t"
            else regular.split_csv(rows, separator, width)
        )
        if columns is None or _may_be_skipped(columns, header):
            left = [chunk]
            break
        yield _batch(columns, header, tally)
        left = [rest] if rest else []
        lines_above += rows.count("\n") + 1
        rows_above += len(columns[0])
    lines = chain.from_iterable(chunk.split("\n") for chunk in chain(left, chunks))
    parsed = (
        tab_rows(lines, width, source.name, lines_above)
        if separator == "\t"
        else parse(lines, separator, source.name, lines_above)
    )
    yield from read_rows(parsed, header, source.name, tally, rows_above)


def _may_be_skipped(columns: Sequence[pa.Array], header: Header) -> bool:
    """Whether some row is empty or repeats the header."""
    if truths(pc.equal(columns[0], constant(header.names[0]))).any() and header.row >= 0:
        return True
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if blank.any():
            blank &= byte_lengths(pc.utf8_trim(column, BLANKS)) == 0
    return bool(blank.any())


def read_rows(
    rows: Iterator[Row], header: Header, name: str, tally: Tally, above: int
) -> Iterator[pa.RecordBatch]:
    """Batches of rows that may be uneven. ``above`` rows came before these."""
    width, size = len(header.names), 16
    while part := list(islice(rows, size)):
        first, above = above + 1, above + len(part)
        if set(map(len, part)) != {width} or not all(map(str.strip, map("".join, part))):
            part = list(_even(part, header.names, name, first, tally))
        if header.row >= 0 and width > 1 and (repeats := part.count(header.names)):
            tally.add("Rows that repeat the header, skipped", repeats)
            part = [row for row in part if row != header.names]
        if part:
            columns = [text_column(cells) for cells in zip(*part, strict=True)]
            size = min(BATCH_ROWS, 1 + BATCH_BYTES * len(part) // sum(c.nbytes for c in columns))
            yield _batch(columns, header, tally)


def _batch(columns: Sequence[pa.Array], header: Header, tally: Tally) -> pa.RecordBatch:
    is_sheet = "accepted" in map(key, header.names)
    names, kept = [], []
    for name, column in zip(header.names, columns, strict=True):
        if name.strip():  # A nameless one is a data frame's index, or a spreadsheet's leavings.
            restored, marks = spreadsheet.restore(null_where(column, byte_lengths(column) == 0))
            names.append(name.strip())
            kept.append(restored)
            if not is_sheet:
                tally.add("Cells read without the apostrophe that marks them as text", marks)
    return pa.RecordBatch.from_arrays(kept, names)


def _even(rows: Sequence[Row], names: Row, name: str, first: int, tally: Tally) -> Iterator[Row]:
    """Rows at the header's width, without the empty ones."""
    width = len(names)
    for number, row in enumerate(rows, first):
        if not _filled(row) and width > 1:  # In a single column, it is an empty text.
            tally.add("Empty rows, skipped", 1)
        elif _filled(row[width:]):
            raise InputError(
                f"{name}, row {number:,} has {len(row)} cells, where there should be {width}; "
                f"the first extra one is {quoted(row[width])}. "
                "Put quotes round any cell that holds the separator."
            )
        else:
            if row and _filled(names[len(row) :]):
                kind = "Rows with too few cells, read with the rest empty"
                tally.add(kind, 1, [f"row {number:,}"])
            yield (row + [""] * width)[:width]

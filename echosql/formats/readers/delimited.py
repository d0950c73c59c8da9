"""Reads CSV and TSV: every cell as text, and no row dropped or merged in silence.

Arrow parses all rows. It would let a stray quote swallow the rows below, so each piece of the file
is first matched against the grammar of CSV. In TSV, quotes are mere text until a cell is seen to
need them.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from echosql.errors import InputError, LimitError
from echosql.formats import cells, spreadsheet
from echosql.formats.cells import constant, matching, truths
from echosql.formats.files import Source
from echosql.formats.options import MAX_DOCUMENT_BYTES, listed
from echosql.formats.readers.headers import Header, find_header, first_row
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, arrow_strings, utf8, whole
from echosql.types import Array

OPEN = r'"(?:[^"]|"")*'
"""A quoted cell, up to its closing quote."""
OPEN_IN_TSV = r'(?:^|\t)"(?:[^"\t\n]|"")*'

type Group = tuple[Array, list[pa.Array]]
"""Rows with the same number of cells: their positions in a piece of the file, and their columns."""


def read_csv(source: Source, request: Request) -> Batches:
    """A CSV or TSV file, by its header or, where the user gives columns by number, without one."""
    if not source.filled:
        return iter(())
    named = [*listed(request.options.text_column), *listed(request.options.label_column)]
    header, first = find_header(source, request.known), first_row(source)
    by_number = bool(named) and all(name.isdecimal() for name in named)
    if by_number and not (header and set(named) <= set(header.names) and header.recognised > 1):
        header = replace(first, row=-1, names=[str(at + 1) for at in range(len(first.names))])
    if header is None and request.purpose:
        raise InputError(
            f"{source.name} has no header that names a text column: its first row is "
            f"{', '.join(quoted(cell, 30) for cell in first.names[:20])}. Name the columns with "
            "--text-column and --label-column (by number, from 1, if there is no header), "
            "or give --format annif, libmultilabel or lines."
        )
    return read_delimited(source, header or first, request.tally)


def read_delimited(source: Source, header: Header, tally: Tally) -> Batches:
    """The rows under a header."""
    count_title(source.sample[: max(header.row, 0)], tally)
    above, parsed = header.row + 1, _parse(source.chunks(header.end), header, source.name)
    if header.open_ended:
        header = replace(header, names=list(filter(None, header.names)))
    for groups in parsed:
        parts = [_fitted(group, header, source.name, above) for group in groups]
        columns = parts[0]
        if len(parts) > 1:
            order = arrow(np.argsort(np.concatenate([places for places, _ in groups])))
            columns = [pa.concat_arrays(part).take(order) for part in zip(*parts, strict=True)]
        yield tidied(columns, header, tally, above)
        above += len(columns[0])


def rows(chunks: Iterable[str], header: Header, name: str) -> Iterator[Sequence[str]]:
    """Each row with the cells that it has. ``chunks`` are the whole lines under the header."""
    for groups in _parse(chunks, header, name):
        found = [
            row
            for _, columns in groups
            for row in zip(*(it.to_pylist() for it in columns), strict=True)
        ]
        order = np.argsort(np.concatenate([places for places, _ in groups]))
        yield from map(found.__getitem__, order.tolist())


def _parse(chunks: Iterable[str], header: Header, name: str) -> Iterator[list[Group]]:
    """Cuts the text into pieces of whole rows, and parses each."""
    separator, width, above = header.separator, len(header.names), header.end
    quoting, left = separator != "\t", b""
    for chunk in chunks:
        data = chunk.encode(errors="replace")
        left = b"".join([left, data, b"\n"])
        if not quoting:
            done, left, quoting = _literal_rows(left, header)
            if done:
                yield _groups(done, separator, width, quoting=False)
                above += _count_lines(done)
        # A quote that an earlier chunk left open cannot close in a chunk without quotes.
        if quoting and (b'"' in data or len(left) == len(data) + 1 or separator == "\t"):
            done, left = _whole_rows(left, separator, name, above)
            if done:
                yield _groups(done, separator, width, quoting=True)
                above += _count_lines(done)
        if len(left) > MAX_DOCUMENT_BYTES:
            raise LimitError(
                f"{name}, line {above + 1:,}: a cell is past the limit of "
                f"{MAX_DOCUMENT_BYTES:,} bytes. Shorten it, or close the quote that opens it."
            )
    if left and quoting:
        raise _misplaced_quote(name, above + 1)
    if left:
        yield _groups(left, separator, width, quoting=False)


def _count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _literal_rows(text: bytes, header: Header) -> tuple[bytes, bytes, bool]:
    """The lines of TSV in which no cell runs on, the rest, and whether the rest uses quoting.

    A cell runs on if it opens a quote on a line with the wrong number of tabs, or if it is the last
    and the next line has the wrong number.
    """
    if b'"' not in text:
        return text, b"", False
    data = np.frombuffer(text, np.uint8)
    starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
    lines = arrow_strings(starts, data)
    opens = np.logical_or.reduceat(data == ord('"'), starts[:-1])
    opens[opens] = matching(lines.filter(arrow(opens)), rf"{OPEN_IN_TSV}[\t\n]")
    if not opens.any():
        return text, b"", False
    tabs = np.diff(np.searchsorted(np.flatnonzero(data == ord("\t")), starts))
    uneven = tabs == 0 if header.open_ended else tabs != len(header.names) - 1
    runs_on, last_open, opening = opens & uneven, opens.copy(), lines.filter(arrow(opens))
    last_open[opens] = matching(opening, rf"{OPEN_IN_TSV}\n")
    if header.open_ended:  # Any number of tabs is right, so only a closing quote can tell.
        runs_on[opens] |= matching(opening, rf'{OPEN_IN_TSV}\t(?:[^"]|"")*"\t')
    runs_on[:-1] |= last_open[:-1] & (uneven[1:] | (len(header.names) == 1))
    # Whether the last line runs on is for the next chunk to show.
    end = starts[runs_on.argmax() if runs_on.any() else len(lines) - last_open[-1]]
    return text[:end], text[end:], bool(runs_on.any())


def _whole_rows(text: bytes, separator: str, name: str, above: int) -> tuple[bytes, bytes]:
    """The whole rows of CSV, without spaces round quotes, and a last row that is left open."""
    mark = re.escape(separator)
    cell = rf'(?:{OPEN}"|[^ "\n{mark}][^\n{mark}]*)?'
    row = rf"{cell}(?:{mark}{cell})*\n"
    if rest := _replaced(text, rf"^(?:{row})*", ""):
        spaced = rf'([\n{mark}])(?: *({OPEN}(?:"|$)) *| +)'
        text = text[: -len(rest)] + (rest := _replaced(b"\n" + rest, spaced, r"\1\2")[1:])
        rest = _replaced(rest, rf"^(?:{row})*", "")
    if rest and (unread := _replaced(rest, rf"^(?:{cell}{mark})*(?:{OPEN})?", "")):
        raise _misplaced_quote(name, above + text.count(b"\n", 0, -len(unread)) + 1)
    return text[: len(text) - len(rest)], rest


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """By RE2, which takes linear time."""
    return bytes(utf8(pc.replace_substring_regex(_cell(text), pattern, replacement))[1])


def _cell(text: bytes) -> pa.Array:
    """UTF-8 as a column of one string, without a copy."""
    return arrow_strings(np.array([0, len(text)]), np.frombuffer(text, np.uint8))


def _misplaced_quote(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line:,}: a quote is out of place, here or on a line above. A cell that "
        'starts with a quote must end with one, and each quote inside it is written twice ("").'
    )


def _groups(text: bytes, separator: str, width: int, quoting: bool) -> list[Group]:
    """Parses whole rows. Arrow takes one width at a time, so rows of others are parsed apart."""
    others: dict[int, dict[int, bytes]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text.encode() + b"\n"
        return "skip"

    # Arrow drops a byte-order mark at the start, which must not be the first cell's own.
    data = pa.py_buffer(codecs.BOM_UTF8 + text)
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names),
        csv.ParseOptions(
            delimiter=separator,
            quote_char=quoting and '"',
            newlines_in_values=quoting,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, cells.TEXT), check_utf8=False),
    )
    columns = [whole(column) if quoting else unquoted(whole(column)) for column in table.columns]
    aside = [place for lines in others.values() for place in lines]
    return [(np.delete(np.arange(len(table) + len(aside)), aside), columns)] + [
        (np.array(list(lines)), _groups(b"".join(lines.values()), separator, size, quoting)[0][1])
        for size, lines in others.items()
    ]


def unquoted(column: pa.Array) -> pa.Array:
    """Cells without the quotes that enclose the whole of them."""
    enclosed = cells.starting(column, '"')
    if enclosed.any():
        enclosed[enclosed] = matching(column.filter(arrow(enclosed)), f'^{OPEN}"$')
    if not enclosed.any():
        return column
    inside = pc.utf8_slice_codeunits(column.filter(arrow(enclosed)), 1, -1)
    inside = pc.replace_substring(inside, '""', '"')
    return inside if enclosed.all() else pc.replace_with_mask(column, arrow(enclosed), inside)


def _fitted(group: Group, header: Header, name: str, above: int) -> list[pa.Array]:
    """A group's columns at the header's width. A missing cell is null."""
    (places, columns), width = group, len(header.names)
    if header.open_ended and len(columns) > width:
        columns = [*columns[: width - 1], cells.joined(*columns[width - 1 :], separator="\t")]
    for extra in columns[width:]:
        if (filled := ~_blank(extra)).any():
            raise InputError(
                f"{name}, row {above + places[filled][0] + 1:,} has {len(columns)} cells, where "
                f"there should be {width}; the first extra one is "
                f"{quoted(cells.example(extra, filled))}. "
                "Put quotes round any cell that holds the separator."
            )
    return (columns + [pa.nulls(len(places), cells.TEXT)] * width)[:width]


def _blank(column: pa.Array) -> Array:
    return np.logical_not(cells.byte_lengths(pc.utf8_trim(column, cells.BLANKS)))


def _rows_where(test: Callable[[int], Array], columns: Sequence[pa.Array]) -> Array:
    """The rows that pass a test in every column, which it takes by number."""
    found = np.full(len(columns[0]), len(columns) > 1)  # A lone empty cell is an empty text.
    for at in range(len(columns)):
        if found.any():
            found &= test(at)
    return found


def tidied(columns: Sequence[pa.Array], header: Header, tally: Tally, above: int) -> pa.RecordBatch:
    """Columns of text as a batch, without empty rows, repeated headers and nameless columns.

    Empty cells become null. ``above`` rows of the file came before these.
    """
    names = [name.strip() for name in header.names]
    # A nameless column is a data frame's index, or a spreadsheet's leavings.
    named = [at for at, name in enumerate(names) if name]
    empty = _rows_where(lambda at: _blank(columns[at]), columns)
    repeats = (header.row >= 0) & _rows_where(
        lambda at: truths(pc.equal(columns[at], constant(header.names[at]))), columns
    )
    short = np.flatnonzero(truths(columns[max(named, default=0)].is_null()) & ~empty)
    places = (f"row {above + at + 1:,}" for at in short)
    tally.add("Rows with too few cells, read with the rest empty", len(short), places)
    tally.add("Empty rows, skipped", int(empty.sum()))
    tally.add("Rows that repeat the header, skipped", int(repeats.sum()))
    restored = [spreadsheet.restore(cells.null_if_empty(columns[at])) for at in named]
    if "accepted" not in map(cells.key, names):  # In a review sheet, they are our own.
        marks = sum(count for _, count in restored)
        tally.add("Cells read without the apostrophe that marks them as text", marks)
    batch = pa.RecordBatch.from_arrays([it for it, _ in restored], [names[at] for at in named])
    return batch.filter(arrow(~(empty | repeats))) if named and (empty | repeats).any() else batch


def count_title(lines: Iterable[str], tally: Tally) -> None:
    """Notes the lines above a header."""
    title = [line for line in lines if line.strip(" ,;\t")]
    tally.add("Lines above the header, skipped", len(title), map(quoted, title))

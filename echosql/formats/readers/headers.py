"""Finds the header of a CSV file or a worksheet, under any title, and the separator in use."""

import csv
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from echosql.formats.cells import key
from echosql.formats.files import Source

SEPARATORS = (",", ";", "\t", "|")
TITLE_ROWS = 20
NAME_LINES = 10
"""The lines that a header may take, where its names are wrapped."""

type Row = list[str]


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and where they stand."""

    row: int
    """How many rows stand above it; -1 where the names are not in the file."""
    names: Row
    recognised: int = 0
    """How many of the names are known ones."""
    separator: str = ""
    open_ended: bool = False
    """Whether the last named column takes all further cells, with their separators."""

    @property
    def end(self) -> int:
        """How many lines of a file stand above the first row of data."""
        return self.row + 1 + sum(name.count("\n") for name in self.names)


def header_among(rows: Iterable[Row], known: Container[str], separator: str = "") -> Header | None:
    """The first row with two known names, or else with one and only a title's rows above it."""
    widest, found = 0, None
    for number, row in enumerate(islice(rows, TITLE_ROWS)):
        recognised = sum(name in known for name in {key(cell) for cell in row if len(cell) < 200})
        filled = sum(1 for cell in row if cell.strip())
        if recognised > 1:
            return Header(number, row, recognised, separator)
        if recognised and filled > widest and not found:
            found = Header(number, row, recognised, separator)
        widest = max(widest, filled)
    return found


def find_header(source: Source, known: Container[str]) -> Header | None:
    """The header under whichever separator shows the most ``known`` names."""
    found = [header_among(_candidates(source, mark), known, mark) for mark in SEPARATORS]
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
    return Header(row, _names([line[:50_000]], separator, strict=False), 0, separator)


def _candidates(source: Source, separator: str) -> Iterator[Row]:
    """The row that would start on each of the first lines. A title's quotes may be in disorder."""
    lines = [line[:10_000] + "\n" for line in source.sample[: TITLE_ROWS + NAME_LINES]]
    for number, line in enumerate(lines):
        try:
            yield _names(lines[number : number + NAME_LINES], separator, strict=True)
        except csv.Error:
            yield _names([line.rstrip()], separator, strict=False)


def _names(lines: list[str], separator: str, strict: bool) -> Row:
    return next(csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True), [])

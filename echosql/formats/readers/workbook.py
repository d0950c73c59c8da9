"""Reads a sheet of a workbook, every cell as text."""

import re
import warnings
import zipfile
from itertools import batched, chain
from typing import BinaryIO

lazy import openpyxl
lazy import python_calamine

from echosql.errors import InputError, MissingExtraError
from echosql.formats.cells import spelled, text_column
from echosql.formats.files import Source, first_line
from echosql.formats.options import BATCH_ROWS
from echosql.formats.readers import delimited
from echosql.formats.readers.headers import Header, Row, header_among
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted

MAY_PAD = rb'formatCode="[^"]*0[^"]*0|<xf [^>]*numFmtId="2"'
"""In a workbook's styles, a number format that could show more zeros than a number has."""
LITERAL = r'"[^"]*"|\\.|[- /()]'
PADDING = re.compile(rf"((?:0|{LITERAL})+)(?:\.(0+))?")
"""A number format of zeros and fixed text, such as 000, 0.00 or 00000-0000."""


def read_workbook(source: Source, request: Request) -> Batches:
    """The rows under the header of a sheet."""
    rows, header = read_sheet(source, request)
    top = next((number for number, row in enumerate(rows) if any(row)), 0)
    header = header or Header(top, rows[top])
    delimited.count_title((" ".join(row).strip() for row in rows[: header.row]), request.tally)
    for number, part in enumerate(batched(rows[header.row + 1 :], BATCH_ROWS, strict=False)):
        columns = list(map(text_column, zip(*part, strict=True)))
        yield delimited.tidied(columns, header, request.tally, header.row + 1 + number * BATCH_ROWS)


def read_sheet(source: Source, request: Request) -> tuple[list[Row], Header | None]:
    """All rows of the sheet that ``--query`` names, or of the only one with a header."""
    file = source.seekable()
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        found = {
            name: book.get_sheet_by_name(name, load_merged_cells=True)
            for name in book.sheet_names
            if request.options.query in (None, name)
        }
    except ImportError:
        raise MissingExtraError("Reading a workbook", "xlsx") from None
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{source.name} is not a workbook that can be read ({first_line(error)}). "
            "Save it as xlsx or CSV, without a password; or unpack it, if it is a zip archive."
        ) from error
    sheets = {name: _rows(sheet) for name, sheet in found.items()}
    headers = {name: header_among(rows, request.known) for name, rows in sheets.items() if rows}
    names = [name for name, header in headers.items() if header] or list(headers)
    if len(names) != 1:
        raise InputError(
            f"{source.name} has the sheets {', '.join(map(quoted, book.sheet_names))}. "
            "Name the one that holds the table with --query."
        )
    rows = sheets[name := names[0]]
    _show_zeros(file, name, rows)
    # A cell that is merged down several rows, as a label often is, stands in each.
    for (top, left), (bottom, _) in found[name].merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows, headers[name]


def _rows(sheet: python_calamine.CalamineSheet) -> list[Row]:
    return [[spelled(cell) or "" for cell in row] for row in sheet.to_python(skip_empty_area=False)]


def _show_zeros(file: BinaryIO, sheet: str, rows: list[Row]) -> None:
    """Gives numbers the zeros that their cells show, as in 007 and 1.10.

    Calamine knows no number formats, so a workbook that has such formats is read a second time.
    """
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if not {"xl/styles.xml", "xl/workbook.xml"} <= {*archive.namelist()}:
            return
        if not re.search(MAY_PAD, archive.read("xl/styles.xml")):
            return
    try:
        with warnings.catch_warnings(action="ignore"):  # Of features that only a writer would lose.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            book[sheet].reset_dimensions()
            for cell in chain.from_iterable(book[sheet].iter_rows()):
                if type(cell.value) in (int, float) and (
                    shown := _shown(cell.value, cell.number_format)
                ):
                    rows[cell.row - 1][cell.column - 1] = shown
    except ImportError:
        raise MissingExtraError("Reading a workbook's number formats", "xlsx") from None


def _shown(number: float, code: str) -> str | None:
    """A number in a format that pads it with zeros. None for others, or if it would round."""
    found = PADDING.fullmatch(code.partition(";")[0])
    if not found or number < 0 or round(number, len(found[2] or "")) != round(number, 12):
        return None
    parts = re.findall(f"0|{LITERAL}", found[1])
    places = parts.count("0")
    if not places or (places == 1 and len(parts) > 1):  # A unit or a currency is no part of a code.
        return None
    whole, point, decimals = f"{number:.{len(found[2] or '')}f}".partition(".")
    whole = whole.zfill(places)
    digits = iter([whole[: len(whole) - places + 1], *whole[len(whole) - places + 1 :]])
    shown = (next(digits) if it == "0" else it.removeprefix("\\").strip('"') for it in parts)
    return "".join(shown) + point + decimals

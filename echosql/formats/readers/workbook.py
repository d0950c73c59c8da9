"""Reads a sheet of a workbook, every cell as text."""

from itertools import batched

lazy import python_calamine

from echosql.errors import InputError, MissingExtraError
from echosql.formats.cells import spelled, text_column
from echosql.formats.files import Source, first_line
from echosql.formats.options import BATCH_ROWS
from echosql.formats.readers import delimited
from echosql.formats.readers.headers import Header, Row, header_among
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted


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
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(source.seekable())
        sheets = {
            name: _rows(book.get_sheet_by_name(name, load_merged_cells=True))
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
    headers = {name: header_among(rows, request.known) for name, rows in sheets.items() if rows}
    names = [name for name, header in headers.items() if header] or list(headers)
    if len(names) != 1:
        raise InputError(
            f"{source.name} has the sheets {', '.join(map(quoted, book.sheet_names))}. "
            "Name the one that holds the table with --query."
        )
    return sheets[names[0]], headers[names[0]]


def _rows(sheet: python_calamine.CalamineSheet) -> list[Row]:
    """Cells as text. One that is merged down several rows, as a label often is, stands in each."""
    rows = [[spelled(cell) or "" for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows

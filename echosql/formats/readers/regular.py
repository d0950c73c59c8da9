"""Splits chunks of CSV and TSV in Arrow, which is quick, if they are seen to hold no surprise.

Each function gives None for any other chunk, which is then read row by row.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from echosql.formats.cells import TEXT, list_items, matching, text_column, truths
from echosql.runtime.arrays import arrow, utf8, whole

OPEN = r'"(?:[^"]|"")*'
WIDEST = 100
"""A pattern for more columns than this would be too large to be quick."""


def whole_rows(chunk: str) -> tuple[str, str]:
    """CSV up to the last line's end that is outside quotes, and the row that is left open."""
    end, quotes = len(chunk), chunk.count('"')
    while quotes % 2 and end > 0:
        start = max(chunk.rfind("\n", 0, chunk.rfind('"', 0, end)), 0)
        end, quotes = start, quotes - chunk.count('"', start, end)
    return (chunk[:end], chunk[end + 1 :]) if end else (chunk, "")


def split_csv(chunk: str, separator: str, width: int) -> list[pa.Array] | None:
    mark = re.escape(separator)
    cell = rf'(?:{OPEN}"|[^ "\n{mark}\x{{feff}}][^\n{mark}]*)?'
    row, text = rf"{cell}(?:{mark}{cell}){{{width - 1}}}", text_column([chunk + "\n"])
    if width > WIDEST or not matching(text, rf"^(?:{row}\n)*$")[0]:
        return None
    data, names = pa.py_buffer(utf8(text)[1]), list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    return list(map(whole, table.columns))


def split_tsv(chunk: str, width: int) -> list[pa.Array] | None:
    lines = pc.split_pattern(text_column([chunk]), "\n").flatten()
    offsets, cells = list_items(pc.split_pattern(lines, "\t"))
    if (np.diff(offsets) != width).any():
        return None
    starts = truths(pc.starts_with(cells, '"'))
    if starts.any():
        found = cells.filter(arrow(starts))
        # A quote left open is mere text if a whole row follows it.
        if matching(found if width == 1 else cells[-1:], f"^{OPEN}$").any():
            return None
        inside = pc.replace_substring(pc.utf8_slice_codeunits(found, 1, -1), '""', '"')
        found = pc.if_else(arrow(matching(found, f'^{OPEN}"$')), inside, found)
        cells = pc.replace_with_mask(cells, arrow(starts), found)
    return [cells.take(arrow(offsets[:-1] + at)) for at in range(width)]

"""Splits cells that hold several values: written as a list, or with a separator between them."""

import ast
import json
import re
import warnings
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from echosql.formats.cells import matching, patched
from echosql.runtime.arrays import arrow

URI = r"<([^<>\s]*:[^<>\s]*)>"
STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
ITEM = rf"(?:{STRING}|-?\d+(?:\.\d*)?|[Tt]rue|[Ff]alse)"
WRITTEN_LIST = rf"^\s*(?:\[\s*(?:{ITEM}(?:[\s,]+{ITEM})*[\s,]*)?\]|(?:{URI}\s*)+)\s*$"
"""As JSON, Python and NumPy print a list, or as Annif writes its subjects."""
BRACKETED = r"(?s)^\s*\[.*\]\s*$"
BETWEEN = "\x1f"


def usual_lists(cells: pa.Array) -> pa.Array | None:
    """The lists in cells that are all written as JSON or Python would, without escapes."""
    for quote in "\"'":
        item = rf"{quote}[^{quote}\\]*{quote}"
        if matching(cells, rf"^\[(?:{item}(?:, {item})*)?\]$").sum() + cells.null_count == len(
            cells
        ):
            return pc.split_pattern(pc.utf8_slice_codeunits(cells, 2, -2), f"{quote}, {quote}")
    return None


def split(cells: pa.Array, separator: str = "") -> pa.Array:
    """Each cell as a list: a written list's items, or else the parts between separators."""
    written = matching(cells, WRITTEN_LIST)
    if separator:
        bracketed = matching(cells, BRACKETED) & ~written
        cut = pc.replace_substring(cells, separator, BETWEEN)
        cells = pc.if_else(arrow(written | bracketed), cells, cut)
        cells = patched(cells, bracketed, lambda cell: _unpack_bare(cell, separator))
    return pc.split_pattern(patched(cells, written, _unpack), BETWEEN)


def _unpack(cell: str) -> str:
    if cell.lstrip().startswith("<"):
        return BETWEEN.join(re.findall(URI, cell))
    return BETWEEN.join(map(_unescape, re.findall(ITEM, cell)))


def _unpack_bare(cell: str, separator: str) -> str:
    """A list as DuckDB prints it, with quotes round only the items that need them."""
    inside, mark = cell.strip()[1:-1], re.escape(separator)
    if re.search(r"[\[\]]", re.sub(STRING, "", inside)):  # As in "[a] b, c [d]", which is no list.
        return cell.replace(separator, BETWEEN)
    found = re.findall(rf"(?s)\s*(?:({STRING})\s*|(.*?))(?:{mark}|$)", inside)
    return BETWEEN.join(_unescape(string) if string else bare for string, bare in found)


def _unescape(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" in item:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, SyntaxError):
            return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    return item[1:-1]

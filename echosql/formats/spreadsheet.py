"""Keeps text from being run or retyped by a spreadsheet, with an apostrophe that reading removes.

A cell that starts with apostrophes of its own gets one more exactly when it would lose one.
"""

import pyarrow as pa
import pyarrow.compute as pc

from echosql.formats.cells import joined, matching, starting
from echosql.runtime.arrays import arrow

FORMULA = r"\s*[=+\-@＝＋－＠]|[\t\r]"
MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
# Whole numbers of up to 11 digits come back as they went; other numbers and dates may not.
RETYPED = (
    rf"(?i:0\d+|\d{{12,}}|[(.$€£]\s*\d[\d.,)]*|\d+[\s.,:/%$€£e+\-][\d\s.,:/%$€£e+\-]*(?:[ap]m)?"
    rf"|\d+\s*[ap]m|{MONTH}[\s/\-]*\d[\d\s,/\-]*|\d+[\s./\-]*{MONTH}[\d\s/\-]*|true|false)$"
)
MARKED = f"^'+(?:{FORMULA}|{RETYPED})"
MOST_CHARACTERS = 32_767
"""What a cell of a spreadsheet holds."""


def protect(column: pa.Array, exact: bool) -> pa.Array:
    """``exact`` also protects what only looks like a number or a date, such as 007 and 1.10."""
    risky = matching(column, f"{MARKED}|^(?:{FORMULA})" + (f"|^{RETYPED}" if exact else ""))
    return pc.if_else(arrow(risky), joined("'", column), column) if risky.any() else column


def keep_apostrophes(column: pa.Array) -> pa.Array:
    """For cells that are typed as text, and need only that ``restore`` leaves them as they are."""
    marked = matching(column, MARKED)
    return pc.if_else(arrow(marked), joined("'", column), column) if marked.any() else column


def restore(column: pa.Array) -> tuple[pa.Array, int]:
    """The cells as they were before ``protect``, and how many lost an apostrophe."""
    if not starting(column, "'").any():
        return column, 0
    marked = matching(column, MARKED)
    return pc.if_else(arrow(marked), pc.utf8_slice_codeunits(column, 1), column), int(marked.sum())

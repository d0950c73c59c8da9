"""Writes any value for people to read, with the control codes in users' text spelled out."""

import re
from collections.abc import Iterable

# Control codes, the marks that reorder or break a line, and bytes of file names that are not text.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
CELL_CHARACTERS = 300


def harmless(text: str) -> str:
    """With each control code but the tab and the line break spelled as an escape."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def is_numeric(column: Iterable[object]) -> bool:
    """Whether a column holds nothing but numbers and blanks."""
    return all(type(value) in (int, float, type(None)) for value in column)


def cell(value: object, width: int = CELL_CHARACTERS) -> str:
    """Any value, on one line."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, ".2g" if abs(value) < 0.001 else ".4f" if abs(value) < 1000 else ".6g")
    if isinstance(value, dict):
        value = ", ".join(f"{name}={cell(item)}" for name, item in value.items())
    elif isinstance(value, list):
        value = ", ".join(map(cell, value[:width]))
    text = "" if value is None else re.sub(r"\r?\n|\t", " ", str(value)[: 2 * width])
    return harmless(text if len(text) <= width else text[: width - 1] + "…")

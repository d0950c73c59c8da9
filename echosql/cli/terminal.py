"""Draws on a terminal. Users' text is never read as markup, and its control codes are spelled."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

# Control codes, the marks that reorder or break a line, and bytes of file names that are not text.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
CELL_CHARACTERS = 300


def harmless(text: str) -> str:
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str) -> None:
    """One notice on standard error. Work goes on even if nobody is reading."""
    with suppress(OSError):
        sys.stderr.write(harmless(message) + "\n")
        sys.stderr.flush()


def write(text: str) -> None:
    """Text on standard output, with escapes for what its encoding lacks."""
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def cell(value: Any, width: int = CELL_CHARACTERS) -> str:
    """Any value, on one line."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}" if 0.001 <= abs(value) < 1000 else f"{value:.6g}"
    if isinstance(value, dict):
        value = ", ".join(f"{name}={cell(item)}" for name, item in value.items())
    elif isinstance(value, list):
        value = ", ".join(map(cell, value[:width]))
    text = "" if value is None else re.sub(r"\r?\n|\t", " ", str(value)[: 2 * width])
    return harmless(text if len(text) <= width else text[: width - 1] + "…")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """Numbers stand to the right. A header of empty names is left out."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    drawn = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    for at, name in enumerate(header):
        numeric = all(type(row[at]) in (int, float, type(None)) for row in rows)
        drawn.add_column(Text(cell(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(cell(value)) for value in row))
    console = Console(highlight=False)
    with console.capture() as captured:
        if title:
            console.print(Text(cell(title), style="bold"))
        console.print(drawn)
    write(captured.get())

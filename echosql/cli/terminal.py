"""Draws on a terminal. Users' text is never read as markup, and its control codes are spelled."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from echosql.display.cells import cell, harmless, is_numeric

NARROWEST = 20


def say(message: str) -> None:
    """One notice on standard error. Work goes on even if nobody is reading."""
    with suppress(OSError):
        sys.stderr.write(harmless(message) + "\n")
        sys.stderr.flush()


def write(text: str, end: str = "\n") -> None:
    """Text on standard output, with escapes for what its encoding lacks."""
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), end=end, flush=True)


class Screen:
    """Takes the bytes of a text format in place of a file."""

    def write(self, data: bytes) -> None:
        """Show the bytes, with their control codes spelled out."""
        write(harmless(bytes(data).decode().lstrip("\ufeff")), end="")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Numbers stand to the right. A header of empty names is left out."""
    rows = list(rows)
    drawn = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    cells = [[Text(cell(value)) for value in row] for row in rows]
    needed = 0
    for at, name in enumerate(map(cell, header)):
        numeric = is_numeric(row[at] for row in rows)
        widest = max((row[at].cell_len for row in cells), default=0)
        # Only long text is wrapped. A table that is still too wide runs on, and loses no column.
        whole = numeric or widest <= NARROWEST
        needed += max(len(name), widest if whole else NARROWEST) + len("   ")
        drawn.add_column(
            Text(name), justify="right" if numeric else "left", overflow="fold", no_wrap=whole
        )
    for row in cells:
        drawn.add_row(*row)
    console = Console(highlight=False)
    console.size = (max(console.width, needed), console.height)
    with console.capture() as captured:
        if title:
            console.print(Text(cell(title), style="bold"))
        console.print(drawn)
    write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))

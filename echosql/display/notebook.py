"""Draws tables as HTML, for notebooks."""

from collections.abc import Iterable, Sequence
from html import escape

import pyarrow as pa

from echosql.display.cells import CELL_CHARACTERS, cell, is_numeric

ROWS_SHOWN = 20
LITERAL = 'class="tex2jax_ignore mathjax_ignore"'
"""Keeps a notebook from typesetting what stands between two dollar signs."""


def grid(
    header: Sequence[str], rows: Iterable[Sequence[object]], width: int = CELL_CHARACTERS
) -> str:
    """Numbers stand to the right. The header may be empty."""
    rows = list(rows)
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    sides = ["right" if is_numeric(column) else "left" for column in columns]

    def line(tag: str, values: Sequence[object], rule: str = "") -> str:
        cells = (
            f'<{tag} style="text-align: {side}; padding: 0.15em 0.6em{rule}">'
            f"{escape(cell(value, width))}</{tag}>"
            for value, side in zip(values, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = f"<thead>{line('th', header, '; border-bottom: 1px solid')}</thead>" if header else ""
    body = "".join(line("td", row) for row in rows)
    return f'<table {LITERAL} style="border-collapse: collapse">{head}<tbody>{body}</tbody></table>'


def table_as_html(table: pa.Table) -> str:
    """The first rows of a table."""
    rows = zip(*(column.to_pylist() for column in table[:ROWS_SHOWN].columns), strict=True)
    more = f"<p>The first {ROWS_SHOWN} of {len(table):,} rows</p>" * (len(table) > ROWS_SHOWN)
    return grid(table.column_names, rows) + more

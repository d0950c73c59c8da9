"""How results look in a notebook."""

import sys
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import pyarrow as pa

ROWS_SHOWN = 20
CHARACTERS_SHOWN = 200


class Summary(dict[str, Any]):
    """Figures by name, as plain JSON values."""

    def _repr_html_(self) -> str:
        return _html_table((), self.items())


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_cell(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    text = "" if value is None else str(value)
    return text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…"


def _html_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        opening = f'<{tag} style="text-align: left">'
        return f"<tr>{''.join(f'{opening}{escape(_cell(cell))}</{tag}>' for cell in cells)}</tr>"

    head = f"<thead>{line('th', header)}</thead>" if header else ""
    body = "".join(line("td", row) for row in rows)
    # The classes keep a notebook from typesetting what stands between two dollar signs.
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{body}</tbody></table>'


def table_as_html(table: pa.Table) -> str:
    """The first rows of a table."""
    rows = zip(*(column.to_pylist() for column in table[:ROWS_SHOWN].columns), strict=True)
    more = (
        f"<p>The first {ROWS_SHOWN} of {len(table):,} rows</p>" if len(table) > ROWS_SHOWN else ""
    )
    return _html_table(table.column_names, rows) + more


def show_tables_in_notebooks() -> None:
    """Arrow's tables have no HTML of their own. Give them some, unless the user has done so."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None:
        formatter = shell.display_formatter.formatters["text/html"]
        if pa.Table not in formatter:
            formatter.for_type(pa.Table, table_as_html)

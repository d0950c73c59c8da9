"""Draws any method's explanation, as plain text and as HTML."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from rich.cells import cell_len

from echosql.display import notebook
from echosql.display.cells import cell

Explanation = Mapping[str, Any]
Grid = tuple[list[str], list[list[Any]]]
"""A header, which may be empty, and rows."""

ROWS_SHOWN = 8
CELL_WIDTH = 60
CHARACTERS_SHOWN = 5_000
NOTHING_RANKED = "No class is ranked for this document."
QUOTE = (
    "white-space: pre-wrap; overflow-wrap: anywhere; max-height: 20em; overflow-y: auto; "
    "padding: 0 0.8em; border-left: 3px solid #8886"
)
FLOW = "display: flex; flex-wrap: wrap; gap: 1em 2em; overflow-x: auto; margin: 1em 0"

CAPTIONS = {
    "top_down": "top-down",
    "bottom_up": "bottom-up",
    "missing": "expected, but not found",
    "similar_documents": "most similar training documents",
    "members": "members in the distribution",
    "non_members": "non-members in the distribution",
    "bs": "members below this echo (bs)",
    "bl": "members above this echo (bl)",
    "nb": "non-members above this echo (nb)",
    "f": "calibration (F)",
    "s": "calibrated echo (S)",
    "candidate": "on the shortlist",
    "topic": "topic similarity",
}
"""For facts, tables and columns. Any other name is its own caption."""


def _caption(name: str) -> str:
    return CAPTIONS.get(name) or cell(name.replace("_", " "))


def _heading(explanation: Explanation, entry: Mapping[str, Any]) -> str:
    place = "Not ranked:" if entry["rank"] is None else f"{entry['rank']}."
    name = f" ({cell(entry['name'])})" if entry["name"] else ""
    kind = "probability" if explanation["probabilistic"] else "score"
    verdict = ", predicted" if entry["predicted"] else ""
    return f"{place} {cell(entry['label'])}{name}: {kind} {cell(entry['score'])}{verdict}"


def _grid(rows: Sequence[Mapping[str, Any]]) -> Grid:
    """A header and the first rows. A last row sums the other contributions, so that they add up."""
    columns = list(dict.fromkeys(name for row in rows[:ROWS_SHOWN] for name in row))
    shown, rest = list(rows[:ROWS_SHOWN]), rows[ROWS_SHOWN:]
    if rest:
        others = sum(row.get("contribution", 0) for row in rest)
        shown.append({"contribution": others, columns[0]: f"({len(rest):,} more)"})
    return list(map(_caption, columns)), [list(map(row.get, columns)) for row in shown]


def _parts(entry: Mapping[str, Any]) -> Iterator[tuple[str, Grid]]:
    """The facts, which have no title and no header, and each table that has rows."""
    if entry["facts"]:
        yield "", ([], [[_caption(name), value] for name, value in entry["facts"].items()])
    for name, rows in entry["tables"].items():
        if rows:
            yield _caption(name).capitalize(), _grid(rows)


def _remarks(explanation: Explanation) -> Iterator[str]:
    if not explanation["classes"]:
        yield NOTHING_RANKED
    if explanation["unknown_terms"]:
        yield f"Terms not seen in training: {cell(explanation['unknown_terms'])}"


def as_text(explanation: Explanation) -> str:
    """For a terminal or a log: no colour, and no control code but the line break."""
    paragraphs = []
    for entry in explanation["classes"]:
        paragraphs.append(_heading(explanation, entry))
        for title, (header, rows) in _parts(entry):
            grid = [[cell(value, CELL_WIDTH) for value in row] for row in [header, *rows] if row]
            widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
            lines = [f"  {title}"] if title else []
            for row in grid:
                padded = (c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True))
                lines.append(f"    {'  '.join(padded)}".rstrip())
            paragraphs.append("\n".join(lines))
    return "\n\n".join([*paragraphs, *_remarks(explanation)])


def _highlighted(text: str, spans: Sequence[Sequence[Any]]) -> str:
    strongest = max((share for _, _, share in spans), default=0)
    shown, pieces, at = text[:CHARACTERS_SHOWN], [], 0
    for start, end, share in spans:
        if end <= len(shown) and share > 0:
            colour = f"rgba(255, 176, 0, {0.1 + 0.7 * share / strongest:.2f})"
            mark = f'<mark title="{share:.1%}" style="background: {colour}; color: inherit">'
            pieces += [escape(shown[at:start]), mark, escape(shown[start:end]), "</mark>"]
            at = end
    pieces += [escape(shown[at:]), "…" * (len(text) > len(shown))]
    return f'<p dir="auto" style="{QUOTE}">{"".join(pieces)}</p>'


def as_html(explanation: Explanation) -> str:
    """For a notebook: under each class, the text with the terms that spoke for it highlighted."""
    pieces = []
    for entry in explanation["classes"]:
        heading = escape(_heading(explanation, entry))
        text = _highlighted(explanation["text"], entry["spans"]) if explanation["text"] else ""
        tables = "".join(
            f"<div><b>{escape(title or 'Figures')}</b>{notebook.grid(*grid, CELL_WIDTH)}</div>"
            for title, grid in _parts(entry)
        )
        pieces.append(f'<h4>{heading}</h4>{text}<div style="{FLOW}">{tables}</div>')
    pieces += [f"<p>{escape(remark)}</p>" for remark in _remarks(explanation)]
    return f"<div {notebook.LITERAL}>{''.join(pieces)}</div>"

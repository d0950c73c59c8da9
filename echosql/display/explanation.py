"""Draws any method's explanation, as plain text and as HTML."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from rich.cells import cell_len

from echosql.display import notebook
from echosql.display.cells import cell, harmless

type Explanation = Mapping[str, Any]
type Entry = Mapping[str, Any]
"""One class of an explanation."""
type Span = list[Any]
"""A word's start and end in the text's characters, and its share of the evidence."""
type Grid = tuple[list[str], list[list[object]]]
"""A header, which may be empty, and rows."""

ROWS_SHOWN = 8
CELL_WIDTH = 60
CHARACTERS_SHOWN, CHARACTERS_PRINTED = 5_000, 400
WORDS_SHOWN, LEAST_SHARE = 6, 0.03
SIMILAR_SHOWN = 3
LINE = 100
NO_CLASS_WON = "No class is predicted: the text most likely belongs to none of them."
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


def _heading(explanation: Explanation, entry: Entry) -> str:
    place = "Not ranked:" if entry["rank"] is None else f"{entry['rank']}."
    name = f" ({cell(entry['name'])})" if entry["name"] else ""
    score = entry["score"]
    figure = f"probability {score:.1%}" if explanation["probabilistic"] else f"score {cell(score)}"
    verdict = ", predicted" if entry["predicted"] else ""
    return f"{place} {cell(entry['label'])}{name}: {figure}{verdict}"


def _grid(rows: Sequence[Mapping[str, Any]]) -> Grid:
    """A header and the first rows. A last row sums the other contributions, so that they add up."""
    columns = list(dict.fromkeys(name for row in rows[:ROWS_SHOWN] for name in row))
    shown, rest = list(rows[:ROWS_SHOWN]), rows[ROWS_SHOWN:]
    if rest:
        others = sum(row.get("contribution", 0) for row in rest)
        shown.append({"contribution": others, columns[0]: f"({len(rest):,} more)"})
    return list(map(_caption, columns)), [list(map(row.get, columns)) for row in shown]


def _parts(entry: Entry) -> Iterator[tuple[str, Grid]]:
    """The facts, which have no title and no header, and each table that has rows."""
    if entry["facts"]:
        yield "", ([], [[_caption(name), value] for name, value in entry["facts"].items()])
    for name, rows in entry["tables"].items():
        if rows and name != "similar_documents":
            yield _caption(name).capitalize(), _grid(rows)


def _remarks(explanation: Explanation) -> Iterator[str]:
    if not explanation["classes"]:
        yield NOTHING_RANKED
    elif not explanation["predicted"] and explanation["classes"][0]["rank"]:
        yield NO_CLASS_WON
    if explanation["unknown_terms"]:
        yield f"Words that training never saw: {cell(explanation['unknown_terms'])}"


def _deciding(entry: Entry) -> dict[str, float]:
    """The few terms that spoke most for a class, with their shares."""
    best = sorted(entry["highlights"].items(), key=lambda item: -item[1])[:WORDS_SHOWN]
    return {term: share for term, share in best if share >= LEAST_SHARE or term == best[0][0]}


def _sentences(entry: Entry) -> list[str]:
    words = ", ".join(f"{term} ({share:.0%})" for term, share in _deciding(entry).items())
    return [f"Deciding words: {words}."] * bool(words) + list(entry["reasons"])


def _similar(entry: Entry) -> Iterator[tuple[str, str]]:
    """The training documents of the class that are most like the text: a heading, and words."""
    for row in entry["tables"].get("similar_documents", [])[:SIMILAR_SHOWN]:
        labels = f", labelled {cell(row['labels'], CELL_WIDTH)}" if row.get("labels") else ""
        heading = f"{cell(row['id'], CELL_WIDTH)} (similarity {row['similarity']:.2f}{labels})"
        yield heading, cell(row.get("text"), 2 * LINE - 30)


def _bracketed(text: str, entry: Entry) -> str:
    """The text, or a stretch of it around the most deciding word, with those words in brackets."""
    least = min(_deciding(entry).values(), default=1)
    spans = [span for span in entry["spans"] if span[2] >= least]
    focus = max(spans, key=lambda span: span[2])[0] if spans else 0
    at = max(min(focus - CHARACTERS_PRINTED // 2, len(text) - CHARACTERS_PRINTED), 0)
    pieces, stop = ["…" * (at > 0)], at + CHARACTERS_PRINTED
    for start, end, _ in spans:
        if at <= start and end <= stop:
            pieces += [text[at:start], "[", text[start:end], "]"]
            at = end
    return "".join([*pieces, text[at:stop], "…" * (stop < len(text))])


def _wrapped(text: str, indent: int) -> str:
    margin, line = " " * indent, harmless(" ".join(text.split()))
    return textwrap.fill(line, LINE, initial_indent=margin, subsequent_indent=margin)


def _aligned(title: str, grid: Grid) -> str:
    header, rows = grid
    cells = [
        [cell(value, CELL_WIDTH) for value in row] for row in (list[object](header), *rows) if row
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [f"   {title or 'Figures'}:"]
    for row in cells:
        padded = (c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True))
        lines.append(f"     {'  '.join(padded)}".rstrip())
    return "\n".join(lines)


def as_text(explanation: Explanation, figures: bool = False) -> str:
    """For a terminal or a log: no colour, and no control code but the line break."""
    text, entries = explanation["text"], explanation["classes"]
    paragraphs = [_wrapped(_bracketed(text, entries[0]), 0)] if text and entries else []
    if explanation["correction"]:
        paragraphs.append(_wrapped(explanation["correction"], 0))
    for entry in entries:
        lines = [_heading(explanation, entry), *(_wrapped(one, 3) for one in _sentences(entry))]
        if similar := list(_similar(entry)):
            lines.append("   Most similar training documents:")
        for heading, words in similar:
            lines += filter(None, [_wrapped(heading, 5), _wrapped(words, 7)])
        lines += [_aligned(*part) for part in _parts(entry) if figures]
        paragraphs.append("\n".join(lines))
    return "\n\n".join([*paragraphs, *(_wrapped(remark, 0) for remark in _remarks(explanation))])


def _highlighted(text: str, spans: Sequence[Span]) -> str:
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


def as_html(explanation: Explanation, figures: bool = False) -> str:
    """For a notebook: under each class, the text with the terms that spoke for it highlighted."""
    correction = explanation["correction"]
    pieces = [f"<p><b>{escape(harmless(correction))}</b></p>"] if correction else []
    for entry in explanation["classes"]:
        pieces.append(f"<h4>{escape(_heading(explanation, entry))}</h4>")
        if explanation["text"]:
            pieces.append(_highlighted(explanation["text"], entry["spans"]))
        pieces += [f"<p>{escape(harmless(sentence))}</p>" for sentence in _sentences(entry)]
        similar = "".join(
            f'<li>{escape(heading)}<br><q dir="auto">{escape(words)}</q></li>'
            for heading, words in _similar(entry)
        )
        if similar:
            pieces.append(f"<p>Most similar training documents:</p><ul>{similar}</ul>")
        tables = "".join(
            f"<div><b>{escape(title)}</b>{notebook.grid(*grid, CELL_WIDTH)}</div>"
            for title, grid in _parts(entry)
        )
        pieces.append(
            f"<details{' open' * figures}><summary>Figures</summary>"
            f'<div style="{FLOW}">{tables}</div></details>'
        )
    pieces += [f"<p>{escape(remark)}</p>" for remark in _remarks(explanation)]
    return f"<div {notebook.LITERAL}>{''.join(pieces)}</div>"

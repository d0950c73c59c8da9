"""Sends results where they are wanted: to a file, to a pipe as JSON Lines, or to a terminal."""

import json
import re
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from echosql.cli import terminal
from echosql.cli.options import Writing
from echosql.display.cells import cell
from echosql.display.figures import HEADLINES, interval, spelled
from echosql.errors import SettingError
lazy from echosql.formats.files import files_read
lazy from echosql.formats.write import check_output, output_format, write_batches

type Results = Iterable[pa.RecordBatch] | pa.Table
type Row = dict[str, Any]

STANDARD = Path("-")
ROWS_SHOWN = 100
EXCERPT_ROWS = 20
TEXT_SHOWN = 200


def is_written(writing: Writing | None) -> bool:
    """Whether a file or a format was asked for."""
    return bool(writing and writing.keys() & {"output", "output_format"})


def on_terminal(writing: Writing | None = None) -> bool:
    """Whether results are to be drawn for a person."""
    return not is_written(writing) and sys.stdout.isatty()


def check(writing: Writing, *inputs: Path | None, query: str | None = None) -> None:
    """Refuse an output that cannot be written, or is an input, before any work is done."""
    if is_written(writing):
        target = writing.get("output") or STANDARD
        kind = output_format(target, writing.get("output_format"))
        if target != STANDARD:
            check_output(
                target, files_read(filter(None, inputs), query), bool(writing.get("overwrite"))
            )
        elif kind == "parquet" and sys.stdout.isatty():
            raise SettingError("A terminal cannot show Parquet. Give -o FILE.parquet.")


def rows(results: Results, writing: Writing, force_json: bool = False) -> None:
    """Write a table where it is wanted, or draw its head."""
    if on_terminal(writing) and not force_json:
        names, shown, more = _first_rows(results, ROWS_SHOWN)
        terminal.table(names, shown)
        _say_if_more(more)
        return
    target, stream = writing.get("output"), terminal.Screen() if sys.stdout.isatty() else None
    count = write_batches(results, target, writing.get("output_format"), stream=stream)
    if target and target != STANDARD:
        terminal.say(f"Rows written to {target}: {count:,}.")


def excerpt(table: pa.Table, title: str) -> None:
    """Draw the head of a ranked list."""
    names, shown, more = _first_rows(table, EXCERPT_ROWS)
    terminal.table(names, shown, f"{title}: {len(table):,}")
    _say_if_more(more)


def suspects(table: pa.Table) -> None:
    """Draw the head of ``audit``'s list: what is in doubt, and under it the document."""
    terminal.write(f"Labels that are probably wrong or missing: {len(table):,}\n")
    for row in table[:EXCERPT_ROWS].to_pylist():
        label = row.get("name") or row["label"]
        suggested = row.get("suggested_name") or row["suggested"]
        doubt = f"has {label}, probably wrong" if label else f"probably lacks {suggested}"
        doubt += f"; suggested: {suggested}" if label and suggested else ""
        terminal.write(f"{cell(row['id'])} {cell(doubt)} (confidence {row['confidence']:.2f})")
        terminal.write(f"    {cell(row['text'], TEXT_SHOWN)}")
    terminal.write("")
    _say_if_more(len(table) > EXCERPT_ROWS)


def suggestions(results: Results) -> None:
    """Draw the long form of predictions, as a small table for each document."""
    names, shown, more = _first_rows(results, 5 * ROWS_SHOWN)
    documents: list[list[Row]] = []
    last = None
    for row in (dict(zip(names, values, strict=True)) for values in shown):
        # Rank 1 goes on with a document only after a node that was backed off to.
        backed_off = last is not None and last["rank"] is None and last["label"] is not None
        if row["rank"] is None or (row["rank"] == 1 and not backed_off):
            documents.append([])
        documents[-1].append(last := row)
    for number, document in enumerate(documents[: max(len(documents) - more, 1)], 1):
        _draw_document(document, number)
    _say_if_more(more)


def _draw_document(document: list[Row], number: int) -> None:
    first = dict(document[0])
    given, text = first.pop("id"), first.pop("text", "")
    title = f"{number if given is None else given}. {cell(text, TEXT_SHOWN)}"
    columns = [name for name in first if any(row[name] is not None for row in document)]
    columns.remove("suggested")
    lines = [["→" * row["suggested"], *(row[name] for name in columns)] for row in document]
    if first["label"] is None:
        terminal.table([""], [["No class can be suggested."]], title)
        return
    terminal.table(["", *columns], lines, title)
    if not any(row["suggested"] for row in document):
        terminal.write("None of these is predicted.")


def _first_rows(results: Results, most: int) -> tuple[list[str], list[Sequence[Any]], bool]:
    """The columns' names, the first rows, and whether there are more. The rest is not computed."""
    names: list[str] = []
    found: list[Sequence[Any]] = []
    with closing(_parts(results)) as parts:
        for part in parts:
            names, wanted = part.schema.names, part.slice(0, most + 1 - len(found))
            found += zip(*(column.to_pylist() for column in wanted.columns), strict=True)
            if len(found) > most:
                break
    return names, found[:most], len(found) > most


def _parts(results: Results) -> Generator[pa.RecordBatch | pa.Table]:
    yield from results if isinstance(results, Iterator) else [results]


def _say_if_more(more: bool) -> None:
    if more:
        terminal.say("There is more. To get every row, give -o FILE or pipe the output.")


def as_json(value: object) -> None:
    """One line of JSON on standard output."""
    print(json.dumps(value))


def summary(figures: Mapping[str, Any], force_json: bool = False) -> None:
    """Figures by name: a table on a terminal, and otherwise one JSON object."""
    if force_json or not on_terminal():
        as_json(figures)
        return
    lines = [
        (name, f"{value:,}" if type(value) is int else value)
        for name, value in figures.items()
        if value not in (None, [], {})
    ]
    terminal.table(["", ""], lines)


def receipt(figures: Mapping[str, Any]) -> None:
    """What a change did, for scripts. A person has had it as a notice."""
    if not on_terminal():
        as_json(figures)


def measures(figures: Mapping[str, Any], force_json: bool = False) -> None:
    """On a terminal, the measures that have a cut-off stand in a grid, and intervals come last."""
    if force_json or not on_terminal():
        as_json(figures)
        return
    if "documents_changed" in figures:
        _comparison(figures)
        return
    grid: dict[str, dict[str, str]] = {}
    others = {}
    for name, figure in figures.items():
        if parts := re.fullmatch(r"(p|r|f1|ndcg|psp)(@\d+)", name):
            grid.setdefault(parts[1], {})[parts[2]] = spelled(name, figure)
        elif not name.endswith(("_low", "_high")):
            others[name] = spelled(name, figure)
    cuts = list(dict.fromkeys(cut for values in grid.values() for cut in values))
    terminal.table(["", *cuts], [[name, *map(values.get, cuts)] for name, values in grid.items()])
    summary(others)
    headlines = [name for name in HEADLINES if name in figures]
    lines = [[name, spelled(name, figures[name]), interval(name, figures)] for name in headlines]
    terminal.table(["", "", "95% interval"], lines)


def _comparison(figures: Mapping[str, Any]) -> None:
    lines = [
        [name, *(spelled(it, figures[it]) for it in (name, f"{name}_other", f"{name}_difference"))]
        + [interval(f"{name}_difference", figures), _verdict(name, figures)]
        for name in HEADLINES
        if name in figures
    ]
    header = ["", "this model", "the other", "points", "95% interval", ""]
    terminal.table(header, lines, f"On the same {figures['documents']:,} documents")
    classes = figures["changed_classes"]
    for title, sign, ordered in (("gained", 1, classes), ("lost", -1, classes[::-1])):
        found = [row for row in ordered if sign * row["f1_difference"] > 0]
        lines = [
            [row.get("name") or row["label"], row["documents"], row["f1"], row["f1_other"]]
            for row in found[: EXCERPT_ROWS // 2]
        ]
        if lines:
            header = ["class", "documents", "f1", "the other's"]
            terminal.table(header, lines, f"Classes that {title}: {len(found):,}")
    if changed := figures["changed_documents"]:
        title = "Documents that changed: {documents_changed:,} ({documents_better:,} better, "
        title += "{documents_worse:,} worse)"
        lines = [list(row.values()) for row in changed[: EXCERPT_ROWS // 2]]
        terminal.table(list(changed[0]), lines, title.format_map(figures))
        terminal.say("-o FILE writes every changed document, and --per-class every class.")


def _verdict(name: str, figures: Mapping[str, float]) -> str:
    low, high = figures[f"{name}_difference_low"], figures[f"{name}_difference_high"]
    return "better" if low > 0 else "worse" if high < 0 else "same" if low == high else "unclear"


def segments(table: pa.Table, column: str) -> None:
    """Draw the headline measures of each segment."""
    shown = [
        name for name in ("documents", *HEADLINES, "p@1_difference") if name in table.schema.names
    ]
    names = [it for name in shown for it in [name] + ["interval"] * name.startswith("p@1")]
    lines = []
    for row in table[:ROWS_SHOWN].to_pylist():
        lines.append([row["segment"]])
        for name in shown:
            lines[-1].append(None if row[name] is None else spelled(name, row[name]))
            lines[-1] += [interval(name, row)] * name.startswith("p@1")
    terminal.table([column, *names], lines)
    _say_if_more(len(table) > ROWS_SHOWN)

"""Sends results where they are wanted: to a file, to a pipe as JSON Lines, or to a terminal."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echosql.cli import terminal
from echosql.cli.options import Writing
from echosql.display.cells import cell
from echosql.display.figures import spelled
from echosql.errors import SettingError

if TYPE_CHECKING:
    import pyarrow as pa

    type Results = Iterable[pa.RecordBatch] | pa.Table

STANDARD = Path("-")
ROWS_SHOWN = 100
EXCERPT_ROWS = 20
TEXT_SHOWN = 200


def on_terminal(writing: Writing | None = None) -> bool:
    """Whether results are to be drawn for a person."""
    return not writing and sys.stdout.isatty()


def check(writing: Writing, *inputs: Path | None, query: str | None = None) -> None:
    """Refuse an output that cannot be written, or is an input, before any work is done."""
    if writing:
        from echosql.formats.files import files_read
        from echosql.formats.write import check_output, output_format

        target = writing.get("output") or STANDARD
        kind = output_format(target, writing.get("output_format"))
        if target != STANDARD:
            check_output(target, files_read(filter(None, inputs), query))
        elif kind == "parquet" and sys.stdout.isatty():
            raise SettingError("A terminal cannot show Parquet. Give -o FILE.parquet.")


def rows(results: Results, writing: Writing, force_json: bool = False) -> None:
    if on_terminal(writing) and not force_json:
        names, shown, more = _first_rows(results, ROWS_SHOWN)
        terminal.table(names, shown)
        _say_if_more(more)
        return
    from echosql.formats.write import write_batches

    target, stream = writing.get("output"), terminal.Screen() if sys.stdout.isatty() else None
    count = write_batches(results, target, writing.get("output_format"), stream=stream)
    if target and target != STANDARD:
        terminal.say(f"Rows written to {target}: {count:,}.")


def excerpt(table: pa.Table, title: str) -> None:
    """Draw the head of a ranked list."""
    names, shown, more = _first_rows(table, EXCERPT_ROWS)
    terminal.table(names, shown, f"{title}: {len(table):,}")
    _say_if_more(more)


def suggestions(results: Results) -> None:
    """Draw the long form of predictions, as a small table for each document."""
    names, shown, more = _first_rows(results, 5 * ROWS_SHOWN)
    documents: list[list[dict[str, Any]]] = []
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


def _draw_document(document: list[dict[str, Any]], number: int) -> None:
    first = dict(document[0])
    given, text = first.pop("id"), first.pop("text", "")
    title = f"{number if given is None else given}. {cell(text, TEXT_SHOWN)}"
    columns = [name for name in first if any(row[name] is not None for row in document)]
    columns.remove("accepted")
    lines = [["→" if row["accepted"] else "", *(row[name] for name in columns)] for row in document]
    if first["label"] is None:
        terminal.table([""], [["No class can be suggested."]], title)
    else:
        terminal.table(["", *columns], lines, title)


def _first_rows(results: Any, most: int) -> tuple[list[str], list[Sequence[Any]], bool]:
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


def _parts(results: Any) -> Any:
    yield from results if isinstance(results, Iterator) else [results]


def _say_if_more(more: bool) -> None:
    if more:
        terminal.say("There is more. To get every row, give -o FILE or pipe the output.")


def as_json(value: Any) -> None:
    print(json.dumps(value))


def summary(figures: Mapping[str, Any], force_json: bool = False) -> None:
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
    """On a terminal, the measures that have a cut-off stand in a grid."""
    if force_json or not on_terminal():
        as_json(figures)
        return
    grid: dict[str, dict[str, str]] = {}
    others = {}
    for name, figure in figures.items():
        value = spelled(name, figure)
        if parts := re.fullmatch(r"(p|r|f1|ndcg|psp)(@\d+)", name):
            grid.setdefault(parts[1], {})[parts[2]] = value
        else:
            others[name] = value
    cuts = list(dict.fromkeys(cut for values in grid.values() for cut in values))
    terminal.table(["", *cuts], [[name, *map(values.get, cuts)] for name, values in grid.items()])
    summary(others)

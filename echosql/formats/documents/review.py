"""Reads a review sheet, of a row for each suggestion, back into a document for each id."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from echosql.errors import InputError
from echosql.formats.cells import BLANKS, compose, spelled, value_column
from echosql.formats.documents.labels import LABELS
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow, whole
from echosql.types import NO_CLASS, Documents

# What people type, and what spreadsheets in their languages turn "true" and "false" into.
YES = frozenset(
    "true t yes y x 1 ok accept accepted ✓ ✔ ☑ ✅ wahr ja j vrai oui verdadero sí si sì vero "  # noqa: SIM905
    "verdadeiro sim waar sant sann sand tosi kyllä prawda tak pravda igaz doğru истина да".split()
)
NO = frozenset(
    "false f no n 0 - reject rejected ☐ falsch nein faux non falso não onwaar nee falskt usann "  # noqa: SIM905
    "falsk nej nei epätosi ei fałsz nie nepravda hamis yanlış ложь нет".split()
)

type Key = tuple[object, str | None]
"""A document's id, or without one its text."""


@dataclass
class _Reviewed:
    row: int
    """The row that gives the document its text and fields."""
    text: str | None
    marked: bool = False
    labels: dict[str, None] = field(default_factory=dict)


def mark(cell: object) -> str:
    """What a cell under ``accepted`` says, in lower case; empty if it is blank."""
    return compose(spelled(cell) or "").strip(BLANKS + "\ufe0f").lower().removesuffix(".0")


def gather(
    parts: Iterable[tuple[Documents, pa.Array]], name: str, tally: Tally
) -> Documents | None:
    """The documents that have an accepted label, from rows and their marks, in any order."""
    documents: dict[Key, _Reviewed] = {}
    tables, row = [], 0
    for batch, marks in parts:
        tables.append(pa.Table.from_batches([batch]))
        texts = batch["text"] if "text" in batch.schema.names else pa.nulls(len(batch))
        columns = (column.to_pylist() for column in (batch["id"], texts, batch["labels"], marks))
        for given, text, labels, cell in zip(*columns, strict=True):
            if fault := _add(documents, row, given, text, labels, mark(cell)):
                raise InputError(f"{name}, row {row + 1:,} under the header{fault}")
            row += 1
    _adopt(documents)
    unmarked = [quoted(given or text) for (given, text), it in documents.items() if not it.marked]
    tally.add("Documents in the sheet with no mark, not learned", len(unmarked), unmarked)
    left = [
        quoted(key[0] or key[1]) for key, it in documents.items() if it.marked and not it.labels
    ]
    advice = f"To teach that one belongs to no class, accept the label {NO_CLASS}."
    tally.add("Documents in the sheet with no accepted label, left out", len(left), left, advice)
    if not (done := [document for document in documents.values() if document.labels]):
        return None
    if len({table["id"].type for table in tables}) > 1:
        tables = [table.set_column(0, "id", table["id"].cast(pa.string())) for table in tables]
    rows = pa.concat_tables(tables, promote_options="default")
    rows = rows.take(arrow(np.array([document.row for document in done])))
    found = {name: whole(rows[name]) for name in rows.schema.names}
    found["labels"] = value_column([list(document.labels) for document in done]).cast(LABELS)
    found["reviewed"] = arrow(np.ones(len(done), bool))
    return pa.RecordBatch.from_arrays(list(found.values()), list(found))


def _add(
    documents: dict[Key, _Reviewed],
    row: int,
    given: object,
    text: str | None,
    labels: list[str],
    word: str,
) -> str | None:
    """Adds a row to its document. Returns the end of a message if the row is at fault."""
    if word and word not in YES and word not in NO:
        return (
            f": {quoted(word)} under 'accepted' is neither yes nor no. "
            "Write true, yes, x or 1 to accept a label; false, no, 0 or nothing to reject it."
        )
    if given is None and not text:
        return " is accepted but has no id. Copy its document's id." if word in YES else None
    if word in YES and not labels:
        return f" is accepted but has no label. Fill in its label, or {NO_CLASS} for no class."
    document = documents.setdefault((given, text if given is None else None), _Reviewed(row, text))
    if text and not document.text:
        document.row, document.text = row, text
    elif text and text != document.text and _words(text) != _words(document.text):
        return (
            f" has the id {quoted(given)} of an earlier row, and another text. "
            "Give each document its own id, and its rows one text or none."
        )
    document.marked |= bool(word)
    document.labels.update(dict.fromkeys(labels if word in YES else ()))
    return None


def _words(text: str | None) -> list[str]:
    return compose(text or "").split()


def _adopt(documents: dict[Key, _Reviewed]) -> None:
    """An added row that repeats a document's text, but not its id, belongs to that document."""
    owners = {it.text: it for (given, _), it in documents.items() if given is not None and it.text}
    for given, text in list(documents):
        if given is None and text in owners:
            added = documents.pop((given, text))
            owners[text].labels.update(added.labels)
            owners[text].marked |= added.marked

"""Reads a review sheet, of a row for each suggestion, back into a document for each id."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from echosql.errors import InputError
from echosql.formats.cells import compose, spelled, text_column, value_column
from echosql.formats.documents.labels import LABELS
from echosql.formats.tally import Tally, quoted
from echosql.runtime.arrays import arrow
from echosql.types import Documents

# What people type, and what spreadsheets in their languages turn "true" and "false" into.
YES = frozenset(
    "true t yes y x 1 ok accept accepted ✓ ✔ ☑ ✅ wahr ja j vrai oui verdadero sí si sì vero "  # noqa: SIM905
    "verdadeiro sim waar sant sann sand tosi kyllä prawda tak pravda igaz doğru истина да".split()
)
NO = frozenset(
    "false f no n 0 - reject rejected ☐ falsch nein faux non falso não onwaar nee falskt usann "  # noqa: SIM905
    "falsk nej nei epätosi ei fałsz nie nepravda hamis yanlış ложь нет".split()
)


@dataclass
class _Reviewed:
    row: int
    text: str | None = None
    labels: dict[str, None] = field(default_factory=dict)


def _accepted(cell: Any, place: str) -> bool:
    word = compose(spelled(cell) or "").strip().lower().rstrip("\ufe0f").removesuffix(".0")
    if word and word not in YES and word not in NO:
        raise InputError(
            f"{place}: {quoted(cell)} under 'accepted' is neither yes nor no. "
            "Write true, yes, x or 1 to accept a label; false, no, 0 or nothing to reject it."
        )
    return word in YES


def _differ(one: str, other: str) -> bool:
    return one.split() != other.split()


def gather(
    parts: Iterable[tuple[Documents, pa.Array]], name: str, tally: Tally
) -> Documents | None:
    """The documents that have an accepted label, from rows and their marks, in any order."""
    documents: dict[tuple[Any, str | None], _Reviewed] = {}
    ids, rows, has_text = [], 0, False
    for batch, marks in parts:
        ids.append(batch["id"])
        has_text = "text" in batch.schema.names
        texts = batch["text"].to_pylist() if has_text else [None] * len(batch)
        cells = batch["id"].to_pylist(), texts, batch["labels"].to_pylist(), marks.to_pylist()
        for given, text, labels, mark in zip(*cells, strict=True):
            rows += 1
            place = f"{name}, row {rows:,} under the header"
            accepted = _accepted(mark, place)
            if given is None and not text:
                if accepted:
                    raise InputError(f"{place} is accepted but has no id. Copy its document's id.")
                continue
            if accepted and not labels:
                raise InputError(f"{place} is accepted but has no label. Fill in its label.")
            key = (given, text if given is None else None)
            document = documents.setdefault(key, _Reviewed(rows - 1))
            if text and document.text and text != document.text and _differ(text, document.text):
                raise InputError(
                    f"{place} has the id {quoted(given)} of an earlier row, and another text. "
                    "Give each document its own id, and its rows one text or none."
                )
            document.text = document.text or text
            document.labels.update(dict.fromkeys(labels if accepted else ()))
    _adopt(documents)
    done = [document for document in documents.values() if document.labels]
    left = [quoted(given or text) for (given, text), it in documents.items() if not it.labels]
    tally.add("Documents in the sheet with no accepted label, left out", len(left), left)
    if not done:
        return None
    if len({column.type for column in ids}) > 1:
        ids = [column.cast(pa.string()) for column in ids]
    columns = {
        "id": pa.concat_arrays(ids).take(arrow(np.array([document.row for document in done]))),
        "labels": value_column([list(document.labels) for document in done]).cast(LABELS),
    }
    if has_text:
        columns["text"] = text_column([document.text for document in done])
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _adopt(documents: dict[tuple[Any, str | None], _Reviewed]) -> None:
    """An added row that repeats a document's text, but not its id, belongs to that document."""
    owners = {it.text: it for (given, _), it in documents.items() if given is not None and it.text}
    for given, text in list(documents):
        if given is None and text in owners:
            owners[text].labels.update(documents.pop((given, text)).labels)

"""Lays rankings out as rows of results: one for each document, or one for each suggestion."""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import SettingError
from echosql.formats.cells import text_column
from echosql.runtime import arrays
from echosql.types import Array, Documents, Ranking

NUMBER, SCORE = pa.int32(), pa.float64()
LABELS, SCORES = pa.list_(pa.string()), pa.list_(SCORE)
KEPT = "keep:"

type Lists = tuple[list[pa.Buffer | None], Array | tuple[int, slice]]
"""A list for each row of a matrix: Arrow's buffers for them, and the index of their values."""

# For one document, the calls into Arrow cost as much as scoring it. These are the cheapest.
_take = pc.get_function("array_take").call
_from_buffers = pa.Array.from_buffers


@dataclass(frozen=True)
class Layout:
    """Makes the rows for a batch from its ``ranking`` and its ``decision``.

    The decision is the ranking itself or, when backing off, one that may lead with an inner node.
    """

    labels: pa.Array
    names: pa.Array
    """The name of each label, or null."""
    k: int
    fields: Sequence[str] = ()
    """Those that the model reads, which a sheet carries through."""

    @cached_property
    def _named(self) -> bool:
        return bool(self.names.null_count < len(self.names))

    def wide(self, batch: Documents, ranking: Ranking, decision: Ranking) -> pa.RecordBatch:
        """A row for each document."""
        n = len(ranking.decided)
        offsets, ranked = _ranked(ranking.classes, self.k)
        decided, chosen = _leading(decision.decided, decision.classes.shape[1])
        classes = _array(NUMBER, ranking.classes[ranked])
        predicted = _take([self.labels, _array(NUMBER, decision.classes[chosen])])
        scores = _array(SCORE, ranking.scores[ranked])
        columns = {
            "id": batch.column(0),
            "predicted": _from_buffers(LABELS, n, decided, 0, 0, [predicted]),
            "ranking": _from_buffers(LABELS, n, offsets, 0, 0, [_take([self.labels, classes])]),
            "scores": _from_buffers(SCORES, n, offsets, 0, 0, [scores]),
        }
        if self._named:
            names = _take([self.names, classes])
            columns["names"] = _from_buffers(LABELS, n, offsets, 0, 0, [names])
        if decision is not ranking:
            columns["confidence"] = _or_null(decision.scores[:, 0], decision.decided > 0)
        if batch.num_columns > 3:
            columns |= _kept(batch, columns)
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def long(self, batch: Documents, ranking: Ranking, decision: Ranking) -> pa.RecordBatch:
        """A row for each of the best k and for each decided label, and at least one a document."""
        # Column 0 stands for a label that is not ranked: a node backed off to, or none at all.
        classes = np.pad(ranking.classes, ((0, 0), (1, 0)), constant_values=-1)
        scores = np.pad(ranking.scores, ((0, 0), (1, 0)))
        scores[:, 0] = decision.scores[:, 0]
        columns_of = np.arange(classes.shape[1])
        suggested = (columns_of > 0) & (columns_of <= decision.decided[:, None])
        moved = np.flatnonzero(suggested[:, 1] & (decision.classes[:, 0] != classes[:, 1]))
        nodes = decision.classes[moved, 0]
        places = (classes[moved] == nodes[:, None]).argmax(axis=1)
        suggested[moved, 1], suggested[moved, places], classes[moved, places] = False, True, nodes
        shown = suggested | ((classes >= 0) & (columns_of <= self.k))
        shown[:, 0] |= ~shown.any(axis=1)
        documents, ranks = np.nonzero(shown)
        rows, present = arrays.arrow(documents), classes[shown] >= 0
        numbers = _or_null(classes[shown], present)
        columns = {
            "id": batch.column(0).take(rows),
            "rank": _or_null(ranks.astype(np.int32), ranks > 0),
            "label": self.labels.take(numbers),
            "name": self.names.take(numbers),
            "score": _or_null(scores[shown], present),
            "suggested": arrays.arrow(suggested[shown]),
            "accepted": pa.nulls(len(rows), pa.bool_()),
        }
        given = {"text": batch["text"]} if "text" in batch.schema.names else {}
        for name in self.fields if "fields" in batch.schema.names else ():
            if KEPT + name not in batch.schema.names:
                own = name in columns or name in ("text", "picked")
                given[f"input_{name}" if own else name] = _cells(
                    field_values(batch["fields"], name)
                )
        given |= _kept(batch, columns | given)
        columns |= {name: column.take(rows) for name, column in given.items()}
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def field_values(fields: pa.Array, name: str) -> pa.Array:
    """Each document's values of one field, as a list of strings."""
    entries = pc.list_flatten(fields)
    wanted = pc.equal(entries.field("name"), arrays.strings([name])[0])
    owners = arrays.flat(pc.list_parent_indices(fields).filter(wanted), np.int64)
    offsets = arrays.offsets_of(np.bincount(owners, minlength=len(fields)))
    return arrays.arrow_lists(offsets, entries.field("value").filter(wanted))


def _cells(lists: pa.Array) -> pa.Array:
    """Lists of strings for a spreadsheet: one value as it is, and several as JSON."""
    return text_column(
        [
            json.dumps(values, ensure_ascii=False) if values[1:] else next(iter(values), None)
            for values in lists.to_pylist()
        ]
    )


def _ranked(classes: Array, k: int) -> Lists:
    """Each row's best k classes, or as many as it has."""
    if len(classes) == 1:
        row = classes[0, :k].tolist()
        return _one_list(len(row) - row.count(-1))
    return _leading((classes[:, :k] >= 0).sum(axis=1), classes.shape[1])


def _leading(sizes: Array, width: int) -> Lists:
    """The first so many values of each row."""
    if len(sizes) == 1:
        return _one_list(sizes.item())
    offsets = arrays.offsets_of(sizes).astype(np.int32)
    return [None, pa.py_buffer(offsets)], np.arange(width) < sizes[:, None]


@cache
def _one_list(size: int) -> Lists:
    return [None, pa.py_buffer(np.array([0, size], np.int32))], (0, slice(size))


def _array(kind: pa.DataType, values: Array) -> pa.Array:
    typed = np.ascontiguousarray(values, np.int32 if kind is NUMBER else np.float64)
    return _from_buffers(kind, len(values), [None, pa.py_buffer(typed)], 0)


def _or_null(values: Array, valid: Array) -> pa.Array:
    whole = arrays.arrow(values)
    buffers = [arrays.arrow(valid).buffers()[1], whole.buffers()[1]]
    return _from_buffers(whole.type, len(whole), buffers)


def _kept(batch: Documents, taken: Container[str]) -> dict[str, pa.Array]:
    """The input's columns to keep. One that has the name of a result is called ``input_NAME``."""
    kept = [name.removeprefix(KEPT) for name in batch.schema.names if name.startswith(KEPT)]
    names = [f"input_{name}" if name in taken else name for name in kept]
    if len(set(names)) < len(names):
        raise SettingError("Two columns to keep would have one name. Rename one in the input.")
    return {new: batch.column(KEPT + old) for old, new in zip(kept, names, strict=True)}

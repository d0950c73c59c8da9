"""From documents to the table of predictions."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.api import inputs
from echosql.api.back_off import BackOff
from echosql.api.classifier import Classifier
from echosql.corpus import blocks
from echosql.errors import InputError, SettingError
from echosql.formats.cells import compose
from echosql.formats.source import text_batch
from echosql.runtime import arrays
from echosql.types import Array, Block, Documents, DocumentStream, Ranking

MOST_PASSING = 100
"""A threshold accepts at most this many labels for a document, or k if that is more."""
FEW_TEXTS = 64
"""So many texts are classified on the calling thread."""
LONG_TEXT = 100_000

Sets = tuple[Array, Array]
"""How many labels each document has, and all their numbers."""

NUMBER, SCORE = pa.int32(), pa.float64()
LABELS, SCORES = pa.list_(pa.string()), pa.list_(SCORE)
NO_ID = pa.nulls(1, pa.string())

_take = pc.get_function("array_take").call
_from_buffers = pa.Array.from_buffers


@dataclass(frozen=True)
class Request:
    """What was asked of ``predict``, apart from the documents."""

    k: int = 5
    threshold: float | None = None
    long: bool = False
    back_off: float | None = None


class Predictor:
    """Makes the rows for batches of documents. Safe across threads, and runs no query."""

    def __init__(self, classifier: Classifier, request: Request) -> None:
        self.classifier, self.request = classifier, request
        self.method, corpus = classifier.method, classifier.corpus
        self.k = min(inputs.check_k(request.k), len(corpus.labels))
        inputs.check_score("threshold", request.threshold, self.method.probabilistic)
        self.labels, self.names = corpus.labels, corpus.shown_names
        self.back_off = None
        if request.back_off is not None:
            self.back_off = BackOff(classifier, request.back_off)
            self.labels = self.back_off.nodes
            self.names = corpus.names_of(self.labels)
        self.named = self.names.null_count < len(self.names)
        self._plain = not request.long and self.back_off is None

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns for texts without ids."""
        return self.rows(text_batch([""])).schema

    def table(self, source: Any, **reading: Any) -> pa.Table:
        """The predictions for texts, or for anything that the readers take."""
        alone = type(source) is list and len(source) == 1 and self._plain and not reading
        if alone and (text := _encoded(source[0])):
            return self._one(text)
        if not reading and (texts := inputs.texts(source)) and len(texts) <= FEW_TEXTS:
            return pa.Table.from_batches([self.rows(text_batch(texts))])
        return pa.Table.from_batches(self.batches(source, **reading))

    def _one(self, text: bytes) -> pa.Table:
        """What ``rows`` gives for one text, in a tenth of the calls."""
        ranking = self._rank(self.classifier.corpus.block_of(text, self.method.annotate))
        decided, row = ranking.decided.item(), ranking.classes[0].tolist()
        width = min(len(row) - row.count(-1), max(self.k, decided))
        values = np.ascontiguousarray(ranking.classes), np.ascontiguousarray(ranking.scores)
        classes = _from_buffers(NUMBER, width, [None, pa.py_buffer(values[0])], 0)
        scores = _from_buffers(SCORE, width, [None, pa.py_buffer(values[1])], 0)
        labels, shown = _take([self.labels, classes]), _first(min(width, self.k))
        columns = [
            NO_ID,
            _from_buffers(LABELS, 1, _first(decided), 0, 0, [labels]),
            _from_buffers(LABELS, 1, shown, 0, 0, [labels]),
            _from_buffers(SCORES, 1, shown, 0, 0, [scores]),
        ]
        if self.named:
            columns.append(_from_buffers(LABELS, 1, shown, 0, 0, [_take([self.names, classes])]))
        return pa.Table.from_batches([pa.RecordBatch.from_arrays(columns, schema=self.schema)])

    def batches(self, source: Any, **reading: Any) -> Iterator[pa.RecordBatch]:
        """As ``table``, a few rows at a time; at least one batch, which may be empty."""
        if not reading.get("query") and (texts := inputs.texts(source)) is not None:
            source = (texts, None)
        try:
            return self._stream(inputs.documents(source, "predict", **reading))
        except InputError as error:
            if not isinstance(source, str):
                raise
            raise InputError(f"{error} To classify a string itself, put it in a list.") from None

    def _stream(self, stream: DocumentStream) -> Iterator[pa.RecordBatch]:
        results = self.classifier.map(self.rows, stream)
        if (first := next(results, None)) is None:
            nothing = text_batch([])
            if not self.classifier.corpus.has_text:
                features = pa.nulls(0, pa.large_list(pa.int64()))
                nothing = nothing.select([0, 1]).append_column("indices", features)
                nothing = nothing.append_column("values", features)
            first = self.rows(nothing)
        yield from chain([first], results)

    def rows(self, batch: Documents) -> pa.RecordBatch:
        """The predictions for one batch."""
        block = self.classifier.corpus.block(batch, self.method.annotate)
        ranking = self._rank(block)
        if self.back_off is None:
            predicted, confidence = _leading(ranking.classes, ranking.decided), None
        else:
            predicted, confidence = self.back_off.decide(ranking)
        arrange = self._long if self.request.long else self._wide
        columns = arrange(batch, ranking, predicted, confidence)
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def _rank(self, block: Block) -> Ranking:
        k = self.k if self.back_off is None else max(self.k, self.back_off.WIDTH)
        if not len(block):
            return Ranking(np.zeros((0, k), np.int32), np.zeros((0, k)), np.zeros(0, np.int32))
        ranking, threshold = self.method.score(block, k), self.request.threshold
        if threshold is None:
            return ranking
        classes, scores = ranking.classes, ranking.scores
        more = np.flatnonzero((classes[:, -1] >= 0) & (scores[:, -1] >= threshold))
        if len(more) and classes.shape[1] < min(MOST_PASSING, len(self.labels)):
            wider = self.method.score(blocks.take(block, more), MOST_PASSING)
            padding = ((0, 0), (0, wider.classes.shape[1] - classes.shape[1]))
            classes, scores = np.pad(classes, padding, constant_values=-1), np.pad(scores, padding)
            classes[more], scores[more] = wider.classes, wider.scores
        return Ranking(classes, scores, ((classes >= 0) & (scores >= threshold)).sum(axis=1))

    def _wide(
        self, batch: Documents, ranking: Ranking, predicted: Sets, confidence: Array | None
    ) -> dict[str, pa.Array]:
        best = ranking.classes[:, : self.k]
        ranked = best >= 0
        offsets, classes = _offsets(ranked.sum(axis=1)), arrays.arrow(best[ranked])
        chosen = _take([self.labels, arrays.arrow(predicted[1])])
        columns = {
            "id": batch.column(0),
            "predicted": _lists(LABELS, _offsets(predicted[0]), chosen),
            "ranking": _lists(LABELS, offsets, _take([self.labels, classes])),
            "scores": _lists(SCORES, offsets, arrays.arrow(ranking.scores[:, : self.k][ranked])),
        }
        if self.named:
            columns["names"] = _lists(LABELS, offsets, _take([self.names, classes]))
        if confidence is not None:
            columns["confidence"] = _or_null(confidence, predicted[0] > 0)
        return columns | _kept(batch, columns)

    def _long(
        self, batch: Documents, ranking: Ranking, predicted: Sets, confidence: Array | None
    ) -> dict[str, pa.Array]:
        """A row for each of the best k and for each decided label, and at least one a document.

        Column 0 stands for a label that is not ranked: a node backed off to, or none at all.
        """
        classes = np.pad(ranking.classes, ((0, 0), (1, 0)), constant_values=-1)
        scores = np.pad(ranking.scores, ((0, 0), (1, 0)))
        owners = arrays.rows_of(arrays.offsets_of(predicted[0]))
        places = (classes[owners] == predicted[1][:, None]).argmax(axis=1)
        accepted = np.zeros(classes.shape, bool)
        accepted[owners, places], classes[owners, places] = True, predicted[1]
        if confidence is not None:
            scores[:, 0] = confidence
        shown = accepted | ((classes >= 0) & (np.arange(classes.shape[1]) <= self.k))
        shown[:, 0] |= ~shown.any(axis=1)
        documents, ranks = np.nonzero(shown)
        rows, present = arrays.arrow(documents), classes[shown] >= 0
        suggested = _or_null(classes[shown], present)
        columns = {
            "id": batch.column(0).take(rows),
            "rank": _or_null(ranks.astype(np.int32), ranks > 0),
            "label": self.labels.take(suggested),
            "name": self.names.take(suggested),
            "score": _or_null(scores[shown], present),
            "accepted": arrays.arrow(accepted[shown]),
        }
        if "text" in batch.schema.names:
            columns["text"] = batch.column("text").take(rows)
        kept = _kept(batch, columns)
        return columns | {name: column.take(rows) for name, column in kept.items()}


def _encoded(text: Any) -> bytes | None:
    """None where an item needs the readers' care."""
    if not isinstance(text, str) or len(text) > LONG_TEXT:
        return None
    try:
        return compose(text).encode()
    except UnicodeEncodeError:
        return None


@cache
def _first(n: int) -> list[pa.Buffer | None]:
    """The buffers of one list that holds the first n values."""
    return [None, pa.py_buffer(np.array([0, n], np.int32))]


def _leading(classes: Array, sizes: Array) -> Sets:
    return sizes, classes[np.arange(classes.shape[1]) < sizes[:, None]]


def _offsets(sizes: Array) -> pa.Buffer:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.add.accumulate(sizes, out=offsets[1:])
    return pa.py_buffer(offsets)


def _lists(kind: pa.DataType, offsets: pa.Buffer, values: pa.Array) -> pa.Array:
    return _from_buffers(kind, offsets.size // 4 - 1, [None, offsets], 0, 0, [values])


def _or_null(values: Array, valid: Array) -> pa.Array:
    whole = arrays.arrow(values)
    buffers = [arrays.arrow(valid).buffers()[1], whole.buffers()[1]]
    return _from_buffers(whole.type, len(whole), buffers)


def _kept(batch: Documents, taken: Container[str]) -> dict[str, pa.Array]:
    """The input's columns to keep. One that has the name of a result is called ``input_NAME``."""
    if batch.num_columns == 3:
        return {}
    kept = [name.removeprefix("keep:") for name in batch.schema.names if name.startswith("keep:")]
    names = [f"input_{name}" if name in taken else name for name in kept]
    if len(set(names)) < len(names):
        raise SettingError("Two columns to keep would have one name. Rename one in the input.")
    return {new: batch.column(f"keep:{old}") for old, new in zip(kept, names, strict=True)}

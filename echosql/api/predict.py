"""From documents to the table of predictions."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from echosql.api import drift, inputs
from echosql.api.back_off import BackOff
from echosql.api.classifier import Classifier
from echosql.api.drift import Likeness
from echosql.api.keywords import Reading
from echosql.api.rows import Layout
from echosql.errors import InputError
from echosql.formats.documents import text_batch
from echosql.types import Block, Documents, DocumentStream, Ranking

LONG_TEXT = 100_000
WITHOUT_ID = text_batch([""])


class Request(NamedTuple):
    """What was asked of ``predict``, apart from the documents."""

    k: int = 5
    threshold: float | None = None
    long: bool = False
    back_off: float | None = None
    language: str | None = None


class Predictor:
    """Makes the rows for batches of documents. Safe across threads, and runs no query."""

    def __init__(self, classifier: Classifier, request: Request) -> None:
        self.classifier, self.request = classifier, request
        self.k = classifier.width(request.k)
        inputs.check_score("threshold", request.threshold, classifier.method.probabilistic)
        labels, self._back_off = classifier.labels, None
        if request.back_off is not None:
            self._back_off = BackOff(classifier, request.back_off)
            labels = self._back_off.nodes
        names = classifier.corpus.names_of(labels, request.language)
        layout = Layout(labels, names, self.k, classifier.fields)
        self._arrange = layout.long if request.long else layout.wide

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns for texts without ids."""
        return self.rows(text_batch([])).schema

    def table(self, source: object, **reading: Unpack[Reading]) -> pa.Table:
        """The predictions for texts, or for anything that the readers take."""
        if reading or not (texts := inputs.texts(source)) or len(texts) >= drift.LEAST_DOCUMENTS:
            return pa.Table.from_batches(self.batches(source, **reading))
        if len(texts) == 1 and not self.request.long and (text := _encoded(texts[0])):
            rows = self._rows(WITHOUT_ID, self.classifier.block_of(text))[0]
        else:
            rows = self.rows(text_batch(texts))
        return pa.Table.from_batches([rows])

    def batches(self, source: object, **reading: Unpack[Reading]) -> Iterator[pa.RecordBatch]:
        """As ``table``, a few rows at a time; at least one batch, which may be empty."""
        if not reading.get("query") and (texts := inputs.texts(source)) is not None:
            source = (texts, None)
        try:
            return self._stream(self.classifier.read(source, "predict", reading))
        except InputError as error:
            if not isinstance(source, str):
                raise
            raise InputError(f"{error} To classify a string itself, put it in a list.") from None

    def rows(self, batch: Documents) -> pa.RecordBatch:
        """The predictions for one batch."""
        return self._rows(batch, self.classifier.block(batch))[0]

    def _stream(self, stream: DocumentStream) -> Iterator[pa.RecordBatch]:
        classifier, seen = self.classifier, Likeness()

        def classify(batch: Documents) -> tuple[pa.RecordBatch, Likeness]:
            block = classifier.block(batch)
            rows, ranking = self._rows(batch, block)
            return rows, Likeness.of(block, ranking, len(classifier.corpus.terms))

        for rows, likeness in classifier.map(classify, stream):
            seen = Likeness.total([seen, likeness])
            yield rows
        if not seen.documents:
            nothing, ranking = text_batch([]), self._nothing()
            nothing = nothing if classifier.corpus.has_text else nothing.select(["id", "labels"])
            yield self._arranged(nothing, ranking)
        drift.check(classifier, seen)

    def _rows(self, batch: Documents, block: Block) -> tuple[pa.RecordBatch, Ranking]:
        ranking = self._rank(block) if len(block) else self._nothing()
        return self._arranged(batch, ranking), ranking

    def _arranged(self, batch: Documents, ranking: Ranking) -> pa.RecordBatch:
        decision = ranking if self._back_off is None else self._back_off.decide(ranking)
        return self._arrange(batch, ranking, decision)

    def _nothing(self) -> Ranking:
        return Ranking(np.zeros((0, 1), np.int32), np.zeros((0, 1)), np.zeros(0, np.int32))

    def _rank(self, block: Block) -> Ranking:
        classifier, threshold = self.classifier, self.request.threshold
        if self._back_off is None:
            return classifier.rank(block, self.k, threshold)
        floor = min(BackOff.FLOOR, 1 if threshold is None else threshold)
        return classifier.rank(block, max(self.k, BackOff.WIDTH), threshold, floor)


def _encoded(text: str | None) -> bytes | None:
    """None where a text needs the readers' care."""
    if text is None or len(text) > LONG_TEXT:
        return None
    try:
        return text.encode()
    except UnicodeEncodeError:
        return None

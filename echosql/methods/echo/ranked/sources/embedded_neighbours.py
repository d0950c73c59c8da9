"""The training documents whose embeddings are nearest, and the classes that they vote for."""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from echosql.corpus import blocks
from echosql.kernels.dense import best_member
from echosql.kernels.fields import add_counts
from echosql.kernels.neighbours import vote
from echosql.learning.dense import DenseIndex
from echosql.methods.echo.explain import MOST_SIMILAR
from echosql.methods.echo.ranked.embedders import Encoded, Given
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist
from echosql.methods.echo.ranked.sources.embeddings import Embedded
from echosql.methods.echo.ranked.state import Arrays
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread
from echosql.types import Array


class _Searchable(NamedTuple):
    """What serves every fold."""

    points: DenseIndex
    members: tuple[Array, Array]
    """Each class's documents, as offsets and numbers."""
    labels: tuple[Array, Array, Array]
    """Each document's classes, as offsets, classes and ones."""


class EmbeddedNeighbours(Embedded):
    """A neighbour's vote falls by a factor of e as its cosine falls by ``near`` or ``far``."""

    columns = frozendict(
        centroid=Column(gap=True),  # The cosine with the class's prototype, however small it is.
        nearest=Column(gap=True),  # With its nearest member.
        near_votes=Column(0.02),
        far_votes=Column(0.02),
        missing=Column(),
    )
    prior = frozendict(
        centroid=(6.8, 3.4), centroid_gap=(3.5, 2.5), far_votes=(0.2, 0.2), missing=(0.0, -2.1)
    )
    typical = ("centroid", "nearest")
    defaults = frozendict(usual=0.0, neighbours=32, members=8, near=0.04, far=0.15)
    share, turn, needs_documents = 14, 55, True

    def applies(self) -> bool:
        return super().applies() and len(self.points.labelled_rows) > 0

    def trained_on(self, usable: Array) -> Self:
        fitted = copy(self)
        fitted.metric, fitted.sums, _ = self.points.prototypes(usable)
        return fitted

    def save(self) -> Arrays:
        return self._saved(self.sums)

    def _searchable(self) -> _Searchable:
        rows, labelled = self.points.labelled_rows, self.corpus.labelled
        offsets, classes = blocks.take_lists(rows, *labelled)
        members = rows[arrays.rows_of(offsets)][np.argsort(classes, stable=True)].astype(np.int32)
        groups = self.inputs.groups.numbers
        return _Searchable(
            DenseIndex(self.points.documents, rows, groups, self.inputs.settings.seed),
            (arrays.offsets_of(np.bincount(classes, minlength=self.n_classes)), members),
            (labelled[0], labelled[1], np.ones(len(labelled[1]), np.float32)),
        )

    def ready(self) -> None:
        with self.points.turn:
            self.index, self.members, self.labels = self.inputs.once(self.name, self._searchable)
        n, self._trust = self.n_classes + 1, self.points.weights**0.25
        self._scratch = PerThread(
            lambda: (np.zeros(n, np.float32), np.empty(n, np.int32), np.empty(n, np.int32))
        )

    def _own_groups(self, batch: Batch) -> Array:
        if batch.held_out:
            return self.inputs.groups.numbers[batch.held_out.numbers]
        return np.full(len(batch), -1, np.int32)

    def _votes(self, rows: Array, cosines: Array, width: str) -> Array:
        """float32, beside the neighbours: each one's share of the votes."""
        scale = np.float32(max(self.constants[width], 1e-3))
        votes = np.exp((cosines - cosines[:, :1]) / scale) * (rows >= 0) * self._trust[rows]
        shares: Array = votes / votes.sum(axis=1, keepdims=True).clip(1e-9)
        return shares

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        k = max(self.count("neighbours", 1000), 1)
        found = self.index.nearest(self.points.of(batch), k, self._own_groups(batch))
        batch.notes[self.name], offers = found, np.empty((len(batch), n), np.int32)
        votes = np.sqrt(self._votes(*found, "far"))  # Which the kernel squares.
        vote(found[0], votes, self.corpus.labelled, self._scratch.mine, offers)
        return offers

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        (rows, cosines), classes = batch.notes[self.name], shortlist.classes
        out[:, row] = self._cosines(batch, self.sums, classes, shortlist.times)
        has = np.zeros((rows.size, classes.shape[1]), np.float32)
        lists = np.arange(len(batch)).repeat(rows.shape[1])
        add_counts(self.labels, rows.ravel().clip(0).astype(int), lists, classes, 1.0, has)
        has = has.reshape(*rows.shape, -1)
        out[:, row + 1] = (has * cosines[:, :, None]).max(axis=1)
        stored = self.points.documents[:], self.members, self.inputs.groups.numbers
        queries = self.points.of(batch)[:], self._own_groups(batch)
        best_member(*stored, *queries, classes, self.count("members", 1000), out, row + 1)
        if shortlist.times is not None:  # Near copies do not cancel exactly.
            out[:, row] *= (shortlist.times < 2) | (out[:, row + 1] > 0)
        self._impute(batch, out, row)
        self._impute(batch, out, row + 1)
        out[:, row + 4] = (self.points.of(batch).scales == 0)[:, None]
        for at, width in enumerate(("near", "far"), row + 2):
            out[:, at] = (self._votes(rows, cosines, width)[:, None] @ has)[:, 0]

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        (offsets, classes, _), (rows, cosines) = self.labels, batch.notes[self.name]
        found = [
            (row, cosine, target in classes[offsets[row] : offsets[row + 1]])
            for row, cosine in zip(rows[0].tolist(), cosines[0].tolist(), strict=True)
            if row >= 0
        ]
        if not (first := [own for _, _, own in found[:10]]):
            return Account("")
        similar: list[dict[str, object]] = [
            {"id": self.corpus.ids[row].as_py(), "similarity": min(cosine, 1.0)}
            for row, cosine, own in found
            if own
        ]
        sentence = (
            f"It labels {sum(first) or 'none'} of the {len(first)} training documents that are "
            f"nearest by {self.noun}"
        )
        return Account(sentence, tables={self.name: similar[:MOST_SIMILAR]})


class NearByEncoder(EmbeddedNeighbours):
    name, embedder, noun = "encoder_neighbours", Encoded, "the encoder"
    knows_synonyms = True


class NearByVector(EmbeddedNeighbours):
    name, embedder, noun = "vector_neighbours", Given, "their vectors"

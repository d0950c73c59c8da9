"""How close a document's embedding is to a class: to its names, and to the sum of its members."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from echosql.corpus.encoder import unit
from echosql.errors import damaged
from echosql.kernels import topics
from echosql.kernels.dense import best_member
from echosql.learning.dense import Codes, DenseIndex
from echosql.learning.folds import times_in
from echosql.methods.echo.ranked.centroids import NO_TIMES
from echosql.methods.echo.ranked.embedders import (
    Embedder,
    Encoded,
    Given,
    load_codes,
    save_codes,
)
from echosql.methods.echo.ranked.inputs import Batch, Inputs
from echosql.methods.echo.ranked.points import SHARED, Points, all_mapped, mapped
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.runtime import arrays
from echosql.types import Array, Change

BY_NEIGHBOURS, BY_OTHER_EMBEDDINGS = 0.85, 0.3
MOST_TEXTS = 8
"""Of one class's names and descriptions."""


class Embedded(Source):
    """A source that compares points with the classes' prototypes.

    Each kind of embedding has its own subclass, so a model may have both. Their columns, priors
    and typical columns are declared without the source's name, which is put before them here.
    """

    embedder: ClassVar[type[Embedder]]
    noun: ClassVar[str]
    """What a sentence calls the embedding."""
    defaults: ClassVar[Mapping[str, float]] = frozendict(usual=0.0)
    beyond_words = True

    metric: Codes | None
    sums: Array
    """float32 (classes, length), under the metric."""

    def __init__(self, inputs: Inputs, stored: Mapping[str, float] | None = None) -> None:
        self.columns = {f"{self.name}_{name}": it for name, it in self.columns.items()}
        self.prior = {f"{self.name}_{name}": it for name, it in self.prior.items()}
        self.typical = tuple(f"{self.name}_{name}" for name in self.typical)
        super().__init__(inputs, stored)

    @cached_property
    def points(self) -> Points:
        inputs = self.inputs
        return inputs.once(self.embedder.__name__, lambda: Points(inputs, self.embedder(inputs)))

    def subsumed_by(self, other: Source) -> float:
        """By the other source of the same embeddings, or by other embeddings; never by words."""
        if other is self or not isinstance(other, Embedded):
            return 0.0
        if other.embedder is self.embedder:
            return BY_NEIGHBOURS * other.needs_documents
        return BY_OTHER_EMBEDDINGS * (not other.needs_documents)

    def applies(self) -> bool:
        if wanted := self.embedder.wanted(self.inputs):
            self.points.catch_up(self.inputs.previous)
        return wanted

    def fit(self) -> None:
        if self.embedder.optional:
            self.constants["usual"] = self.points.usual

    def _impute(self, batch: Batch, out: Array, row: int) -> None:
        """Make a document without a vector as close to every class as a member usually is.

        At a cosine of 0, it would look like one that belongs nowhere.
        """
        out[self.points.of(batch).scales == 0, row] = self.constants["usual"]

    def _saved(self, sums: Array) -> Arrays:
        metric = self.metric or Codes.of(np.zeros((0, sums.shape[1]), np.float32))
        codes = save_codes("metric", metric) | save_codes("sums", Codes.of(unit(sums)))
        return {"centre": self.points.centre, **codes}

    def load(self, saved: Saved) -> None:
        centre = self.points.centre = saved.array("centre", np.float32)
        metric, sums = (load_codes(saved, name, len(centre)) for name in ("metric", "sums"))
        if len(metric.scales) not in (0, len(centre)) or len(sums.scales) > self.n_classes:
            raise damaged(f"the arrays of its {self.name} do not agree")
        self.metric = metric if len(metric.scales) else None
        self.sums = np.pad(sums.floats(), ((0, self.n_classes - len(sums.scales)), (0, 0)))
        with self.points.turn:
            self.points.embedder.ready()

    def update(self, saved: Saved, change: Change) -> Arrays:
        """The centre stays, and the prototypes are made again."""
        points = self.points
        with points.turn:
            points.centre = saved.array("centre", np.float32)
            points.catch_up(saved.store)
            return super().update(saved, change)

    def _point(self, batch: Batch) -> Array:
        """float32: the batch's points under the metric."""
        if (name := f"mapped {self.embedder.__name__}") not in batch.notes:
            batch.notes[name] = (mapped(self.points.of(batch), self.metric),)
        return batch.notes[name][0]

    def _cosines(self, batch: Batch, sums: Array, classes: Array, times: Array | None) -> Array:
        """Beside ``classes``: the cosines with their sums, less a held-out point so many times."""
        points, own = self._point(batch), NO_TIMES
        if batch.held_out and times is not None:
            own = (times * self.points.weights[batch.held_out.numbers, None]).astype(np.float32)
        found = np.empty((len(batch), 1, classes.shape[1]), np.float32)
        topics.cosines(points, sums, classes, own, found, 0)
        lengths = np.linalg.norm(points, axis=1, keepdims=True).clip(1e-9)
        cosines: Array = found[:, 0] * (classes >= 0) / lengths
        return cosines


class Embeddings(Embedded):
    """All that an export can have. A class of fewer than three documents is only its names here,
    since its sum would give their embeddings away."""

    columns = frozendict(
        meaning=Column(gap=True),  # The cosine with the class's prototype.
        name=Column(gap=True),  # With the closest of its names and descriptions.
        missing=Column(),  # 1 for a document without an embedding.
    )
    prior = frozendict(
        meaning=(8.0, 4.0), meaning_gap=(3.5, 3.0), name_gap=(1.5, 1.0), missing=(0.0, -2.5)
    )
    typical = ("meaning",)
    share, turn = 16, 25

    names: tuple[Codes, Array]
    """The names' and descriptions' points under the metric, and each class's offset among them."""
    whole: Array
    bare: Array
    members: Array
    """For held-out documents: every class's whole sum, its names' alone, and its documents."""

    @property
    def subsumes(self) -> float:  # type: ignore[override]
        """Among a few exclusive classes it says most of what words do; in a thesaurus, little."""
        return (
            (0.6 if self.embedder.optional else 0.75) if self.inputs.settings.single_label else 0.15
        )

    def applies(self) -> bool:
        return super().applies() and bool(
            len(self.points.described.classes) or len(self.points.labelled_rows)
        )

    def trained_on(self, usable: Array) -> Self:
        fitted, points = copy(self), self.points
        fitted.metric, fitted.whole, fitted.members = points.prototypes(usable)
        fitted.bare = all_mapped(points.name_sums(), fitted.metric)
        fitted.sums = np.where((fitted.members >= SHARED)[:, None], fitted.whole, fitted.bare)
        codes, classes = points.described
        codes = codes.transformed(lambda part: unit(all_mapped(part, fitted.metric)))
        fitted.names = codes, arrays.offsets_of(np.bincount(classes, minlength=self.n_classes))
        return fitted

    def save(self) -> Arrays:
        codes, offsets = self.names
        return {**self._saved(self.sums), **save_codes("names", codes), "offsets": offsets}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        codes = load_codes(saved, "names", self.sums.shape[1])
        self.names = codes, saved.offsets("offsets", len(codes.scales), self.n_classes)

    def ready(self) -> None:
        codes, groups = Codes.of(unit(self.sums)), np.zeros(self.n_classes, np.int32)
        self.index = DenseIndex(
            codes, np.flatnonzero(codes.scales), groups, self.inputs.settings.seed
        )
        self._every = np.arange(len(self.names[0].scales), dtype=np.int32)

    def _meanings(self, batch: Batch, classes: Array) -> Array:
        if not (held_out := batch.held_out):
            return self._cosines(batch, self.sums, classes, None)
        times = times_in(held_out.own, classes)
        whole = self.members[classes] - (times > 0) * held_out.shrinks[classes] >= SHARED
        both = (self.whole, classes, times), (self.bare, classes, None)
        return np.where(whole, *(self._cosines(batch, *it) for it in both))

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        """The classes with the nearest prototypes, once a held-out document has left them."""
        nobody = np.full(len(batch), -1, np.int32)
        classes, _ = self.index.nearest(Codes.of(self._point(batch)), 2 * n, nobody)
        cosines = self._meanings(batch, classes)
        best = np.argsort(-cosines, axis=1, stable=True)[:, :n]
        return np.take_along_axis(np.where(cosines > 0, classes, -1), best, axis=1)

    def tail(self, batch: Batch, n: int) -> Array:
        return self.offer(batch, n, np.empty((len(batch), 0), np.int32))

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        (codes, offsets), points = self.names, Codes.of(unit(self._point(batch)))
        out[:, row] = self._meanings(batch, shortlist.classes)
        nobody = np.full(len(batch), -1, np.int32)
        lists = codes[:], (offsets, self._every), self._every
        best_member(*lists, points[:], nobody, shortlist.classes, MOST_TEXTS, out, row + 1)
        self._impute(batch, out, row)
        out[:, row + 2] = (points.scales == 0)[:, None]

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        meaning, name, missing = (values.get(column, 0.0) for column in self.columns)
        if missing or not (meaning or name):
            return Account("")
        cosine = meaning or name
        nearness = "close to" if cosine > 0.45 else "not far from" if cosine > 0.2 else "far from"
        facts = dict[str, object](list(values.items())[:2])
        return Account(f"By {self.noun}, the text is {nearness} the class ({cosine:.2f})", facts)


class ByEncoder(Embeddings):
    name, embedder, noun = "encoder", Encoded, "the encoder"
    knows_synonyms = True


class ByVector(Embeddings):
    name, embedder, noun = "vector", Given, "its vector"

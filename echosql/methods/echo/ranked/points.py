"""What the sources of one kind of embedding share: every text as a point, every class as a sum."""

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.corpus import blocks
from echosql.corpus.encoder import unit
from echosql.learning import prototypes
from echosql.learning.dense import AT_ONCE, Codes
from echosql.learning.folds import scramble
from echosql.learning.svd import one_blas_thread
from echosql.methods.echo.ranked import centroids
from echosql.methods.echo.ranked.embedders import Described, Embedder
from echosql.methods.echo.ranked.inputs import Batch, Inputs
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

SHARED = 3
"""What so many distinct documents share, or their mean, is no document's own."""
WITHHELD, LEAST_TO_WITHHOLD = 12, 100
"""One document in so many, where there are so many."""
MOST_USUAL = 0.85
MOST_SAMPLED = 10_000
MANY_NAMES = 2000
LEAST_UNLABELLED, MOST_GUESSED_CLASSES = 50, 1000


class Prototypes(NamedTuple):
    """The classes, as some of the stored documents' labels make them."""

    metric: Codes | None
    """A linear map, which the sums have been through. None stands for no change."""
    sums: Array
    """float32 (classes, length): of a class's names, documents and guessed documents."""
    members: Array
    """How many distinct documents are in each sum."""


def withheld(numbers: Array, inputs: Inputs) -> Array:
    """Which held-out documents the ranker is shown as bare text, to learn what to make of that.

    Only while it is being fitted: a forecast sees every document whole.
    """
    practising = inputs.fitting and inputs.n_labelled >= LEAST_TO_WITHHOLD
    chosen: Array = (scramble(numbers, 1) >> np.uint64(40)) % WITHHELD == 0
    return chosen & practising


def mapped(codes: Codes, metric: Codes | None) -> Array:
    """float32: some points under a metric."""
    return codes.floats() if metric is None else codes.products(metric)


def all_mapped(sums: Array, metric: Codes | None) -> Array:
    """As ``mapped``, for many float32 rows at once."""
    if metric is None:
        return sums
    with one_blas_thread():
        product: Array = sums @ metric.floats().T
    return product


def _moved(vectors: Array, centre: Array) -> Array:
    """The rows less a centre, at length 1. A missing one stays zero."""
    return unit(vectors - centre * vectors.any(axis=1, keepdims=True))


class Points:
    """A point is an embedding less the corpus's mean, at length 1. Encoders differ in how far
    their vectors lean one way, and this puts their cosines on one scale."""

    def __init__(self, inputs: Inputs, embedder: Embedder) -> None:
        self.inputs, self.corpus, self.embedder = inputs, inputs.corpus, embedder
        self._latest: tuple[Array, Prototypes] | None = None
        self._caught_up = False
        self.turn = threading.RLock()
        """Held while anything here is made, since sources are loaded on several threads."""

    def catch_up(self, earlier: Store | None) -> None:
        """As the embedder's, but only the first time."""
        if not self._caught_up:
            self.embedder.catch_up(earlier)
            self._caught_up = True

    def _sample(self, rows: Array) -> Array:
        order = np.argsort(scramble(rows, self.inputs.settings.seed))
        return np.sort(rows[order[:MOST_SAMPLED]])

    @cached_property
    def centre(self) -> Array:
        """float32: the mean, drawn towards zero where it is of few. A loaded source sets it."""
        vectors = self.embedder.stored(self._sample(np.arange(self.corpus.size.documents)))
        vectors = vectors[vectors.any(axis=1)]
        if len(np.unique(vectors[:, :8].sum(axis=1))) < SHARED:
            vectors = vectors[:0]
        if described := self.embedder.described():
            some = self._sample(np.arange(len(described.classes)))[: max(200 - len(vectors), 0)]
            vectors = np.vstack([vectors, described.codes.take(some).floats()])
        centre: Array = vectors.sum(axis=0, dtype=np.float64) / (len(vectors) + 10)
        return centre.astype(np.float32)

    def _placed(self, vectors: Array) -> Codes:
        return Codes.of(_moved(vectors, self.centre))

    @cached_property
    def documents(self) -> Codes:
        """Of every stored document."""
        rows = np.arange(self.corpus.size.documents)
        parts = np.array_split(rows, 1 + len(rows) // AT_ONCE)
        return Codes.join([self._placed(self.embedder.stored(part)) for part in parts])

    @cached_property
    def described(self) -> Described:
        """Of the names and descriptions, by ascending class. Where they are many, they are moved
        by their own mean too, which tells only that they are not documents."""
        if (found := self.embedder.described()) is None:
            return Described(self.documents.take(slice(0)), np.zeros(0, np.int32))
        order = np.argsort(found.classes, stable=True)
        codes = found.codes.take(order).transformed(lambda part: _moved(part, self.centre))
        share = np.float32(len(order) / (len(order) + MANY_NAMES))
        some = codes.take(self._sample(np.arange(len(order)))).floats()
        mean = share * some.sum(axis=0) / max(len(some), 1)
        moved = codes.transformed(lambda part: _moved(part, mean))
        return Described(moved, found.classes[order])

    def of(self, batch: Batch) -> Codes:
        """The points of a batch. It is encoded once, whichever source asks first."""
        if (name := type(self.embedder).__name__) not in batch.notes:
            if batch.held_out:
                values, scales = self.documents.take(batch.held_out.numbers)
                shown = ~(withheld(batch.held_out.numbers, self.inputs) & self.embedder.optional)
                batch.notes[name] = values * shown[:, None], scales * shown
            else:
                batch.notes[name] = self._placed(self.embedder.new(batch.block, len(self.centre)))
        return Codes(*batch.notes[name])

    def _summed(
        self, codes: Codes, rows: Array, labelled: tuple[Array, ...], weights: Array
    ) -> Array:
        """float32 (classes, length): the weighted sums of some points, by class."""
        sums = np.zeros((len(self.corpus.labels), len(self.centre)), np.float32)
        for part in np.array_split(rows, 1 + len(rows) // AT_ONCE):
            own = blocks.take_lists(part, *labelled)
            centroids.add(codes.take(part).floats(), own, weights[part], sums)
        return sums

    @cached_property
    def weights(self) -> Array:
        """float32: the documents' weights, scaled so that a name counts as a usual one."""
        weights, labelled = self.inputs.weights, self.inputs.is_labelled
        scaled: Array = weights / weights[labelled].mean() if labelled.any() else weights
        return scaled

    def name_sums(self) -> Array:
        """float32 (classes, length): the direction of each class's names and descriptions."""
        codes, classes = self.described
        rows, ones = np.arange(len(classes)), np.ones(len(classes), np.float32)
        return unit(self._summed(codes, rows, (np.arange(len(rows) + 1), classes), ones))

    @cached_property
    def labelled_rows(self) -> Array:
        """The labelled documents that have a point."""
        return np.flatnonzero(self.inputs.is_labelled & (self.documents.scales > 0))

    @cached_property
    def usual(self) -> float:
        """About the cosine of a labelled document with its class."""
        rows, ones = self.labelled_rows, np.ones(self.corpus.size.documents, np.float32)
        sums = self._summed(self.documents, rows, self.corpus.labelled, ones)
        n = np.diff(self.corpus.labelled[0])[rows].sum()
        return min(float(np.linalg.norm(sums, axis=1).sum() / max(n, 1)), MOST_USUAL)

    @cached_property
    def _unlabelled(self) -> tuple[Array, Array] | None:
        """A sample of the unlabelled points, and the same smoothed, if they are worth guessing."""
        rows = np.flatnonzero(~self.inputs.is_labelled & (self.documents.scales > 0))
        few = len(self.corpus.labels) <= MOST_GUESSED_CLASSES and self.inputs.settings.single_label
        if len(rows) < LEAST_UNLABELLED or not few:
            return None
        points = self.documents.take(self._sample(rows)).floats()
        return points, prototypes.smoothed(points)

    def prototypes(self, usable: Array) -> Prototypes:
        """The metric and the guesses know only the ``usable`` documents' labels. The sums hold all
        the documents, from which one that is held out can be subtracted."""
        with self.turn:
            if self._latest is None or not np.array_equal(self._latest[0], usable):
                self._latest = None
                self._latest = usable, self._prototypes(usable)
            return self._latest[1]

    def _prototypes(self, usable: Array) -> Prototypes:
        labelled, rows, names = self.corpus.labelled, self.labelled_rows, self.name_sums()
        known, rest = rows[usable[rows]], rows[~usable[rows]]
        sums = names + self._summed(self.documents, known, labelled, self.weights)
        offsets, classes = blocks.take_lists(known, *labelled)
        sizes = np.bincount(classes, self.weights[known].repeat(np.diff(offsets)), len(sums))
        offsets, classes = blocks.take_lists(rows, *labelled)
        groups = self.inputs.groups.numbers[rows].repeat(np.diff(offsets)).astype(np.int64)
        pairs = np.unique(groups << 32 | classes)
        members = np.bincount(pairs.astype(np.int32), minlength=len(sums))
        metric = self._metric(known, sums, sizes + names.any(axis=1))
        if self._unlabelled:
            added, drawn = prototypes.guessed(sums, sizes, *self._unlabelled)
            sums, members = sums + added, members + (drawn * (sizes < 2 * SHARED)).astype(int)
        if len(rest):
            sums += self._summed(self.documents, rest, labelled, self.weights)
        return Prototypes(metric, all_mapped(sums, metric), members)

    def _metric(self, known: Array, sums: Array, sizes: Array) -> Codes | None:
        """From how some labelled documents lie about the means of their classes."""
        offsets, classes = blocks.take_lists(known, *self.corpus.labelled)
        rows = known[arrays.rows_of(offsets)]
        some = self._sample(np.flatnonzero(sizes[classes] > 1.5))
        means = sums[classes[some]] / sizes[classes[some], None].astype(np.float32)
        return prototypes.whitening(self.documents.take(rows[some]).floats() - means)

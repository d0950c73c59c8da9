"""A few dense dimensions in which classes differ, so that a text need share no word with a class.

They are those of a randomised singular value decomposition of the classes' summed vectors (Halko
et al., 2011), whitened by the scatter within classes as in linear discriminant analysis.
"""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np

from echosql.corpus.blocks import take_lists
from echosql.kernels import topics as kernels
from echosql.learning.svd import one_blas_thread, randomised_svd
from echosql.methods.echo.ranked import centroids
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.types import Array, Change, Labelled

DIMENSIONS = 128
MOST_FEATURES = 16_384
MOST_WORK = 2_500_000
"""The dimensions are found from documents with so many features in all, of the largest classes."""
FULL = 0.5
"""With this share of that work, the documents of one more fold would add nothing."""
A_CLASS = 16
"""The documents taken of each class; more where classes are few."""
MOST_SCATTERED = 8192
RIDGE = 0.05
AT_ONCE = 2048


class Topics(Source):
    """The cosine of a document's point with the sum of the points of a class's documents."""

    name = "topics"
    columns = frozendict(topic=Column(gap=True))
    prior = frozendict(topic=(2.6, 0.0))

    rows: Array
    """Each feature's row of the loadings, or 0 if it has none."""
    loadings: Array
    """float32 (rows, dimensions). Row 0 is where an empty document lies."""
    sums: Array
    """float32 (classes, dimensions)"""

    _full: Self | None = None
    """The last fold's fit, if it is as good as one on all the documents."""

    def applies(self) -> bool:
        return self.corpus.size.links > 0

    def trained_on(self, usable: Array) -> Self:
        """With dimensions found from the usable documents, and the sums of all."""
        if self._full and usable.all():
            return self._full
        self._full = None
        inputs, fitted, seed = self.inputs, copy(self), self.inputs.settings.seed
        vectors, labelled, random = (
            inputs.vectors,
            self.corpus.labelled,
            np.random.default_rng(seed),
        )
        members, classes = _examples(vectors, labelled, usable, self.n_classes, random)
        examples, sizes = vectors.take(members), np.bincount(classes)
        counts = np.bincount(examples.features, minlength=inputs.space.size)
        seen = np.flatnonzero(counts)
        chosen = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:MOST_FEATURES]])
        rows = fitted.rows = _rows(chosen, inputs.space.size)
        by_class = examples._replace(offsets=examples.offsets[arrays.offsets_of(sizes)])
        scales = (1 / np.sqrt(sizes[:, None] + 1)).astype(np.float32)

        def times(right: Array) -> Array:
            return _project(by_class, rows, np.pad(right, ((1, 0), (0, 0)))) * scales

        def transposed_times(left: Array) -> Array:
            product = np.zeros((len(chosen) + 1, left.shape[1]), np.float32)
            kernels.spread(by_class[:], rows, left * scales, product)
            return product[1:]

        rank = min(DIMENSIONS, self.n_classes)
        axes, _ = randomised_svd(times, transposed_times, len(chosen), rank, seed, rounds=1)
        basis = np.pad(axes, ((1, 0), (0, int(axes.shape[1] == 0))))
        some = random.permutation(len(members))[:MOST_SCATTERED]
        means = _project(by_class, rows, basis)[classes[some]] / sizes[classes[some], None]
        fitted.loadings = _whitened(basis, _project(examples.take(some), rows, basis), means)
        fitted.sums = fitted._summed(vectors, labelled, inputs.weights)
        self._full = fitted if len(examples.features) > FULL * MOST_WORK else None
        return fitted

    def _summed(self, vectors: Vectors, labelled: Labelled, weights: Array) -> Array:
        """Each class's sum of these documents' points, added in their order."""
        (offsets, classes), starts = labelled, range(0, len(weights), AT_ONCE)
        sums = np.zeros((self.n_classes, self.loadings.shape[1]), np.float32)

        def part(start: int) -> Array:
            some = vectors._replace(offsets=vectors.offsets[start : start + AT_ONCE + 1])
            return _project(some, self.rows, self.loadings, unit=True)

        for start, points in zip(starts, self.inputs.runner.map(part, starts), strict=True):
            own = offsets[start : start + AT_ONCE + 1], classes
            centroids.add(points, own, weights[start : start + AT_ONCE], sums)
        return sums

    def save(self) -> Arrays:
        loadings = (self.loadings / np.abs(self.loadings).max(initial=1e-30)).astype(np.float16)
        features = np.flatnonzero(self.rows).astype(np.int32)
        return {"features": features, "loadings": loadings, "sums": centroids.compact(self.sums)}

    def load(self, saved: Saved) -> None:
        features = saved.array("features", np.int32, below=self.inputs.space.size)
        self.rows = _rows(features, self.inputs.space.size)
        self.loadings = saved.array("loadings", np.float32, (len(features) + 1, -1))
        arrays.within(np.array(self.loadings.shape[1] - 1), 8 * DIMENSIONS, "its topics")
        self.sums = saved.by_class("sums", self.n_classes, self.loadings.shape[1])

    def update(self, saved: Saved, change: Change) -> Arrays:
        """The dimensions stay, and the classes concerned are summed again."""
        self.load(saved)
        changed, inputs = np.union1d(change.added.classes, change.removed.classes), self.inputs
        members = centroids.members_of(changed, self.corpus.labelled)
        theirs = take_lists(members, *self.corpus.labelled)
        self.sums[changed] = self._summed(
            inputs.vectors.take(members), theirs, inputs.weights[members]
        )[changed]
        return {"sums": centroids.compact(self.sums)}

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        points = _project(batch.vectors, self.rows, self.loadings, unit=True)
        centroids.cosines(points, self.sums, batch, shortlist, out, row)
        if shortlist.times is not None:  # Near copies do not cancel exactly.
            out[:, row] *= shortlist.times < self.corpus.class_sizes[shortlist.classes].clip(1)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        if "topic" not in values:
            return Account("")
        nearness = (
            "close to"
            if values["topic"] > 0.5
            else "not far from"
            if values["topic"] > 0.2
            else "far from"
        )
        return Account(
            f"The text's topic is {nearness} that of its examples", {"topic": values["topic"]}
        )


def _examples(
    vectors: Vectors, labelled: Labelled, usable: Array, n_classes: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Documents drawn from each class, and their classes, numbered anew from the largest."""
    owners, lengths = arrays.rows_of(labelled[0]), np.diff(vectors.offsets)
    members, classes = owners[usable[owners]], labelled[1][usable[owners]]
    sizes = np.bincount(classes, minlength=n_classes)
    places = np.argsort(np.argsort(-sizes, kind="stable"))[classes]
    order = np.argsort((places << 32) | random.permutation(len(places)))
    members, places = members[order], places[order]
    most = max(
        A_CLASS,
        MOST_WORK
        / (lengths[members].sum() / max(len(members), 1) + 1)
        / max(np.count_nonzero(sizes), 1),
    )
    drawn = np.arange(len(places)) - arrays.offsets_of(np.bincount(places))[places] < most
    members, places = members[drawn], places[drawn]
    affordable = np.cumsum(lengths[members]) <= MOST_WORK
    return members[affordable], places[affordable]


def _whitened(basis: Array, points: Array, means: Array) -> Array:
    """Loadings under which the points are centred, and scatter alike in every direction.

    The ridge keeps a small corpus from making much of a direction in which it happens not to vary.
    """
    with one_blas_thread():
        deviations = (points - means).astype(np.float64)
        spreads, axes = np.linalg.eigh(deviations.T @ deviations)
        spreads = np.maximum(spreads, 0) + 1e-6
        basis[0] = -points.sum(axis=0, dtype=np.float64) / max(len(points), 1)
        whitening = axes / np.sqrt(spreads / spreads.mean() + RIDGE)
        loadings: Array = basis @ whitening.astype(np.float32)
        return loadings


def _rows(chosen: Array, n_features: int) -> Array:
    rows = np.zeros(n_features, np.int32)
    rows[chosen] = np.arange(1, len(chosen) + 1)
    return rows


def _project(vectors: Vectors, rows: Array, loadings: Array, unit: bool = False) -> Array:
    points = np.empty((len(vectors.offsets) - 1, loadings.shape[1]), np.float32)
    kernels.project(vectors[:], rows, loadings, unit, points)
    return points

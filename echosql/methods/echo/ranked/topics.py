"""A few dense dimensions in which classes differ, so that a text need share no word with a class.

They are those of a randomised singular value decomposition of the classes' summed vectors (Halko
et al., 2011), whitened by the scatter within classes as in linear discriminant analysis.
"""

import threading
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from echosql.corpus.blocks import take_lists
from echosql.errors import damaged
from echosql.kernels import topics as kernels
from echosql.methods.echo.ranked import tables
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.types import Array, Labelled

DIMENSIONS = 128
MOST_FEATURES = 16_384
MOST_WORK = 2_500_000
"""The dimensions are found from documents with so many features in all, of the largest classes."""
A_CLASS = 16
"""The documents taken of each class; more where classes are few."""
MOST_SCATTERED = 8192
RIDGE = 0.05
NO_TIMES = np.zeros((0, 0), np.int32)

_one_at_a_time = threading.Lock()


@dataclass(frozen=True, eq=False)
class Topics:
    rows: Array
    """Each feature's row of the loadings, or 0 if it has none."""
    loadings: Array
    """Row 0 is where an empty document lies."""
    sums: Array
    """For each class, the sum of its documents' points, each of length 1."""

    @staticmethod
    def fit(
        vectors: Vectors,
        labelled: Labelled,
        usable: Array,
        shape: tuple[int, int],
        seed: int,
        runner: Runner,
    ) -> Topics:
        """Dimensions from the ``usable`` documents, sums of all. ``shape``: classes, features."""
        random, (n_classes, n_features) = np.random.default_rng(seed), shape
        members, classes = _examples(vectors, labelled, usable, n_classes, random)
        examples = _take(vectors, members)
        counts = np.bincount(examples.features, minlength=n_features)
        seen = np.flatnonzero(counts)
        chosen = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:MOST_FEATURES]])
        rows = _rows(chosen, n_features)

        size = len(chosen) + 1, min(DIMENSIONS, n_classes)
        start, basis = random.random(size, np.float32) - 0.5, np.zeros(size, np.float32)
        start[0] = 0
        sizes = np.bincount(classes)
        by_class = examples._replace(offsets=examples.offsets[arrays.offsets_of(sizes)])
        points = _project(by_class, rows, start)
        points /= sizes[:, None] + 1
        kernels.spread(by_class[:], rows, points, basis)
        basis[0] = 0

        some = random.permutation(len(members))[:MOST_SCATTERED]
        means = _project(by_class, rows, basis)[classes[some]] / sizes[classes[some], None]
        loadings = _whitened(basis, _project(_take(examples, some), rows, basis), means)
        empty = Topics(rows, loadings, np.zeros((n_classes, size[1]), np.float32))
        return empty.summing(vectors, labelled, runner)

    def summing(self, vectors: Vectors, labelled: Labelled, runner: Runner) -> Topics:
        """With the sums of these documents, added in their order."""
        offsets, classes = labelled
        sums, ones = np.zeros_like(self.sums), np.ones(len(classes), np.float32)
        starts, same = range(0, len(offsets) - 1, 2048), np.arange(len(sums), dtype=np.int32)

        def part(start: int) -> Array:
            some = vectors._replace(offsets=vectors.offsets[start : start + 2049])
            return _project(some, self.rows, self.loadings, unit=True)

        for start, points in zip(starts, runner.map(part, starts), strict=True):
            kernels.spread((offsets[start:], classes, ones), same, points, sums)
        return replace(self, sums=sums)

    def score(
        self, vectors: Vectors, candidates: Array, times: Array, out: Array, row: int
    ) -> None:
        """Write the candidates' cosines into a row of the evidence."""
        points = _project(vectors, self.rows, self.loadings, unit=True)
        kernels.cosines(points, self.sums, candidates, times, out, row)

    def store(self, store: Store) -> None:
        features = np.r_[-1, np.flatnonzero(self.rows)]
        store.insert_later("stored_topics", feature=features, loadings=_lists(self.loadings))
        classes = np.arange(len(self.sums))
        store.insert_later("stored_class_topics", class_id=classes, sums=_lists(self.sums))

    def revise(
        self, store: Store, vectors: Vectors, labelled: Labelled, changed: Array, runner: Runner
    ) -> None:
        """Sum some classes again, in the same dimensions."""
        offsets, classes = labelled
        members = np.unique(arrays.rows_of(offsets)[np.isin(classes, changed)])
        theirs = take_lists(members, offsets, classes)
        sums = self.summing(_take(vectors, members), theirs, runner).sums
        tables.replace_classes(store, "stored_class_topics", changed, sums=_lists(sums[changed]))

    @staticmethod
    def load(store: Store, n_classes: int, n_features: int) -> Topics:
        found, summed = store.select("FROM stored_topics"), store.select("FROM stored_class_topics")
        features = arrays.flat(found["feature"], np.int32)
        if not (len(features) and features[0] == -1 and (np.diff(features) > 0).all()):
            raise damaged("its topics are not in order")
        rows = _rows(arrays.within(features[1:], n_features, "the topics' features"), n_features)
        loadings = tables.matrix(found, "loadings").copy()  # NumPy asks for huge pages.
        if loadings.shape[1] > DIMENSIONS:
            raise damaged("it has too many topics")
        sums = np.zeros((n_classes, loadings.shape[1]), np.float32)
        classes = arrays.flat(summed["class_id"], np.int32)
        arrays.within(classes, n_classes, "the topics' classes")
        if np.bincount(classes).max(initial=0) > 1:
            raise damaged("its topics repeat a class")
        sums[classes] = tables.matrix(summed, "sums", loadings.shape[1])
        return Topics(rows, loadings, sums)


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
    most = max(A_CLASS, MOST_WORK / (lengths.mean() + 1) / n_classes)
    drawn = np.arange(len(places)) - arrays.offsets_of(np.bincount(places))[places] < most
    members, places = members[drawn], places[drawn]
    affordable = np.cumsum(lengths[members]) <= MOST_WORK
    return members[affordable], places[affordable]


def _whitened(basis: Array, points: Array, means: Array) -> Array:
    """Loadings under which the points are centred, and scatter alike in every direction.

    The ridge keeps a small corpus from making much of a direction in which it happens not to vary.
    """
    # The BLAS library's sums depend on its threads, whose number is one for the whole process.
    with _one_at_a_time, threadpool_limits(1, "blas"):
        exact = basis.astype(np.float64)
        lengths, axes = np.linalg.eigh(exact.T @ exact)
        real = lengths > 1e-10 * lengths[-1]
        orthonormal = axes * real / np.sqrt(np.where(real, lengths, 1))
        scatter = (points - means).T @ (points - means)
        spreads, axes = np.linalg.eigh(orthonormal.T @ scatter @ orthonormal)
        spreads = np.maximum(spreads, 0) + 1e-6
        turn = orthonormal @ axes / np.sqrt(spreads / spreads.mean() + RIDGE)
        exact[0] = -points.sum(axis=0, dtype=np.float64) / max(len(points), 1)
        return (exact @ turn).astype(np.float32)


def _rows(chosen: Array, n_features: int) -> Array:
    rows = np.zeros(n_features, np.int32)
    rows[chosen] = np.arange(1, len(chosen) + 1)
    return rows


def _take(vectors: Vectors, some: Array) -> Vectors:
    return Vectors(*take_lists(some, *vectors))


def _project(vectors: Vectors, rows: Array, loadings: Array, unit: bool = False) -> Array:
    points = np.empty((len(vectors.offsets) - 1, loadings.shape[1]), np.float32)
    kernels.project(vectors[:], rows, loadings, unit, points)
    return points


def _lists(matrix: Array) -> pa.Array:
    return arrays.arrow_lists(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())

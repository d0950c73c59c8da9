"""The stored rows, of documents or of names, that are most like a document."""

import numpy as np

from echosql.kernels import neighbours as kernels
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime.runner import PerThread, Runner
from echosql.types import Array

NO_GROUPS = np.zeros(0, np.int32)
MOST = 1024
"""The most rows that a search may ask for."""


class Index:
    """Finds rows through their rarest features, within a budget of postings for each search."""

    def __init__(self, rows: Vectors, n_features: int, budget: int, runner: Runner) -> None:
        self.rows, self.budget = rows, budget
        self.postings = tuple(rows.by_feature(n_features, runner))
        room = 4 * kernels.CHUNK + MOST
        self._scratch = PerThread(
            lambda: (
                np.zeros(len(rows.offsets), np.float32),
                np.empty(budget, np.int64),
                np.empty(256, np.int64),
                np.empty(room, np.int32),
                np.empty(room, np.int32),
            )
        )
        self._dense = PerThread(
            lambda: (np.zeros(n_features + 1, np.float32), np.zeros(kernels.FILTER, np.int8))
        )

    def nearest(
        self, vectors: Vectors, k: int, groups: Array = NO_GROUPS, own_groups: Array = NO_GROUPS
    ) -> Array:
        """Each vector's best k rows outside its own group, in no order, padded with -1."""
        rows, scratch = np.empty((len(vectors.offsets) - 1, k), np.int32), self._scratch.mine
        kernels.nearest(self.postings, vectors[:], groups, own_groups, self.budget, scratch, rows)
        return rows

    def ranked(self, vectors: Vectors, k: int = MOST, *groups: Array) -> Array:
        """As ``nearest``, but best first."""
        rows = self.nearest(vectors, k, *groups)
        order = np.argsort(-self.rescore(vectors, rows)[0], axis=1, kind="stable")
        return np.take_along_axis(rows, order, axis=1)

    def rescore(self, vectors: Vectors, rows: Array) -> tuple[Array, Array]:
        """The cosines with the rows that ``nearest`` found, and the share of each that is met."""
        cosines, covers = np.empty(rows.shape, np.float32), np.empty(rows.shape, np.float32)
        kernels.rescore(self.rows[:], vectors[:], self._dense.mine, rows, cosines, covers)
        return cosines, covers

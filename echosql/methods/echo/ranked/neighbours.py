"""The stored rows, of documents or of names, that are most like a document."""

import numpy as np

from echosql.kernels import neighbours as kernels
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime.runner import PerThread, Runner
from echosql.types import Array

NO_GROUPS = np.zeros(0, np.int32)


class Index:
    """Finds rows through their rarest features, within a budget of postings for each search."""

    def __init__(self, rows: Vectors, n_features: int, budget: int, runner: Runner) -> None:
        self.rows, self.budget = rows, budget
        self.postings = tuple(rows.by_feature(n_features, runner))
        self._scratch = PerThread(
            lambda: (
                np.zeros(len(rows.offsets), np.float32),
                np.empty((budget + 1, 2), np.int32),
                np.empty(512, np.int64),
            )
        )
        self._dense = PerThread(lambda: np.zeros(n_features, np.float32))

    def nearest(
        self, vectors: Vectors, k: int, groups: Array = NO_GROUPS, own_groups: Array = NO_GROUPS
    ) -> tuple[Array, Array]:
        """Each vector's best k rows outside its own group, padded with -1, and their sums."""
        n = len(vectors.offsets) - 1
        rows, sums = np.full((n, k), -1, np.int32), np.zeros((n, k), np.float32)
        scratch = self._scratch.mine
        kernels.nearest(
            self.postings, tuple(vectors), groups, own_groups, self.budget, scratch, rows, sums
        )
        return rows, sums

    def rescore(self, vectors: Vectors, rows: Array, similarities: Array) -> None:
        """Turn the sums of ``nearest`` into whole cosines."""
        kernels.rescore(tuple(self.rows), tuple(vectors), self._dense.mine, rows, similarities)

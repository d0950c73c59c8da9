"""KnowSim, the weighted share of meta-path instances that two documents have in common."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from echosql.methods.hin import tables
from echosql.methods.hin.paths.features import Features
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array


class KnowSim:
    """K(x, j) = 2 M(x, j) / (M(x, x) + M(j, j)), where M sums the paths' weighted counts.

    Where the features have unit length on each path, K = M: a weighted sum of cosines.
    """

    def __init__(self, features: Features, counts: csr_array) -> None:
        """``counts`` are the documents j."""
        self.features, self.counts = features, counts
        self._weights = features.weights[features.path_ids]
        _, back, self._broadness = self._walks(counts)
        self._returns = back.T.tocsr()

    def _walks(self, counts: csr_array) -> tuple[csr_array, csr_array, Array]:
        forth, back = self.features.halves(counts)
        forth = tables.scale_columns(forth, self._weights)
        # Sorted rows take one path through SciPy's product, whatever the rest of the batch is.
        forth, back = forth.sorted_indices(), back.sorted_indices()
        return forth, back, forth.multiply(back) @ np.ones(forth.shape[1])

    def _normalisers(self, broadness: Array) -> Array:
        if self.features.form.unit:
            return np.ones((1, len(self._broadness)))
        return 2 * tables.inverse(broadness[:, None] + self._broadness)

    def __call__(self, counts: csr_array) -> Array:
        """The similarity of each of these documents to each j."""
        forth, _, broadness = self._walks(counts)
        similarities: Array = (forth @ self._returns).toarray() * self._normalisers(broadness)
        return similarities

    def contributions(self, counts: csr_array, coefficients: Array) -> tuple[Array, Array]:
        """One document's features, and the part of each in Σ_j coefficient_j K(x, j)."""
        forth, _, broadness = self._walks(counts)
        pull = self._returns[forth.indices] @ (coefficients * self._normalisers(broadness)[0])
        return forth.indices, forth.data * pull


@dataclass(frozen=True)
class KnowSimClassifier:
    """A coefficient for each support document, in each machine."""

    kernel: KnowSim
    coefficients: csr_array
    """machines × support documents"""

    @property
    def features(self) -> Features:
        return self.kernel.features

    @property
    def breadth(self) -> int:
        """As ``LinearClassifier.breadth``."""
        return int(self.coefficients.shape[1])

    def decide(self, counts: csr_array) -> Array:
        """documents × machines, without the biases."""
        decisions: Array = (self.coefficients @ self.kernel(counts).T).T
        return decisions

    def contributions(self, counts: csr_array, machine: int) -> tuple[Array, Array, Array, float]:
        """As ``LinearClassifier.contributions``."""
        found, parts = self.kernel.contributions(counts, self.coefficients[[machine]].toarray()[0])
        return found, parts, np.zeros(len(parts)), 0.0

    def save(self, store: Store) -> None:
        self.features.save(store)
        counts = self.kernel.counts
        store.insert(
            "stored_support",
            support_id=np.arange(counts.shape[0]),
            nodes=arrays.arrow_lists(counts.indptr, counts.indices),
            counts=arrays.arrow_lists(counts.indptr, counts.data),
            weights=tables.dense_lists(self.coefficients.T.toarray()),
        )

    @staticmethod
    def load(store: Store, features: Features, n_machines: int) -> KnowSimClassifier:
        rows = tables.numbered(store, "stored_support", "support_id")
        counts = tables.read_sparse(rows["nodes"], rows["counts"], features.forth.shape[0])
        coefficients = csr_array(tables.read_dense(rows["weights"], n_machines).T)
        return KnowSimClassifier(KnowSim(features, counts), coefficients)

"""Classifiers that are linear in the features: the link-based ones, and ``hin``.

Products with a sparse matrix add up each row alone and in one order, as BLAS does not, so a
document's scores are the same in any batch.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from echosql.methods.hin import tables
from echosql.methods.hin.features import Features
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

CORPUS_PATH = "D-W-D-W-D"


@dataclass(frozen=True)
class CorpusPath:
    """Places a document by its similarities to the background, centred and of unit length.

    With the centred background B = UΣVᵀ, those similarities are UΣVᵀ(x - μ). So their inner
    products are those of ΣVᵀ(x - μ), which the leading axes dominate.
    """

    rows: Array
    """For each feature, its row in ``loadings``; the last row is all zero."""
    row_scales: Array
    loadings: Array
    """int8: V, each row in units of its scale"""
    centre: Array
    scales: Array

    def _entries(self, values: csr_array) -> tuple[csr_array, Array]:
        used, columns = np.unique(self.rows[values.indices], return_inverse=True)
        compact = tables.sparse(values.indptr, columns, values.data, len(used))
        return compact, self.loadings[used] * self.row_scales[used, None].astype(np.float64)

    def _raw(self, values: csr_array) -> tuple[Array, Array]:
        compact, loadings = self._entries(values)
        places = (compact @ loadings - self.centre) * self.scales
        return places, tables.inverse(np.sqrt((places**2).cumsum(axis=1)[:, -1:]))

    def places(self, values: csr_array) -> csr_array:
        """documents × axes"""
        places, factors = self._raw(values)
        return csr_array(places * factors)

    def contributions(self, values: csr_array, weights: Array) -> tuple[Array, float]:
        """One document's ``places · weights``, split among its features, and the centre's part."""
        direction = weights * self.scales * self._raw(values)[1][0]
        compact, loadings = self._entries(values)
        return values.data * (loadings @ direction)[compact.indices], -self.centre @ direction


@dataclass(frozen=True)
class LinearClassifier:
    """A weight for each feature and each axis of the corpus path, in each machine."""

    features: Features
    weights: Array
    """features × machines"""
    corpus_path: CorpusPath | None = None
    axis_weights: Array | None = None

    @property
    def breadth(self) -> int:
        """About how many numbers scoring holds for each document, beside its decisions."""
        return 512

    def decide(self, counts: csr_array) -> Array:
        """documents × machines, without the biases."""
        values = self.features.values(counts)
        decisions = values @ self.weights
        if self.corpus_path:
            decisions += self.corpus_path.places(values) @ self.axis_weights
        return decisions

    def contributions(self, counts: csr_array, machine: int) -> tuple[Array, Array, Array, float]:
        """One document's decision, split up: its features, what each adds directly and through
        the corpus path, and what the corpus path adds besides."""
        values = self.features.values(counts)
        direct = values.data * self.weights[values.indices, machine]
        if self.corpus_path is None or self.axis_weights is None:
            return values.indices, direct, np.zeros(len(direct)), 0.0
        through = self.corpus_path.contributions(values, self.axis_weights[:, machine])
        return values.indices, direct, *through

    def save(self, store: Store) -> None:
        self.features.save(store)
        used = np.flatnonzero(self.weights.any(axis=1))
        weights = tables.dense_lists(self.weights[used].astype(np.float32))
        store.insert("stored_feature_weights", feature_id=used, weights=weights)
        if (path := self.corpus_path) and self.axis_weights is not None:
            store.insert(
                "stored_axes",
                axis_id=np.arange(len(path.centre)),
                centre=path.centre,
                scale=path.scales,
                weights=tables.dense_lists(self.axis_weights),
            )
            store.insert(
                "stored_loadings",
                feature_id=np.flatnonzero(path.rows < len(path.loadings) - 1),
                scale=path.row_scales[:-1],
                loadings=tables.dense_lists(path.loadings[:-1]),
            )

    @staticmethod
    def load(store: Store, features: Features, n_machines: int) -> LinearClassifier:
        def by_feature(table: str) -> tuple[Array, pa.Table]:
            rows = store.select(f"FROM {table}")
            numbers = arrays.within(arrays.flat(rows["feature_id"], np.int64), len(features), table)
            return numbers, rows

        used, rows = by_feature("stored_feature_weights")
        weights = np.zeros((len(features), n_machines))
        weights[used] = tables.read_dense(rows["weights"], n_machines, np.float32)
        axes = tables.numbered(store, "stored_axes", "axis_id")
        if not len(axes):
            return LinearClassifier(features, weights)
        used, rows = by_feature("stored_loadings")
        path = corpus_path(
            len(features),
            used,
            tables.finite(rows["scale"], np.float32),
            tables.read_dense(rows["loadings"], len(axes), np.int8),
            tables.finite(axes["centre"]),
            tables.finite(axes["scale"]),
        )
        return LinearClassifier(
            features, weights, path, tables.read_dense(axes["weights"], n_machines)
        )


def corpus_path(
    n_features: int, used: Array, row_scales: Array, loadings: Array, centre: Array, scales: Array
) -> CorpusPath:
    """A corpus path from the loadings of some of the features."""
    rows = np.full(n_features, len(used))
    rows[used] = np.arange(len(used))
    padded = np.pad(row_scales, (0, 1)), np.pad(loadings, ((0, 1), (0, 0)))
    return CorpusPath(rows, *padded, centre, scales)

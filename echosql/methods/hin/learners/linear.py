"""Classifiers that are linear in the features: the link-based ones, and ``hin``.

Products with a sparse matrix add up each row alone and in one order, as BLAS does not, so a
document's scores are the same in any batch.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from echosql.learning.unlabelled import CorpusAxes
from echosql.methods.hin import tables
from echosql.methods.hin.paths.features import Features
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

CORPUS_PATH = "D-W-D-W-D"


@dataclass(frozen=True)
class LinearClassifier:
    """A weight for each feature and each axis of the corpus path, in each machine."""

    features: Features
    weights: Array
    """features × machines"""
    axes: CorpusAxes | None = None
    """The corpus path, on which a document's features are its place among the others."""
    axis_weights: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """axes × machines"""

    @property
    def breadth(self) -> int:
        """About how many numbers scoring holds for each document, beside its decisions."""
        return 512

    def decide(self, counts: csr_array) -> Array:
        """documents × machines, without the biases."""
        values = self.features.values(counts)
        decisions: Array = values @ self.weights
        if self.axes:
            decisions += csr_array(self.axes.places(tables.parts(values))) @ self.axis_weights
        return decisions

    def contributions(self, counts: csr_array, machine: int) -> tuple[Array, Array, Array, float]:
        """One document's decision, split up: its features, what each adds directly and through
        the corpus path, and what the corpus path adds besides."""
        values = self.features.values(counts)
        direct = values.data * self.weights[values.indices, machine]
        if not self.axes:
            return values.indices, direct, np.zeros(len(direct)), 0.0
        through = self.axes.contributions(tables.parts(values), self.axis_weights[:, machine])
        return values.indices, direct, *through

    def save(self, store: Store) -> None:
        self.features.save(store)
        used = np.flatnonzero(self.weights.any(axis=1))
        weights = tables.dense_lists(self.weights[used].astype(np.float32))
        store.insert("stored_feature_weights", feature_id=used, weights=weights)
        if axes := self.axes:
            store.insert(
                "stored_axes",
                axis_id=np.arange(len(axes.centre)),
                centre=axes.centre,
                scale=axes.scales,
                weights=tables.dense_lists(self.axis_weights),
            )
            store.insert(
                "stored_loadings",
                feature_id=axes.features,
                scale=axes.steps,
                loadings=tables.dense_lists(axes.loadings),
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
        found = CorpusAxes(
            used,
            tables.finite(rows["scale"], np.float32),
            tables.read_dense(rows["loadings"], len(axes), np.int8),
            tables.finite(axes["centre"]),
            tables.finite(axes["scale"]),
        )
        axis_weights = tables.read_dense(axes["weights"], n_machines)
        return LinearClassifier(features, weights, found, axis_weights)

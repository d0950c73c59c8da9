"""Measures that give credit for landing near the true class."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from echosql.analysis.measures import mean_rates
from echosql.analysis.outcome import Outcome
from echosql.types import Array

CELLS = 2_000_000
"""Ancestors handled at once: where a hierarchy has cycles, a class may have thousands."""


def of_hierarchy(outcome: Outcome) -> dict[str, float]:
    """Hierarchical precision, recall and F1, pooled and by document, and tree-induced error."""
    if outcome.ancestry is None:
        return {}
    steps = outcome.ancestry.steps
    ancestry = steps[:-1, 1:].astype(bool)
    parts = []
    for rows in _spans((outcome.truth + outcome.predicted) @ np.diff(ancestry.indptr)):
        predicted, true = (
            sets[rows].astype(bool) @ ancestry for sets in (outcome.predicted, outcome.truth)
        )
        parts.append([np.diff(sets.indptr) for sets in (predicted * true, predicted, true)])
    counts = np.concatenate(parts, axis=1, dtype=np.int64)
    return {
        **mean_rates("hierarchical", *counts.sum(axis=1)),
        **mean_rates("example_hierarchical", *counts),
        "tree_error": float(_distances(outcome, steps).mean()),
    }


def _distances(outcome: Outcome, steps: csr_array) -> Array:
    """Edges from each best-ranked class to the nearest true one, by way of a common ancestor."""
    missed = np.flatnonzero(~outcome.hits[outcome.owners, 0])
    best, true = outcome.ranked[outcome.owners[missed], 0], outcome.truth.indices[missed]
    sizes, edges = np.diff(steps.indptr), np.zeros(outcome.truth.nnz, np.int32)
    for pairs in _spans(sizes[best] + sizes[true]):
        up, down = steps[best[pairs]], steps[true[pairs]]
        paths = up * down.astype(bool) + down * up.astype(bool)
        edges[missed[pairs]] = np.minimum.reduceat(paths.data, paths.indptr[:-1]) - 2
    return np.minimum.reduceat(edges, outcome.truth.indptr[:-1])


def _spans(costs: Array) -> Iterator[slice]:
    """Runs of items that cost about ``CELLS`` each."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // CELLS, prepend=-1))
    return (slice(*ends) for ends in pairwise([*starts, len(costs)]))

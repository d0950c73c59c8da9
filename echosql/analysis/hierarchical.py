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
    steps = _steps_up(outcome)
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


def _steps_up(outcome: Outcome) -> csr_array:
    """Classes by nodes: one more than the edges from each class up to each of its ancestors.

    Node 0 stands above all the roots, so that any two classes are joined. The last row is that
    node's own: it is what a document with no prediction was given.
    """
    hierarchy = outcome.classes.hierarchy
    used = np.zeros(len(outcome.classes) + 1, bool)
    for numbers in (outcome.truth.indices, outcome.predicted.indices, outcome.ranked[:, 0]):
        used[numbers] = True
    nodes: dict[str, int] = {}
    offsets, columns, edges = [0], [], []
    for label, wanted in zip(outcome.classes.spelled, used.tolist(), strict=False):
        if wanted:
            above = hierarchy.steps_up([label])
            columns += [0, *(nodes.setdefault(node, len(nodes) + 1) for node in above)]
            edges += [hierarchy.depth(label) + 1, *above.values()]
        offsets.append(len(columns))
    steps = csr_array((np.array([*edges, 0]) + 1, [*columns, 0], [*offsets, len(columns) + 1]))
    steps.sort_indices()
    return steps


def _distances(outcome: Outcome, steps: csr_array) -> Array:
    """Edges from each best-ranked class to the nearest true one, by way of a common ancestor."""
    best, true = outcome.ranked[outcome.owners, 0], outcome.truth.indices
    sizes = np.diff(steps.indptr)
    parts = []
    for pairs in _spans(sizes[best] + sizes[true]):
        up, down = steps[best[pairs]], steps[true[pairs]]
        paths = up * down.astype(bool) + down * up.astype(bool)
        parts.append(np.minimum.reduceat(paths.data, paths.indptr[:-1]) - 2)
    return np.minimum.reduceat(np.concatenate(parts), outcome.truth.indptr[:-1])


def _spans(costs: Array) -> Iterator[slice]:
    """Runs of items that cost about ``CELLS`` each."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // CELLS, prepend=-1))
    return (slice(*ends) for ends in pairwise([*starts, len(costs)]))

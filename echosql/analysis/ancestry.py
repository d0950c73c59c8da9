"""The ancestors of many classes at once, as a sparse matrix."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from echosql.notices import warn
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import Array

MOST_OF_CLASSES, MOST_OF_LABELS = 30_000_000, 1_000_000_000
"""Ancestors in all: of the distinct classes, and of every true or predicted label."""
SAMPLE = 50


class Ancestry(NamedTuple):
    """Node 0 stands above all the roots, so that any two classes are joined."""

    steps: csr_array
    """Classes by nodes: one more than the edges from a class up to each ancestor, and to itself.

    A last row is node 0's own: it is what a document with no prediction was given.
    """
    nodes: dict[str, int]


def ancestry(hierarchy: Hierarchy, labels: Sequence[str], uses: Array) -> Ancestry | None:
    """For the classes that have any uses. None without a hierarchy, or past the limits."""
    used = np.flatnonzero(uses).tolist()
    if not len(hierarchy) or _too_many(hierarchy, [labels[n] for n in used], int(uses.sum())):
        return None
    nodes = {node: number for number, node in enumerate(dict.fromkeys([*hierarchy, *labels]), 1)}
    sizes, columns, edges = np.zeros(len(labels) + 2, np.int64), array("i"), array("i")
    for number in used:
        above = hierarchy.steps_up([labels[number]])
        columns.extend([0, *map(nodes.__getitem__, above)])
        edges.extend([hierarchy.depth(labels[number]) + 1, *above.values()])
        sizes[number + 1] = len(above) + 1
    sizes[-1] = 1
    cells = np.append(edges, 0) + 1, np.append(columns, 0), np.cumsum(sizes)
    steps = csr_array(cells, (len(labels) + 1, len(nodes) + 1), np.int32)
    steps.sort_indices()
    return Ancestry(steps, nodes)


def _too_many(hierarchy: Hierarchy, labels: Sequence[str], n_uses: int) -> bool:
    sample = labels[:: len(labels) // SAMPLE + 1]
    mean = np.mean([len(hierarchy.steps_up([label])) for label in sample])
    if mean * len(labels) <= MOST_OF_CLASSES and mean * n_uses <= MOST_OF_LABELS:
        return False
    warn(
        f"The hierarchy gives a class about {mean:,.0f} ancestors, too many to count for all "
        "these labels, so the measures that need it are left out. Give --hierarchy a "
        "shallower one without cycles, or measure fewer documents."
    )
    return True

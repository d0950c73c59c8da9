"""How classes are related in the hierarchy, so that a candidate can draw on its relatives."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import Corpus
from echosql.runtime import arrays
from echosql.types import Array

REACH = 4
"""A branch is what shares an ancestor at most so many steps up, and below the top."""


def kin(corpus: Corpus) -> Array:
    """For each class and kind: the node that it gives its belief to, and the one it takes from.

    The kinds are siblings, cousins, branch, parent and children.
    A class with several parents goes with the one that sorts first. Nodes count from 1,
    and 0 is none. The last row is for the padding.
    """
    if not len(corpus.edges):
        return np.zeros((1, 0, 2), np.uint32)
    edges = corpus.edges.sort_by([("parent", "descending")])
    ends = [arrays.whole(edges[end]).cast(pa.string()) for end in ("parent", "child")]
    nodes = pc.unique(pa.concat_arrays([corpus.labels.cast(pa.string()), *ends]))
    parents, children = (arrays.flat(pc.index_in(end, nodes), np.int32) for end in ends)
    up = np.full(len(nodes) + 1, -1, np.int32)
    up[children] = parents
    own = np.append(np.arange(len(corpus.labels)), -1)
    branch = own
    for _ in range(REACH):
        branch = np.where(up[up[branch]] >= 0, up[branch], branch)
    parent, grandparent = up[own], up[up[own]]
    pairs = [
        (parent, parent),
        (grandparent, grandparent),
        (branch, branch),
        (own, parent),
        (parent, own),
    ]
    return np.ascontiguousarray(np.array(pairs).transpose(2, 0, 1) + 1, np.uint32)

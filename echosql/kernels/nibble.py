"""PageRank-Nibble on an undirected weighted graph, given as compressed sparse rows."""

import numpy as np

from echosql.runtime.jit import kernel
from echosql.types import Array


@kernel
def personalised_pagerank(
    offsets: Array,
    neighbours: Array,
    weights: Array,
    degrees: Array,
    residual: Array,
    teleport: float,
    epsilon: float,
) -> Array:
    """Push ``residual`` along a lazy walk until no node holds epsilon times its degree."""
    rank = np.zeros(len(degrees))
    pushed = True
    while pushed:
        pushed = False
        for node in range(len(degrees)):
            if degrees[node] > 0 and residual[node] >= epsilon * degrees[node]:
                pushed = True
                rank[node] += teleport * residual[node]
                residual[node] *= (1 - teleport) / 2
                share = residual[node] / degrees[node]
                for edge in range(offsets[node], offsets[node + 1]):
                    residual[neighbours[edge]] += share * weights[edge]
    return rank


@kernel
def conductances(
    offsets: Array, neighbours: Array, weights: Array, degrees: Array, order: Array, total: float
) -> Array:
    """cut(S) / min(vol S, vol V - vol S) for each prefix S of ``order``; infinite for S = V."""
    inside = np.zeros(len(degrees), np.bool_)
    result = np.zeros(len(order))
    cut, volume = 0.0, 0.0
    for position in range(len(order)):
        node = order[position]
        inside[node] = True
        volume += degrees[node]
        for edge in range(offsets[node], offsets[node + 1]):
            cut += -weights[edge] if inside[neighbours[edge]] else weights[edge]
        smaller = min(volume, total - volume)
        result[position] = cut / smaller if smaller > 1e-12 * total else np.inf
    return result

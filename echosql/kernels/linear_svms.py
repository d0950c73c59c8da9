"""Linear support-vector machines on the same documents, one in each lane of a vector.

A pass over a large corpus costs little but the reading, which the lanes share.
"""

import numpy as np

from echosql.kernels.simd import LANES, add_lanes, prefetch
from echosql.runtime.jit import bare_kernel
from echosql.types import Array

CHAINS = 4
"""Partial sums of a margin, so that no addition waits for the one before."""


@bare_kernel
def descend(
    matrix: tuple[Array, Array, Array],
    shares: Array,
    bias_share: float,
    ridges: Array,
    order: Array,
    signs: Array,
    alphas: Array,
    weights: Array,
    bounds: Array,
    sums: Array,
) -> None:
    """One pass of dual coordinate descent on the squared hinge loss (Hsieh et al., 2008).

    The kernel is Σ share · x x', and the last row of ``weights`` holds the biases. ``bounds``
    receives each lane's least and greatest projected gradient. A lane of zero signs stays at 0.
    ``ridges`` is 1 / 2C for each document.
    """
    offsets, columns, values = matrix
    last, bias = len(order) - 1, len(weights) - 1
    for place in range(len(order)):
        prefetch(offsets, order[min(place + 4, last)])
        coming = np.int64(order[min(place + 2, last)])
        prefetch(alphas, coming * LANES)
        prefetch(signs, coming * LANES)
        for ahead in range(offsets[coming], min(offsets[coming + 1], offsets[coming] + 256), 8):
            prefetch(columns, ahead)
            prefetch(values, ahead)
        row = order[place]
        ridge = ridges[row]
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        for chain in range(CHAINS):
            for lane in range(LANES):
                sums[chain, lane] = 0
        for at in range(start, stop):
            add_lanes(sums, at % np.uint64(CHAINS), weights, columns[at], values[at])
        curvature = 0.0
        for lane in range(LANES):
            margin, sign, alpha = weights[bias, lane], signs[row, lane], alphas[row, lane]
            for chain in range(CHAINS):
                margin += sums[chain, lane]
            gradient, sums[0, lane] = sign * margin - 1 + ridge * alpha, 0
            if not sign:
                continue
            projected = gradient if alpha > 0 else min(gradient, 0.0)
            bounds[0, lane] = min(bounds[0, lane], projected)
            bounds[1, lane] = max(bounds[1, lane], projected)
            if projected:
                if not curvature:
                    curvature = bias_share + ridge
                    for at in range(start, stop):
                        curvature += shares[np.uint64(columns[at])] * values[at] * values[at]
                alphas[row, lane] = max(alpha - gradient / curvature, 0.0)
                sums[0, lane] = (alphas[row, lane] - alpha) * sign
        if curvature:
            add_lanes(weights, bias, sums, 0, bias_share)
            for at in range(start, stop):
                column = np.uint64(columns[at])
                add_lanes(weights, column, sums, 0, shares[column] * values[at])

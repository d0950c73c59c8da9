"""Linear support-vector machines on the same documents, one in each lane of a vector.

A pass over a large corpus costs little but the reading, which the lanes share.
"""

import numpy as np

from echosql.kernels.simd import LANES, add_lanes, prefetch, sum_lanes
from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def descend(
    matrix: tuple[Array, Array, Array],
    shares: Array | None,
    bias_share: float,
    ridges: Array,
    curvatures: Array,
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
    ``ridges`` is 1 / 2C for each document, and ``curvatures`` is filled in where it is 0.
    """
    offsets, columns, values = matrix
    last, bias = len(order) - 1, len(weights) - 1
    for place in range(len(order)):
        prefetch(offsets, order[min(place + 4, last)])
        coming = np.int64(order[min(place + 2, last)])
        prefetch(alphas, coming * LANES)
        prefetch(alphas, coming * LANES + LANES // 2)
        prefetch(signs, coming * LANES)
        for ahead in range(offsets[coming], min(offsets[coming + 1], offsets[coming] + 512), 8):
            prefetch(columns, ahead)
            prefetch(values, ahead)
        row = order[place]
        ridge, start, stop = ridges[row], offsets[row], offsets[row + 1]
        if not curvatures[row]:
            curvature = bias_share + ridge
            for at in range(np.uint64(start), np.uint64(stop)):
                share = 1 if shares is None else shares[np.uint64(columns[at])]
                curvature += share * values[at] * values[at]
            curvatures[row] = curvature
        sum_lanes(weights, columns, values, start, stop, sums)
        moved = False
        for lane in range(LANES):
            sign, alpha = signs[row, lane], alphas[row, lane]
            gradient = sign * (sums[0, lane] + weights[bias, lane]) - 1 + ridge * alpha
            sums[0, lane] = 0
            if not sign:
                continue
            projected = gradient if alpha > 0 else min(gradient, 0.0)
            bounds[0, lane] = min(bounds[0, lane], projected)
            bounds[1, lane] = max(bounds[1, lane], projected)
            if projected:
                alphas[row, lane] = max(alpha - gradient / curvatures[row], 0.0)
                sums[0, lane], moved = (alphas[row, lane] - alpha) * sign, True
        if moved:
            add_lanes(weights, bias, sums, 0, bias_share)
            for at in range(np.uint64(start), np.uint64(stop)):
                column = np.uint64(columns[at])
                step = values[at] if shares is None else shares[column] * values[at]
                add_lanes(weights, column, sums, 0, step)

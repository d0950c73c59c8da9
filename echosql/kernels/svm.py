"""A linear support-vector machine for each class, trained against its hard negatives."""

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

BIAS = 0.5
"""The value of the constant feature, which is number 0 among a class's own."""


@bare_helper(fastmath=True)
def _descend(
    n_rows: int,
    spans: Array,
    columns: Array,
    values: Array,
    signs: Array,
    order: Array,
    alphas: Array,
    curvatures: Array,
    w: Array,
    ridges: Array,
    epochs: int,
) -> None:
    """Dual coordinate descent on the squared hinge loss (Hsieh et al., 2008)."""
    state = np.uint64(0x243F6A8885A308D3)
    for _ in range(epochs):
        for i in range(n_rows - 1, 0, -1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = np.int64(((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32))
            order[i], order[other] = order[other], order[i]
        for i in range(n_rows):
            row = order[i]
            start, stop = np.uint64(spans[row]), np.uint64(spans[row + 1])
            margin = w[0] * np.float32(BIAS)
            for at in range(start, stop):
                margin += w[columns[at]] * values[at]
            gradient = signs[row] * margin - 1 + ridges[row] * alphas[row]
            alpha = max(alphas[row] - gradient / curvatures[row], 0.0)
            step = np.float32((alpha - alphas[row]) * signs[row])
            if abs(step) > 1e-3:
                alphas[row] = alpha
                w[0] += step * np.float32(BIAS)
                for at in range(start, stop):
                    w[columns[at]] += step * values[at]


@bare_kernel
def fit(
    vectors: tuple[Array, Array, Array],
    example_offsets: Array,
    examples: Array,
    members: Array,
    costs: Array,
    epochs: int,
    least: float,
    local: Array,
    seen: Array,
    matrix: tuple[Array, Array, Array],
    by_row: tuple[Array, Array, Array, Array, Array],
    by_feature: tuple[Array, Array],
    biases: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Fit some classes, each on the features of its own members only.

    Cutting the examples down to those features once makes every pass small enough for the cache.
    ``local`` and the bit set ``seen`` are all zeros, and are left so.
    """
    offsets, features, weights = vectors
    spans, columns, values = matrix
    signs, order, alphas, curvatures, ridges = by_row
    own_features, w = by_feature
    out_offsets, out_features, out_weights = out
    written, one = 0, np.uint64(1)
    for target in range(len(biases)):
        first, n_rows = (
            example_offsets[target],
            example_offsets[target + 1] - example_offsets[target],
        )
        width = 1
        for j in range(first, first + n_rows):
            if members[j]:
                for at in range(
                    np.uint64(offsets[examples[j]]), np.uint64(offsets[examples[j] + 1])
                ):
                    feature = np.uint64(features[at])
                    bit = one << (feature & np.uint64(63))
                    if not seen[feature >> np.uint64(6)] & bit:
                        seen[feature >> np.uint64(6)] |= bit
                        local[feature], own_features[width] = width, feature
                        width += 1
        n, n_rows = np.uint64(0), n_rows if width > 1 else 0
        for row in range(n_rows):
            example, start = examples[first + row], n
            prefetch(offsets, examples[min(first + row + 6, len(examples) - 1)])
            coming = examples[min(first + row + 3, len(examples) - 1)]
            for ahead in range(
                offsets[coming], min(offsets[coming + 1], offsets[coming] + 192), 16
            ):
                prefetch(features, ahead)
                prefetch(weights, ahead)
            for at in range(np.uint64(offsets[example]), np.uint64(offsets[example + 1])):
                feature = np.uint64(np.uint32(features[at]))
                columns[n], values[n] = feature, weights[at]
                n += (seen[feature >> np.uint64(6)] >> (feature & np.uint64(63))) & one
            ridges[row] = 0.5 / costs[example]
            square = np.float32(BIAS * BIAS + ridges[row])
            for at in range(start, n):
                columns[at] = local[columns[at]]
                square += values[at] * values[at]
            spans[row + 1], curvatures[row], alphas[row], order[row] = n, square, 0, row
            signs[row] = 1 if members[first + row] else -1
        for column in range(width):
            w[column] = 0
        _descend(
            n_rows, spans, columns, values, signs, order, alphas, curvatures, w, ridges, epochs
        )
        biases[target] = w[0] * BIAS if n_rows else -1
        for column in range(1, width):
            seen[own_features[column] >> 6] = 0
            out_features[written], out_weights[written] = own_features[column], w[column]
            written += abs(w[column]) >= least
        out_offsets[target + 1] = written


@bare_kernel
def score(
    index: tuple[Array, Array],
    biases: Array,
    vectors: tuple[Array, Array, Array],
    candidates: Array,
    sums: Array,
    out: Array,
    row: int,
) -> None:
    """Write each candidate's margin into one row of the evidence."""
    spans, postings = index
    offsets, features, weights = vectors
    for document in range(len(candidates)):
        for i in range(offsets[document], offsets[document + 1]):
            prefetch(spans, features[i])
        for j in range(candidates.shape[1]):
            sums[candidates[document, j]] = 0
        for i in range(offsets[document], offsets[document + 1]):
            start, stop = 2 * spans[features[i]], 2 * spans[features[i] + 1]
            for at in range(start, min(stop + 8, start + 64), 16):
                prefetch(postings, at)
        for i in range(offsets[document], offsets[document + 1]):
            weight = weights[i]
            for at in range(np.uint64(spans[features[i]]), np.uint64(spans[features[i] + 1])):
                product = weight * np.int32(postings[at, 1]).view(np.float32)
                sums[np.uint32(postings[at, 0])] += product
        for j in range(candidates.shape[1]):
            target = candidates[document, j]
            out[document, row, j] = sums[target] + biases[target] if target >= 0 else -2

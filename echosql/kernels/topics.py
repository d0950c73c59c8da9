"""Moves between sparse vectors and the few dense dimensions of the topics."""

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_kernel
from echosql.types import Array

Vectors = tuple[Array, Array, Array]
LINE = 16
"""Single-precision values in a cache line."""
AHEAD = 8


@bare_kernel(fastmath={"reassoc", "contract"})
def project(vectors: Vectors, rows: Array, loadings: Array, unit: bool, out: Array) -> None:
    """Each vector times the loadings, plus their row 0; with ``unit``, scaled to length 1.

    Feature f has the row ``rows[f]``, unless that is 0.
    """
    offsets, features, weights = vectors
    width = np.uint64(loadings.shape[1])
    for document in range(len(out)):
        first, last, sums = offsets[document], offsets[document + 1], out[document]
        for i in range(first, last):
            prefetch(rows, features[i])
        for j in range(width):
            sums[j] = loadings[0, j]
        for i in range(first - AHEAD * (first < last), last):
            ahead = np.uint64(rows[np.uint32(features[min(i + AHEAD, last - 1)])]) * width
            for j in range(0, loadings.shape[1] if ahead else 0, LINE):
                prefetch(loadings, ahead + np.uint64(j))
            at = max(i, first)
            row, weight = np.uint32(rows[np.uint32(features[at])]), weights[at]
            if row and i >= first:
                for j in range(width):
                    sums[j] += weight * loadings[row, j]
        if unit:
            square = np.float32(1e-20)
            for j in range(width):
                square += sums[j] * sums[j]
            for j in range(width):
                sums[j] /= np.sqrt(square)


@bare_kernel(fastmath={"contract"})
def spread(vectors: Vectors, rows: Array, points: Array, out: Array) -> None:
    """The reverse of ``project``: add each vector's point to the rows of its features."""
    offsets, features, weights = vectors
    for document in range(len(points)):
        point = points[document]
        for i in range(offsets[document], offsets[document + 1]):
            row, weight = np.uint32(rows[np.uint32(features[i])]), weights[i]
            for j in range(np.uint64(len(point))):
                out[row, j] += weight * point[j]


@bare_kernel(fastmath={"reassoc", "contract"})
def cosines(
    points: Array, sums: Array, candidates: Array, times: Array, out: Array, row: int
) -> None:
    """Write the cosine of each point with each candidate's sum, less ``times`` its own part."""
    width = np.uint64(sums.shape[1])
    for document in range(len(candidates)):
        point, classes = points[document], candidates[document]
        for place in range(len(classes)):
            ahead = np.uint64(max(classes[min(place + AHEAD, len(classes) - 1)], 0)) * width
            for j in range(0, width, LINE):
                prefetch(sums, ahead + np.uint64(j))
            target = np.uint32(max(classes[place], 0))
            own = times[document, place] if len(times) else np.float32(0)
            dot = square = np.float32(0)
            for j in range(width):
                others = sums[target, j] - own * point[j]
                dot += others * point[j]
                square += others * others
            # What is left of a class without its only document is rounding.
            cosine = dot / np.sqrt(square) if square > 1e-4 else 0
            out[document, row, place] = cosine if classes[place] >= 0 else -1

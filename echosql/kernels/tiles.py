"""Equation 9 for a group of documents and a band of classes, where some terms reach most classes.

Such terms are held dense, in tiles of ``WIDTH`` classes. A tile stays in the cache while every
document of the group uses it. Each sum is made in the document's own order of terms, so it does
not depend on the group or the band.
"""

import numpy as np

from echosql.kernels.simd import WIDTH, add_pair, combine, prefetch
from echosql.runtime.jit import bare_kernel
from echosql.types import Array

LINE = 16
"""The four-byte values in a cache line."""
AHEAD = 6
"""How many terms ahead postings are fetched."""


@bare_kernel
def multiply(tiles: Array, offsets: Array, rows: Array, factors: Array, out: Array) -> None:
    """Write the sums of each document's dense terms, as (top-down, bottom-up) for each class."""
    n, size = len(offsets) - 1, tiles.shape[1] * WIDTH
    lines = min(size // LINE // n + 1, 32)
    for number in range(len(tiles)):
        tile = tiles[number]
        for document in range(n):
            for line in range(lines):  # The documents take turns at fetching the next tile.
                prefetch(tile, size + (document * lines + line) * LINE)
            start, stop = offsets[document], offsets[document + 1]
            at = document * out.shape[1] + 2 * WIDTH * number
            combine(tile, rows[start:stop], factors[start:stop], out, at)


@bare_kernel
def scatter(
    postings: Array,
    offsets: Array,
    spans: Array,
    factors: Array,
    low: int,
    high: int,
    share: float,
    out: Array,
) -> None:
    """Add the other terms' postings for the classes from ``low`` up to ``high``.

    ``spans`` holds the (start, stop) of what each term has left, and is moved on. About this
    ``share`` of what is left falls in the band.
    """
    for document in range(len(offsets) - 1):
        origin, coming = document * out.shape[1] // 2 - low, (document + 1) * out.shape[1]
        lines = 2 * (high - low) // LINE // max(offsets[document + 1] - offsets[document], 16) + 1
        for i in range(offsets[document], offsets[document + 1]):
            for _ in range(lines):
                prefetch(out, coming)
                coming += LINE
            later = min(i + AHEAD, len(spans) - 1)
            start, stop = spans[later, 0], spans[later, 1]
            for line in range(np.int64((stop - start) * share * (2 / LINE)) + 2):
                prefetch(postings, 2 * start + line * LINE)
            at, end = np.uint64(spans[i, 0]), np.uint64(spans[i, 1])
            first, second = factors[i, 0], factors[i, 1]
            while at < end and postings[at, 0] < high:
                mass = np.int32(postings[at, 1]).view(np.float32)
                add_pair(out, origin + postings[at, 0], first, second, mass)
                at += np.uint64(1)
            spans[i, 0] = at

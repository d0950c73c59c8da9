"""Chooses each document's candidate classes."""

from typing import Any

import numpy as np

from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def prune(
    postings: tuple[Array, Array],
    scales: Array,
    keep: int,
    bins: Array,
    floors: Array,
    out_offsets: Array,
) -> None:
    """Keep about ``keep`` connections for each term, in place: those whose scaled mass is highest.

    The high bits of a positive float order it, so a histogram of them finds each term's floor.
    """
    offsets, entries = postings
    n = np.uint64(0)
    for term in range(len(floors)):
        start, stop = np.uint64(offsets[term]), np.uint64(offsets[term + 1])
        if stop - start > keep:
            top: Any = 0
            for at in range(start, stop):
                key = np.int32(entries[at, 1]).view(np.float32) * scales[np.uint32(entries[at, 0])]
                level: Any = (np.float32(key).view(np.int32) >> 19) & 4095
                bins[level] += 1
                top = max(top, level)
            level, above = top, bins[top]
            while level > 0 and above + bins[level - 1] <= keep:
                level -= 1
                above += bins[level]
            floors[term] = np.int32(level << 19).view(np.float32)
            for level in range(top + 1):
                bins[level] = 0
        floor = floors[term]
        for at in range(start, stop):
            key = np.int32(entries[at, 1]).view(np.float32) * scales[np.uint32(entries[at, 0])]
            entries[n, 0], entries[n, 1] = entries[at, 0], entries[at, 1]
            n += np.uint64(key >= floor)
        out_offsets[term + 1] = n


@bare_kernel
def merge(
    offered: tuple[Array, Array],
    values: tuple[Array, Array],
    taken: Array,
    candidates: Array,
    out: Array,
) -> None:
    """Take the first distinct classes of two lists of offers, with their first three values."""
    for document in range(len(candidates)):
        n = 0
        for source in range(2):
            classes, its_values = offered[source][document], values[source][document]
            for place in range(len(classes)):
                target = classes[place]
                if target >= 0 and not taken[target] and n < candidates.shape[1]:
                    taken[target], candidates[document, n] = True, target
                    for row in range(3):
                        out[document, row, n] = its_values[place, row]
                    n += 1
        for j in range(candidates.shape[1]):
            candidates[document, j] = candidates[document, j] if j < n else -1
            taken[candidates[document, j]] = False

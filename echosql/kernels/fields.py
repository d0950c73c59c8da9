"""Looks up how often a field's value went with a class."""

import numpy as np

from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def add_counts(
    table: tuple[Array, Array, Array],
    rows: Array,
    documents: Array,
    candidates: Array,
    sign: float,
    out: Array,
) -> None:
    """Add to ``out[i, j]`` the count of ``candidates[documents[i], j]`` in the row ``rows[i]``.

    ``table`` is offsets, classes that ascend in each row, and their counts.
    """
    offsets, classes, counts = table
    for entry in range(len(rows)):
        first, last = offsets[rows[entry]], offsets[rows[entry] + 1]
        wanted = candidates[documents[entry]]
        for place in range(len(wanted) if first < last else 0):
            low, span = first, last - first
            while span > 1:
                half = span >> 1
                low += half * (classes[np.uint64(low + half)] <= wanted[place])
                span -= half
            out[entry, place] += sign * counts[low] * (classes[low] == wanted[place])


@bare_kernel
def gather(
    documents: Array, slots: Array, shares: Array, lifts: Array, out: Array, row: int
) -> None:
    """From a row for each entry to the evidence, which starts at zero.

    Its rows from ``row`` are the sum of the lifts, the greatest share, and the sum of the lifts in
    each slot. An entry whose slot is -1 has none.
    """
    for entry in range(len(documents)):
        own = out[documents[entry]]
        for place in range(lifts.shape[1]):
            own[row, place] += lifts[entry, place]
            own[row + 1, place] = max(own[row + 1, place], shares[entry, place])
            if slots[entry] >= 0:
                own[row + 2 + slots[entry], place] += lifts[entry, place]

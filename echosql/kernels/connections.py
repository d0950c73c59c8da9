"""Sums equation 1 term by term, and keeps only each term's strong connections."""

from typing import Any

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

LEVELS, SHIFT = 4096, 19
"""The high bits of a positive float order it, so a histogram of them finds a term's floor."""


@bare_helper
def _sort(values: Array, n: int) -> None:
    """Shell's sort of the first n, which allocates nothing."""
    gap = n
    while gap > 1:
        gap = max(gap * 3 // 10, 1)
        for i in range(gap, n):
            value, at = values[i], i
            while at >= gap and values[np.uint64(at - gap)] > value:
                values[np.uint64(at)] = values[np.uint64(at - gap)]
                at -= gap
            values[np.uint64(at)] = value


@bare_kernel
def strong(
    by_term: tuple[Array, Array],
    labelled: tuple[Array, Array],
    scales: Array,
    keep: int,
    scratch: tuple[Array, Array, Array],
    of_terms: tuple[Array, Array, Array],
    out: Array,
) -> int:
    """Write about ``keep`` connections for each term: those whose scaled mass is highest.

    ``by_term`` has offsets and (document, membership) pairs. ``of_terms`` takes each term's total
    mass, its floor and its number of connections, and ``out`` their (class, bits of the float32
    mass), by term and then by class. Returns how many there are. The scratch is a zero for each
    class, room for one more than the classes, and ``LEVELS`` zeros.
    """
    (offsets, members), (class_offsets, classes) = by_term, labelled
    (sums, touched, bins), (totals, floors, sizes) = scratch, of_terms
    written = 0
    for term in range(len(totals)):
        n, total = 0, 0
        for at in range(offsets[term], offsets[term + 1]):
            prefetch(class_offsets, members[min(at + 16, len(members) - 1), 0])
            prefetch(classes, class_offsets[members[min(at + 8, len(members) - 1), 0]])
            document, membership = np.uint32(members[at, 0]), members[at, 1]
            for j in range(class_offsets[document], class_offsets[document + np.uint32(1)]):
                touched[n] = target = np.uint32(classes[np.uint64(j)])
                n += sums[target] == 0
                sums[target] += membership
                total += membership
        floor = np.float32(0)
        if n > keep:
            top: Any = 0
            for i in range(n):
                key = np.float32(np.float32(sums[touched[i]]) * scales[touched[i]])
                level: Any = (key.view(np.int32) >> SHIFT) & (LEVELS - 1)
                bins[level] += 1
                top = max(top, level)
            level, above = top, bins[top]
            while level > 0 and above + bins[level - 1] <= keep:
                level -= 1
                above += bins[level]
            floor = np.int32(level << SHIFT).view(np.float32)
            for level in range(top + 1):
                bins[level] = 0
        kept = 0
        for i in range(n):
            touched[kept] = target = touched[i]
            if np.float32(sums[target]) * scales[target] >= floor:
                kept += 1
            else:
                sums[target] = 0
        _sort(touched, kept)
        for i in range(kept):
            target = touched[i]
            out[written + i, 0] = target
            out[written + i, 1] = np.float32(sums[target]).view(np.int32)
            sums[target] = 0
        totals[term], floors[term], sizes[term] = total, floor, kept
        written += kept
    return written

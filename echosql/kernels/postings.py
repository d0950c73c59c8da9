"""Builds postings: for each term, a list of (class or document, weight)."""

import numpy as np

from echosql.kernels.simd import prefetch
from echosql.runtime.jit import bare_kernel
from echosql.types import Array


@bare_kernel
def tally(keys: Array, sizes: Array) -> None:
    """Count each key."""
    for i in range(len(keys)):
        prefetch(sizes, keys[min(i + 32, len(keys) - 1)])
        sizes[np.uint32(keys[i])] += 1


@bare_kernel
def transpose(
    starts: Array,
    stops: Array,
    owners: Array,
    terms: Array,
    weights: Array,
    low: int,
    high: int,
    cursor: Array,
    out: Array,
) -> None:
    """Deal runs of (term, weight) to the postings of the terms from ``low`` up to ``high``.

    ``out`` holds (owner, bits of the weight) pairs, and ``cursor`` each term's next free place.
    """
    last = len(terms) - 1
    for run in range(len(owners)):
        for i in range(starts[run], stops[run]):
            far, near = terms[np.uint64(min(i + 48, last))], terms[np.uint64(min(i + 16, last))]
            prefetch(cursor, far if low <= far < high else low)
            prefetch(out, 2 * cursor[np.uint32(near if low <= near < high else low)])
            term = np.uint32(terms[i])
            if low <= term < high:
                at = np.uint64(cursor[term])
                cursor[term] += 1
                out[at, 0], out[at, 1] = owners[run], weights[i]


@bare_kernel
def copy_lists(offsets: Array, rows: Array, values: Array, out: Array) -> None:
    """Copy some of the lists, end to end."""
    at = np.uint64(0)
    for row in rows:
        for i in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            out[at] = values[i]
            at += np.uint64(1)


@bare_kernel
def total(
    classes: Array, terms: Array, masses: Array, class_totals: Array, term_totals: Array, out: Array
) -> None:
    """Add connections to the totals, and copy their masses in single precision."""
    for i in range(len(masses)):
        class_totals[np.uint32(classes[i])] += masses[i]
        term_totals[np.uint32(terms[i])] += masses[i]
        out[i] = masses[i]

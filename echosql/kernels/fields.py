"""Looks up how often a field's value went with a class."""

import numpy as np

from echosql.runtime.jit import bare_kernel
from echosql.types import Array

SHORT = 48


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
        if last - first <= SHORT:  # Comparing with each is vectorised, and a search is not.
            found = out[entry]
            for at in range(first, last):
                own, count = classes[at], np.float32(sign * counts[at])
                for place in range(len(wanted)):
                    found[place] += count if wanted[place] == own else np.float32(0)
            continue
        for place in range(len(wanted)):
            low, span = first, last - first
            while span > 1:
                half = span >> 1
                low += half * (classes[np.uint64(low + half)] <= wanted[place])
                span -= half
            out[entry, place] += sign * counts[low] * (classes[low] == wanted[place])


@bare_kernel
def compare(
    together: Array, totals: Array, strengths: Array, documents: Array, usual: Array, out: Array
) -> None:
    """Two ratios of each entry's count of each candidate to the count expected by chance.

    ``out[0]`` is smoothed by ``strengths`` documents that have the ``usual`` shares, and
    ``out[1]`` by one document of the class.
    """
    one = np.float32(1)
    for entry in range(len(together)):
        total, strength, shares = abs(totals[entry]), strengths[entry], usual[documents[entry]]
        for place in range(together.shape[1]):
            count = together[entry, place]
            out[0, entry, place] = (count / shares[place] + strength) / (total + strength)
            out[1, entry, place] = (count + one) / (total * shares[place] + one)


@bare_kernel
def gather(
    documents: Array, slots: Array, shares: Array, logs: Array, out: Array, row: int
) -> None:
    """From a row for each entry to the evidence, which starts at zero.

    Its rows from ``row`` are the sum of ``logs[0]``, the greatest share, and then for each slot
    the sums of ``logs[0]`` and ``logs[1]``. An entry whose slot is -1 has none.
    """
    for entry in range(len(documents)):
        own, width = out[documents[entry]], shares.shape[1]
        for place in range(width):
            own[row, place] += logs[0, entry, place]
            own[row + 1, place] = max(own[row + 1, place], shares[entry, place])
        for kind in range(2 * (slots[entry] >= 0)):
            for place in range(width):
                own[row + 2 + 2 * slots[entry] + kind, place] += logs[kind, entry, place]

"""Finds documents that have nearly the same terms, by MinHash (Broder, 1997) in bands."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

BANDS, HASHES_A_BAND = 8, 3
"""Two documents that share 70% of their terms agree in some band 97 times in 100."""
HASHES = BANDS * HASHES_A_BAND
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@bare_kernel
def sign(
    documents: tuple[Array, Array, Array],
    common: Array,
    multipliers: Array,
    least: Array,
    out: Array,
) -> None:
    """Write each document's row of signatures: one for all its terms and counts, then one a band.

    ``documents`` are offsets, terms and the bits of their counts. The bands leave out the terms
    that ``common`` marks. ``multipliers`` are ``HASHES`` odd uint32, and ``least`` is
    scratch of that size.
    """
    offsets, terms, counts = documents
    for document in range(len(out)):
        whole = np.uint64(0)
        for lane in range(len(least)):
            least[lane] = 0xFFFFFFFF
        for i in range(offsets[document], offsets[document + 1]):
            key = np.uint64(terms[i] + 1) * MULTIPLIER
            key = (key ^ (key >> np.uint64(31))) * MULTIPLIER
            whole += ((key ^ (key >> np.uint64(29))) + np.uint64(counts[i])) * (key | np.uint64(1))
            if common[terms[i]]:
                continue
            short = np.uint32(key >> np.uint64(32))
            for lane in range(len(least)):
                least[lane] = min(least[lane], np.uint32(short * multipliers[lane]))
        out[document, 0] = whole >> np.uint64(32)
        for band in range(BANDS):
            key = np.uint64(0)
            for lane in range(band * HASHES_A_BAND, (band + 1) * HASHES_A_BAND):
                key = (key + np.uint64(least[lane])) * MULTIPLIER
            out[document, 1 + band] = key >> np.uint64(32)


@bare_helper
def _root(parents: Array, document: int) -> int:
    while parents[document] != document:
        parents[document] = parents[parents[document]]
        document = parents[document]
    return document


@bare_kernel
def link(
    documents: tuple[Array, Array],
    common: Array,
    rows: Array,
    signatures: Array,
    overlap: float,
    scratch: tuple[Array, Array],
    parents: Array,
) -> None:
    """Join those of the ``rows`` that share a signature, if their Jaccard index is ``overlap``.

    The terms that ``common`` marks do not count.
    ``parents`` is a union-find forest, in which each row ends pointing at the first of its group.
    The scratch is a hash table of at least twice as many slots as rows, and a mark for each term.
    """
    (offsets, terms), (table, marks) = documents, scratch
    for slot in range(len(table)):
        table[slot] = -1
    for row in rows:
        slot = int(signatures[row]) & (len(table) - 1)
        while table[slot] >= 0 and signatures[table[slot]] != signatures[row]:
            slot = (slot + 1) & (len(table) - 1)
        other, table[slot] = table[slot], row
        if other < 0:
            continue
        # The latest row with this signature, and the first of its group: often the original.
        for attempt in range(2):
            known = _root(parents, other) if attempt else other
            first, second = _root(parents, row), _root(parents, known)
            if first == second:
                break
            shared = either = 0
            for i in range(offsets[row], offsets[row + 1]):
                marks[terms[i]] = row
                either += not common[terms[i]]
            for i in range(offsets[known], offsets[known + 1]):
                if not common[terms[i]]:
                    shared += marks[terms[i]] == row
                    either += marks[terms[i]] != row
            if shared and shared >= overlap * either:
                parents[max(first, second)] = min(first, second)
    for row in rows:
        parents[row] = parents[parents[row]]

"""Finds the corrected document that is nearest to each new one."""

import numpy as np

from echosql.runtime.jit import kernel
from echosql.types import Array


@kernel
def nearest(
    vectors: tuple[Array, Array, Array],
    postings: tuple[Array, Array, Array, Array],
    current: Array,
    first: int,
    best: Array,
    cosines: Array,
) -> None:
    """Put in ``best`` and ``cosines`` any row that is at least as near as what they hold.

    ``vectors`` are the new documents' offsets, words' hashes and weights. ``postings`` are the
    sorted hashes, the offsets of their lists, and each list's rows and weights. Only the rows that
    are ``current`` count, and ``best`` numbers them from ``first``.
    """
    offsets, keys, weights = vectors
    words, starts, rows, row_weights = postings
    sums = np.zeros(len(current), np.float32)
    for document in range(len(best)):
        for entry in range(offsets[document], offsets[document + 1]):
            low, high = 0, len(words)
            while low < high:
                middle = (low + high) // 2
                if words[middle] < keys[entry]:
                    low = middle + 1
                else:
                    high = middle
            if low < len(words) and words[low] == keys[entry]:
                for place in range(starts[low], starts[low + 1]):
                    sums[rows[place]] += weights[entry] * row_weights[place]
        for row in range(len(sums)):
            if sums[row] >= cosines[document] and current[row]:
                best[document], cosines[document] = first + row, sums[row]
            sums[row] = 0

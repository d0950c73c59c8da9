"""Picks the best few of many, for the kernels of other files.

numba's cache does not see this file: after editing it, touch those.
"""

from typing import Any

import numpy as np

from echosql.runtime.jit import bare_helper
from echosql.types import Array


@bare_helper
def keep_best(items: Array, keys: Array, n: int, k: int) -> tuple[int, Any]:
    """Move the k of n items with the highest keys to the front, in the order that they had.

    Returns how many there are, and a key that any better one must pass. Keys are the bits of
    positive floats, which order them. Bisecting on those counts in vector steps, with no sort.
    """
    if n <= k:
        return n, np.int32(0)
    low, high, above = np.int32(0), np.int32(0x7F800000), np.int64(0)
    while high - low > 1 and above < k:
        middle, count = np.int32(low + ((high - low) >> 1)), np.int32(0)
        for i in range(np.uint64(n)):
            count = np.int32(count + np.int32(keys[i] >= middle))
        if count > k:
            low = middle
        else:
            high, above = middle, np.int64(count)
    kept, ties = np.uint64(0), k - above
    for i in range(np.uint64(n)):
        key = keys[i]
        tied = (key == low) & (ties > 0)
        items[kept], keys[kept] = items[i], key
        kept += np.uint64((key >= high) | tied)
        ties -= tied
    return k, np.int32(high - 1)

"""Finds phrases among tokens, through a hash table that holds every prefix of every phrase."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@bare_helper(inline="always")
def _extend(prefix: np.uint64, key: np.uint64, table: Array) -> tuple[np.uint64, np.uint64]:
    """The hash of a prefix with one more token, which is never 0, and its slot in the table."""
    prefix = ((prefix ^ (prefix >> np.uint64(29))) * MULTIPLIER + key) * MULTIPLIER | np.uint64(1)
    mask = np.uint64(len(table) - 1)
    slot = (prefix >> np.uint64(32)) & mask
    while table[slot] and table[slot] != prefix:
        slot = (slot + np.uint64(1)) & mask
    return prefix, slot


@bare_kernel
def enter(offsets: Array, keys: Array, table: Array, ends: Array, numbers: Array) -> int:
    """Put phrases into the empty ``table``, number the distinct ones, and return how many.

    ``ends`` (all -1 at first) receives, for each slot, the number of the phrase that ends there.
    """
    n = 0
    for phrase in range(len(numbers)):
        prefix, slot, numbers[phrase] = np.uint64(0), np.uint64(0), -1
        for at in range(offsets[phrase], offsets[phrase + 1]):
            prefix, slot = _extend(prefix, keys[at], table)
            table[slot] = prefix
        if prefix:
            if ends[slot] < 0:
                ends[slot] = n
                n += 1
            numbers[phrase] = ends[slot]
    return n


@bare_kernel
def find(
    offsets: Array, keys: Array, table: Array, ends: Array, out_offsets: Array, out: Array
) -> int:
    """Write each match into a column of ``out``: its phrase, first token and length.

    Returns the number of matches, of which only those that fit are written.
    """
    n = out_offsets[0] = 0
    for text in range(len(offsets) - 1):
        for start in range(offsets[text], offsets[text + 1]):
            prefix = np.uint64(0)
            for at in range(start, offsets[text + 1]):
                prefix, slot = _extend(prefix, keys[at], table)
                if not table[slot]:
                    break
                if ends[slot] >= 0:
                    if n < out.shape[1]:
                        out[0, n], out[1, n], out[2, n] = ends[slot], start, at + 1 - start
                    n += 1
        out_offsets[text + 1] = n
    return n

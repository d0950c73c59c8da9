"""Finds known phrases in tokenised texts: the names of classes, or a knowledge base's aliases."""

from typing import NamedTuple

import numpy as np

from echosql.kernels import phrases as kernels
from echosql.types import Array


class Matches(NamedTuple):
    """Every occurrence of a phrase, overlapping ones too, by first token and then by length."""

    offsets: Array
    """int64: text i has the matches ``offsets[i]:offsets[i + 1]``."""
    phrases: Array
    """int32: the number of the distinct phrase."""
    starts: Array
    """int32: the first token, counted through all the texts."""
    lengths: Array
    """int32: in tokens."""


class Phrases:
    """A set of phrases, each a sequence of uint64 keys: hashes of words, or of their lemmas.

    Phrase i is ``keys[offsets[i]:offsets[i + 1]]``. Equal phrases share a number: ``numbers[i]``,
    which is below ``size``, or -1 for an empty phrase.
    """

    def __init__(self, offsets: Array, keys: Array) -> None:
        self._table = np.zeros(4 << len(keys).bit_length(), np.uint64)
        self._ends = np.full(len(self._table), -1, np.int32)
        self.numbers = np.empty(len(offsets) - 1, np.int32)
        self.size: int = kernels.enter(offsets, keys, self._table, self._ends, self.numbers)

    def find(self, offsets: Array, keys: Array) -> Matches:
        """The matches in texts that are given as the phrases were. None spans two texts."""
        spans, n, room = np.empty(len(offsets), np.int64), len(keys), -1
        while n > room:
            out = np.empty((3, room := n), np.int32)
            n = kernels.find(offsets, keys, self._table, self._ends, spans, out)
        return Matches(spans, out[0, :n], out[1, :n], out[2, :n])

"""From text or numbered features to terms: the one tokeniser, and the vocabulary look-up."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from echosql.kernels import tokens as kernels
from echosql.runtime import arrays
from echosql.types import Array, Block, Documents

Words = tuple[Array, Array]
"""Strings as offsets and UTF-8 bytes."""

LAST_CHARACTER = 0x10FFFF


def word_keys(words: Words, start: int = 0, stop: int = 2**31, least: int = 0) -> Array:
    """A hash of ``word[start:stop]`` for each word; 0 for those under ``least`` characters."""
    keys = np.empty(len(words[0]) - 1, np.uint64)
    kernels.hash_slices(*words, start, stop, least, keys)
    return keys


def take_words(words: Words, chosen: Array) -> Words:
    """Some of the words."""
    offsets, positions = arrays.gather(words[0], chosen)
    return offsets, words[1][positions]


class Vocabulary:
    """Numbers 64-bit keys in order of first appearance."""

    def __init__(self, capacity: int = 16) -> None:
        self.size = 0
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        self._known = np.empty(capacity, np.uint64)
        self._slots = np.full(2 << capacity.bit_length(), -1, np.int32)

    @property
    def keys(self) -> Array:
        """The keys, by number."""
        return self._known[: self.size]

    def find(self, keys: Array) -> Array:
        """Each key's number, or -1."""
        numbers = np.empty(len(keys), np.int32)
        kernels.number(keys, self._slots, self._known, self.size, False, numbers)
        return numbers

    def add(self, keys: Array) -> Array:
        """Each key's number, new keys taking the next ones."""
        numbers = np.empty(len(keys), np.int32)
        while (
            size := kernels.number(keys, self._slots, self._known, self.size, True, numbers)
        ) < 0:
            held, self.size = self._known, 0
            self._allocate(4 * len(held) + 1)
            self.add(held)
        self.size = size
        return numbers


@dataclass(frozen=True)
class Tokens:
    """Texts as sequences of words, which are numbered within this batch."""

    offsets: Array
    """Text i has tokens ``offsets[i]:offsets[i + 1]``."""
    words: Array
    starts: Array
    """Each token's span in the bytes of all the texts, as ``arrays.utf8`` gives them."""
    ends: Array
    first_line: Array
    """How many of a text's tokens are in its first line; 0 if no others follow."""
    keys: Array
    """Each word's hash."""
    spellings: Words
    """Each word in lower case."""


class Tokeniser:
    """Words are runs of letters, marks and digits, in lower case.

    Chinese, Japanese, Thai, Lao, Khmer and Burmese give each character and each adjacent pair.
    """

    def __init__(self, characters: pa.Table) -> None:
        """``characters`` holds the ranges that ``sql/corpus/characters.sql`` finds."""
        first, last, shift, unspaced = (
            arrays.flat(characters[name], np.int64)
            for name in ("first", "last", "shift", "unspaced")
        )
        for bound in (first, last, last - first, first + shift - 1, last + shift):
            arrays.within(bound, LAST_CHARACTER, "characters")
        sizes = last - first + 1
        arrays.within(sizes.sum(), LAST_CHARACTER, "characters")
        points = np.repeat(first - arrays.offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())
        self._table = np.zeros(last.max(initial=0) + 2, np.int32)
        self._table[points] = points + np.repeat(shift + kernels.UNSPACED * unspaced, sizes)

    def tokens(self, texts: arrays.Column) -> Tokens:
        """Every token, in order, with its place in the text."""
        text_offsets, data = arrays.utf8(texts)
        offsets = np.zeros(len(text_offsets), np.int64)
        first_line = np.empty(len(text_offsets) - 1, np.int32)
        keys = np.empty(len(data), np.uint64)
        starts, ends = np.empty((2, len(data)), np.uint32)
        n = kernels.scan(text_offsets, data, self._table, offsets, first_line, keys, starts, ends)
        seen = Vocabulary(min(n, 1 << 16) + 1)
        words = seen.add(keys[:n])
        word_offsets = np.zeros(seen.size + 1, np.int64)
        letters = np.empty(4 * len(data), np.uint8)
        size = kernels.spell(data, self._table, words, starts, ends, word_offsets, letters)
        spellings = (word_offsets, letters[:size].copy())
        return Tokens(offsets, words, starts[:n], ends[:n], first_line, seen.keys, spellings)

    def count(self, documents: Documents) -> tuple[Block, Array]:
        """A block whose terms are all ``unknown`` so far, and the hashes of those words."""
        if "indices" in documents.schema.names:
            return _count_features(documents)
        return self.count_texts(documents.column("text"))

    def count_texts(self, texts: arrays.Column) -> tuple[Block, Array]:
        """As ``count``, for bare texts."""
        found = self.tokens(texts)
        offsets = np.zeros_like(found.offsets)
        terms = np.empty(len(found.words), np.int32)
        counts = np.empty(len(found.words), np.float32)
        heads = np.zeros(len(found.first_line), np.int32)
        place = np.full(len(found.keys), -1, np.int64)
        n = kernels.count(
            found.offsets, found.words, found.first_line, place, offsets, terms, counts, heads
        )
        lengths = (found.offsets[1:] - found.offsets[:-1]).astype(np.float64)
        return _block(offsets, terms[:n], counts[:n], lengths, heads, found.spellings), found.keys


def _count_features(documents: Documents) -> tuple[Block, Array]:
    """A numbered feature is the term that spells its number."""
    offsets, indices = arrays.lists(documents.column("indices"), np.int64)
    _, values = arrays.lists(documents.column("values"), np.float32)
    encoded = arrays.arrow(indices).dictionary_encode()
    words = arrays.utf8(encoded.dictionary.cast(pa.large_string()))
    lengths = np.bincount(arrays.rows_of(offsets), values, len(documents)).astype(np.float64)
    terms = arrays.flat(encoded.indices, np.int32)
    heads = np.zeros(len(documents), np.int32)
    return _block(offsets, terms, values, lengths, heads, words), word_keys(words)


def _block(
    offsets: Array, terms: Array, counts: Array, lengths: Array, heads: Array, words: Words
) -> Block:
    no_classes = (np.zeros(len(offsets), np.int64), np.zeros(0, np.int32))
    return Block(offsets, terms, counts, lengths, heads, *no_classes, words)

"""Documents as tf-idf vectors, for the neighbours, the names and the margins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echosql import blocks
from echosql.corpus import Corpus
from echosql.kernels import vectors as kernels
from echosql.methods.echo import postings
from echosql.methods.echo.postings import Postings
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.text import Vocabulary, Words, word_keys
from echosql.types import Array, Block

WORD = (0, 2**31, 0)
PIECES = ((0, 5, 5), (-5, 2**31, 5))
"""(start, stop, least length): a word's first letters stand in for its stem, and its last letters
for the head of a compound."""
PIECE_WEIGHT = 0.5
HEAD_WEIGHT = 2.0
EARLY_WEIGHT = 0.5
PAIRS, PAIR_WEIGHT = 16, 0.55
SLIGHT, MOST_SLIGHT = 0.6, 0.06
"""A feature is dropped if it weighs under SLIGHT of the mean, and under MOST_SLIGHT."""
IDF = 1.0
BUCKET_BITS = 21


class Vectors(NamedTuple):
    """Sparse rows."""

    offsets: Array
    features: Array
    weights: Array

    @staticmethod
    def join(parts: "Sequence[Vectors]") -> "Vectors":
        sizes = np.concatenate([np.diff(part.offsets) for part in parts])
        columns = (np.concatenate([part[column] for part in parts]) for column in (1, 2))
        return Vectors(arrays.offsets_of(sizes), *columns)

    def by_feature(self, n_features: int, runner: Runner) -> Postings:
        rows = np.arange(len(self.offsets) - 1, dtype=np.int32)
        spans = self.offsets[:-1], self.offsets[1:]
        return postings.from_runs(*spans, rows, self.features, self.weights, n_features, runner)


class Space:
    """Numbers the features, all of which derive from the vocabulary.

    Hashed pairs come first, then each term with its pieces, so that new terms renumber nothing.
    """

    def __init__(self, corpus: Corpus, name_words: Words, buckets: int) -> None:
        self.has_text, self.buckets = corpus.has_text, buckets
        self.kinds = (WORD, *(PIECES if corpus.has_text else ()))
        keys = self._keys(arrays.utf8(corpus.terms))
        self.vocabulary = Vocabulary(keys.size // 2 + len(name_words[0]))
        # Key 0 stands for the pieces of short words.
        self.vocabulary.add(np.zeros(1, np.uint64))
        numbers = self.vocabulary.add(keys.ravel()).reshape(keys.shape)
        self.vocabulary.add(self._keys(name_words).ravel())
        self.size = buckets + self.vocabulary.size

        # Smoothed so that leaving a document out hardly moves it. The last is for the unknown.
        frequencies = np.repeat(corpus.term_documents.astype(np.float64), len(self.kinds))
        found = np.bincount(numbers.ravel(), frequencies, self.vocabulary.size + 1)
        rarities = (
            np.log1p((corpus.n_documents + 1) / (np.minimum(found, corpus.n_documents) + 2)) ** IDF
        )
        rarities[0] = 0
        self._rarities = rarities.astype(np.float32)
        self._kind_weights = np.array([1] + [PIECE_WEIGHT] * (len(self.kinds) - 1), np.float32)
        self.known = self._pieces(numbers)
        self.rarities = np.concatenate([np.full(buckets, self._rarities[-1]), self._rarities])

    def _keys(self, words: Words) -> Array:
        keys = np.empty((len(words[0]) - 1, len(self.kinds)), np.uint64)
        for kind, piece in enumerate(self.kinds):
            keys[:, kind] = word_keys(words, *piece) * np.uint64(2 * kind + 1)
        return keys

    def _pieces(self, numbers: Array) -> Array:
        pieces = np.empty((*numbers.shape, 2), np.int32)
        pieces[:, :, 0] = np.where(numbers > 0, numbers + self.buckets, -1)
        pieces[:, :, 1] = (self._rarities[numbers] * self._kind_weights).view(np.int32)
        return pieces

    def pieces(self, words: Words) -> Array:
        """For each word and kind of piece: its feature, or -1, and the bits of its rarity."""
        if len(words[0]) == 1:
            return self.known[:0]
        keys = self._keys(words)
        return self._pieces(self.vocabulary.find(keys.ravel()).reshape(keys.shape))

    def vectors(self, block: Block, unknown: Array) -> Vectors:
        """``unknown`` holds the pieces of the block's unknown words."""
        room = len(block.terms) * (len(self.kinds) + 1) + 1
        offsets = np.zeros(len(block.offsets), np.int64)
        features, weights = np.empty(room, np.int32), np.empty(room, np.float32)
        early, pairs = (EARLY_WEIGHT, PAIRS) if self.has_text else (0.0, 0)
        n = kernels.weigh(
            (block.offsets, block.terms, block.counts, block.heads),
            self.known,
            unknown,
            (HEAD_WEIGHT, early, PAIR_WEIGHT, SLIGHT, MOST_SLIGHT),
            (pairs, self.buckets),
            np.empty(4 * room + 16, np.int32),
            (offsets, features, weights),
        )
        return Vectors(offsets, features[:n], weights[:n])

    def stored(self, documents: Block, runner: Runner) -> Vectors:
        """The vectors of documents that have no unknown words."""

        def part(start: int, stop: int) -> Vectors:
            found = self.vectors(blocks.cut(documents, start, stop), self.known[:0])
            return Vectors(*(column.copy() for column in found))

        return Vectors.join(runner.spans(part, len(documents), "Weighing terms"))


def buckets(documents: Block) -> int:
    """How many features the hashed pairs of a corpus share: a power of two."""
    n_pairs = int(np.minimum(np.diff(documents.offsets), PAIRS).sum())
    return 1 << min(n_pairs.bit_length(), BUCKET_BITS)

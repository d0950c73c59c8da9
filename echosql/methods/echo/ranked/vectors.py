"""Documents as tf-idf vectors, for the neighbours, the names and the margins."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.corpus.tokens import Vocabulary, Words, word_keys
from echosql.kernels import vectors as kernels
from echosql.methods.echo import postings
from echosql.methods.echo.postings import Postings
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.types import Array, Block

WORD = (0, 2**31, 0)
PIECES = ((0, 5, 5), (-5, 2**31, 5))
"""(start, stop, least length): a word's first letters stand in for its stem, and its last letters
for the head of a compound."""
PIECE_WEIGHT = 0.5
PAIRS = 16
"""The pairs of adjacent terms that count, from the start of a text."""


class Vectors(NamedTuple):
    """Sparse rows."""

    offsets: Array
    features: Array
    weights: Array

    @staticmethod
    def join(parts: Iterable[Vectors], room: int) -> Vectors:
        """Parts end to end, each let go as it comes. Room that stays unused costs no memory."""
        features, weights, sizes, n = np.empty(room, np.int32), np.empty(room, np.float32), [], 0
        for part in parts:
            span = slice(n, n := n + len(part.features))
            features[span], weights[span] = part.features, part.weights
            sizes.append(np.diff(part.offsets))
        return Vectors(arrays.offsets_of(np.concatenate(sizes)), features[:n], weights[:n])

    def by_feature(self, n_features: int, runner: Runner) -> Postings:
        rows = np.arange(len(self.offsets) - 1, dtype=np.int32)
        spans = self.offsets[:-1], self.offsets[1:]
        return postings.from_runs(*spans, rows, self.features, self.weights, n_features, runner)


class Space:
    """Numbers the features, all of which derive from the vocabulary.

    Hashed pairs come first, then each term with its pieces, so that new terms renumber nothing.
    """

    def __init__(self, corpus: Corpus, name_words: Words, settings: Any) -> None:
        self.buckets, self.most = 1 << settings.pair_bits, settings.features
        self.pairs = PAIRS if corpus.has_text else 0
        self.kinds = (WORD, *(PIECES if corpus.has_text else ()))
        self._salts = np.arange(1, 2 * len(self.kinds), 2, dtype=np.uint64)
        keys = self._keys(arrays.utf8(corpus.terms))
        self.vocabulary = Vocabulary(keys.size // 2 + len(name_words[0]))
        # Key 0 stands for the pieces of short words.
        self.vocabulary.add(np.zeros(1, np.uint64))
        numbers = self.vocabulary.add(keys.ravel()).reshape(keys.shape)
        of_names = self.vocabulary.add(self._keys(name_words).ravel()).reshape(-1, len(self.kinds))
        self.size = self.buckets + self.vocabulary.size

        # Smoothed so that leaving a document out hardly moves it. The last is for the unknown.
        frequencies = np.repeat(corpus.term_documents.astype(np.float64), len(self.kinds))
        found = np.bincount(numbers.ravel(), frequencies, self.vocabulary.size + 1)
        most = np.float32(corpus.n_documents)
        rarities = np.log1p((most + 1) / (np.minimum(found, most).astype(np.float32) + 2))
        weights = np.full(len(rarities), PIECE_WEIGHT, np.float32)
        weights[numbers[:, 0]] = weights[of_names[:, 0]] = 1
        weights[0], weights[-1] = 0, (1 + PIECE_WEIGHT) / 2
        features = np.arange(self.buckets, self.size + 1, dtype=np.int32)
        features[0] = features[-1] = -1
        self._rarities = rarities
        self._table = np.stack([features, (rarities * weights).view(np.int32)], axis=1)
        self.known = self._table.take(numbers, axis=0)

    def rarities(self, features: Array) -> Array:
        """A pair counts as rare as an unknown word."""
        return self._rarities[np.maximum(features - self.buckets, -1)]

    def _keys(self, words: Words) -> Array:
        keys = np.empty((len(words[0]) - 1, len(self.kinds)), np.uint64)
        for kind, piece in enumerate(self.kinds):
            keys[:, kind] = word_keys(words, *piece)
        keys *= self._salts
        return keys

    def pieces(self, words: Words) -> Array:
        """For each word and kind of piece: its feature, or -1, and the bits of its weight."""
        if len(words[0]) == 1:
            return self.known[:0]
        keys = self._keys(words)
        return self._table.take(self.vocabulary.find(keys.ravel()).reshape(keys.shape), axis=0)

    def vectors(self, block: Block, unknown: Array) -> Vectors:
        """``unknown`` holds the pieces of the block's unknown words."""
        room = len(block.terms) * (len(self.kinds) + 1) + 1
        offsets = np.zeros(len(block.offsets), np.int64)
        features, weights = np.empty(room, np.int32), np.empty(room, np.float32)
        n = kernels.weigh(
            (block.offsets, block.terms, block.counts, block.heads),
            self.known,
            unknown,
            self.pairs,
            self.buckets,
            self.most,
            np.empty(4 * room + 16, np.int32),
            (offsets, features, weights),
        )
        return Vectors(offsets, features[:n], weights[:n])

    def stored(self, corpus: Corpus, runner: Runner) -> Vectors:
        """The vectors of the stored documents."""
        size, pieces = corpus.size, blocks.pieces(corpus.parts(runner), runner.block_size)
        room = min(size.entries * (len(self.kinds) + 1), size.documents * self.most)
        return Vectors.join(runner.map(partial(self.vectors, unknown=self.known[:0]), pieces), room)

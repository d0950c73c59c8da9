"""Documents as sparse tf-idf vectors of words, the pieces of words, and pairs of words."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from echosql.corpus.blocks import take_lists
from echosql.corpus.tokens import Vocabulary, Words, word_keys
from echosql.errors import damaged
from echosql.kernels import vectors as kernels
from echosql.learning.lemmas import Lemmas
from echosql.methods.echo import postings
from echosql.methods.echo.postings import Postings
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.types import Array, Block

CONSTANTS = frozendict(
    piece=5,  # So many first letters stand in for a stem, and last letters for a compound's head.
    piece_weight=0.5,
    pairs=16,  # The pairs of adjacent terms that count, from the start of a text.
    pair_weight=0.55,
    head_weight=2.0,  # Of a term in the first line.
    early_weight=0.5,  # Added for the first term, and less for each later one.
    slight=0.6,  # A feature is dropped if it weighs under this share of the mean,
    most_slight=0.06,  # and under this.
)
"""Stored with each model, since its weights mean nothing under other values."""
NO_PIECES = np.zeros((0, 1, 2), np.int32)


class Vectors(NamedTuple):
    """Sparse rows: row i has ``features[offsets[i]:offsets[i + 1]]``, with their weights."""

    offsets: Array
    features: Array
    weights: Array

    @staticmethod
    def join(parts: Iterable[Vectors], room: int) -> Vectors:
        """Parts end to end, with at most ``room`` values. Room left unused costs no memory."""
        features, weights, n = np.empty(room, np.int32), np.empty(room, np.float32), 0
        sizes = [np.zeros(0, np.int64)]
        for part in parts:
            span = slice(n, n := n + len(part.features))
            features[span], weights[span] = part.features, part.weights
            sizes.append(np.diff(part.offsets))
        return Vectors(arrays.offsets_of(np.concatenate(sizes)), features[:n], weights[:n])

    def trimmed(self) -> Vectors:
        """Without the room left after the last row."""
        return Vectors(
            self.offsets, self.features[: self.offsets[-1]], self.weights[: self.offsets[-1]]
        )

    def take(self, rows: Array) -> Vectors:
        """Some of the rows, in the order given."""
        return Vectors(*take_lists(rows, *self))

    def only(self, kept: Array) -> Vectors:
        """The same number of rows, of which those outside a mask are empty."""
        if kept.all():
            return self
        offsets = arrays.offsets_of(np.diff(self.offsets) * kept)
        return self.take(np.flatnonzero(kept))._replace(offsets=offsets)

    def by_feature(self, n_features: int, runner: Runner) -> Postings:
        """The transpose: for each feature, the rows that have it."""
        rows = np.arange(len(self.offsets) - 1, dtype=np.int32)
        spans = self.offsets[:-1], self.offsets[1:]
        return postings.from_runs(*spans, rows, self.features, self.weights, n_features, runner)


class Space:
    """Numbers the features, and gives each its idf.

    Hashed pairs come first, then each term with its pieces, and last the words that only the
    classes' names have. So new terms renumber no feature of an older document.
    """

    def __init__(
        self,
        terms: Words,
        term_documents: Array,
        n_documents: int,
        name_words: Words,
        settings: RankedSettings,
        constants: Mapping[str, float] = CONSTANTS,
        lemmas: Lemmas | None = None,
    ) -> None:
        """With ``lemmas``, every word stands for its lemma."""
        if CONSTANTS.keys() - constants.keys() or min(constants.values()) < 0:
            raise damaged("its vectors lack a constant")
        self.buckets, self.most, self.lemmas = 1 << settings.pair_bits, settings.features, lemmas
        piece = min(int(constants["piece"]), 100)
        self.kinds = [
            (0, 2**31, 0),
            *([(0, piece, piece), (-piece, 2**31, piece)] if piece else []),
        ]
        """For the word and each piece: its start, its stop, and the least length of the word."""
        shaping = ("pairs", "pair_weight", "head_weight", "early_weight", "slight", "most_slight")
        self._shaping = np.array([constants[name] for name in shaping], np.float32)
        self._salts = np.arange(1, 2 * len(self.kinds), 2, dtype=np.uint64)
        keys = self._keys(terms)
        self.vocabulary = Vocabulary(keys.size // 2 + len(name_words[0]))
        self.vocabulary.add(np.zeros(1, np.uint64))  # Stands for the pieces of short words.
        numbers = self.vocabulary.add(keys.ravel()).reshape(keys.shape)
        of_names = self.vocabulary.add(self._keys(name_words).ravel()).reshape(-1, len(self.kinds))
        self.size = self.buckets + self.vocabulary.size
        # Smoothed so that leaving a document out hardly moves it. The last is for the unknown.
        frequencies = np.repeat(term_documents.astype(np.float64), len(self.kinds))
        found = np.bincount(numbers.ravel(), frequencies, self.vocabulary.size + 1)
        most = np.float32(n_documents)
        self._rarities = np.log1p((most + 1) / (np.minimum(found, most).astype(np.float32) + 2))
        weights = np.full(len(found), constants["piece_weight"], np.float32)
        weights[numbers[:, 0]] = weights[of_names[:, 0]] = 1
        weights[0], weights[-1] = 0, (1 + constants["piece_weight"]) / 2
        features = np.arange(self.buckets, self.size + 1, dtype=np.int32)
        features[0] = features[-1] = -1
        self._table = np.stack([features, (self._rarities * weights).view(np.int32)], axis=1)
        self.known = self._table.take(numbers, axis=0)
        """What ``pieces`` gives for the model's terms."""
        self.named = self._table.take(of_names, axis=0)
        """What it gives for ``name_words``."""

    def rarities(self, features: Array) -> Array:
        """The idf of some features. A pair counts as rare as an unknown word."""
        found: Array = self._rarities[np.maximum(features - self.buckets, -1)]
        return found

    def _keys(self, words: Words) -> Array:
        words = self.lemmas.of(words) if self.lemmas else words
        keys = np.empty((len(words[0]) - 1, len(self.kinds)), np.uint64)
        for kind, piece in enumerate(self.kinds):
            keys[:, kind] = word_keys(words, *piece)
        keys *= self._salts
        return keys

    def pieces(self, words: Words) -> Array:
        """int32 (words, kinds, 2): each piece's feature, or -1, and the bits of its weight."""
        if len(words[0]) == 1:
            return NO_PIECES
        keys = self._keys(words)
        return self._table.take(self.vocabulary.find(keys.ravel()).reshape(keys.shape), axis=0)

    def vectors(self, block: Block, unknown: Array = NO_PIECES) -> Vectors:
        """Vectors of at most unit length. ``unknown`` has the pieces of ``block.unknown``."""
        room = len(block.terms) * (len(self.kinds) + 1) + 1
        offsets = np.zeros(len(block.offsets), np.int64)
        features, weights = np.empty(room, np.int32), np.empty(room, np.float32)
        n = kernels.weigh(
            (block.offsets, block.terms, block.counts, block.heads),
            self.known,
            unknown,
            (self._shaping, self.buckets, self.most, self.lemmas is not None),
            np.empty(4 * room + 16, np.int32),
            (offsets, features, weights),
        )
        return Vectors(offsets, features[:n], weights[:n])

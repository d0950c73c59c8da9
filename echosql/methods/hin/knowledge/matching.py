"""Finds a knowledge base's phrases in text: the leftmost longest match."""

from typing import NamedTuple

import numpy as np

from echosql.corpus.tokens import Tokeniser, Vocabulary
from echosql.kernels import aliases as kernels
from echosql.learning.phrases import Phrases
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.knowledge.spelling import Spelled
from echosql.runtime import arrays
from echosql.types import Array


class Spans(NamedTuple):
    """Stretches of some texts that do not overlap, in order. Each field has a value for each."""

    documents: Array
    starts: Array
    """The first token, counted through all the texts."""
    stops: Array
    """The token after the last."""
    phrases: Array

    def only(self, kept: Array) -> Spans:
        return Spans(*(column[kept] for column in self))


class Matcher:
    """The phrases of a knowledge base, ready to be found. Safe across threads."""

    def __init__(self, base: KnowledgeBase, tokeniser: Tokeniser, language: str) -> None:
        spelled, self._language = Spelled.of(base.phrases, tokeniser), language
        self._sequences = sequences = Phrases(spelled.tokens.offsets, spelled.keys)
        # For each sequence of words: its phrase in a text without a capital, and in one with.
        self._phrases = np.full((sequences.size + 1, 2), -1, np.int32)
        self._phrases[sequences.numbers[~base.cased]] = np.flatnonzero(~base.cased)[:, None]
        self._phrases[sequences.numbers[base.cased], 1] = np.flatnonzero(base.cased)
        self._words = Vocabulary(len(spelled.word_keys) + 1)
        self._words.add(spelled.word_keys)
        self._has_senses = np.diff(base.senses.indptr) > 0

    def find(self, texts: Spelled) -> Spans:
        """A phrase may be inflected if its last word is. Of matches of one length, that of the
        words as they are written wins."""
        offsets = texts.tokens.offsets
        found, lengths = np.full(offsets[-1], -1, np.int32), np.zeros(offsets[-1], np.int32)
        bases = texts.word_keys
        for keys in reversed(texts.base_words(self._language)):
            bases = np.where((keys != texts.word_keys) & (self._words.find(keys) >= 0), keys, bases)
        inflected, anywhere = bases[texts.tokens.words], np.ones(len(found), bool)
        for keys, may_end in (texts.keys, anywhere), (inflected, inflected != texts.keys):
            _, *matches = self._sequences.find(offsets, keys)
            kernels.keep_longest(*matches, self._phrases, texts.capitals, may_end, found, lengths)
        starts = kernels.leftmost(found, lengths)
        starts = starts[self._has_senses[found[starts]]]
        documents = arrays.rows_of(np.searchsorted(starts, offsets))
        return Spans(documents, starts, starts + lengths[starts], found[starts])

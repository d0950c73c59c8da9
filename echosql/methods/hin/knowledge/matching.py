"""Finds a knowledge base's phrases in text: the leftmost longest match, on the one tokeniser."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus.tokens import Tokeniser, Tokens, Vocabulary, Words, word_keys
from echosql.kernels import aliases as kernels
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.runtime import arrays
from echosql.types import Array

MOST_WORDS = 15
"""Enough for eight characters of a script without spaces, which gives pairs as well."""
CASED = np.uint64(0x2545F4914F6CDD1D)
STEP = np.uint64(0x9E3779B97F4A7C15)


def _extend(keys: Array, words: Array) -> Array:
    return (keys ^ (keys >> np.uint64(31))) * STEP + words


def phrase_keys(tokens: Tokens) -> Array:
    """A hash of each text's sequence of words."""
    sizes = np.diff(tokens.offsets)
    keys = np.zeros(len(sizes), np.uint64)
    for position in range(MOST_WORDS):
        rows = np.flatnonzero(sizes > position)
        keys[rows] = _extend(keys[rows], tokens.keys[tokens.words[tokens.offsets[rows] + position]])
    return keys


def capitals(texts: pa.Array, tokens: Tokens) -> Array:
    """Whether each token has a capital letter."""
    data = arrays.utf8(texts)[1]
    return kernels.capitalised(data, tokens.starts, tokens.ends, tokens.words, *tokens.spellings)


def singulars(words: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each word as if it were an English plural in -s, and as if in -es. Others stay the same."""
    without_es = pc.replace_substring_regex(words, r"([sxz]|ch|sh)es$", r"\1")
    return (
        pc.replace_substring_regex(words, r"([^s])s$", r"\1"),
        pc.replace_substring_regex(without_es, r"ies$", "y"),
    )


def forms(spellings: Words) -> list[Array]:
    """Each word's hash as it is written, and then as the singulars that it may have."""
    others = singulars(arrays.arrow_strings(*spellings))
    return [word_keys(spellings), *(word_keys(arrays.utf8(words)) for words in others)]


class _Index:
    """Maps hashes to numbers; where a hash repeats, to the greatest."""

    def __init__(self, keys: Array, numbers: Array) -> None:
        self._keys = Vocabulary(len(keys) + 1)
        places = self._keys.add(keys)
        self._numbers = np.full(self._keys.size + 1, -1)
        np.maximum.at(self._numbers, places, numbers)

    def find(self, keys: Array) -> Array:
        return self._numbers[self._keys.find(keys)]


class Matcher:
    """Safe across threads."""

    def __init__(self, kb: KnowledgeBase, tokeniser: Tokeniser) -> None:
        self._phrases, self._tokeniser = kb.phrases, tokeniser
        tokens = tokeniser.tokens(kb.phrases)
        sizes, numbers = np.diff(tokens.offsets), np.arange(len(kb.phrases))
        self._by_words = _Index(phrase_keys(tokens) ^ (CASED * kb.cased), numbers)
        self._by_spelling = _Index(word_keys(arrays.utf8(kb.phrases)), numbers)
        first_words = tokens.words[tokens.offsets[:-1][sizes > 1]]
        self._longest = _Index(tokens.keys[first_words], sizes[sizes > 1])
        # The last entry answers for -1, which is no match.
        self._has_senses = np.append(np.diff(kb.senses.indptr) > 0, False)

    def annotate(self, texts: pa.Array) -> pa.Array:
        """Each text's matches, sorted, so that what is stored keeps no word order."""
        tokens = self._tokeniser.tokens(texts)
        found = self._match(texts, tokens)
        places = np.flatnonzero(self._has_senses[found])
        offsets = np.searchsorted(places, tokens.offsets)
        ordered = np.sort((arrays.rows_of(offsets).astype(np.int64) << 32) | found[places])
        phrases = self._phrases.take(arrays.arrow(ordered.astype(np.int32)))
        return arrays.arrow_lists(offsets, phrases.cast(pa.large_string()))

    def number(self, annotations: pa.Array) -> tuple[Array, Array]:
        """The document and the phrase of each match that ``annotate`` wrote."""
        phrases = self._by_spelling.find(word_keys(arrays.utf8(annotations.flatten())))
        known = self._has_senses[phrases]
        return arrays.rows_of(arrays.list_offsets(annotations))[known], phrases[known]

    def _match(self, texts: pa.Array, tokens: Tokens) -> Array:
        """The phrase that starts at each token, or -1."""
        variants, words = forms(tokens.spellings), tokens.words
        lower = capital = np.full(len(tokens.keys), -1)
        for form in reversed(variants):
            plain, cased = self._by_words.find(form), self._by_words.find(form ^ CASED)
            lower = np.where(plain >= 0, plain, lower)
            capital = np.where(cased >= 0, cased, np.where(plain >= 0, plain, capital))
        found = np.where(capitals(texts, tokens), capital[words], lower[words])
        lengths = np.ones(len(words), np.int64)

        remaining = np.repeat(tokens.offsets[1:], np.diff(tokens.offsets)) - np.arange(len(words))
        reach = np.minimum(self._longest.find(tokens.keys)[words], remaining)
        starts, prefixes = np.arange(len(words)), tokens.keys[words]
        for length in range(2, min(reach.max(initial=0), MOST_WORDS) + 1):
            open_ended = reach[starts] >= length
            starts, prefixes = starts[open_ended], prefixes[open_ended]
            last = words[starts + length - 1]
            for form in reversed(variants):
                phrases = self._by_words.find(_extend(prefixes, form[last]))
                hits = np.flatnonzero(phrases >= 0)
                found[starts[hits]], lengths[starts[hits]] = phrases[hits], length
            prefixes = _extend(prefixes, tokens.keys[last])
        kernels.drop_overlaps(found, lengths)
        return found

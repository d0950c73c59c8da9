"""Reduces words to their dictionary forms, with simplemma."""

import os
import threading
from collections.abc import Iterable
from functools import cache

import numpy as np
lazy import py3langid
lazy import simplemma
lazy from simplemma.strategies import (
    DefaultDictionaryFactory,
    DefaultStrategy,
    DictionaryLookupStrategy,
    StreamDictionaryFactory,
)
lazy from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from echosql.corpus.tokens import Vocabulary, Words, take_words, word_keys
from echosql.runtime import arrays
from echosql.types import Array

OTHER_CODES = frozendict(no="nb", hr="hbs", sr="hbs", bs="hbs")
"""The languages that simplemma knows under another code than ISO 639-1's."""
LONGEST_ENDING = 3
LONGEST = 60
"""A word of more letters is its own lemma."""


_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def dictionary_for(language: str) -> str | None:
    """simplemma's code for a language tag such as ``en-GB``; None if it has no dictionary."""
    code = language.lower().replace("_", "-").partition("-")[0]
    code = OTHER_CODES.get(code, code)
    return code if code in SUPPORTED_LANGUAGES else None


def language_of(texts: Iterable[str]) -> str:
    """The ISO 639-1 code of the language that some texts are mostly in."""
    return str(py3langid.classify("\n".join(texts))[0])


@cache
def _lemmatiser(frugal: bool) -> tuple[simplemma.Lemmatizer, DictionaryLookupStrategy]:
    """The lemmatiser, which also guesses, and the bare dictionaries that it uses."""
    kept = len(SUPPORTED_LANGUAGES)  # Or a server of many languages would load one mid-request.
    factory = StreamDictionaryFactory() if frugal else DefaultDictionaryFactory(cache_max_size=kept)
    guessing = DefaultStrategy(dictionary_factory=factory)
    return simplemma.Lemmatizer(lemmatization_strategy=guessing), DictionaryLookupStrategy(factory)


class Lemmas:
    """The lemmas of one language, with those of a vocabulary worked out in advance.

    Word ``keys[i]`` has the lemma ``spelled[i]``. Only another word loads the dictionary.
    A ``frugal`` one gives the same lemmas at a quarter of the speed, where Finnish would otherwise
    take 430 MB.
    """

    def __init__(self, language: str, keys: Array, spelled: Words, frugal: bool) -> None:
        self.language, self.spelled, self.frugal = language, spelled, frugal
        self.known = Vocabulary(len(keys) + 1)
        self.known.add(keys)

    @staticmethod
    def empty(language: str, frugal: bool = False) -> Lemmas:
        """With no word worked out yet."""
        return Lemmas(language, np.zeros(0, np.uint64), arrays.utf8(arrays.strings([])), frugal)

    def including(self, words: Words) -> Lemmas:
        """The same, with these distinct words worked out too."""
        keys = word_keys(words)
        new = np.flatnonzero(self.known.find(keys) < 0)
        spelled = _joined(self.spelled, self._look_up(take_words(words, new)))
        return Lemmas(self.language, np.append(self.known.keys, keys[new]), spelled, self.frugal)

    def of(self, words: Words) -> Words:
        """Each word's lemma, in lower case."""
        numbers = self.known.find(word_keys(words))
        if (new := numbers < 0).all():
            return self._look_up(words)
        known = take_words(self.spelled, numbers[~new])
        if not new.any():
            return known
        both = _joined(known, self._look_up(take_words(words, np.flatnonzero(new))))
        return take_words(both, np.argsort(np.argsort(new, kind="stable")))

    def _look_up(self, words: Words) -> Words:
        spelled = arrays.arrow_strings(*words).to_pylist()
        with _loading:  # Or two threads would each load the dictionary.
            return arrays.utf8(arrays.strings([self._lemma(word) for word in spelled]))

    def _lemma(self, word: str) -> str:
        if not (2 < len(word) <= LONGEST and word.isalpha()):
            return word
        lemmatiser, dictionary = _lemmatiser(self.frugal)
        lemma = lemmatiser.lemmatize(word, self.language).casefold()
        # Of a compound that the dictionary lacks, simplemma may keep only the first part.
        cut_short = len(lemma) < len(word) - LONGEST_ENDING
        return word if cut_short and not dictionary.get_lemma(word, self.language) else lemma


def _joined(first: Words, second: Words) -> Words:
    return np.append(first[0], first[0][-1] + second[0][1:]), np.append(first[1], second[1])

"""Brings aliases and texts to one spelling, so that a mention survives the way it is written."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus.tokens import Tokeniser, Tokens, Words, word_keys
from echosql.formats.cells import matching, patched
from echosql.kernels import aliases as kernels
from echosql.learning.lemmas import Lemmas, dictionary_for
from echosql.runtime import arrays
from echosql.types import Array

DOT = "\N{MODIFIER LETTER VOICING}"
"""Joins the parts of a number or a date. It is a letter, so that they stay one token, and
one that the tokeniser need not compose."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY, _YEAR = r"(\d\d?)(?:st|nd|rd|th)?", r"(?:of |in )?(\d{4})\b"
_MONTH = rf"({'|'.join(MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?,?"
REWRITES = (
    (r"\b([A-Z])\.([A-Z])\.(?:([A-Z])\.)?(?:([A-Z])\.)?", r"\1\2\3\4"),
    (r"\b,(\d{3})\b", r"\1"),
    (rf"(?i)\b{_DAY}(?: of)?[ -]{_MONTH}[ -]{_YEAR}", rf"\3{DOT}\2{DOT}\1"),
    (rf"(?i)\b{_MONTH} (?:the )?{_DAY}(?:, ?| ){_YEAR}", rf"\3{DOT}\1{DOT}\2"),
    (r"\b(\d{4})[-/](\d\d?)[-/](\d\d?)\b", rf"\1{DOT}\2{DOT}\3"),
    (r"\b(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b", rf"\3{DOT}\2{DOT}\1"),
    (r"(\d)\.(\d)", rf"\1{DOT}\2"),
)
"""Initials lose their stops and thousands their commas; dates become year, month and day."""
REWRITTEN = r"[A-Z]\.[A-Z]\.|\d[,./-]\d|\d{4}"
"""A text without this needs none of the rewrites."""
NUMBER = re.compile(rf"(\d+)(?:{DOT}(\d*?)0*)?(?:st|nd|rd|th|[kcm]?m|k?g|ft)?")
PLAIN_LETTERS = str.maketrans(
    dict.fromkeys(map(chr, range(0x300, 0x370)))
    | {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i"}
)
IRREGULAR = frozendict(
    men="man", children="child", mice="mouse", feet="foot", teeth="tooth", lves="lf", ives="ife"
)
"""The ends of English plurals, and of their singulars."""
IRREGULAR_END = re.compile(f"({'|'.join(IRREGULAR)})$")
STEP = np.uint64(0x9E3779B97F4A7C15)


def _plain(word: str) -> str:
    """A word without accents, a number without unit or trailing zeros, or a date in figures."""
    if number := NUMBER.fullmatch(word):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    if word.count(DOT) == 2:
        parts = (
            str(MONTHS.index(part) + 1) if part in MONTHS else part for part in word.split(DOT)
        )
        return "-".join(part.zfill(2) for part in parts)
    return unicodedata.normalize("NFD", word).translate(PLAIN_LETTERS)


def _irregular_singular(word: str) -> str:
    return IRREGULAR_END.sub(lambda end: IRREGULAR[end[0]], word)


def singulars(words: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each word as if it were an English plural in -s, and as if in -es. Others stay the same."""
    plural = pc.ends_with(words, "s")
    return (
        _replaced(words, plural, (r"([^s])s$", r"\1")),
        _replaced(words, plural, (r"([sxz]|ch|sh)es$", r"\1"), (r"ies$", "y")),
    )


def _replaced(texts: pa.Array, wanted: pa.Array, *rewrites: tuple[str, str]) -> pa.Array:
    """With each pattern replaced in turn, in only the ``wanted`` texts, since that is slow."""
    if not wanted.true_count:
        return texts
    some = texts.filter(wanted)
    for pattern, replacement in rewrites:
        some = pc.replace_substring_regex(some, pattern, replacement)
    return pc.replace_with_mask(texts, wanted, some)


def _plain_words(spellings: Words) -> pa.Array:
    words = arrays.arrow_strings(*spellings)
    return patched(words, matching(words, r"[^\x00-\x7f]|^\d+[a-z]"), _plain)


@dataclass(frozen=True)
class Spelled:
    """Texts as tokens whose words have a plain spelling."""

    tokens: Tokens
    words: pa.Array
    """The plain spelling of each of the tokens' distinct words."""

    @staticmethod
    def of(texts: arrays.Column, tokeniser: Tokeniser) -> Spelled:
        given = arrays.arrow_strings(*arrays.utf8(texts))
        wanted = pc.match_substring_regex(given, REWRITTEN)
        tokens = tokeniser.tokens(_replaced(given, wanted, *REWRITES))
        return Spelled(tokens, _plain_words(tokens.spellings))

    @cached_property
    def word_keys(self) -> Array:
        """uint64: the hash of each distinct word's plain spelling."""
        return word_keys(arrays.utf8(self.words))

    @cached_property
    def keys(self) -> Array:
        """The same for each token."""
        keys: Array = self.word_keys[self.tokens.words]
        return keys

    @cached_property
    def data(self) -> Array:
        """The bytes that the tokens' spans index."""
        return arrays.utf8(self.tokens.texts)[1]

    @cached_property
    def capitals(self) -> Array:
        """Whether each token has a capital letter."""
        tokens = self.tokens
        found: Array = kernels.capitalised(
            self.data, tokens.starts, tokens.ends, tokens.words, *tokens.spellings
        )
        return found

    def base_words(self, language: str) -> list[Array]:
        """Hashes of what else each distinct word may stand for: its lemma in another language, its
        English singulars, or the same date with day and month changed over."""
        without_s, others = singulars(self.words)
        others = patched(others, matching(others, IRREGULAR_END.pattern), _irregular_singular)
        dates = pc.match_substring(others, "-")
        bases = [without_s, _replaced(others, dates, (r"-(..)-(..)$", r"-\2-\1"))]
        if language not in ("", "en") and (dictionary := dictionary_for(language)):
            lemmas = Lemmas.empty(dictionary).of(self.tokens.spellings)
            bases.insert(0, _plain_words(lemmas))
        return [word_keys(arrays.utf8(words)) for words in bases if not words.equals(self.words)]


def extended(keys: Array, words: Array) -> Array:
    """The hashes of sequences, from their hashes without the last word, and that word's."""
    longer: Array = (keys ^ (keys >> np.uint64(31))) * STEP + words
    return longer


def span_keys(keys: Array, starts: Array, lengths: Array) -> Array:
    """A hash of each span of tokens, from the tokens' ``keys``; 0 for an empty span."""
    hashes, rows = np.zeros(len(starts), np.uint64), np.arange(len(starts))
    for position in range(lengths.max(initial=0)):
        rows = rows[lengths[rows] > position]
        hashes[rows] = extended(hashes[rows], keys[starts[rows] + position])
    return hashes

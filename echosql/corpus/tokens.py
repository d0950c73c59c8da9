"""From text or numbered features to terms: the one tokeniser, and the vocabulary look-up."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from echosql.errors import damaged
from echosql.formats.cells import MAY_COMPOSE, matching, patched
from echosql.kernels import tokens as kernels
from echosql.runtime import arrays
from echosql.types import Array, Block, Documents

type Words = tuple[Array, Array]
"""Strings as offsets and UTF-8 bytes."""

LAST_CHARACTER = 0x10FFFF
LAST_ASCII = 0x7F
FIRST_COMPOSING_BYTE = 0xCC
"""Characters from U+0300 on begin with this or more, and only they change in composing."""
KINDS = frozendict(
    letter=0,
    unspaced=kernels.UNSPACED,
    widened=kernels.UNSPACED,
    symbol=kernels.SYMBOL,
    sign=kernels.SIGN,
    ignored=kernels.IGNORED,
)
MOST_GROWTH = 6
"""How many bytes the words of a text may take, folded, for each of its own."""


def word_keys(words: Words, start: int = 0, stop: int = 2**31, least: int = 0) -> Array:
    """A hash of ``word[start:stop]`` for each word; 0 for those under ``least`` characters."""
    keys = np.empty(len(words[0]) - 1, np.uint64)
    kernels.hash_slices(*words, start, stop, least, keys)
    return keys


def take_words(words: Words, chosen: Array) -> Words:
    """Some of the words."""
    offsets, positions = arrays.gather(words[0], chosen)
    return offsets, words[1][positions]


def canonical_order(keys: Array, frequencies: Array) -> Array:
    """The terms that occur, commonest first and then by hash, so that no document shows."""
    order = np.argsort(keys)
    order = order[frequencies[order] > 0]
    return order[np.argsort(-frequencies[order], kind="stable")]


class Vocabulary:
    """Numbers 64-bit keys in order of first appearance."""

    def __init__(self, capacity: int = 16) -> None:
        self.size = 0
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        self._known = np.empty(capacity, np.uint64)
        self._slots = np.empty(2 << capacity.bit_length(), np.int32)
        self._slots.fill(-1)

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


NO_WORDS = Vocabulary()


class Tokens(NamedTuple):
    """Texts as sequences of words, which are numbered within this batch."""

    offsets: Array
    """Text i has tokens ``offsets[i]:offsets[i + 1]``."""
    words: Array
    starts: Array
    """Each token's span in the bytes of ``texts``, as ``arrays.utf8`` gives them."""
    ends: Array
    first_line: Array
    """How many of a text's tokens are in its first line; 0 if no others follow."""
    keys: Array
    """Each word's hash."""
    spellings: Words
    """Each word, folded."""
    texts: pa.Array | None = None
    """The texts as they were split: composed, so not always the bytes that were given."""


class Tokeniser:
    """Splits texts into terms, by the rules of one model. Safe across threads.

    A word is a run of letters, marks and digits, with case and compatibility forms folded. Scripts
    without spaces give each character and each adjacent pair, and an emoji is a word. The macro
    ``tokens`` in ``sql/public/corpus.sql`` does the same.
    """

    def __init__(self, characters: pa.Table) -> None:
        """``characters`` holds the rows of ``stored_characters``, which are checked here."""
        first, last, shift = (
            arrays.flat(characters[name], np.int64) for name in ("first", "last", "shift")
        )
        for bound in (first, last, last - first, first + shift - 1, last + shift):
            arrays.within(bound, LAST_CHARACTER, "characters")
        sizes = last - first + 1
        arrays.within(sizes.sum(), LAST_CHARACTER, "characters")
        kind = arrays.whole(characters["kind"]).dictionary_encode()
        names, kinds = kind.dictionary.to_pylist(), arrays.flat(kind.indices, np.int32)
        flags = np.array([KINDS.get(name, -1) for name in names], np.int64)[kinds]
        spellings = arrays.whole(characters["spelling"])
        lengths = np.diff(arrays.utf8(spellings)[0])
        # The kernels' buffers are sized on these bounds.
        grows = (lengths > 0) | (flags == kernels.UNSPACED) | (last + shift > LAST_ASCII)
        expands_wrongly = (lengths > 0) & (flags != 0) & (flags != kernels.SYMBOL)
        too_long = (lengths > 2 * MOST_GROWTH) | (grows & (first <= LAST_ASCII))
        if (too_long | expands_wrongly | (flags < 0)).any():
            raise damaged("its characters are out of range")

        points = np.repeat(first - arrays.offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())
        self._table = np.zeros(last.max(initial=0) + 2, np.int32)
        self._table[points] = points + np.repeat(shift + flags, sizes)
        self._table[self._table >= kernels.IGNORED] = kernels.IGNORED
        expanded, letters = np.flatnonzero(lengths), ""
        for row, spelling in zip(
            expanded, spellings.take(arrays.arrow(expanded)).to_pylist(), strict=True
        ):
            self._table[first[row] : last[row] + 1] = flags[row] | kernels.EXPANDED | len(letters)
            letters += spelling + "\0"
        self._expansions = np.frombuffer(bytearray(letters.encode("utf-32-le")), np.int32)
        narrow = points[np.repeat(np.array([name == "widened" for name in names])[kinds], sizes)]
        self._widened = {int(at): int(self._table[at]) & kernels.CHARACTER for at in narrow}
        self._narrow = f"[{re.escape(''.join(map(chr, self._widened)))}]"

    def compose(self, text: str) -> str:
        """A text as it is split: half-width kana widened, and accents joined to their letters."""
        if self._widened and re.search(self._narrow, text):
            text = text.translate(self._widened)
        return unicodedata.normalize("NFC", text)

    def composed(self, texts: arrays.Column) -> pa.Array:
        """As ``compose``, for a column."""
        texts = arrays.whole(texts).cast(pa.large_string())
        offsets, data = arrays.utf8(texts)
        if data.max(initial=0) < FIRST_COMPOSING_BYTE:
            return texts
        mask = np.diff(offsets) > 0
        mask[mask] = np.maximum.reduceat(data, offsets[:-1][mask]) >= FIRST_COMPOSING_BYTE
        pattern = f"{MAY_COMPOSE}|{self._narrow}" if self._widened else MAY_COMPOSE
        mask[mask] = matching(texts.filter(arrays.arrow(mask)), pattern)
        return patched(texts, mask, self.compose)

    def tokens(self, texts: arrays.Column) -> Tokens:
        """Every token, in order, with its place in the composed text."""
        texts = self.composed(texts)
        return self._split(arrays.utf8(texts), NO_WORDS)[0]._replace(texts=texts)

    def _split(self, texts: Words, known: Vocabulary) -> tuple[Tokens, Array]:
        """Tokens that spell only the words not known, and each word's number among the terms."""
        text_offsets, data = texts
        offsets = np.zeros(len(text_offsets), np.int64)
        first_line = np.empty(len(text_offsets) - 1, np.int32)
        keys = np.empty(len(data), np.uint64)
        starts, ends = np.empty(len(data), np.uint32), np.empty(len(data), np.uint32)
        rules = self._table, self._expansions
        n = kernels.scan(text_offsets, data, *rules, offsets, first_line, keys, starts, ends)
        seen = Vocabulary(min(n + 1, 120_000))
        words, keys = seen.add(keys[:n]), seen.keys
        numbers = known.find(keys)
        bounds = np.empty(len(keys) + 1, np.int64)
        letters = np.empty(MOST_GROWTH * len(data), np.uint8)
        unknown, size = kernels.spell(
            data, *rules, words, starts, ends, numbers, known.size, bounds, letters
        )
        spellings = (bounds[: unknown + 1], letters[:size].copy())
        return Tokens(offsets, words, starts[:n], ends[:n], first_line, keys, spellings), numbers

    def count(self, documents: Documents) -> tuple[Block, Array]:
        """A block whose terms are all ``unknown`` so far, and the hashes of those words."""
        if "indices" in documents.schema.names:
            return _count_features(documents)
        has_text = "text" in documents.schema.names
        return self.count_texts(documents["text"] if has_text else pa.nulls(len(documents)))

    def count_texts(self, texts: arrays.Column) -> tuple[Block, Array]:
        """As ``count``, for bare texts."""
        return self.count_known(arrays.utf8(self.composed(texts)), NO_WORDS)

    def count_known(
        self, texts: Words, known: Vocabulary, /, **columns: Any
    ) -> tuple[Block, Array]:
        """Composed texts in the terms of a vocabulary, and the hashes of all their words.

        ``columns`` are further fields of the block.
        """
        found, numbers = self._split(texts, known)
        size, most = len(found.first_line), len(found.words)
        offsets, place = np.empty(size + 1, np.int64), np.empty(len(numbers), np.int64)
        terms, counts = np.empty(most, np.int32), np.empty(most, np.float32)
        lengths, heads = np.empty(size), np.empty(size, np.int32)
        outputs = (offsets, terms, counts, lengths, heads)
        n = kernels.count(found.offsets, found.words, found.first_line, numbers, place, *outputs)
        parts = offsets, terms[:n], counts[:n], lengths, heads, *_no_classes(size)
        return Block(
            *parts, found.spellings, tokens=(found.offsets, found.words), **columns
        ), found.keys


def _count_features(documents: Documents) -> tuple[Block, Array]:
    """A numbered feature is the term that spells its number."""
    offsets, indices = arrays.lists(documents.column("indices"), np.int64)
    _, values = arrays.lists(documents.column("values"), np.float32)
    encoded = arrays.arrow(indices).dictionary_encode()
    words = arrays.utf8(encoded.dictionary.cast(pa.large_string()))
    lengths = np.bincount(arrays.rows_of(offsets), values, len(documents)).astype(np.float64)
    terms = arrays.flat(encoded.indices, np.int32)
    heads = np.zeros(len(documents), np.int32)
    block = Block(offsets, terms, values, lengths, heads, *_no_classes(len(heads)), words)
    return block, word_keys(words)


def _no_classes(size: int) -> tuple[Array, Array]:
    return np.zeros(size + 1, np.int64), np.zeros(0, np.int32)

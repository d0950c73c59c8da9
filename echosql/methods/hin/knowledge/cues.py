"""Cues, which are the features of the lexicon's regressions: a name at a place, with a value.

A cue goes by a hash, and is spelled out only when a lexicon is stored.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus.tokens import word_keys
from echosql.formats.cells import constant
from echosql.kernels import facts as kernels
from echosql.methods.hin.knowledge.spelling import Spelled, span_keys
from echosql.runtime import arrays
from echosql.types import Array

STEM = 5
"""The letters that count of a word, so that "located" is a cue to the relation "location"."""


class Names(NamedTuple):
    """A sequence of strings, such as the stems of a text's tokens."""

    keys: Array
    """uint64: the hash of each one's words."""
    spell: Callable[[Array], pa.Array]
    """Gives the strings at some positions."""

    @staticmethod
    def of(strings: arrays.Column) -> Names:
        whole = arrays.whole(strings).cast(pa.large_string())
        words = pc.split_pattern(whole, " ")
        offsets, each = arrays.list_offsets(words), word_keys(arrays.utf8(words.flatten()), least=1)
        keys = span_keys(each, offsets[:-1], np.diff(offsets))
        return Names(keys, lambda positions: whole.take(arrays.arrow(positions)))

    @staticmethod
    def stems(texts: Spelled) -> Names:
        """The stem of each token."""
        words, spellings = texts.tokens.words, arrays.utf8(texts.words)
        keys = word_keys(spellings, stop=STEM, least=1)
        first = np.append(spellings[1], np.uint8(0))[spellings[0][:-1]]
        keys[(first >= ord("0")) & (first <= ord("9"))] = fixed("0").keys[0]
        return Names(keys[words], lambda at: stems(texts.words.take(arrays.arrow(words[at]))))

    @staticmethod
    def phrases(texts: Spelled, starts: Array, stops: Array) -> Names:
        """The words of each span of tokens."""

        def spell(spans: Array) -> pa.Array:
            offsets, tokens = positions(starts[spans], stops[spans])
            words = texts.words.take(arrays.arrow(texts.tokens.words[tokens]))
            return pc.binary_join(arrays.arrow_lists(offsets, words), constant(" "))

        return Names(span_keys(texts.keys, starts, stops - starts), spell)

    def take(self, chosen: Array) -> Names:
        return Names(self.keys[chosen], lambda positions: self.spell(chosen[positions]))


@cache
def fixed(name: str) -> Names:
    """One name that the code itself gives, hashed once."""
    return Names.of(arrays.strings([name]))


def stems(words: pa.Array) -> pa.Array:
    """The first letters of each word, or 0 for a number."""
    return pc.replace_substring_regex(pc.utf8_slice_codeunits(words, 0, STEM), r"^\d.*", "0")


def positions(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The offsets of some spans put end to end, and every position in them."""
    offsets = arrays.offsets_of(stops - starts)
    return offsets, np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])


class Cues(NamedTuple):
    """One kind of cue for some examples, of which example i has ``names[starts[i]:stops[i]]``."""

    place: str
    """Where they are found, such as "near the tail"."""
    names: Names
    starts: Array
    stops: Array
    value: float | Array = 1.0
    """That of every cue, or of each example's."""

    @staticmethod
    def one_each(place: str, names: Names, chosen: Array, value: float = 1.0) -> Cues:
        chosen = chosen.astype(np.int64, copy=False)
        return Cues(place, names, chosen, chosen + 1, value)

    @property
    def place_key(self) -> np.uint64:
        """A cue's hash is the sum of its place's and its name's."""
        key: np.uint64 = fixed(self.place).keys[0]
        return key


def listed(kinds: list[Cues]) -> tuple[Array, Array, Array]:
    """Each example's cues of all kinds: offsets, keys and float32 values."""
    offsets = arrays.offsets_of(reduce(np.add, (kind.stops - kind.starts for kind in kinds)))
    keys, values = np.empty(offsets[-1], np.uint64), np.empty(offsets[-1], np.float32)
    ends, worth = offsets[:-1].copy(), np.empty(len(offsets) - 1, np.float32)
    for kind in kinds:
        worth[:] = kind.value
        spans = kind.names.keys, kind.starts, kind.stops
        kernels.append_cues(kind.place_key, *spans, worth, ends, keys, values)
    return offsets, keys, values

"""Pairs of nearby mentions, and the cues that tell whether and how a text relates the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echosql.corpus.tokens import Vocabulary
from echosql.methods.hin.knowledge.cues import Cues, Names, fixed
from echosql.methods.hin.knowledge.graph import Graph, pair_hashes
from echosql.methods.hin.knowledge.grounding import Passage
from echosql.methods.hin.knowledge.spelling import Spelled
from echosql.runtime import arrays
from echosql.types import Array

NEAR_MENTIONS = 5
OPENING_TOKENS = 80
"""So far into a text, a pronoun may stand for the first entity that it mentions."""
WORDS_BEFORE, WORDS_AFTER = 5, 4
FIGURES = Names.of(arrays.strings([str(code) for code in range(5000)]))
"""Each combination of a place's figures is one cue, named by their digits."""

type Stretches = tuple[Array, Array]
"""For each of some stretches of tokens, its first token and the one after its last."""


@dataclass(frozen=True)
class Contexts:
    """The words round each of some mentions, up to the next mention or the sentence's end."""

    texts: Spelled
    before: Stretches
    after: Stretches

    @cached_property
    def stems(self) -> Names:
        return Names.stems(self.texts)

    def words_before(self, mentions: Array, most: int = WORDS_BEFORE) -> Stretches:
        starts, stops = self.before[0][mentions], self.before[1][mentions]
        return np.maximum(starts, stops - most), stops

    def words_after(self, mentions: Array, most: int = WORDS_AFTER) -> Stretches:
        starts, stops = self.after[0][mentions], self.after[1][mentions]
        return starts, np.minimum(stops, starts + most)

    def phrases(self, mentions: Array) -> Names:
        """The words that lead up to each mention."""
        return Names.phrases(self.texts, self.before[0][mentions], self.before[1][mentions])


@dataclass(frozen=True)
class Pairs:
    """Candidate facts: two mentions each, by their numbers, of which the first comes earlier."""

    contexts: Contexts
    entities: Array
    """Each mention's entity."""
    first: Array
    second: Array

    def only(self, kept: Array | slice) -> Pairs:
        return Pairs(self.contexts, self.entities, self.first[kept], self.second[kept])

    @property
    def ends(self) -> tuple[Array, Array]:
        """The two mentions' entities."""
        return self.entities[self.first], self.entities[self.second]

    @cached_property
    def _phrases(self) -> Names:
        return self.contexts.phrases(self.second)

    def relation_cues(self, graph: Graph, head_first: bool, linked: bool) -> list[Cues]:
        """The cues to which relation holds, if the first mention is its head; or its tail.

        For pairs that the base has ``linked``, their own triples are no cue.
        """
        head, tail = (self.first, self.second) if head_first else (self.second, self.first)
        contexts, order = self.contexts, "head first" if head_first else "tail first"
        before, after = contexts.words_before(tail), contexts.words_after(tail)
        heads, tails, stems = self.entities[head], self.entities[tail], contexts.stems
        return [
            Cues("near the tail", stems, *before),
            Cues("near the tail", stems, *after),
            Cues("before the tail", stems, *contexts.words_before(tail, 3), 0.7),
            Cues(f"inside, {order}", stems, *(before if head_first else after), 0.7),
            Cues("near the head", stems, *contexts.words_before(head), 0.4),
            Cues("near the head", stems, *contexts.words_after(head), 0.4),
            Cues.one_each(f"between, {order}", self._phrases, np.arange(len(head)), 0.7),
            Cues.one_each("order", fixed(order), np.zeros_like(head)),
            *graph.kinds("head", heads, tails if linked else None),
            *graph.kinds("tail", tails, heads if linked else None),
        ]


def _sentence_starts(texts: Spelled) -> Array:
    """The tokens at which sentences start, and then the number of tokens."""
    tokens = texts.tokens
    begins = np.zeros(len(tokens.words) + 1, bool)
    begins[tokens.offsets] = True
    capitals = np.flatnonzero(texts.capitals[1:])
    following = texts.data.take(tokens.ends[capitals], mode="clip")
    stopped = (following == ord(".")) | (following == ord("!")) | (following == ord("?"))
    begins[capitals[stopped] + 1] = True
    return np.flatnonzero(begins)


def _code(digits: Sequence[Array]) -> Array:
    """The numbers that have these decimal digits."""
    code = digits[0].astype(np.int64)
    for digit in digits[1:]:
        code = 10 * code + digit
    return code


class Layout:
    """Where the mentions of some texts stand, and which pairs of them might be facts."""

    def __init__(self, passage: Passage, graph: Graph) -> None:
        texts, (documents, starts, stops, _) = passage.texts, passage.spans
        entities, bounds = passage.entities, _sentence_starts(texts)
        sentence_of = arrays.rows_of(bounds)
        self.documents, self._sentences = documents, sentence_of[starts]
        earliest = np.maximum(starts - WORDS_BEFORE, bounds[self._sentences])
        latest = bounds[sentence_of[stops - 1] + 1]
        earliest[1:] = np.maximum(earliest[1:], stops[:-1])
        latest[:-1] = np.minimum(latest[:-1], starts[1:])
        contexts = Contexts(texts, (earliest, starts), (stops, latest))

        self._sizes = np.bincount(documents)
        self._openers = openers = arrays.offsets_of(self._sizes)[documents]
        ranks = np.arange(len(starts)) - openers
        near = [np.flatnonzero(ranks >= gap) for gap in range(1, NEAR_MENTIONS + 1)]
        far = np.flatnonzero((ranks > NEAR_MENTIONS) & (starts - starts[openers] <= OPENING_TOKENS))
        first = np.concatenate([*(some - gap for gap, some in enumerate(near, 1)), openers[far]])
        second = np.concatenate([*near, far])
        differ = np.flatnonzero(entities[first] != entities[second])
        self.pairs = Pairs(contexts, entities, first, second).only(differ)
        """Those of adjacent mentions first, and so on outwards."""
        self.links = graph.link_numbers(*self.pairs.ends)
        """Each pair's row in the graph's links, or -1."""
        self.nodes = Vocabulary(len(starts) + 1).add(pair_hashes(documents, entities))
        """For each mention, a number that the mentions of one entity in one document share."""

    def ends(self, rows: Array) -> tuple[Array, Array]:
        """The nodes of some of the pairs."""
        return self.nodes[self.pairs.first[rows]], self.nodes[self.pairs.second[rows]]

    def _neighbours(self, rows: Array) -> tuple[Array, Array]:
        """For each end of some pairs, the other entities that the base links it to nearby, as a
        set of 64 bits. In a text of more entities, some share a bit."""
        bits = np.uint64(1) << (np.arange(len(self.nodes), dtype=np.uint64) & np.uint64(63))
        sets, (ones, others) = np.zeros_like(bits), self.ends(np.flatnonzero(self.links >= 0))
        np.bitwise_or.at(sets, ones, bits[others])
        np.bitwise_or.at(sets, others, bits[ones])
        ones, others = self.ends(rows)
        return sets[ones] & ~bits[others], sets[others] & ~bits[ones]

    def relatedness_cues(self, rows: Array) -> list[Cues]:
        """The cues to whether some of the pairs are related at all.

        None names an entity, and none counts the pair's own link, so what is learned from the
        pairs that the base links carries over to those that it should link.
        """
        first, second = self.pairs.first[rows], self.pairs.second[rows]
        contexts, sentences = self.pairs.contexts, self._sentences
        same, adjacent = sentences[first] == sentences[second], second - first == 1
        leads, (one, other) = np.diff(sentences, prepend=-1) > 0, self._neighbours(rows)
        figures: dict[str, Sequence[Array]] = {
            "distance": (np.minimum(second - first, 4), same, first == self._openers[first]),
            "sentences": (leads[first], leads[second], same, adjacent),
            "other links": [np.minimum(np.bitwise_count(end), 2) for end in (one, other)],
            "common neighbour": (one & other > 0,),
            "mentions": (np.minimum(self._sizes[self.documents[first]], 6),),
        }
        sides = {
            "before the second": contexts.words_before(second, 3),
            "after the first": contexts.words_after(first, 2),
        }
        return [
            Cues.one_each(place, FIGURES, _code(digits)) for place, digits in figures.items()
        ] + [
            Cues(f"{side}, {how}", contexts.stems, starts, np.where(which, stops, starts))
            for side, (starts, stops) in sides.items()
            for how, which in (("adjacent", adjacent), ("apart", ~adjacent))
        ]

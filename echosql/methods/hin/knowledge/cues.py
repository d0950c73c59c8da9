"""Pairs of nearby mentions, and the cues that tell whether and how a text relates the two."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array, hstack

from echosql.corpus.tokens import Vocabulary
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.knowledge.grounding import Passage
from echosql.methods.hin.knowledge.spelling import Spelled, extended
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

NEAR_MENTIONS = 5
OPENING_TOKENS = 80
"""So far into a text, a pronoun may stand for the first entity that it mentions."""
WORDS_BEFORE, WORDS_AFTER = 5, 4
MOST_KINDS = 8
"""Of an entity's roles, and of its types. A hub has hundreds, which say little."""
STEM = 5
"""The letters that count of a word, so that "located" is a cue to the relation "location"."""


class Cues(NamedTuple):
    """One kind of cue, for some examples."""

    place: str
    """Where they are found, such as "near the tail"."""
    names: pa.Array
    values: csr_array
    """examples × names"""


class Graph:
    """What a knowledge base says of entities, and of pairs of them.

    With R relations, a *role* is r for the head of relation r, and R + r for its tail.
    """

    def __init__(self, base: KnowledgeBase, store: Store) -> None:
        self.base, self.n_relations = base, len(base.relations)
        entities = tables.numbered(store, "stored_entities", "entity_id", "entity_id, name")
        self._names = entities["name"]
        types = tables.numbered(store, "stored_types", "type_id")["type"].to_pylist()
        roles = [f"{end} of {name}" for end in ("head", "tail") for name in base.relations]
        self._kind_names = arrays.strings(roles + types)
        heads, relations, tails = base.triples
        ones, others = np.r_[heads, tails], np.r_[tails, heads]
        roles_had, count = np.r_[relations, self.n_relations + relations], np.ones(len(ones))
        self._pairs = Vocabulary(len(ones) + 1)
        pairs = self._pairs.add(self._keys(ones, others))
        self._links = tables.entries(pairs, roles_had, count, (self._pairs.size + 1, len(roles)))
        self._roles = tables.entries(ones, roles_had, count, (base.n_entities, len(roles)))
        self._main_roles, self._main_types = _greatest(self._roles), _greatest(base.types)

    @staticmethod
    def _keys(ones: Array, others: Array) -> Array:
        """A hash of each pair of entities."""
        keys = extended(tables.pair_keys(ones, others).view(np.uint64), np.zeros(1, np.uint64))
        mixed: Array = keys ^ (keys >> np.uint64(32))
        return mixed

    def linked(self, ones: Array, others: Array) -> Array:
        """Whether a triple joins each pair of entities, either way."""
        return self._pairs.find(self._keys(ones, others)) >= 0

    def links(self, ones: Array, others: Array) -> csr_array:
        """pairs × roles: those that the first entity has towards the other."""
        return self._links[self._pairs.find(self._keys(ones, others))]

    @cached_property
    def _allowed(self) -> tuple[csr_array, Array]:
        domains = self.base.types[:, : len(self.base.domains)]
        allowed = (domains.T @ self._roles).toarray() > 0
        allowed[np.array(self.base.domains) == "entity"] = True
        return domains, allowed

    def may_have(self, entities: Array) -> Array:
        """entities × roles: whether the base gives that role to any entity of the same domain.
        An entity without a type may have any."""
        domains, allowed = self._allowed
        found: Array = domains[entities] @ allowed > 0
        return found

    def kinds(self, end: str, entities: Array, others: Array) -> list[Cues]:
        """What each entity is: its types, its roles towards any but the other, and its name's
        first word, last word and pattern of digits."""
        roles = (self._main_roles[entities] - self.links(entities, others)) > 0
        kinds = hstack([roles, self._main_types[entities]], "csr", np.float32)
        kinds = diags_array(np.diff(kinds.indptr).clip(1) ** -0.25) @ kinds
        distinct, places = np.unique(entities, return_inverse=True)
        names = pc.utf8_lower(arrays.whole(self._names.take(arrays.arrow(distinct))))
        first, last = (
            stems(pc.replace_substring_regex(names, rest, ""))
            for rest in (r"(?s)[\s,(].*", r"(?s)^.*[\s(]|\)$")
        )
        shape = pc.replace_substring_regex(names, r"[^\d.-]+", "a")
        shape = pc.utf8_slice_codeunits(pc.replace_substring_regex(shape, r"\d", "0"), 0, 10)
        return [
            Cues(f"{end}'s type", self._kind_names, csr_array(kinds)),
            one_each(f"{end}'s name", first, places, 0.7),
            one_each(f"{end}'s name", last, places, 0.7),
            one_each(f"{end}'s shape", shape, places),
        ]


def _greatest(matrix: csr_array) -> csr_array:
    """A matrix with only the ``MOST_KINDS`` greatest entries of each row."""
    rows = arrays.rows_of(matrix.indptr)
    order = np.argsort(tables.pair_keys(rows, 2**30 - matrix.data.astype(np.int64)), kind="stable")
    kept = order[np.arange(len(rows)) - matrix.indptr[rows] < MOST_KINDS]
    return tables.entries(rows[kept], matrix.indices[kept], matrix.data[kept], matrix.shape)


def stems(words: pa.Array) -> pa.Array:
    """The first letters of each word, or 0 for a number."""
    return pc.replace_substring_regex(pc.utf8_slice_codeunits(words, 0, STEM), r"^\d.*", "0")


def one_each(place: str, names: pa.Array, chosen: Array, value: float = 1.0) -> Cues:
    """Cues of which each example has one: that of its number in ``chosen``."""
    offsets, values = np.arange(len(chosen) + 1), np.full(len(chosen), value)
    return Cues(place, names, tables.sparse(offsets, chosen, values, len(names)))


@dataclass(frozen=True)
class Contexts:
    """The words round each of some mentions, up to the next mention or the sentence's end."""

    spellings: pa.Array
    """Of the distinct words."""
    words: Array
    """Each token's word."""
    before: tuple[Array, Array]
    """For each mention, the first token of its context and the one after the last."""
    after: tuple[Array, Array]

    @cached_property
    def stems(self) -> pa.Array:
        return stems(self.spellings)

    def _lists(self, starts: Array, stops: Array) -> tuple[Array, Array]:
        """The words of some spans of tokens, as offsets and numbers."""
        offsets = arrays.offsets_of(stops - starts)
        tokens = np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
        return offsets, self.words[tokens]

    def _matrix(self, starts: Array, stops: Array) -> csr_array:
        offsets, words = self._lists(starts, stops)
        return tables.sparse(offsets, words, np.ones(len(words)), len(self.spellings))

    def words_before(self, mentions: Array, most: int = WORDS_BEFORE) -> csr_array:
        """mentions × words"""
        starts, stops = (bound[mentions] for bound in self.before)
        return self._matrix(np.maximum(starts, stops - most), stops)

    def words_after(self, mentions: Array, most: int = WORDS_AFTER) -> csr_array:
        """mentions × words"""
        starts, stops = (bound[mentions] for bound in self.after)
        return self._matrix(starts, np.minimum(stops, starts + most))

    def phrases(self, mentions: Array) -> pa.Array:
        """The words that lead up to each mention, as one string."""
        offsets, words = self._lists(*(bound[mentions] for bound in self.before))
        lists = arrays.arrow_lists(offsets, self.spellings.take(arrays.arrow(words)))
        return pc.binary_join(lists, arrays.strings([" "])[0])


@dataclass(frozen=True)
class Pairs:
    """Candidate facts: two mentions each, by their numbers, of which the first comes earlier."""

    contexts: Contexts
    entities: Array
    """Each mention's entity."""
    first: Array
    second: Array

    def only(self, kept: Array) -> Pairs:
        return Pairs(self.contexts, self.entities, self.first[kept], self.second[kept])

    @property
    def ends(self) -> tuple[Array, Array]:
        """The two mentions' entities."""
        return self.entities[self.first], self.entities[self.second]

    def relation_cues(self, graph: Graph, head_first: bool) -> list[Cues]:
        """The cues to which relation holds, if the first mention is its head; or its tail."""
        head, tail = (self.first, self.second) if head_first else (self.second, self.first)
        contexts, order = self.contexts, "head first" if head_first else "tail first"
        before, after = contexts.words_before(tail), contexts.words_after(tail)
        round_head = contexts.words_before(head) + contexts.words_after(head)
        heads, tails = self.entities[head], self.entities[tail]
        return [
            one_each(f"between, {order}", contexts.phrases(self.second), np.arange(len(head)), 0.7),
            Cues("near the tail", contexts.stems, before + after),
            Cues("before the tail", contexts.stems, 0.7 * contexts.words_before(tail, 3)),
            Cues(f"inside, {order}", contexts.stems, 0.7 * (before if head_first else after)),
            Cues("near the head", contexts.stems, 0.4 * round_head),
            one_each("order", arrays.strings([order]), np.zeros(len(head), np.int32)),
            *graph.kinds("head", heads, tails),
            *graph.kinds("tail", tails, heads),
        ]


def _sentences(texts: Spelled) -> tuple[Array, Array]:
    """The tokens at which sentences start, with the end of the last; and each token's sentence."""
    tokens = texts.tokens
    begins = np.zeros(len(tokens.words) + 1, bool)
    begins[tokens.offsets] = True
    following = np.append(texts.data, np.uint8(0))[tokens.ends[:-1]]
    begins[1:-1] |= np.isin(following, list(b".!?")) & texts.capitals[1:]
    return np.flatnonzero(begins), np.cumsum(begins) - 1


class Layout:
    """Where the mentions of some texts stand, and which pairs of them might be facts."""

    def __init__(self, passage: Passage, graph: Graph) -> None:
        texts, (documents, starts, stops, _) = passage.texts, passage.spans
        tokens, entities = texts.tokens, passage.entities
        bounds, sentence_of = _sentences(texts)
        self.documents, self._sentences = documents, sentence_of[starts]
        earliest = np.maximum(np.r_[0, stops[:-1]][: len(starts)], bounds[self._sentences])
        latest = np.minimum(np.r_[starts[1:], len(sentence_of)], bounds[sentence_of[stops - 1] + 1])
        before = np.maximum(earliest, starts - WORDS_BEFORE), starts
        contexts = Contexts(texts.words, tokens.words, before, (stops, latest[: len(starts)]))

        numbers = np.arange(len(starts))
        self._openers = openers = documents.searchsorted(documents)
        near = [np.flatnonzero(numbers - gap >= openers) for gap in range(1, NEAR_MENTIONS + 1)]
        far = np.flatnonzero(
            (numbers - openers > NEAR_MENTIONS) & (starts - starts[openers] <= OPENING_TOKENS)
        )
        first = np.concatenate([*(some - gap for gap, some in enumerate(near, 1)), openers[far]])
        second = np.concatenate([*near, far])
        differ = entities[first] != entities[second]
        self.pairs = Pairs(contexts, entities, first, second).only(differ)
        """Those of adjacent mentions first, and so on outwards."""
        self.linked = graph.linked(*self.pairs.ends)
        """Whether the base has a triple for each pair."""

    @cached_property
    def nodes(self) -> Array:
        """For each mention, a number that the mentions of one entity in one document share."""
        keys = tables.pair_keys(self.documents, self.pairs.entities)
        return np.unique(keys, return_inverse=True)[1]

    @cached_property
    def known(self) -> csr_array:
        """nodes × nodes, symmetric: 1 for each pair that the base links."""
        linked = self.pairs.only(self.linked)
        ones, others = self.nodes[linked.first], self.nodes[linked.second]
        links = tables.entries(ones, others, np.ones(len(ones)), (len(self.nodes),) * 2)
        return (links + links.T > 0).astype(np.float64)

    def relatedness_cues(self, rows: Array) -> list[Cues]:
        """The cues to whether some of the pairs are related at all.

        None names an entity, and none counts the pair's own link, so what is learned from the
        pairs that the base links carries over to those that it should link.
        """
        pairs, linked = self.pairs.only(rows), self.linked[rows]
        first, second, sentences = pairs.first, pairs.second, self._sentences
        same, adjacent = sentences[first] == sentences[second], second - first == 1
        leads = np.diff(sentences, prepend=-1) > 0
        one, other = self.known[self.nodes[first]], self.known[self.nodes[second]]
        links = [np.minimum(np.diff(end.indptr) - linked, 2) for end in (one, other)]
        figures = {
            "distance": (np.minimum(second - first, 4), same, first == self._openers[first]),
            "sentences": (leads[first], leads[second], same, adjacent),
            "other links": links,
            "common neighbour": (np.diff(one.multiply(other).indptr) > 0,),
            "mentions": (np.bincount(self.documents)[self.documents[first]].clip(max=6),),
        }
        cues = []  # Each combination of a place's figures is one cue, named by their digits.
        for place, digits in figures.items():
            code = np.ravel_multi_index(
                [digit.astype(np.int64) for digit in digits], (10,) * len(digits)
            )
            codes, chosen = np.unique(code, return_inverse=True)
            cues.append(one_each(place, arrays.strings([str(code) for code in codes]), chosen))
        contexts = pairs.contexts
        sides = {
            "before the second": contexts.words_before(second, 3),
            "after the first": contexts.words_after(first, 2),
        }
        return cues + [
            Cues(f"{side}, {how}", contexts.stems, csr_array(diags_array(1.0 * which) @ words))
            for side, words in sides.items()
            for how, which in (("adjacent", adjacent), ("apart", ~adjacent))
        ]

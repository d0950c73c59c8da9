"""The lexicon: what each cue says for each relation, learned without annotated text.

Pairs of mentions that the base links are its examples (distant supervision), and so is each
relation's own name, put between the two ends of its triples. It holds two logistic regressions:
whether a pair is related at all, and if so by which relation, in which direction.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import block_diag, csr_array, hstack, vstack

from echosql.corpus.tokens import Tokeniser, Vocabulary, word_keys
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.cues import Contexts, Cues, Graph, Layout, Pairs
from echosql.methods.hin.knowledge.spelling import Spelled, extended
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

MOST_RELATIONS = 400
MENTIONS_A_FACT = 5
"""A fact that many texts state teaches no more than so many of them do."""
TRIPLES_A_RELATION = 30
MOST_EXAMPLES, MOST_PAIRS = 8_000, 40_000
"""Of linked pairs, to learn the relations from; and of any, to learn what is related."""
LEAST_RECOGNISED = 0.5
"""Where the wording betrays less than this share of the linked pairs, most are near each other
by chance, and the texts do not state the kind of fact that the base holds."""
NAME_WEIGHT = 2.0
"""What the words of a relation's name say for it, before any example."""
LEAST_WEIGHT = 0.1
"""Smaller weights are not kept."""
EPOCHS, BATCHES = 2, 24


def spoken(relations: list[str], tokeniser: Tokeniser) -> Spelled:
    """The relations' names as words: ``birthPlace`` and ``/people/person/birth_place`` alike."""
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition("/")[2]) for name in relations]
    return Spelled.of(arrays.strings(names), tokeniser)


def _keys(places: pa.Array, names: pa.Array) -> Array:
    """A hash of each cue."""
    return extended(word_keys(arrays.utf8(places)), word_keys(arrays.utf8(names)))


def _joined(cues: list[Cues]) -> tuple[csr_array, pa.Table]:
    """examples × cues, for the cues that occur; and each one's ``place`` and ``cue``."""
    values = hstack([kind.values for kind in cues], "csr", np.float32)
    values.eliminate_zeros()
    used = np.flatnonzero(tables.frequencies(values))
    kinds = np.repeat(np.arange(len(cues)), [len(kind.names) for kind in cues])[used]
    places = arrays.strings([kind.place for kind in cues]).take(arrays.arrow(kinds))
    names = pa.concat_arrays([kind.names.cast(pa.large_string()) for kind in cues])
    found = pa.Table.from_arrays([places, names.take(arrays.arrow(used))], ["place", "cue"])
    return values[:, used], found


def _renumbered(values: csr_array, numbers: Array, width: int) -> csr_array:
    """A matrix with column i moved to ``numbers[i]``, or dropped where that is -1."""
    kept = np.flatnonzero(numbers >= 0)
    return values @ tables.entries(
        kept, numbers[kept], np.ones(len(kept), np.float32), (len(numbers), width)
    )


def _softmax(logits: Array) -> Array:
    odds: Array = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


@dataclass(frozen=True)
class Lexicon:
    """The weights of both regressions."""

    cues: pa.Table
    """``place`` and ``cue``"""
    relations: Array
    """The numbers of the relations that it knows."""
    weights: csr_array
    """cues × (those relations, and then being related at all)"""

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary(len(self.cues) + 1)
        vocabulary.add(_keys(*self.cues.columns))
        tables.require(vocabulary.size == len(self.cues), "the lexicon's cues")
        return vocabulary

    @cached_property
    def _dense(self) -> tuple[Array, Array]:
        return self.weights[:, :-1].toarray(), self.weights[:, -1:].toarray()

    def _values(self, cues: list[Cues]) -> csr_array:
        """examples × the lexicon's cues"""
        values, found = _joined(cues)
        numbers = self._vocabulary.find(_keys(*found.columns))
        return _renumbered(values, numbers, len(self.cues)).sorted_indices()

    @property
    def knows_relatedness(self) -> bool:
        return bool(self._dense[1].any())

    def relatedness(self, layout: Layout, rows: Array) -> Array:
        """For some pairs, the chance that the base would link a pair that stands like this."""
        logits = self._values(layout.relatedness_cues(rows)) @ self._dense[1]
        return _softmax(np.pad(logits, ((0, 0), (0, 1))))[:, 0]

    def roles(self, pairs: Pairs, graph: Graph) -> Array:
        """pairs × roles: the chance that the first entity has each role towards the second, given
        that it has one."""
        ways = [self._values(pairs.relation_cues(graph, way)) for way in (True, False)]
        chances = np.zeros((len(pairs.first), 2 * graph.n_relations), np.float32)
        if len(self.relations):
            known = np.r_[self.relations, graph.n_relations + self.relations]
            chances[:, known] = _softmax(np.hstack([way @ self._dense[0] for way in ways]))
        return chances

    def save(self, store: Store, names: list[str]) -> None:
        """``names`` are those of all the base's relations."""
        entries = self.weights.tocoo()
        relations = pa.concat_arrays(
            [arrays.strings([names[at] for at in self.relations]), pa.nulls(1, pa.large_string())]
        )
        cues = self.cues.take(arrays.arrow(entries.row))
        store.insert(
            "stored_lexicon",
            place=cues["place"],
            cue=cues["cue"],
            relation=relations.take(arrays.arrow(entries.col)),
            weight=entries.data,
        )

    @staticmethod
    def load(store: Store, names: list[str]) -> Lexicon:
        rows = store.select("FROM stored_lexicon")
        keys = _keys(rows["place"], rows["cue"])
        _, first, cues = np.unique(keys, return_index=True, return_inverse=True)
        numbers = pc.index_in(rows["relation"].cast(pa.large_string()), arrays.strings(names))
        numbers = arrays.flat(
            numbers.fill_null(arrays.arrow(np.array([len(names)], np.int32))[0]), np.int32
        )
        relations = np.unique(numbers[numbers < len(names)])
        tables.require(len(relations) <= MOST_RELATIONS, "the lexicon's relations")
        shape = (len(first), len(relations) + 1)
        weights = tables.entries(
            cues, relations.searchsorted(numbers), tables.finite(rows["weight"], np.float32), shape
        )
        return Lexicon(rows.select(["place", "cue"]).take(arrays.arrow(first)), relations, weights)


def learn(layout: Layout, graph: Graph, names: Spelled, least_related: float, seed: int) -> Lexicon:
    """A lexicon from the mentions in a sample of the corpus, and the relations' ``names``.

    A pair counts as recognised from a relatedness of ``least_related``. If too few of the linked
    ones are, the lexicon says nothing on relatedness.
    """
    random = np.random.default_rng(seed)
    cues, relations, weights = _learn_relations(layout, graph, names, random)
    rows = random.permutation(len(layout.linked))[:MOST_PAIRS]
    (values,), more = _design(
        [[layout.relatedness_cues(rows)]], layout.documents[layout.pairs.first[rows]]
    )
    related, linked = np.zeros((len(more), 1), np.float32), layout.linked[rows]
    if linked.any():
        _descend(
            [values, csr_array(values.shape, dtype=np.float32)],
            np.c_[linked, ~linked],
            related,
            random,
        )
        recognised = (values @ related)[linked] > np.log(least_related / (1 - least_related))
        related *= recognised.mean() >= LEAST_RECOGNISED
    both = [csr_array(np.where(abs(part) >= LEAST_WEIGHT, part, 0)) for part in (weights, related)]
    joined = block_diag(both, "csr", np.float32)
    used = np.flatnonzero(np.diff(joined.indptr))
    return Lexicon(pa.concat_tables([cues, more]).take(arrays.arrow(used)), relations, joined[used])


def _at_most(groups: Array, most: int, random: np.random.Generator) -> Array:
    """The positions of up to so many members of each group, in random order."""
    shuffled = random.permutation(len(groups))
    order = np.argsort(groups[shuffled], kind="stable")
    ranks = np.arange(len(groups)) - groups[shuffled][order].searchsorted(groups[shuffled][order])
    return shuffled[np.sort(order[ranks < most])]


def _learn_relations(
    layout: Layout, graph: Graph, names: Spelled, random: np.random.Generator
) -> tuple[pa.Table, Array, Array]:
    """The cues, the relations that most examples have, and cues × those relations."""
    linked, n = layout.pairs.only(layout.linked), graph.n_relations
    facts = tables.pair_keys(np.minimum(*linked.ends), np.maximum(*linked.ends))
    stated = linked.only(_at_most(facts, MENTIONS_A_FACT, random)[:MOST_EXAMPLES])
    roles, (heads, numbers, tails) = graph.links(*stated.ends), graph.base.triples
    order = np.lexsort(
        (-np.bincount(numbers, minlength=n), -np.bincount(roles.indices % n, minlength=n))
    )
    relations = np.sort(order[:MOST_RELATIONS])

    triples = np.flatnonzero(np.isin(numbers, relations))
    triples = triples[_at_most(numbers[triples], TRIPLES_A_RELATION, random)]
    # Mentions 0, 1, … are the triples' heads, and as many more their tails. The name lies between.
    starts, stops = (
        np.tile(bound[numbers[triples]], 2)
        for bound in (names.tokens.offsets[:-1], names.tokens.offsets[1:])
    )
    is_head, first = np.arange(len(starts)) < len(triples), np.arange(len(triples))
    before, after = (
        (starts, np.where(is_head, starts, stops)),
        (starts, np.where(is_head, stops, starts)),
    )
    contexts = Contexts(names.words, names.tokens.words, before, after)
    named = Pairs(contexts, np.r_[heads[triples], tails[triples]], first, first + len(triples))

    ways = [[pairs.relation_cues(graph, way) for pairs in (stated, named)] for way in (True, False)]
    designs, cues = _design(ways, np.r_[layout.documents[stated.first], np.full(len(triples), -1)])
    own = tables.entries(first, numbers[triples], np.ones(len(first)), (len(first), 2 * n))
    truth = vstack([roles, own], "csr")[:, np.r_[relations, n + relations]].toarray() > 0

    weights = np.zeros((len(cues), len(relations)), np.float32)
    words = named.relation_cues(graph, True)[1]
    numbers_of = _numbers(cues, words)
    seeds = _renumbered(words.values, numbers_of, len(cues)).tocoo()
    lengths = np.diff(words.values.indptr)[seeds.row]
    weights[seeds.col, relations.searchsorted(numbers[triples][seeds.row])] = NAME_WEIGHT / np.sqrt(
        lengths
    )
    usable = truth.any(axis=1)
    _descend([design[usable] for design in designs], truth[usable], weights, random)
    return cues, relations, weights


def _numbers(cues: pa.Table, kind: Cues) -> Array:
    """The row in ``cues`` of each name of one kind, or -1."""
    vocabulary = Vocabulary(len(cues) + 1)
    vocabulary.add(_keys(*cues.columns))
    return vocabulary.find(_keys(arrays.strings([kind.place]), kind.names))


def _design(ways: list[list[list[Cues]]], documents: Array) -> tuple[list[csr_array], pa.Table]:
    """For each way of reading the examples, examples × cues; and the cues, which they share.

    Each way lists the examples in groups. ``documents`` has each example's, or -1 if it is from
    the base. A cue that only one document has is dropped, so the lexicon quotes no single text.
    """
    groups = [_joined(cues) for way in ways for cues in way]
    found = pa.concat_tables([cues for _, cues in groups])
    _, first, numbers = np.unique(_keys(*found.columns), return_index=True, return_inverse=True)
    stacked = _renumbered(block_diag([values for values, _ in groups], "csr"), numbers, len(first))
    owners = np.tile(documents, len(ways))[arrays.rows_of(stacked.indptr)]
    least, most = np.full(len(first), 2**31), np.full(len(first), -1)
    np.minimum.at(least, stacked.indices, owners)
    np.maximum.at(most, stacked.indices, owners)
    kept = np.flatnonzero((least < most) | (least < 0))
    stacked, size = stacked[:, kept], len(documents)
    designs = [stacked[at * size : (at + 1) * size] for at in range(len(ways))]
    return designs, found.take(arrays.arrow(first[kept]))


def _descend(
    designs: list[csr_array], truth: Array, weights: Array, random: np.random.Generator
) -> None:
    """Fit ``weights`` (cues × k) in place, by AdaGrad on a softmax over k classes of each design.

    ``truth`` is examples × (designs · k), and any of an example's true classes will do.
    """
    batches, squares = [], np.ones(len(weights), np.float32)
    for rows in filter(len, np.array_split(random.permutation(len(truth)), BATCHES)):
        values = vstack([design[rows] for design in designs], "csr")
        used = np.flatnonzero(tables.frequencies(values))
        batches.append((values[:, used], used, truth[rows]))
    for values, used, wanted in batches * EPOCHS:
        chances = _softmax(np.hstack(np.split(values @ weights[used], len(designs))))
        right = (chances + np.float32(1e-20)) * wanted
        errors = chances - right / right.sum(axis=1, keepdims=True)
        gradient = values.T @ np.vstack(np.hsplit(errors, len(designs)))
        squares[used] += np.einsum("ck,ck->c", gradient, gradient)
        weights[used] -= gradient / np.sqrt(squares[used, None])

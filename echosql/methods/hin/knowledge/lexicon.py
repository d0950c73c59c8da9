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
from scipy.sparse import block_diag, csr_array, vstack
from scipy.special import expit

from echosql.corpus.tokens import Tokeniser, Vocabulary
from echosql.kernels import facts as kernels
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.cues import Cues, Names, listed, positions
from echosql.methods.hin.knowledge.graph import Graph
from echosql.methods.hin.knowledge.pairs import Contexts, Layout, Pairs
from echosql.methods.hin.knowledge.spelling import Spelled
from echosql.runtime import arrays
from echosql.store.steps import Store, as_table
from echosql.types import Array

MOST_RELATIONS = 400
MENTIONS_A_FACT = 5
"""A fact that many texts state teaches no more than so many of them do."""
TRIPLES_A_RELATION = 15
MOST_EXAMPLES, MOST_PAIRS = 8_000, 40_000
"""Of linked pairs, to learn the relations from; and of any, to learn what is related."""
LEAST_SCORE = 0.2
"""For a fact that the base lacks: its relatedness times the root of its relation's chance. This is
low because the missing facts themselves were among the examples of unrelated pairs."""
LEAST_RECOGNISED = 0.5
"""Where the wording betrays less than this share of the linked pairs, most are near each other
by chance, and the texts do not state the kind of fact that the base holds."""
NAME_WEIGHT = 2.0
"""What the words of a relation's name say for it, before any example."""
LEAST_WEIGHT = 0.15
"""Smaller weights are not kept."""
EPOCHS, BATCHES = 2, 24


def spoken(relations: list[str], tokeniser: Tokeniser) -> Spelled:
    """The relations' names as words: ``birthPlace`` and ``/people/person/birth_place`` alike."""
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition("/")[2]) for name in relations]
    return Spelled.of(arrays.strings(names), tokeniser)


def _keys(cues: pa.Table) -> Array:
    """The hash of each ``place`` and ``cue``."""
    keys: Array = Names.of(cues["place"]).keys + Names.of(cues["cue"]).keys
    return keys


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
        vocabulary.add(_keys(self.cues))
        return vocabulary

    @cached_property
    def _halves(self) -> list[tuple[Array, Array, Array]]:
        """The weights of the relations, and of being related, as the kernel takes them."""
        halves = self.weights[:, :-1], self.weights[:, -1:]
        return [(h.indptr.astype(np.uint32), h.indices.astype(np.uint16), h.data) for h in halves]

    def _add(self, cues: list[Cues], weights: tuple[Array, Array, Array], logits: Array) -> None:
        offsets, keys, values = listed(cues)
        kernels.add_weights(offsets, self._vocabulary.find(keys), values, weights, logits)

    @property
    def knows_relatedness(self) -> bool:
        return len(self._halves[1][2]) > 0

    def relatedness(self, layout: Layout, rows: Array) -> Array:
        """For some pairs, the chance that the base would link a pair that stands like this."""
        logits = np.zeros((len(rows), 1), np.float32)
        self._add(layout.relatedness_cues(rows), self._halves[1], logits)
        chances: Array = expit(logits[:, 0])
        return chances

    def logits(self, pairs: Pairs, graph: Graph, linked: bool) -> Array:
        """2 × pairs × its relations: with the first entity as head, and then as tail."""
        ways = np.zeros((2, len(pairs.first), len(self.relations)), np.float32)
        self._add(pairs.relation_cues(graph, True, linked), self._halves[0], ways[0])
        self._add(pairs.relation_cues(graph, False, linked), self._halves[0], ways[1])
        return ways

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
        _, first, cues = np.unique(_keys(rows), return_index=True, return_inverse=True)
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


def learn(layout: Layout, graph: Graph, names: Spelled, seed: int) -> Lexicon:
    """A lexicon from the mentions in a sample of the corpus, and the relations' ``names``.

    A pair counts as recognised from a relatedness of ``LEAST_SCORE``. If too few of the linked
    ones are, the lexicon says nothing on relatedness.
    """
    random = np.random.default_rng(seed)
    cues, relations, weights = _learn_relations(layout, graph, names, random)
    rows = random.permutation(len(layout.links))[:MOST_PAIRS]
    (values,), more = _design(
        [[layout.relatedness_cues(rows)]], layout.documents[layout.pairs.first[rows]]
    )
    related, linked = np.zeros((len(more), 1), np.float32), layout.links[rows] >= 0
    if linked.any():
        _descend(
            [values, csr_array(values.shape, dtype=np.float32)],
            np.c_[linked, ~linked],
            related,
            random,
        )
        recognised = (values @ related)[linked] > np.log(LEAST_SCORE / (1 - LEAST_SCORE))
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


def _name_pairs(names: Spelled, heads: Array, relations: Array, tails: Array) -> Pairs:
    """Triples as examples, each read as its head, the name of its relation, and its tail."""
    starts, stops = names.tokens.offsets[relations], names.tokens.offsets[relations + 1]
    # Mentions 0, 1, … are the heads, and as many more the tails.
    both, first = np.r_[starts, starts], np.arange(len(heads))
    contexts = Contexts(names, (both, np.r_[starts, stops]), (both, np.r_[stops, starts]))
    return Pairs(contexts, np.r_[heads, tails], first, first + len(heads))


def _learn_relations(
    layout: Layout, graph: Graph, names: Spelled, random: np.random.Generator
) -> tuple[pa.Table, Array, Array]:
    """The cues, the relations that most examples have, and cues × those relations."""
    linked, n = layout.pairs.only(layout.links >= 0), graph.n_relations
    facts = tables.pair_keys(np.minimum(*linked.ends), np.maximum(*linked.ends))
    stated = linked.only(_at_most(facts, MENTIONS_A_FACT, random)[:MOST_EXAMPLES])
    roles = graph.links[graph.link_numbers(*stated.ends)]
    heads, numbers, tails = graph.base.triples
    order = np.lexsort(
        (-np.bincount(numbers, minlength=n), -np.bincount(roles.indices % n, minlength=n))
    )
    relations = np.sort(order[:MOST_RELATIONS])

    triples = np.flatnonzero(np.isin(numbers, relations))
    triples = triples[_at_most(numbers[triples], TRIPLES_A_RELATION, random)]
    named, first = (
        _name_pairs(names, heads[triples], numbers[triples], tails[triples]),
        np.arange(len(triples)),
    )

    ways = [
        [pairs.relation_cues(graph, way, True) for pairs in (stated, named)]
        for way in (True, False)
    ]
    designs, cues = _design(ways, np.r_[layout.documents[stated.first], np.full(len(triples), -1)])
    own = tables.entries(first, numbers[triples], np.ones(len(first)), (len(first), 2 * n))
    truth = vstack([roles, own], "csr")[:, np.r_[relations, n + relations]].toarray() > 0

    # Each word of a name starts as a cue near either end: an example has it twice.
    weights = np.zeros((len(cues), len(relations)), np.float32)
    offsets, keys, _ = listed([kind for kind in ways[0][1] if kind.place.startswith("near")])
    examples = arrays.rows_of(offsets)
    found = pc.index_in(arrays.arrow(keys), arrays.whole(cues["key"]))
    seeded = arrays.flat(found, np.int32), relations.searchsorted(numbers[triples][examples])
    weights[seeded] = NAME_WEIGHT / np.sqrt(np.diff(offsets)[examples] / 2)
    usable = truth.any(axis=1)
    _descend([design[usable] for design in designs], truth[usable], weights, random)
    return cues, relations, weights


def _design(ways: list[list[list[Cues]]], documents: Array) -> tuple[list[csr_array], pa.Table]:
    """For each way of reading the examples, examples × cues; and the cues, which they share, as
    ``place``, ``cue`` and ``key``.

    Each way lists the examples in groups. ``documents`` has each example's, or -1 if it is from
    the base. A cue that only one document has is dropped, so the lexicon quotes no single text.
    """
    groups = [kinds for way in ways for kinds in way]
    sizes, keys, values = zip(*map(listed, groups), strict=True)
    offsets = arrays.offsets_of(np.concatenate([np.diff(each) for each in sizes]))
    found = Vocabulary(1 << 16)
    numbers = found.add(np.concatenate(keys))
    owners = np.tile(documents.astype(np.int64), len(ways))[arrays.rows_of(offsets)]
    least, most = np.full(found.size, 2**31), np.full(found.size, -1)
    np.minimum.at(least, numbers, owners)
    np.maximum.at(most, numbers, owners)
    wanted, spelled, kept = (least < most) | (least < 0), [], []
    for kind in (kind for kinds in groups for kind in kinds):
        places = positions(kind.starts, kind.stops)[1]
        place_of = np.full(found.size, -1)
        place_of[found.find(kind.place_key + kind.names.keys[places])] = places
        kept.append(new := np.flatnonzero(wanted & (place_of >= 0)))
        wanted[new] = False
        names = kind.names.spell(place_of[new]).cast(pa.large_string())
        place = arrays.strings([kind.place] * len(new))
        spelled.append(as_table(place=place, cue=names, key=found.keys[new]))
    stacked = tables.sparse(offsets, numbers, np.concatenate(values), found.size)
    stacked, size = stacked[:, np.concatenate(kept)], len(documents)
    designs = [stacked[at * size : (at + 1) * size] for at in range(len(ways))]
    return designs, pa.concat_tables(spelled)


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

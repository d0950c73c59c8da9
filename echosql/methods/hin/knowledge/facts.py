"""The parser's second half: from the mentions in a text to ``relation(head, tail)`` facts."""

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus
from echosql.corpus.tokens import Vocabulary
from echosql.kernels import facts as kernels
from echosql.learning.phrases import Phrases
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.cues import positions
from echosql.methods.hin.knowledge.graph import Graph, pair_hashes
from echosql.methods.hin.knowledge.grounding import Passage
from echosql.methods.hin.knowledge.lexicon import LEAST_SCORE, Lexicon, spoken
from echosql.methods.hin.knowledge.pairs import Layout, Pairs
from echosql.runtime import arrays
from echosql.store.steps import as_table
from echosql.types import Array

NAMED = 0.5
"""The least relatedness of two mentions that have a relation's name between them."""
PAIRS_AT_ONCE = 2048


class FactReader:
    """Reads facts by a model's lexicon. Safe across threads, and no text affects another's."""

    def __init__(self, corpus: Corpus, graph: Graph) -> None:
        relations = graph.base.relations
        self.graph, self.lexicon = graph, Lexicon.load(corpus.store, relations)
        self._relations, names = arrays.strings(relations), spoken(relations, corpus.tokeniser)
        self._names = Phrases(names.tokens.offsets, names.keys)
        # The first entity's role for each of the lexicon's logits: 2 ways × its relations.
        self._roles = np.stack([self.lexicon.relations, len(relations) + self.lexicon.relations])

    def __call__(self, passage: Passage, with_phrases: bool = False) -> pa.Table:
        """``document_id`` (from 0), ``head``, ``relation``, ``tail``, ``known`` and, if asked for,
        the ``phrase`` that states each fact.

        Two entities are in at most one fact of a text. Where the base links them, that is the
        triple which the words suit best. Other pairs are taken most related first, and only
        between entities that those before them do not yet connect.
        """
        layout, n = Layout(passage, self.graph), self.graph.n_relations
        linked = np.flatnonzero(layout.links >= 0)
        known = linked[_first_of_each(*layout.ends(linked))]
        parts = np.arange(len(layout.nodes), dtype=np.int32)
        _join(parts, *layout.ends(known))
        new, related = self._related(layout, parts)
        new_roles, chances = self._new_roles(layout.pairs.only(new))
        sure = related * np.sqrt(chances) >= LEAST_SCORE

        pairs = layout.pairs.only(np.r_[known, new[sure]])
        known_roles = self._known_roles(layout.pairs.only(known), layout.links[known])
        order = np.argsort(tables.pair_keys(pairs.second, pairs.first), kind="stable")
        pairs, roles = pairs.only(order), np.r_[known_roles, new_roles[sure]][order]
        heads, tails = np.where(roles < n, pairs.ends, pairs.ends[::-1])
        facts = {
            "document_id": layout.documents[pairs.first],
            "head": heads,
            "relation": self._relations.take(arrays.arrow(roles % n)),
            "tail": tails,
            "known": order < len(known),
        }
        if with_phrases:
            facts["phrase"] = pairs.contexts.phrases(pairs.second).spell(np.arange(len(order)))
        return as_table(**facts)

    def _related(self, layout: Layout, parts: Array) -> tuple[Array, Array]:
        """The pairs that best join different ``parts`` of a text's facts, and their relatedness."""
        pairs, part_of = layout.pairs, parts[layout.nodes]
        apart = np.flatnonzero(part_of[pairs.first] != part_of[pairs.second])
        scores = NAMED * self._named(pairs.only(apart))
        if self.lexicon.knows_relatedness:
            scores = np.maximum(scores, self.lexicon.relatedness(layout, apart))
        best = np.flatnonzero(scores >= LEAST_SCORE)
        best = best[np.argsort(-scores[best], kind="stable")]
        best = best[_join(parts, *layout.ends(apart[best]))]
        return apart[best], scores[best]

    def _named(self, pairs: Pairs) -> Array:
        """Whether a relation's name is all that parts each pair, but for a word or two."""
        contexts = pairs.contexts
        starts, stops = contexts.before
        touching = np.flatnonzero(contexts.after[0][pairs.first] == starts[pairs.second])
        between = pairs.second[touching]
        offsets, tokens = positions(starts[between], stops[between])
        matches = self._names.find(offsets, contexts.texts.keys[tokens])
        found = arrays.rows_of(matches.offsets)
        named = np.zeros(len(pairs.first), bool)
        named[touching[found[np.diff(offsets)[found] <= matches.lengths + 2]]] = True
        return named

    def _in_parts(self, rows: Array) -> list[Array]:
        """Few enough at a time for their logits to stay small; none if no relation is known."""
        starts = range(0, len(rows) if self._roles.size else 0, PAIRS_AT_ONCE)
        return [rows[start : start + PAIRS_AT_ONCE] for start in starts]

    def _known_roles(self, pairs: Pairs, links: Array) -> Array:
        """The first entity's role in each pair: of those in its ``links``, the likeliest."""
        held = self.graph.links[links]
        roles: Array = held.indices[held.indptr[:-1]]
        for rows in self._in_parts(np.flatnonzero(np.diff(held.indptr) > 1)):
            logits = np.hstack([*self.lexicon.logits(pairs.only(rows), self.graph, linked=True)])
            options = (held[rows] > 0).toarray().take(self._roles.ravel(), axis=1)
            best = self._roles.ravel()[np.where(options, logits, -np.inf).argmax(axis=1)]
            roles[rows] = np.where(options.any(axis=1), best, roles[rows])
        return roles

    def _new_roles(self, pairs: Pairs) -> tuple[Array, Array]:
        """The first entity's likeliest role in each pair that their types allow, and its chance."""
        roles, chances = np.full(len(pairs.first), -1), np.zeros(len(pairs.first))
        for rows in self._in_parts(np.arange(len(roles))):
            some, chosen = pairs.only(rows), roles[rows]
            logits = self.lexicon.logits(some, self.graph, linked=False)
            kernels.choose_roles(logits, self._roles, some.ends, self.graph.allowed, chosen)
            odds = np.exp(logits, out=logits).sum(axis=2).sum(axis=0)
            roles[rows], chances[rows] = chosen, (chosen >= 0) / odds
        return roles, chances


def _join(parts: Array, ones: Array, others: Array) -> Array:
    """Connect pairs of nodes in turn, in each node's ``parts``. Returns which were apart."""
    joined = np.empty(len(ones), bool)
    kernels.join(ones, others, parts, joined)
    return joined


def _first_of_each(ones: Array, others: Array) -> Array:
    """Whether each pair is the first of those two nodes, in either order."""
    keys = pair_hashes(np.minimum(ones, others), np.maximum(ones, others))
    numbers = Vocabulary(len(keys) + 1).add(keys)
    return np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0

"""The parser's second half: from the mentions in a text to ``relation(head, tail)`` facts."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from echosql.corpus import Corpus
from echosql.learning.phrases import Phrases
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.knowledge.cues import Graph, Layout, Pairs
from echosql.methods.hin.knowledge.grounding import Passage
from echosql.methods.hin.knowledge.lexicon import Lexicon, spoken
from echosql.methods.hin.knowledge.spelling import Spelled
from echosql.runtime import arrays
from echosql.types import Array

LEAST_SCORE = 0.2
"""For a fact that the base lacks: its relatedness times the root of its relation's chance. This is
low because the missing facts themselves were among the examples of unrelated pairs."""
NAMED = 0.5
"""The least relatedness of two mentions that have a relation's name between them."""
CELLS = 1 << 22
"""The most that is held at once of a pairs × roles matrix."""


@dataclass(frozen=True)
class FactReader:
    """Reads facts by a lexicon. Safe across threads, and no text affects the facts of another."""

    graph: Graph
    lexicon: Lexicon
    names: Spelled
    """The relations' names."""

    @staticmethod
    def load(corpus: Corpus, base: KnowledgeBase) -> FactReader | None:
        """With the model's lexicon. None if its base has no relation to read."""
        if not base.relations:
            return None
        lexicon = Lexicon.load(corpus.store, base.relations)
        names = spoken(base.relations, corpus.tokeniser)
        return FactReader(Graph(base, corpus.store), lexicon, names)

    def __call__(self, passage: Passage) -> pa.Table:
        """``document_id`` (from 0), ``head``, ``relation``, ``tail``, ``known`` and ``phrase``.

        Two entities are in at most one fact of a text. Where the base links them, that is the
        triple which the words suit best. Other facts are taken best first, and only between
        entities that the text's facts do not yet connect.
        """
        layout, n = Layout(passage, self.graph), self.graph.n_relations
        linked = np.flatnonzero(layout.linked)
        ends = layout.nodes[layout.pairs.first[linked]], layout.nodes[layout.pairs.second[linked]]
        known = linked[_first_of_each(*ends)]
        links = self.graph.links(*layout.pairs.only(known).ends)
        known_roles, doubtful = links.indices[links.indptr[:-1]], np.diff(links.indptr) > 1
        known_roles[doubtful] = self._best_roles(layout.pairs.only(known[doubtful]), True)[0]
        new, new_roles = self._missing(layout, passage.texts)

        pairs, roles = layout.pairs.only(np.r_[known, new]), np.r_[known_roles, new_roles]
        heads, tails = np.where(roles < n, pairs.ends, pairs.ends[::-1])
        facts = {
            "document_id": arrays.arrow(layout.documents[pairs.first]),
            "head": arrays.arrow(heads),
            "relation": arrays.strings(self.graph.base.relations).take(arrays.arrow(roles % n)),
            "tail": arrays.arrow(tails),
            "known": arrays.arrow(np.arange(len(roles)) < len(known)),
            "phrase": pairs.contexts.phrases(pairs.second),
        }
        found = pa.Table.from_arrays(list(facts.values()), list(facts))
        return found.take(arrays.arrow(np.lexsort((pairs.first, pairs.second))))

    def _best_roles(self, pairs: Pairs, linked: bool) -> tuple[Array, Array]:
        """The first entity's likeliest role in each pair, and its chance: among the base's triples
        if they are ``linked``, and otherwise among the roles that their types allow."""
        graph, size = self.graph, len(pairs.first)
        roles, chances = np.zeros(size, np.int32), np.zeros(size)
        for start in range(0, size, step := max(1, CELLS // (2 * graph.n_relations))):
            some = pairs.only(rows := np.arange(start, min(start + step, size)))
            first, second = some.ends
            if linked:
                allowed = graph.links(first, second).toarray() > 0
            else:
                towards = np.roll(graph.may_have(second), graph.n_relations, axis=1)
                allowed = graph.may_have(first) & towards
            each = np.where(allowed, self.lexicon.roles(some, graph), -1)
            roles[rows], chances[rows] = each.argmax(axis=1), each.max(axis=1).clip(0)
        return roles, chances

    def _named(self, pairs: Pairs, texts: Spelled) -> Array:
        """Whether a relation's name is all that parts each pair, but for a word or two."""
        names = Phrases(self.names.tokens.offsets, self.names.keys)
        _, _, begins, lengths = names.find(texts.tokens.offsets, texts.keys)
        starts, stops = pairs.contexts.before
        following = stops.searchsorted(begins + lengths).clip(max=len(stops) - 1)
        within = (starts[following] <= begins) & (begins + lengths <= stops[following])
        close = (stops - starts)[following] <= lengths + 2
        named = np.bincount(following[within & close], minlength=len(stops)) > 0
        rows = np.flatnonzero(named[pairs.second])
        found = np.zeros(len(pairs.second), bool)
        found[rows] = pairs.contexts.after[0][pairs.first[rows]] == starts[pairs.second[rows]]
        return found

    def _missing(self, layout: Layout, texts: Spelled) -> tuple[Array, Array]:
        """The pairs that state a fact which the base lacks, and the first entity's role in each."""
        pairs = layout.pairs
        scores = NAMED * self._named(pairs, texts) if len(pairs.first) else np.zeros(0)
        if layout.linked.all() or not (scores.any() or self.lexicon.knows_relatedness):
            return np.zeros(0, np.int64), np.zeros(0, np.int32)
        n_parts, parts = connected_components(layout.known, directed=False)
        ones, others = parts[layout.nodes[pairs.first]], parts[layout.nodes[pairs.second]]
        apart = np.flatnonzero(ones != others)
        if self.lexicon.knows_relatedness:
            scores[apart] = np.maximum(scores[apart], self.lexicon.relatedness(layout, apart))
        rows = apart[scores[apart] >= LEAST_SCORE]
        roles, chances = self._best_roles(pairs.only(rows), False)
        scores = scores[rows] * np.sqrt(chances)
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= LEAST_SCORE)]
        best = best[_first_of_each(ones[rows[best]], others[rows[best]])]
        # Taking the best first, unless it closes a cycle, is what a minimum spanning forest does.
        ranks = tables.entries(
            ones[rows[best]], others[rows[best]], np.arange(len(best)) + 1.0, (n_parts, n_parts)
        )
        taken = best[minimum_spanning_tree(ranks).data.astype(np.int64) - 1]
        return rows[taken], roles[taken]


def _first_of_each(ones: Array, others: Array) -> Array:
    """Where each pair first occurs, in either order; ascending."""
    keys = tables.pair_keys(np.minimum(ones, others), np.maximum(ones, others))
    return np.sort(np.unique(keys, return_index=True)[1])

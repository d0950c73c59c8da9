"""Enumerates the meta-paths that join documents through words and typed entities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from echosql.methods.hin import tables
from echosql.runtime import arrays
from echosql.types import Array

MOST_PATHS = 1_000
HOPS = 3
LEAST_CHANCE = 0.02
FEW_DOCUMENTS, FEW_NODES = 500, 30
"""With fewer documents, or fewer nodes in each, even a node that only one reaches is of use."""


@dataclass(frozen=True)
class MetaPath:
    """A kind of walk from one document to another, cut at its middle node.

    Step i leads from a node that the document has, ``sources[i]``, to ``middles[i]``. The walk
    takes a step ``forth``, and then one ``back`` in reverse; on a mirrored path they are the same.
    """

    name: str
    kind: str
    """words, entities, mirrored, odd or link"""
    sources: Array
    middles: Array
    forth: Array
    back: Array
    weight: float = 1.0
    laplacian_score: float | None = None

    @staticmethod
    def mirrored(
        name: str, kind: str, sources: Array, middles: Array, worth: Array | None = None
    ) -> MetaPath:
        worth = np.ones(len(sources)) if worth is None else worth
        return MetaPath(name, kind, sources, middles, worth, worth)

    def only(self, kept: Array) -> MetaPath:
        """The path with some of its steps."""
        return replace(
            self,
            sources=self.sources[kept],
            middles=self.middles[kept],
            forth=self.forth[kept],
            back=self.back[kept],
        )

    def scaled(self, factors: Array) -> MetaPath:
        """The path with each step's worth multiplied."""
        return replace(self, forth=self.forth * factors, back=self.back * factors)

    def matrix(self, n_nodes: int) -> csr_array:
        """nodes × nodes: the steps forth."""
        return tables.entries(self.sources, self.middles, self.forth, (n_nodes, n_nodes))


@dataclass(frozen=True)
class Network:
    """What documents attach to. The nodes are numbered terms first, then entities."""

    is_word: Array
    """For each term, whether walks may pass through it."""
    domains: csr_array
    """entities × domains"""
    domain_names: list[str]
    triples: csr_array
    """heads × tails, 1 where any relation joins two different entities"""

    @property
    def n_terms(self) -> int:
        return len(self.is_word)

    @property
    def n_nodes(self) -> int:
        return int(self.n_terms + self.triples.shape[0])

    def word_path(self) -> MetaPath:
        words = np.flatnonzero(self.is_word)
        return MetaPath.mirrored("D-W-D", "words", words, words)

    def entity_path(self) -> MetaPath:
        """Through a shared entity of any domain."""
        entities = np.arange(self.n_terms, self.n_nodes)
        return MetaPath.mirrored("D-E-D", "entities", entities, entities)

    def neighbour_path(self) -> MetaPath:
        """Through entities that are the same, or from which a few triples lead to the same one.

        A step is worth the root of the chance that a random walk takes it. Walking against the
        triples would spread a general entity over hundreds of special ones.
        """

        def likely(chances: csr_array) -> csr_array:
            return chances.multiply(chances >= LEAST_CHANCE)

        degrees = np.diff(self.triples.indptr)
        hop = likely(tables.with_values(self.triples, 1 / np.repeat(degrees, degrees)))
        walk = worth = eye_array(len(degrees), format="csr")
        for _ in range(HOPS):
            walk = likely(walk @ hop)
            worth = worth + walk.sqrt()
        ends = self.n_terms + arrays.rows_of(worth.indptr), self.n_terms + worth.indices
        return MetaPath.mirrored("D-E+-D", "mirrored", *ends, worth.data)

    @cached_property
    def _typed_links(self) -> tuple[Array, Array, Array, Array]:
        """Each link's two nodes, once for each domain of the first and each of the second."""
        links = self.triples + self.triples.T
        heads, tails = arrays.rows_of(links.indptr), links.indices
        offsets, first = arrays.gather(self.domains.indptr, heads)
        heads, tails = heads[arrays.rows_of(offsets)], tails[arrays.rows_of(offsets)]
        offsets, second = arrays.gather(self.domains.indptr, tails)
        rows, kinds = arrays.rows_of(offsets), self.domains.indices.astype(np.int64)
        heads, tails = self.n_terms + heads[rows], self.n_terms + tails[rows]
        return heads, tails, kinds[first][rows], kinds[second]

    def mirrored_paths(self) -> list[MetaPath]:
        """D-t-D for each domain t, and D-t-u-t-D for each pair that the knowledge base links."""
        names, members = self.domain_names, self.n_terms + arrays.rows_of(self.domains.indptr)
        paths = [
            MetaPath.mirrored(f"D-{names[t]}-D", "entities", members[at], members[at])
            for t, at in _groups(self.domains.indices)
        ]
        heads, tails, first, second = self._typed_links
        for pair, at in _groups(first * len(names) + second):
            t, u = (names[domain] for domain in divmod(pair, len(names)))
            paths.append(MetaPath.mirrored(f"D-{t}-{u}-{t}-D", "mirrored", heads[at], tails[at]))
        return paths

    def odd_paths(self, counts: csr_array) -> list[MetaPath]:
        """D-t-u-D, walked both ways, among the entities that these documents mention."""
        mentioned = tables.frequencies(counts) >= least_documents(counts)
        heads, tails, first, second = self._typed_links
        within = mentioned[heads] & mentioned[tails]
        links = (heads.astype(np.int64) * self.n_nodes + tails)[within]
        names, paths = self.domain_names, []
        pairs = np.minimum(first, second) * len(names) + np.maximum(first, second)
        for pair, at in _groups(pairs[within]):
            t, u = (names[domain] for domain in divmod(pair, len(names)))
            sources, middles = np.divmod(np.unique(links[at]), self.n_nodes)
            # The second document has the middle node itself.
            ends = np.unique(middles)
            forth = np.repeat([1.0, 0.0], [len(sources), len(ends)])
            steps = (np.concatenate([sources, ends]), np.concatenate([middles, ends]))
            paths.append(MetaPath(f"D-{t}-{u}-D", "odd", *steps, forth, 1 - forth))
        return paths


def _groups(keys: Array) -> list[tuple[int, Array]]:
    """Each distinct key with its positions."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))


def least_documents(counts: csr_array) -> int:
    """How many documents must reach a middle node."""
    size = counts.shape[0]
    return 1 if size < FEW_DOCUMENTS or counts.nnz < FEW_NODES * size else 2


def incidence(paths: list[MetaPath], counts: csr_array) -> csr_array:
    """documents × paths, 1 where the document can set out on the path."""
    sources = np.concatenate([np.zeros(0, np.int64), *(path.sources for path in paths)])
    columns = np.repeat(np.arange(len(paths)), [len(path.sources) for path in paths])
    starts = tables.entries(sources, columns, np.ones(len(sources)), (counts.shape[1], len(paths)))
    return (counts @ starts > 0).astype(np.float64)


def well_used(paths: list[MetaPath], counts: csr_array, least: int) -> list[MetaPath]:
    """The paths that touch ``least`` documents, or a tenth of them if that is fewer."""
    touched = tables.frequencies(incidence(paths, counts))
    busiest = np.sort(np.argsort(-touched, kind="stable")[:MOST_PATHS])
    enough = min(least, np.ceil(counts.shape[0] / 10))
    return [paths[at] for at in busiest if touched[at] >= enough]

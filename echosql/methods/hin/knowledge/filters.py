"""Chooses one entity for each phrase of a document, by its links and by a semantic filter."""

import numpy as np
from scipy.sparse import csr_array

from echosql.kernels import aliases as kernels
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.runtime import arrays
from echosql.types import Array

SMOOTHING = 0.01


class SemanticFilter:
    """Prefers the sense that the base links to the document's other candidates, and whose types
    suit a context, which each filter draws from elsewhere.

    ``cbsf``: from the related phrases of the document (conceptualization). ``fbsf``: from all its
    phrases, by frequency. ``dfbsf``: from the training corpus, by document frequency. ``prior``:
    from nowhere.
    """

    def __init__(self, base: KnowledgeBase, name: str) -> None:
        self._name = name
        sizes = np.diff(base.types.indptr)
        concepts = tables.with_values(base.types, np.repeat(tables.inverse(sizes), sizes))
        self._vectors = vectors = base.senses @ concepts
        self._concepts = tables.parts(concepts)
        offsets, types, values = tables.parts(vectors)
        rows = arrays.rows_of(offsets)
        lengths = np.sqrt(np.bincount(rows, values**2))
        self._directions = (offsets, types, values * tables.inverse(lengths)[rows])
        evidence = np.log1p(values / SMOOTHING) if name == "cbsf" else values
        self._evidence = (offsets, types, evidence)
        # Each link is listed under its end that has fewer, so that no hub's list is long.
        heads, _, tails = base.triples
        degrees = np.bincount(np.r_[heads, tails], minlength=base.n_entities)
        ends = np.where(degrees[heads] <= degrees[tails], (heads, tails), (tails, heads))
        links = tables.entries(ends[0], ends[1], np.ones(len(heads)), (base.n_entities,) * 2)
        self._links = tables.parts(links)[:2]
        # Between senses that are otherwise level, the entity with more links wins.
        self._senses = tables.parts(tables.scale_columns(base.senses, (1 + degrees) ** 0.01))

    def corpus_context(self, frequencies: Array) -> Array:
        """The weight of each type in the context that all documents share, given how many
        training documents have each phrase."""
        context: Array = self._vectors.T @ (frequencies * (self._name == "dfbsf"))
        return context

    def __call__(self, phrases: csr_array, shared: Array) -> Array:
        """The entity for each entry of documents × phrases, or -1 where no sense will do."""
        offsets, found, counts = tables.parts(phrases)
        starts = arrays.offsets_of(np.diff(self._senses[0])[found])
        chances = kernels.weigh_by_links(offsets, found, starts, self._senses, self._links)
        order = np.arange(len(found))
        votes = counts if self._name == "fbsf" else np.zeros(len(found))
        if self._name == "cbsf":
            groups = kernels.cluster(offsets, found, counts, self._directions, len(shared))
            keys = tables.pair_keys(arrays.rows_of(offsets), groups)
            order = np.argsort(keys, kind="stable")
            offsets = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
            votes = np.ones(len(found))
        chosen, entities = np.empty((2, len(found)), np.int32)
        senses = (*self._senses[:2], starts[order], chances)
        evidence = votes, self._evidence, shared, senses, self._concepts
        kernels.choose(offsets, found[order], *evidence, np.zeros(len(shared)), chosen)
        entities[order] = chosen
        return entities

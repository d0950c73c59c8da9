"""The semantic filters, which choose one entity for each phrase of a document."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from echosql.kernels import aliases as kernels
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.runtime import arrays
from echosql.types import Array

SMOOTHING = 0.01


@dataclass(frozen=True)
class Mentions:
    """What some documents mention."""

    phrases: csr_array
    """documents × phrases: counts"""
    entities: Array
    """The entity chosen for each entry of ``phrases``."""
    spellings: pa.Array
    """Every phrase of the knowledge base."""

    def columns(self, first: int) -> dict[str, Any]:
        """Those of ``stored_mentions``, for documents numbered from ``first``."""
        offsets = self.phrases.indptr
        return {
            "document_id": np.arange(first, first + len(offsets) - 1),
            "phrases": arrays.arrow_lists(offsets, self.phrases.indices),
            "entities": arrays.arrow_lists(offsets, self.entities),
            "counts": arrays.arrow_lists(offsets, self.phrases.data.astype(np.int32)),
        }


class SemanticFilter:
    """Prefers the sense whose types suit a context, which each filter draws from elsewhere.

    ``cbsf``: from the related phrases of the document (conceptualization). ``fbsf``: from all its
    phrases, by frequency. ``dfbsf``: from the training corpus, by document frequency. ``prior``:
    from nowhere.
    """

    def __init__(self, kb: KnowledgeBase, name: str) -> None:
        self._name, self._spellings = name, kb.phrases
        sizes = np.diff(kb.types.indptr)
        concepts = tables.with_values(kb.types, np.repeat(tables.inverse(sizes), sizes))
        self._vectors = vectors = kb.senses @ concepts
        self._concepts, self._senses = tables.parts(concepts), tables.parts(kb.senses)
        offsets, types, values = tables.parts(vectors)
        rows = arrays.rows_of(offsets)
        lengths = np.sqrt(np.bincount(rows, values**2))
        self._directions = (offsets, types, values * tables.inverse(lengths)[rows])
        self._evidence = (
            offsets,
            types,
            np.log1p(values / SMOOTHING) if name == "cbsf" else values,
        )

    def corpus_context(self, phrases: Callable[[], csr_array]) -> Array:
        """The weight of each type in the context that all documents share."""
        if self._name == "dfbsf":
            return self._vectors.T @ tables.frequencies(phrases())
        return np.zeros(self._vectors.shape[1])

    def __call__(self, phrases: csr_array, shared: Array) -> Mentions:
        offsets, found, counts = tables.parts(phrases)
        order = np.arange(len(found))
        votes = counts if self._name == "fbsf" else np.zeros(len(found))
        if self._name == "cbsf":
            groups = kernels.cluster(offsets, found, counts, self._directions, len(shared))
            keys = (arrays.rows_of(offsets).astype(np.int64) << 32) | groups
            order = np.argsort(keys, kind="stable")
            offsets = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
            votes = np.ones(len(found))
        entities = np.empty(len(found), np.int32)
        entities[order] = kernels.choose(
            offsets, found[order], votes, self._evidence, shared, self._senses, self._concepts
        )
        return Mentions(phrases, entities, self._spellings)

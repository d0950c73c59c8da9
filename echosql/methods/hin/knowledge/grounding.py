"""The parser's first half, which is all that prediction needs: from texts to entities."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from echosql.corpus.tokens import Tokeniser
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.knowledge.filters import SemanticFilter
from echosql.methods.hin.knowledge.matching import Matcher, Spans
from echosql.methods.hin.knowledge.spelling import Spelled
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array


@dataclass(frozen=True)
class Mentions:
    """How often some documents mention each entity, and by which phrases."""

    phrases: csr_array
    """documents × phrases: counts"""
    entities: Array
    """The entity chosen for each entry of ``phrases``."""

    def save(self, store: Store, documents: Array) -> None:
        """Store them as those of the documents with these numbers."""
        offsets = self.phrases.indptr
        store.insert(
            "stored_mentions",
            document_id=documents,
            phrases=arrays.arrow_lists(offsets, self.phrases.indices),
            entities=arrays.arrow_lists(offsets, self.entities),
            counts=arrays.arrow_lists(offsets, self.phrases.data.astype(np.int32)),
        )

    @staticmethod
    def load(store: Store, base: KnowledgeBase) -> Mentions:
        """Those of all the stored documents."""
        rows = store.numbered("stored_mentions", "document_id")
        phrases = tables.read_sparse(rows["phrases"], rows["counts"], len(base.phrases))
        offsets, entities = arrays.lists(rows["entities"], np.int32)
        tables.require(np.array_equal(offsets, phrases.indptr), "the mentions")
        return Mentions(phrases, arrays.within(entities, base.n_entities, "the entities mentioned"))


@dataclass(frozen=True)
class Passage:
    """Some texts, with the entities that they mention and where."""

    texts: Spelled
    spans: Spans
    entities: Array
    """The entity of each span."""
    mentions: Mentions


class Grounder:
    """Finds the entities in texts. Safe across threads, and no text affects another's result."""

    def __init__(
        self, base: KnowledgeBase, tokeniser: Tokeniser, language: str, filter_name: str
    ) -> None:
        self.base, self._tokeniser = base, tokeniser
        self._matcher = Matcher(base, tokeniser, language)
        self.filter = SemanticFilter(base, filter_name)
        self.context = np.zeros(base.types.shape[1])
        """The weight of each type in what all documents share, which only ``dfbsf`` has."""

    def candidates(self, texts: arrays.Column) -> tuple[Spelled, Spans, csr_array]:
        """The texts' tokens, the phrases among them, and those as documents × phrases."""
        spelled = Spelled.of(texts, self._tokeniser)
        spans, shape = self._matcher.find(spelled), (len(texts), len(self.base.phrases))
        ones = np.ones(len(spans.phrases))
        return spelled, spans, tables.entries(spans.documents, spans.phrases, ones, shape)

    def __call__(self, texts: arrays.Column, also: csr_array | None = None) -> Passage:
        """``also`` (documents × phrases) has the phrases of documents whose text is not known."""
        spelled, spans, phrases = self.candidates(texts)
        phrases = phrases if also is None else phrases + also
        chosen = self.filter(phrases, self.context)
        entries = tables.pair_keys(arrays.rows_of(phrases.indptr), phrases.indices)
        entities = chosen[entries.searchsorted(tables.pair_keys(spans.documents, spans.phrases))]
        phrases.data[chosen < 0] = 0
        phrases.eliminate_zeros()
        mentions = Mentions(phrases, chosen[chosen >= 0])
        return Passage(spelled, spans.only(entities >= 0), entities[entities >= 0], mentions)

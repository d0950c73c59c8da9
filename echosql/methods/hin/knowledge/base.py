"""The knowledge base that a model holds, as matrices."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from echosql.methods.hin import tables
from echosql.methods.hin.paths.meta_paths import Network
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

TABLES = ("stored_entities", "stored_types", "stored_triples", "stored_phrases")


@dataclass(frozen=True)
class KnowledgeBase:
    """Entities with their types, their links, and the phrases that stand for them."""

    types: csr_array
    """entities × types, 1 for each type and each domain"""
    domains: list[str]
    """The first of the types: the network's kinds of entity node."""
    triples: tuple[Array, Array, Array]
    """Heads, relations and tails, as numbers."""
    relations: list[str]
    """The relations' names, sorted."""
    phrases: pa.Array
    cased: Array
    """Whether each phrase needs a capital in the text."""
    senses: csr_array
    """phrases × entities: P(entity | phrase), which is 0 for a tentative sense"""

    @staticmethod
    def load(store: Store) -> KnowledgeBase:
        types = tables.numbered(store, "stored_types", "type_id")
        entities = tables.numbered(store, "stored_entities", "entity_id", "entity_id, types")
        phrases = tables.numbered(store, "stored_phrases", "phrase_id")
        triples = store.select("SELECT head, tail, relation FROM stored_triples")
        tables.require(not triples["relation"].null_count, "the triples")
        relations = pc.unique(triples["relation"]).sort()
        heads, tails = (
            arrays.within(arrays.flat(column, np.int32), len(entities), "the triples' entities")
            for column in triples.columns[:2]
        )
        senses = tables.read_sparse(phrases["entities"], phrases["priors"], len(entities))
        tables.require((senses.data >= 0).all(), "the priors")
        return KnowledgeBase(
            tables.read_sparse(entities["types"], None, len(types)),
            types["type"].filter(types["is_domain"]).to_pylist(),
            (heads, arrays.flat(pc.index_in(triples["relation"], relations), np.int32), tails),
            relations.to_pylist(),
            arrays.whole(phrases["phrase"]),
            arrays.flat(phrases["cased"], bool),
            senses,
        )

    @property
    def n_entities(self) -> int:
        return int(self.types.shape[0])

    def network(self, is_word: Array, facts: tuple[Array, Array]) -> Network:
        """The network of these words, this knowledge, and further facts as heads and tails."""
        heads, tails = np.r_[self.triples[0], facts[0]], np.r_[self.triples[2], facts[1]]
        apart = (heads != tails).astype(np.float64)
        links = tables.entries(heads, tails, apart, (self.n_entities, self.n_entities)) > 0
        domains = self.types[:, : len(self.domains)]
        return Network(is_word, domains, self.domains, links.astype(np.float64))

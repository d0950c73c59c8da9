"""What a knowledge base says of entities and of pairs of them, as reading facts needs it."""

from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from echosql.corpus.tokens import Vocabulary
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.knowledge.cues import Cues, Names, positions, stems
from echosql.methods.hin.knowledge.spelling import STEP
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

MOST_KINDS = 8
"""Of an entity's roles, and of its types. A hub has hundreds, which say little."""


def pair_hashes(ones: Array, others: Array) -> Array:
    """A distinct key for each ordered pair of numbers, mixed well enough for a ``Vocabulary``."""
    keys = tables.pair_keys(ones, others).view(np.uint64) * STEP
    mixed: Array = keys ^ (keys >> np.uint64(32))
    return mixed


class Graph:
    """With R relations, a *role* is r for the head of relation r, and R + r for its tail."""

    def __init__(self, base: KnowledgeBase, store: Store) -> None:
        self.base, self.n_relations = base, len(base.relations)
        entities = tables.numbered(store, "stored_entities", "entity_id", "entity_id, name")
        self._names = entities["name"]
        types = tables.numbered(store, "stored_types", "type_id")["type"].to_pylist()
        roles = [f"{end} of {name}" for end in ("head", "tail") for name in base.relations]
        self._kind_names = Names.of(arrays.strings(roles + types))
        heads, relations, tails = base.triples
        ones, others = np.r_[heads, tails], np.r_[tails, heads]
        roles_had, count = np.r_[relations, self.n_relations + relations], np.ones(len(ones))
        self._pairs = Vocabulary(len(ones) + 1)
        pairs = self._pairs.add(pair_hashes(ones, others))
        self.links = tables.entries(pairs, roles_had, count, (self._pairs.size + 1, len(roles)))
        """linked pairs × roles: those that the first entity has towards the other. The last row
        is empty."""
        self._roles = tables.entries(ones, roles_had, count, (base.n_entities, len(roles)))

    def link_numbers(self, ones: Array, others: Array) -> Array:
        """Each pair's row in ``links``, or -1 if no triple joins it either way."""
        return self._pairs.find(pair_hashes(ones, others))

    @cached_property
    def allowed(self) -> tuple[Array, Array, Array]:
        """Each entity's domains, as offsets and numbers; and domains × roles: whether the base
        gives that role to any entity of the domain. An entity without a type may have any."""
        domains = self.base.types[:, : len(self.base.domains)]
        allowed = (domains.T @ self._roles).toarray() > 0
        allowed[np.array(self.base.domains) == "entity"] = True
        return *tables.parts(domains)[:2], np.ascontiguousarray(allowed)

    @cached_property
    def _kinds(self) -> csr_array:
        """entities × (roles and types)"""
        return hstack([_greatest(self._roles), _greatest(self.base.types)], "csr")

    @cached_property
    def _name_parts(self) -> tuple[Names, Names, Names]:
        """For each entity, its name's first stem, last stem and pattern of digits."""
        names = pc.utf8_lower(arrays.whole(self._names))
        first = pc.replace_substring_regex(names, r"(?s)[\s,(].*", "")
        last = pc.replace_substring_regex(names, r"(?s)^.*[\s(]|\)$", "")
        shape = pc.replace_substring_regex(names, r"[^\d.-]+", "a")
        shape = pc.utf8_slice_codeunits(pc.replace_substring_regex(shape, r"\d", "0"), 0, 10)
        return Names.of(stems(first)), Names.of(stems(last)), Names.of(shape)

    def kinds(self, end: str, entities: Array, others: Array | None) -> list[Cues]:
        """What each entity is: its types, its roles, and its name's words and shape.

        Its roles towards ``others`` are left out, since they are the answer.
        """
        kinds = self._kinds
        offsets, found = positions(kinds.indptr[entities], kinds.indptr[entities + 1])
        columns = kinds.indices[found]
        if others is not None:
            rows = arrays.rows_of(offsets)
            own = self.links[self.link_numbers(entities, others)]
            own.resize(len(entities), kinds.shape[1])
            kept = kinds.data[found] > own[rows, columns]
            offsets, columns = arrays.offsets_of(kept)[offsets], columns[kept]
        names, value = self._kind_names.take(columns), np.diff(offsets).clip(1) ** -0.25
        first, last, shape = self._name_parts
        return [
            Cues(f"{end}'s type", names, offsets[:-1], offsets[1:], value),
            Cues.one_each(f"{end}'s name", first, entities, 0.7),
            Cues.one_each(f"{end}'s name", last, entities, 0.7),
            Cues.one_each(f"{end}'s shape", shape, entities),
        ]


def _greatest(matrix: csr_array) -> csr_array:
    """A matrix with only the ``MOST_KINDS`` greatest entries of each row."""
    rows = arrays.rows_of(matrix.indptr)
    order = np.argsort(tables.pair_keys(rows, 2**30 - matrix.data.astype(np.int64)), kind="stable")
    kept = order[np.arange(len(rows)) - matrix.indptr[rows] < MOST_KINDS]
    return tables.entries(rows[kept], matrix.indices[kept], matrix.data[kept], matrix.shape)

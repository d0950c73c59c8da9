"""The tuned echo: rare terms count more, large classes are damped, weak connections are cut."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus
from echosql.kernels import shortlist as kernels
from echosql.kernels.wiring import Query
from echosql.methods.echo import network
from echosql.methods.echo.network import Network
from echosql.methods.echo.postings import Postings
from echosql.methods.echo.ranked import tables
from echosql.methods.echo.ranked.sampling import Copies
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array, Block


def pruned(whole: Network, strongest: Any) -> Network:
    """The strongest connections, with the totals of all. Uses up ``whole``."""
    scales = (1 / np.sqrt(np.maximum(whole.class_totals, 1))).astype(np.float32)
    floors = np.zeros(len(whole.term_totals), np.float32)
    offsets = np.zeros(len(floors) + 1, np.int64)
    bins = np.zeros(4096, np.int64)
    kernels.prune(tuple(whole.connections), scales, strongest, bins, floors, offsets)
    kept = Postings(offsets, whole.connections.entries[: offsets[-1]].copy())
    return replace(whole, connections=kept, floors=floors, scales=scales)


def term_weights(corpus: Corpus, settings: Any) -> Array:
    """log(common * N / frequency) ** rarity, smoothed; 0 for common terms and for unknown ones."""
    frequencies = np.arange(corpus.term_documents.max(initial=0) + 1)
    rarities = np.log((settings.common * corpus.n_documents + 10) / (frequencies + 2))
    return np.append((np.maximum(rarities, 0) ** settings.rarity)[corpus.term_documents], 0)


@dataclass(frozen=True)
class Spreading:
    """Makes the queries for a pruned network."""

    network: Network
    weights: Array
    """Each term's, and a 0 for all unknown terms."""
    settings: Any

    @staticmethod
    def of(strong: Network, corpus: Corpus, settings: Any) -> Spreading:
        return Spreading(shaped(strong, settings), term_weights(corpus, settings), settings)

    def query(self, block: Block) -> Query:
        """For new documents."""
        activations = network.saturation(block, self.settings.pa, self.settings.head_boost)
        activations *= self.weights.take(block.terms, mode="clip")
        return network.query(block, activations)

    def left_out(self, block: Block, numbers: Array, copies: Copies) -> Query:
        """For stored documents, each without itself and its copies."""
        offsets, classes, times = copies.own(numbers)
        membership = network.memberships(block, self.settings.pm, self.settings.head_boost)
        return self.query(block)._replace(
            memberships=membership, class_offsets=offsets, classes=classes, copies=times
        )

    def store(self, store: Store) -> None:
        net = self.network
        terms, classes = np.arange(len(net.term_totals)), np.arange(len(net.p))
        offsets = net.connections.offsets
        tables.replace(
            store,
            "stored_strong_connections",
            term_id=terms,
            classes=arrays.arrow_lists(offsets, net.connections.owners),
            masses=arrays.arrow_lists(offsets, net.connections.weights),
        )
        weights = self.weights[:-1]
        tables.replace(
            store, "stored_term_weights", term_id=terms, weight=weights, floor=net.floors
        )
        tables.replace(store, "stored_class_scales", class_id=classes, scale=net.scales)
        network.store_exponents(store, net.p)

    @staticmethod
    def load(corpus: Corpus, settings: Any) -> Spreading:
        store, n_terms, n_classes = corpus.store, len(corpus.terms), len(corpus.labels)
        rows = tables.numbered(store, "stored_strong_connections", "term_id", n_terms)
        offsets, classes, masses = tables.weighted_lists(rows, "classes", "masses", n_classes)
        weighted = tables.numbered(store, "stored_term_weights", "term_id", n_terms)
        scaled = tables.numbered(store, "stored_class_scales", "class_id", n_classes)
        strong = Network(
            Postings(offsets, np.stack([classes, masses.view(np.int32)], axis=1)),
            _totals(store.select("FROM stored_term_totals"), n_terms),
            _totals(store.select("FROM stored_class_totals"), n_classes),
            corpus.label_order,
            np.ones(n_classes),
            floors=arrays.flat(weighted["floor"], np.float32),
            scales=arrays.flat(scaled["scale"], np.float32),
        )
        weights = np.append(arrays.flat(weighted["weight"], np.float64), 0)
        return Spreading(shaped(strong, settings), weights, settings)


def shaped(strong: Network, settings: Any) -> Network:
    """With the settings' exponent and damping."""
    return replace(strong.with_p(settings.p), damping=settings.damping)


def _totals(rows: pa.Table, n: int) -> Array:
    totals = np.zeros(n)
    numbers = arrays.within(arrays.flat(rows.column(0), np.int32), n, "the totals")
    totals[numbers] = arrays.flat(rows["mass"], np.int64)
    return totals

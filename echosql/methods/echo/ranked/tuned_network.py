"""The network as the ranked method uses it: pruned, damped, and with a weight for each term."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from echosql.corpus import Corpus
from echosql.corpus.blocks import frequencies
from echosql.errors import damaged
from echosql.kernels import connections as kernels
from echosql.kernels.bundles import Query
from echosql.kernels.postings import tally, transpose
from echosql.learning.folds import Groups
from echosql.methods.echo import network
from echosql.methods.echo.network import Network
from echosql.methods.echo.postings import Postings
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.types import Array, Block

ENTRIES_A_PART, MOST_PARTS = 4_000_000, 8
"""Terms are connected in parts, for threads and for memory. Each part reads all the documents."""


def memberships(block: Block, settings: RankedSettings) -> Array:
    """Equation 3 in fixed point, for each term of each document, times the document's weight."""
    found = network.memberships(block, settings.pm, settings.head_boost)
    if block.weights is None:
        return found
    weighted = np.rint(found * block.weights.astype(np.float64).repeat(np.diff(block.offsets)))
    return weighted.clip(1, 2**31 - 1).astype(np.int32)


def _scales(class_totals: Array) -> Array:
    """What multiplies a class's masses, where they are compared with a term's floor."""
    return (1 / np.sqrt(np.maximum(class_totals, 1))).astype(np.float32)


def connect(
    documents: Block, n_terms: int, label_order: Array, settings: RankedSettings, runner: Runner
) -> Network:
    """About the ``strongest`` connections of each term, with the totals of them all.

    The weak ones are two thirds of a large network, and are never held.
    """
    shares, n_classes = memberships(documents, settings), len(label_order)
    masses = arrays.sums(shares, documents.offsets).repeat(np.diff(documents.class_offsets))
    class_totals = np.bincount(documents.classes, masses, n_classes).astype(np.float64)
    scales, offsets = (
        _scales(class_totals),
        arrays.offsets_of(frequencies(documents.terms, n_terms)),
    )
    totals, floors, sizes = (np.zeros(n_terms, it) for it in (np.float64, np.float32, np.int64))
    rows = np.arange(len(documents), dtype=np.int32)
    runs = documents.offsets[:-1], documents.offsets[1:], rows, documents.terms, shares
    n_parts = min(1 + len(shares) // ENTRIES_A_PART, MOST_PARTS)
    cuts = np.searchsorted(offsets, np.arange(n_parts + 1) * len(shares) // n_parts)

    def part(span: tuple[int, int]) -> Array:
        low, high = span
        cursor = offsets - offsets[low]
        by_term = cursor[low : high + 1].copy(), np.empty((cursor[high], 2), np.int32)
        transpose(*runs, low, high, cursor, by_term[1])
        scratch = (
            np.zeros(n_classes, np.int64),
            np.empty(n_classes + 1, np.uint32),
            np.zeros(kernels.LEVELS, np.int64),
        )
        of_terms = totals[low:high], floors[low:high], sizes[low:high]
        out = np.empty((documents.n_links, 2), np.int32)  # Room left unused costs no memory.
        asked = by_term, documents.labelled, scales, settings.strongest
        return out[: kernels.strong(*asked, scratch, of_terms, out)]

    entries = np.concatenate(list(runner.map(part, pairwise(cuts))))
    strong = Postings(arrays.offsets_of(sizes), entries)
    return Network(strong, totals, class_totals, label_order, np.ones(n_classes), 1, floors, scales)


def term_weights(corpus: Corpus, settings: RankedSettings) -> Array:
    """log(common * N / frequency) ** rarity, smoothed; 0 for common terms and for unknown ones."""
    counts = np.arange(corpus.term_documents.max(initial=0) + 1)
    rarities = np.log((settings.common * corpus.n_documents + 10) / (counts + 2))
    return np.append((np.maximum(rarities, 0) ** settings.rarity)[corpus.term_documents], 0)


@dataclass(frozen=True)
class TunedNetwork:
    """A pruned network with the settings and term weights that its queries are made by."""

    network: Network
    weights: Array
    """Each term's, and then a 0 for all unknown terms."""
    settings: RankedSettings

    @staticmethod
    def of(
        strong: Network, corpus: Corpus, settings: RankedSettings, weights: Array | None = None
    ) -> TunedNetwork:
        """With the settings' exponent and damping and, unless given, their term weights."""
        shaped = replace(strong.with_p(settings.p), damping=settings.damping)
        return TunedNetwork(
            shaped, term_weights(corpus, settings) if weights is None else weights, settings
        )

    def query(self, block: Block) -> Query:
        """For new documents."""
        activations = network.saturation(block, self.settings.pa, self.settings.head_boost)
        activations *= self.weights.take(block.terms, mode="clip")
        return network.query(block, activations)

    def left_out(self, block: Block, numbers: Array, groups: Groups) -> Query:
        """For stored documents, each without its group, whose documents are taken to equal it."""
        offsets, classes, times = groups.own(numbers)
        taken = memberships(block, self.settings)
        return self.query(block)._replace(
            memberships=taken, class_offsets=offsets, classes=classes, copies=times
        )

    def store(self, store: Store) -> None:
        """Write the connections, their totals and the terms' weights, in place of any others."""
        net, (offsets, entries) = self.network, self.network.connections
        store.execute("DELETE FROM stored_connections; DELETE FROM stored_term_weights")
        store.insert_later(
            "stored_connections",
            class_id=entries[:, 0],
            term_id=arrays.rows_of(offsets),
            mass=entries.view(np.float32)[:, 1],
        )
        terms, weights = np.arange(len(net.term_totals)), self.weights[:-1]
        store.insert_later(
            "stored_term_weights", term_id=terms, weight=weights, floor=net.flat.floors
        )
        network.store_exponents(store, net.p)
        net.store_totals(store)

    @staticmethod
    def load(corpus: Corpus, settings: RankedSettings) -> TunedNetwork:
        """From the tables that ``store`` wrote."""
        n_terms, n_classes = len(corpus.terms), len(corpus.labels)
        weighted = corpus.store.numbered("stored_term_weights", "term_id")
        if len(weighted) != n_terms:
            raise damaged("its terms lack weights")
        term_totals, class_totals = network.load_totals(corpus)
        loaded = Network(
            _stored_connections(corpus),
            term_totals,
            class_totals,
            corpus.label_order,
            np.ones(n_classes),
            floors=arrays.flat(weighted["floor"], np.float32),
            scales=_scales(class_totals),
        )
        weights = np.append(arrays.flat(weighted["weight"], np.float64), 0)
        return TunedNetwork.of(loaded, corpus, settings, weights)


def _stored_connections(corpus: Corpus) -> Postings:
    """The table is in the postings' order."""
    n_terms, n = len(corpus.terms), corpus.store.query("echo/values")["connections"][0].as_py()
    sizes, entries, done = np.zeros(n_terms, np.int64), np.empty((n, 2), np.int32), 0
    last = np.int32(0)
    for rows in corpus.store.batches("echo/strong"):
        terms = arrays.within(arrays.flat(rows["term_id"], np.int32), n_terms, "the terms")
        if (np.diff(terms, prepend=last) < 0).any():
            raise damaged("its connections are out of order")
        tally(terms, sizes)
        last = terms.max(initial=last)
        part = entries[done : (done := done + len(terms))]
        classes, bits = arrays.flat(rows[1], np.int32), arrays.flat(rows[2], np.float32).view("i4")
        part[:, 0] = arrays.within(classes, len(corpus.labels), "its connections' classes")
        part[:, 1] = arrays.within(bits, 0x7F000000, "its connections' masses")
    return Postings(arrays.offsets_of(sizes), entries)

"""The network as the ranked method uses it: pruned, damped, and with a weight for each term."""

from dataclasses import dataclass, replace

import numpy as np

from echosql.corpus import Corpus
from echosql.errors import damaged
from echosql.kernels import shortlist as kernels
from echosql.kernels.bundles import Query
from echosql.learning.folds import Groups
from echosql.methods.echo import network
from echosql.methods.echo.network import Network
from echosql.methods.echo.postings import Postings
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.state import Saved
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array, Block


def memberships(block: Block, settings: RankedSettings) -> Array:
    """Equation 3 in fixed point, for each term of each document, times the document's weight."""
    found = network.memberships(block, settings.pm, settings.head_boost)
    if block.weights is None:
        return found
    weighted = np.rint(found * block.weights.astype(np.float64).repeat(np.diff(block.offsets)))
    return weighted.clip(1, 2**31 - 1).astype(np.int32)


def pruned(whole: Network, strongest: int) -> Network:
    """About the ``strongest`` connections of each term, with all totals. Uses up ``whole``."""
    scales = (1 / np.sqrt(np.maximum(whole.class_totals, 1))).astype(np.float32)
    floors = np.zeros(len(whole.term_totals), np.float32)
    offsets = np.zeros(len(floors) + 1, np.int64)
    bins = np.zeros(4096, np.int64)
    kernels.prune(tuple(whole.connections), scales, strongest, bins, floors, offsets)
    kept = Postings(offsets, whole.connections.entries[: offsets[-1]].copy())
    return replace(whole, connections=kept, floors=floors, scales=scales)


def term_weights(corpus: Corpus, settings: RankedSettings) -> Array:
    """log(common * N / frequency) ** rarity, smoothed; 0 for common terms and for unknown ones."""
    frequencies = np.arange(corpus.term_documents.max(initial=0) + 1)
    rarities = np.log((settings.common * corpus.n_documents + 10) / (frequencies + 2))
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
        """Write the tables that the macro ``echo`` needs beside the connections."""
        net = self.network
        store.execute("DELETE FROM stored_term_weights; DELETE FROM stored_class_scales")
        terms, classes = np.arange(len(net.term_totals)), np.arange(len(net.p))
        weights, floors, scales = self.weights[:-1], net.flat.floors, net.flat.scales
        store.insert_later("stored_term_weights", term_id=terms, weight=weights, floor=floors)
        store.insert_later("stored_class_scales", class_id=classes, scale=scales)
        network.store_exponents(store, net.p)
        net.store_totals(store)

    @staticmethod
    def load(corpus: Corpus, settings: RankedSettings, saved: Saved) -> TunedNetwork:
        """From those tables, and the arrays of the strong connections."""
        n_terms, n_classes = len(corpus.terms), len(corpus.labels)
        entries = saved.array("entries", np.int32, (-1, 2))
        strong = Postings(saved.offsets("offsets", len(entries), n_terms), entries)
        arrays.within(strong.owners, n_classes, "its connections' classes")
        arrays.within(entries[:, 1], 0x7F000000, "its connections' masses")
        weighted = corpus.store.numbered("stored_term_weights", "term_id")
        scaled = corpus.store.numbered("stored_class_scales", "class_id")
        if (len(weighted), len(scaled)) != (n_terms, n_classes):
            raise damaged("its terms or classes lack weights")
        loaded = Network(
            strong,
            *network.load_totals(corpus),
            corpus.label_order,
            np.ones(n_classes),
            floors=arrays.flat(weighted["floor"], np.float32),
            scales=arrays.flat(scaled["scale"], np.float32),
        )
        weights = np.append(arrays.flat(weighted["weight"], np.float64), 0)
        return TunedNetwork.of(loaded, corpus, settings, weights)

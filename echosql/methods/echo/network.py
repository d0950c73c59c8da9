"""The network of terms and classes: SQL sums it, and a kernel sends documents through it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus, blocks
from echosql.errors import damaged
from echosql.kernels import echo as kernels
from echosql.kernels.bundles import Band, Calibration, Entries, FlatNetwork, Query
from echosql.kernels.postings import tally, total
from echosql.methods.echo import connections, tiles
from echosql.methods.echo.postings import Dealer, Postings
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread, Runner
from echosql.store.steps import Store
from echosql.types import Array, Block

UNIT = 2**22
"""A membership of 1 in fixed point. Integer sums are reproducible, and subtract exactly."""

NO_NUMBERS = np.zeros(0, np.int32)
NO_SCORES = np.zeros(0, np.float32)
NO_SUMS = np.zeros((0, 0), np.float32)
UNCALIBRATED = Calibration(
    np.zeros(0, np.int64), NO_SCORES, np.zeros(1, np.int64), 1.0, 0.0, NO_NUMBERS, NO_SUMS
)


def saturation(block: Block, slope: float, head_boost: float = 0.0) -> Array:
    """Equations 3 and 5: min(1, slope * n / |D|), a term of the first line counting more."""
    out = np.empty(len(block.terms))
    kernels.saturate(
        block.offsets, block.counts, block.lengths, block.heads, slope, float(head_boost), out
    )
    return out


def memberships(block: Block, pm: float, head_boost: float = 0.0) -> Array:
    """Equation 3 in fixed point; never less than one unit."""
    out = np.empty(len(block.terms), np.int32)
    for start in range(0, len(block), 1024):
        part = blocks.cut(block, start, min(start + 1024, len(block)))
        exact = np.rint(saturation(part, float(pm), head_boost) * UNIT)
        out[block.offsets[start] :][: len(exact)] = np.maximum(exact, 1, out=exact)
    return out


def store_exponents(store: Store, p: Array, subsets: Array | None = None) -> None:
    """Write each class's p, and its subset if p varies."""
    store.execute("DELETE FROM stored_exponents")
    subsets = np.zeros(len(p), np.int32) if subsets is None else subsets
    store.insert("stored_exponents", class_id=np.arange(len(p)), subset=subsets, p=p)


def load_exponents(store: Store) -> Array:
    """Each class's p."""
    rows = store.select("FROM stored_exponents ORDER BY class_id")
    p, classes = arrays.flat(rows["p"], np.float64), arrays.flat(rows["class_id"], np.int32)
    if not (len(p) and np.array_equal(classes, np.arange(len(p))) and (np.abs(p - 1) <= 1).all()):
        raise damaged("its exponents are out of range")
    return p


def load_totals(corpus: Corpus) -> tuple[Array, Array]:
    """The stored total mass of each term and of each class, as float64."""

    def read(table: str, n: int) -> Array:
        rows, totals = corpus.store.select(f"FROM {table}"), np.zeros(n)
        numbers = arrays.within(arrays.flat(rows.column(0), np.int32), n, "the totals")
        totals[numbers] = arrays.within(arrays.flat(rows["mass"], np.int64), 2**62, "the totals")
        return totals

    n_terms, n_classes = len(corpus.terms), len(corpus.labels)
    return read("stored_term_totals", n_terms), read("stored_class_totals", n_classes)


def term_sizes(corpus: Corpus, parts: Iterable[pa.Table]) -> Array:
    """How many of these connections each term has."""
    sizes = np.zeros(len(corpus.terms), np.int64)
    for part in parts:
        for chunk in part["term_id"].chunks:
            tally(arrays.within(arrays.flat(chunk, np.int32), len(sizes), "the terms"), sizes)
    return sizes


class Echoes(NamedTuple):
    """What the network returns. The last axis holds top-down, bottom-up, E and S."""

    classes: Array
    """(documents, k), padded with -1"""
    values: Array
    wanted: Array
    """A row for each class asked for by name; its S is not filled in."""


@dataclass(frozen=True, eq=False)
class Network:
    """The connections as postings. The defaults make the paper's network."""

    connections: Postings
    term_totals: Array
    class_totals: Array
    label_order: Array
    p: Array
    damping: float = 1.0
    """The top-down weight is mass / (class total) ** damping, counted in whole memberships."""
    floors: Array | None = None
    scales: Array | None = None
    dense: tiles.Tiles | None = None

    @staticmethod
    def of_parts(
        corpus: Corpus, sizes: Array, parts: Iterable[pa.Table], runner: Runner
    ) -> Network:
        """The network with p = 1, from connections by ascending class and their number by term."""
        dealer, n_classes = Dealer(sizes, runner), len(corpus.labels)
        term_totals, class_totals = np.zeros(len(sizes)), np.zeros(n_classes)
        for part in parts:
            classes = arrays.within(
                arrays.flat(part["class_id"], np.int32), n_classes, "the classes"
            )
            terms = arrays.flat(part["term_id"], np.int32)
            masses, done = np.empty(len(terms), np.float32), 0
            for chunk in part["mass"].chunks:
                mass = arrays.within(arrays.flat(chunk, np.int64), 2**62, "the masses")
                span = slice(done, done := done + len(mass))
                total(classes[span], terms[span], mass, class_totals, term_totals, masses[span])
            dealer.deal(classes, terms, masses)
        order = corpus.label_order
        return Network(dealer.postings, term_totals, class_totals, order, np.ones(n_classes))

    @staticmethod
    def load(corpus: Corpus, runner: Runner) -> Network:
        """The stored network, with p = 1. Its rows are never all in memory."""
        sizes = term_sizes(corpus, connections.stored(corpus, "term_id"))
        return Network.of_parts(corpus, sizes, connections.stored(corpus), runner)

    def store_totals(self, store: Store) -> None:
        """Write equation 2's denominators, which were summed as the network was built."""
        for kind, totals in (("term", self.term_totals), ("class", self.class_totals)):
            used = np.flatnonzero(totals)
            store.execute(f"DELETE FROM stored_{kind}_totals")
            columns = {f"{kind}_id": used, "mass": totals[used].astype(np.int64)}
            store.insert_later(f"stored_{kind}_totals", **columns)

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out what is cached, which each process makes for itself."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_p(self, p: float | Array) -> Network:
        """The same network with one exponent, or with one for each class."""
        return replace(self, p=np.full(len(self.p), p, np.float64))

    def tiled(self) -> Network:
        """The same network, faster where common terms abound, summing in single precision."""
        return replace(self, dense=tiles.lay(self.connections, len(self.p)))

    @cached_property
    def flat(self) -> FlatNetwork:
        totals = np.maximum(self.class_totals, 1)
        divisors = UNIT * (totals / UNIT) ** self.damping
        # A float's bits are (log2 + 127) * 2^23, to within the kernel's slack.
        shape = np.stack([self.p, -2 * 127 - self.p * np.log2(divisors)], axis=1)
        return FlatNetwork(
            *self.connections,
            np.zeros(len(self.term_totals), np.float32) if self.floors is None else self.floors,
            np.ones(len(self.p), np.float32) if self.scales is None else self.scales,
            self.term_totals,
            totals,
            float(self.damping),
            divisors,
            self.p,
            shape.astype(np.float32).ravel(),
            self.label_order,
        )

    @cached_property
    def _scratch(self) -> PerThread[kernels.Scratch]:
        n = len(self.p)
        return PerThread(
            lambda: (
                np.zeros(2 * n),
                np.empty(n + 1, np.uint32),
                np.empty(n + kernels.LANES, np.float32),
                np.empty(kernels.LANES, np.float32),
                np.empty(n, np.uint32),
                np.full(n, -1, np.float32),
                np.zeros(n, bool),
                np.empty(n),
                np.empty(n, np.float32),
            )
        )

    def echo(
        self,
        query: Query,
        k: int,
        wanted: tuple[Array, Array] | None = None,
        calibration: Calibration = UNCALIBRATED,
        entries: Entries | None = None,
    ) -> Echoes:
        """Each document's best k classes, and the values of those ``wanted`` (offsets, classes)."""
        n = len(query.offsets) - 1
        offsets, chosen = wanted or (np.zeros(n + 1, np.int64), NO_NUMBERS)
        out = Echoes(np.empty((n, k), np.int32), np.zeros((n, k, 4)), np.zeros((len(chosen), 4)))
        out.classes.fill(-1)
        entries = entries or no_entries(n)
        bands: Iterable[Band] = [Band(0, n, 0, len(self.p), NO_SUMS)]
        if self.dense is not None:
            bands = tiles.bands(self.dense, self.connections, self.term_totals, len(self.p), query)
        bundles, scratch = (
            (self.flat[:], query[:], calibration[:], entries[:]),
            self._scratch.mine,
        )
        for band in bands:
            kernels.best((*bundles, band[:]), offsets, chosen, scratch, *out)
        return out


@lru_cache(maxsize=4)
def no_entries(n: int) -> Entries:
    """For documents that are not in the distributions."""
    return Entries(np.zeros(n + 1, np.int64), NO_NUMBERS, NO_SCORES, np.zeros(0, bool))


def query(block: Block, activations: Array, membership: Array | None = None) -> Query:
    """New documents; or, given their memberships, stored ones, to be left out one at a time."""
    if membership is None:
        own = (no_entries(len(block)).offsets, NO_NUMBERS, NO_NUMBERS)
        nothing = np.zeros(len(activations), np.int32)
        return Query(block.offsets, block.terms, activations, nothing, *own)
    own = (block.class_offsets, block.classes, np.ones_like(block.classes))
    return Query(block.offsets, block.terms, activations, membership, *own)


def left_out(block: Block, pm: float, pa: float) -> Query:
    """Stored documents, to be left out one at a time, as the paper activates them."""
    return query(block, saturation(block, pa), memberships(block, pm))

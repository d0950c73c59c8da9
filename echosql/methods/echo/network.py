"""The network of terms and classes: SQL sums it, and a kernel sends documents through it."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus
from echosql.kernels import echo as kernels
from echosql.kernels.echo import Calibration, Entries, Query
from echosql.methods.echo import postings
from echosql.methods.echo.postings import Postings
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, as_table
from echosql.types import Array, Block

UNIT = 2**22
"""A membership of 1 in fixed point. Integer sums are reproducible, and subtract exactly."""
ROWS_AT_ONCE = 200_000
"""Classes are summed a few at a time, so that DuckDB's hash table stays in the cache."""

NO_NUMBERS = np.zeros(0, np.int32)
NO_SCORES = np.zeros(0, np.float32)
UNCALIBRATED = Calibration(np.zeros(0, np.int64), NO_SCORES, np.zeros(1, np.int64), 1.0, 0.0)


def saturation(block: Block, slope: float, head_boost: float = 0.0) -> Array:
    """Equations 3 and 5: min(1, slope * n / |D|), a term of the first line counting more."""
    out = np.empty(len(block.terms))
    kernels.saturate(
        block.offsets, block.counts, block.lengths, block.heads, slope, float(head_boost), out
    )
    return out


def memberships(block: Block, pm: float, head_boost: float = 0.0) -> Array:
    """Equation 3 in fixed point; never less than one unit."""
    exact = saturation(block, float(pm), head_boost)
    exact *= UNIT
    return np.maximum(np.rint(exact, out=exact), 1, out=exact).astype(np.int32)


def sum_connections(
    documents: Block, membership: Array, runner: Runner, only: Array | None = None
) -> pa.Table:
    """The rows of ``stored_connections`` for all classes, or for ``only`` some."""
    order = np.argsort(documents.classes, kind="stable")
    if only is not None:
        order = order[np.isin(documents.classes[order], only)]
    classes, members = documents.classes[order], arrays.rows_of(documents.class_offsets)[order]
    sizes = np.diff(documents.offsets)[members]
    class_starts = np.flatnonzero(np.diff(classes, prepend=-1))
    stage = arrays.offsets_of(sizes)[class_starts] // ROWS_AT_ONCE
    cuts = [0, *class_starts[np.flatnonzero(np.diff(stage)) + 1], len(classes)]

    with duckdb.connect(config={"threads": 1, "python_enable_replacements": False}) as database:

        def total(part: int) -> pa.Table:
            span = slice(cuts[part], cuts[part + 1])
            rows = as_table(
                class_id=np.repeat(classes[span], sizes[span]),
                term_id=postings.copy_rows(documents.offsets, members[span], documents.terms),
                membership=postings.copy_rows(documents.offsets, members[span], membership),
            )
            with database.cursor() as cursor:
                return Store(cursor).query("echo/connections", memberships=rows)

        return pa.concat_tables(runner.map(total, range(len(cuts) - 1)))


def store_connections(store: Store, connections: pa.Table, replacing: Array | None = None) -> None:
    """Write connections, in place of those of some classes, and bring the totals up to date."""
    if replacing is not None:
        store.execute(
            "DELETE FROM stored_connections WHERE class_id IN (FROM changed)",
            changed=as_table(class_id=replacing),
        )
    store.execute("INSERT INTO stored_connections FROM connections", connections=connections)
    store.run("echo/totals")


def store_exponents(store: Store, p: Array, subsets: Array | None = None) -> None:
    """Write each class's p, and its subset if p varies."""
    store.execute("DELETE FROM stored_exponents")
    subsets = np.zeros(len(p), np.int32) if subsets is None else subsets
    store.insert("stored_exponents", class_id=np.arange(len(p)), subset=subsets, p=p)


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

    @staticmethod
    def of(corpus: Corpus, connections: pa.Table, runner: Runner) -> "Network":
        """The network with these rows of ``stored_connections``, and p = 1."""
        n_terms, n_classes = len(corpus.terms), len(corpus.labels)
        classes, terms = (
            arrays.within(arrays.flat(connections[column], np.int32), limit, "the connections")
            for column, limit in (("class_id", n_classes), ("term_id", n_terms))
        )
        term_totals, class_totals = np.zeros(n_terms), np.zeros(n_classes)
        masses, done = np.empty(len(terms), np.float32), 0
        for chunk in connections["mass"].chunks:
            mass = arrays.within(arrays.flat(chunk, np.int64), 2**62, "the masses")
            part = slice(done, done := done + len(mass))
            kernels.total(classes[part], terms[part], mass, class_totals, term_totals, masses[part])
        arranged = postings.by_term(classes, terms, masses, n_terms, runner)
        return Network(arranged, term_totals, class_totals, corpus.label_order, np.ones(n_classes))

    @staticmethod
    def load(corpus: Corpus, runner: Runner) -> "Network":
        """The stored network, with p = 1."""
        return Network.of(corpus, corpus.store.select("FROM stored_connections"), runner)

    def with_p(self, p: float | Array) -> "Network":
        """The same network with one exponent, or with one for each class."""
        return replace(self, p=np.full(len(self.p), p, np.float64))

    @cached_property
    def wiring(self) -> kernels.Wiring:
        totals = np.maximum(self.class_totals, 1)
        divisors = UNIT * (totals / UNIT) ** self.damping
        # The high word of a double is (log2 + 1023) * 2^20, to within the kernel's slack.
        shape = np.stack([self.p, -2 * 1023 - self.p * np.log2(divisors)], axis=1)
        return kernels.Wiring(
            *self.connections,
            np.zeros(len(self.term_totals), np.float32) if self.floors is None else self.floors,
            np.ones(len(self.p), np.float32) if self.scales is None else self.scales,
            self.term_totals,
            totals,
            float(self.damping),
            divisors,
            self.p,
            shape.astype(np.float32),
            self.label_order,
        )

    @cached_property
    def _local(self) -> threading.local:
        return threading.local()

    def _scratch(self) -> tuple[Array, ...]:
        if not hasattr(self._local, "scratch"):
            n = len(self.p)
            self._local.scratch = (
                np.zeros(2 * n),
                np.empty(n + 1, np.uint32),
                np.empty(n + kernels.LANES, np.float32),
                np.empty(kernels.LANES, np.float32),
                np.empty(n + kernels.LANES, np.uint32),
                np.full(n, -1, np.float32),
                np.zeros(n, bool),
            )
        return self._local.scratch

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
        out = Echoes(np.full((n, k), -1, np.int32), np.zeros((n, k, 4)), np.zeros((len(chosen), 4)))
        entries = entries or no_entries(n)
        kernels.best(
            self.wiring, query, calibration, entries, k, offsets, chosen, self._scratch(), *out
        )
        return out


def no_entries(n: int) -> Entries:
    """For documents that are not in the distributions."""
    return Entries(np.zeros(n + 1, np.int64), NO_NUMBERS, NO_SCORES, np.zeros(0, bool))


def query(block: Block, activations: Array, membership: Array | None = None) -> Query:
    """New documents; or, given their memberships, stored ones, to be left out one at a time."""
    if membership is None:
        own = (np.zeros(len(block.offsets), np.int64), NO_NUMBERS, NO_NUMBERS)
        return Query(block.offsets, block.terms, activations, np.zeros_like(block.terms), *own)
    own = (block.class_offsets, block.classes, np.ones_like(block.classes))
    return Query(block.offsets, block.terms, activations, membership, *own)

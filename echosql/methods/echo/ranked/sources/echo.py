"""The tuned echo: rare terms count more, large classes are damped, weak connections are cut."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from echosql.kernels.bundles import Query
from echosql.kernels.shortlist import pick
from echosql.learning.folds import scramble
from echosql.methods.echo import distributions, explain
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.network import Network
from echosql.methods.echo.ranked import tune
from echosql.methods.echo.ranked.inputs import Batch, Inputs
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.methods.echo.ranked.tuned_network import TunedNetwork, connect, memberships
from echosql.runtime import arrays
from echosql.runtime.runner import zeros_per_thread
from echosql.store.steps import as_table
from echosql.types import Array, Block, Change

BEST_N = 16
"""The classes of each document that enter the score distributions, beside its own."""
MOST_RESCORED = 2048


class Echo(Source):
    """Equations 9 and 10 on the pruned network. It also fills the tables that SQL shows."""

    name = "echo"
    columns = frozendict(
        top_down=Column(1e-2, relative=True),
        bottom_up=Column(1e-2, relative=True),
        echo=Column(1e-4, relative=True),
    )
    prior = frozendict(top_down=(0.17, 0.28), bottom_up=(0.23, 0.0))
    typical = ("top_down",)
    share = 48
    turn = 90  # Last, since one pass through the network also scores all the earlier offers.

    def applies(self) -> bool:
        return self.corpus.size.links > 0

    def fit(self) -> None:
        inputs, documents = self.inputs, self.corpus.documents
        inputs.settings = tune.membership(inputs)
        inputs.make_room()
        strong = self._connect()
        inputs.settings = tune.spreading(inputs, strong)
        self._use(TunedNetwork.of(strong, self.corpus, inputs.settings))
        self.tuned.store(self.corpus.store)
        entries = self._entries(documents, np.arange(len(documents), dtype=np.int32))
        distributions.store(self.corpus.store, entries)

    def _use(self, tuned: TunedNetwork) -> None:
        self.tuned = tuned
        self._slots = zeros_per_thread(self.n_classes + 1, np.int32)

    def _connect(self) -> Network:
        corpus, inputs = self.corpus, self.inputs
        sizes = len(corpus.terms), corpus.label_order
        return connect(corpus.documents, *sizes, inputs.settings, inputs.runner)

    def _entries(self, documents: Block, numbers: Array) -> pa.Table:
        """The rows that the labelled ones among some stored documents add to the distributions."""
        labelled = np.flatnonzero(np.diff(documents.class_offsets))
        if len(labelled) < len(documents):
            numbers = numbers[labelled]
            documents = self.corpus.take(numbers)
        ask = partial(self.tuned.left_out, groups=self.inputs.groups)
        net, runner = self.tuned.network, self.inputs.runner
        return distributions.leave_one_out(net, documents, numbers, ask, BEST_N, runner)

    def trained_on(self, usable: Array) -> Self:
        """With the mean membership of each term in each group of several documents that leaves."""
        groups = self.inputs.groups.numbers
        sizes = np.bincount(groups)[groups]
        members = np.flatnonzero(~usable & (sizes > 1))
        block, fold = self.corpus.take(members), copy(self)
        owners = members[arrays.rows_of(block.offsets)]
        keys, places = np.unique(groups[owners].astype(np.int64) << 32 | block.terms, False, True)
        means = np.bincount(
            places, memberships(block, self.inputs.settings) / sizes[owners], len(keys)
        )
        fold._shared = keys, np.ceil(means - 1e-3).astype(np.int32), sizes
        return fold

    _shared: tuple[Array, Array, Array]

    def load(self, saved: Saved) -> None:
        self._use(TunedNetwork.load(self.corpus, self.inputs.settings))

    def update(self, saved: Saved, change: Change) -> Arrays:
        """The network becomes exact. Most older documents keep their distributions' scores."""
        corpus = self.corpus
        self._use(TunedNetwork.of(self._connect(), corpus, self.inputs.settings))
        self.tuned.store(corpus.store)
        numbers = change.document_ids
        entries = self._entries(change.added, numbers)
        if len(older := self._hard_negatives(change, entries)):
            entries = pa.concat_tables([entries, self._entries(corpus.take(older), older)])
        distributions.store(corpus.store, entries, np.append(numbers, older))
        return {}

    def _hard_negatives(self, change: Change, entries: pa.Table) -> Array:
        """Older documents to score again, for classes with fewer non-members than members.

        A new class has none, and an SVM fitted on members alone favours it for every document.
        They come from the classes that the new members echo.
        """
        added, (offsets, classes) = change.added, self.corpus.labelled
        counted = self.corpus.store.query(
            "echo/non_members", wanted=as_table(class_id=added.classes)
        )
        others = np.zeros(self.n_classes, np.int64)
        others[arrays.flat(counted["class_id"], np.int32)] = arrays.flat(counted["n"], np.int64)
        lacking = (others < self.corpus.class_sizes)[added.classes]
        members = change.document_ids[arrays.rows_of(added.class_offsets)[lacking]]
        theirs = np.isin(arrays.flat(entries["document_id"], np.int32), members)
        echoed = np.isin(classes, arrays.flat(entries["class_id"], np.int32)[theirs])
        older = np.setdiff1d(arrays.rows_of(offsets)[echoed], change.document_ids)
        return older[np.argsort(scramble(older, 0))[: min(32 * len(members), MOST_RESCORED)]]

    def export(self, target: Inputs) -> None:
        store, into = self.corpus.store, target.corpus.store
        self.tuned.store(into)
        distributions.export(store, into)

    def _query(self, batch: Batch) -> Query:
        """A held-out document takes with it all that its group gave to its terms."""
        query, held_out = self.tuned.query(batch.block), batch.held_out
        if held_out is None:
            return query
        (offsets, classes, times), (keys, means, sizes) = held_out.own, self._shared
        taken = memberships(held_out.stored, self.inputs.settings)
        rows = arrays.rows_of(batch.block.offsets)
        shared = np.flatnonzero(sizes[held_out.numbers][rows] > 1)
        groups = self.inputs.groups.numbers[held_out.numbers].astype(np.int64)
        mean = means[keys.searchsorted(groups[rows[shared]] << 32 | query.terms[shared])]
        # The mean is exact only if the whole group has the same classes.
        mixed = np.minimum.reduceat(times, offsets[:-1]) < sizes[held_out.numbers]
        taken[shared] = np.maximum(mean, taken[shared] * mixed[rows[shared]])
        return query._replace(
            memberships=taken, class_offsets=offsets, classes=classes, copies=times
        )

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        query, rows = self._query(batch), np.arange(len(batch) + 1)
        wanted = rows * earlier.shape[1], earlier.ravel()
        found = self.tuned.network.echo(query, n, wanted)
        best = rows * n, found.classes.ravel(), found.values.reshape(-1, 4)
        batch.notes[self.name] = (*wanted, found.wanted, *best, query.memberships)
        return found.classes

    def tail(self, batch: Batch, n: int) -> Array:
        return self.tuned.network.echo(self._query(batch), n).classes

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        (*lists, taken), classes, net = (
            batch.notes[self.name],
            shortlist.classes,
            self.tuned.network,
        )
        for listed in (tuple(lists[:3]), tuple(lists[3:])):  # The earlier offers, then its own.
            pick(listed, len(self.columns), classes, self._slots.mine, out, row)
        if batch.held_out and shortlist.times is not None:
            # Divide by the whole total of a class whose size may not shrink, or it would tell.
            masses = np.diff(arrays.offsets_of(taken)[batch.block.offsets])[:, None]
            times = shortlist.times * ~batch.held_out.shrinks[classes]
            kept = np.maximum(1 - times * masses / net.flat.class_totals[classes], 0) ** net.damping
            out[:, row] *= kept
            out[:, row + 2] *= kept ** net.p[classes]

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        settings, tuned = self.inputs.settings, self.tuned
        calibration = Distributions.load(self.corpus, [target]).calibration(
            settings.cn, settings.cl
        )
        query = tuned.query(batch.block)
        [found] = explain.explain(
            self.corpus, tuned.network, query, calibration, [target], tuned.weights
        )
        found = replace(found, facts=found.facts | {"s": found.score})
        return Account(explain.shared_words(found), found.facts, found.tables, found.highlights)

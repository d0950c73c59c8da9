"""Weights arranged by term, for the kernels to walk."""

from typing import NamedTuple

import numpy as np

from echosql.kernels import postings as kernels
from echosql.runtime.runner import Runner
from echosql.types import Array


class Postings(NamedTuple):
    """Term t has ``entries[offsets[t]:offsets[t + 1]]``, in ascending order of owner."""

    offsets: Array
    entries: Array
    """int32 (owner, bits of the float32 weight)"""

    @property
    def owners(self) -> Array:
        return self.entries[:, 0]

    @property
    def weights(self) -> Array:
        return self.entries.view(np.float32)[:, 1]


class Dealer:
    """Fills postings of known sizes, from rows that come a part at a time, by ascending owner."""

    def __init__(self, sizes: Array, runner: Runner) -> None:
        # Each term's cursor starts at its first place, and so ends as the next term's offset.
        ends = np.zeros(len(sizes) + 2, np.int64)
        np.cumsum(sizes, out=ends[2:])
        self._cursor, self._runner, parts = ends[1:], runner, min(runner.threads, 4)
        self._cuts = np.searchsorted(self._cursor, np.arange(parts + 1) * ends[-1] // parts)
        self.postings = Postings(ends[:-1], np.empty((ends[-1], 2), np.int32))
        """Whole once every row has been dealt."""

    def deal_runs(
        self, starts: Array, stops: Array, owners: Array, terms: Array, weights: Array
    ) -> None:
        """Runs of rows, each with one owner."""
        runs, entries = (
            (starts, stops, owners, terms, weights.view(np.int32)),
            self.postings.entries,
        )

        def deal(part: int) -> None:
            low, high = self._cuts[part : part + 2]
            kernels.transpose(*runs, low, high, self._cursor, entries)

        list(self._runner.map(deal, range(len(self._cuts) - 1)))

    def deal(self, owners: Array, terms: Array, weights: Array) -> None:
        """Rows in any order; fastest where each owner's rows stand together."""
        if len(owners):
            bounds = np.concatenate([[0], np.flatnonzero(owners[1:] != owners[:-1]) + 1])
            order = np.argsort(owners[bounds], kind="stable")
            starts, stops = bounds[order], np.append(bounds[1:], len(owners))[order]
            self.deal_runs(starts, stops, owners[starts], terms, weights)


def from_runs(
    starts: Array,
    stops: Array,
    owners: Array,
    terms: Array,
    weights: Array,
    n_terms: int,
    runner: Runner,
) -> Postings:
    """Postings from runs of rows that cover ``terms``, each run with one owner."""
    sizes = np.zeros(n_terms, np.int64)
    kernels.tally(terms, sizes)
    dealer = Dealer(sizes, runner)
    dealer.deal_runs(starts, stops, owners, terms, weights)
    return dealer.postings

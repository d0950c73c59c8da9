"""Weights arranged by term, for the kernels to walk."""

from typing import NamedTuple

import numpy as np

from echosql.kernels import postings as kernels
from echosql.runtime import arrays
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


def by_term(owners: Array, terms: Array, weights: Array, n_terms: int, runner: Runner) -> Postings:
    """Postings from rows in any order; fastest where each owner's rows stand together."""
    bounds = np.flatnonzero(owners[1:] != owners[:-1]) + 1
    bounds = np.concatenate([[0], bounds, [len(owners)]]) if len(owners) else np.zeros(1, np.int64)
    order = np.argsort(owners[bounds[:-1]], kind="stable")
    starts = bounds[:-1][order]
    return from_runs(starts, bounds[1:][order], owners[starts], terms, weights, n_terms, runner)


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
    offsets = arrays.offsets_of(sizes)
    entries, cursor = np.empty((len(terms), 2), np.int32), offsets.copy()
    cuts = np.searchsorted(offsets, np.linspace(0, len(terms), min(runner.threads, 4) + 1))
    bits = weights.view(np.int32)

    def deal(part: int) -> None:
        low, high = cuts[part : part + 2]
        kernels.transpose(starts, stops, owners, terms, bits, low, high, cursor, entries)

    list(runner.map(deal, range(len(cuts) - 1)))
    return Postings(offsets, entries)


def copy_rows(offsets: Array, rows: Array, values: Array) -> Array:
    """The values of some lists, end to end."""
    out = np.empty((offsets[rows + 1] - offsets[rows]).sum(), np.int32)
    kernels.spread_rows(offsets, rows, values.view(np.int32), out)
    return out.view(values.dtype)

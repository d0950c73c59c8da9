"""Holds the commonest terms dense, for networks in which they are most of the work."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from echosql.kernels import tiles as kernels
from echosql.kernels.bundles import Band, Query
from echosql.kernels.simd import WIDTH, aligned
from echosql.methods.echo.postings import Postings
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread
from echosql.types import Array

LEAST_CLASSES = 512
LEAST_REACH = 1 / 16
"""A term that reaches this share of the classes costs less as a dense row than as postings."""
MOST_CELLS = 40_000_000
GROUP = 512
"""Documents that share one reading of the tiles."""
SUMS_AT_ONCE = 2**23
"""Sets the width of a band. Narrower bands cut the postings into more and shorter runs."""
FEW = 32
"""Documents whose sums are finished and then ranked, while they are still in the cache."""

Terms = tuple[Array, Array, Array]
"""Offsets by document, where each term's masses are, and its factors for the two pathways."""


class Tiles(NamedTuple):
    """``masses[c // WIDTH, rows[t], c % WIDTH]`` is the mass of term t in class c."""

    masses: Array
    rows: Array
    """-1 for a term that is not dense."""


@cache
def _room() -> PerThread[Array]:
    return PerThread(lambda: aligned(SUMS_AT_ONCE + GROUP * kernels.LINE))


def lay(postings: Postings, n_classes: int) -> Tiles | None:
    """The tiles of a network; None where they would gain nothing."""
    sizes = np.diff(postings.offsets)
    terms = np.flatnonzero(sizes >= LEAST_REACH * n_classes)
    if len(terms) > (room := MOST_CELLS // n_classes):
        terms = terms[sizes[terms] > np.sort(sizes[terms])[-room - 1]]
    if n_classes < LEAST_CLASSES or not len(terms):
        return None
    tiles = Tiles(
        aligned(-(-n_classes // WIDTH), len(terms), WIDTH), np.full(len(sizes), -1, np.int32)
    )
    for row, term in enumerate(terms[np.argsort(-sizes[terms], kind="stable")]):
        span = slice(*postings.offsets[term : term + 2])
        tile, lane = np.divmod(postings.owners[span], WIDTH)
        tiles.masses[tile, row, lane], tiles.rows[term] = postings.weights[span], row
    return tiles


def _arrange(
    tiles: Tiles, postings: Postings, term_totals: Array, query: Query, first: int, last: int
) -> tuple[Terms, Terms]:
    """Some documents' dense terms with their rows, and the others with their spans of postings."""
    offsets, class_offsets = query.offsets[first : last + 1], query.class_offsets[first : last + 1]
    places = offsets[0] + np.flatnonzero(query.terms[offsets[0] : offsets[-1]] < len(tiles.rows))
    terms, activations = query.terms[places], query.activations[places]
    totals, rows = term_totals[terms], tiles.rows[terms]
    if class_offsets[0] < class_offsets[-1]:
        copies = np.diff(arrays.offsets_of(query.copies)[class_offsets])
        totals -= copies.repeat(np.diff(places.searchsorted(offsets))) * query.memberships[places]
    factors = np.stack([activations, activations / np.maximum(totals, 1)], 1, dtype=np.float32)
    counted = (totals > 0) & (activations > 0)
    dense, sparse = np.flatnonzero(counted & (rows >= 0)), np.flatnonzero(counted & (rows < 0))
    spans = postings.offsets[terms[sparse, None] + np.arange(2)]
    return (
        (places[dense].searchsorted(offsets), rows[dense], factors.take(dense, 0)),
        (places[sparse].searchsorted(offsets), spans, factors.take(sparse, 0)),
    )


def bands(
    tiles: Tiles, postings: Postings, term_totals: Array, n_classes: int, query: Query
) -> Iterator[Band]:
    """Both sums for every class, a few documents and classes at a time, in one buffer."""
    n = len(query.offsets) - 1
    size = -(-n // -(-n // GROUP)) if n else 1
    step = min(SUMS_AT_ONCE // (2 * size * WIDTH), len(tiles.masses))
    # Rows of a power of two would compete for the same places in the cache.
    stride = 2 * WIDTH * step + kernels.LINE
    sums = _room().mine[: size * stride].reshape(size, stride)
    for first in range(0, n, size):
        last = min(first + size, n)
        dense, (offsets, *sparse) = _arrange(tiles, postings, term_totals, query, first, last)
        for tile in range(0, len(tiles.masses), step):
            low, high = tile * WIDTH, min((tile + step) * WIDTH, n_classes)
            share = (high - low) / (n_classes - low)
            kernels.multiply(tiles.masses[tile : tile + step], *dense, sums)
            for at in range(0, last - first, FEW):
                its = offsets[at : at + FEW + 1]
                kernels.scatter(postings.entries, its, *sparse, low, high, share, sums[at:])
                yield Band(first + at, first + at + len(its) - 1, low, high, sums[at:])

"""Searches and compares dense vectors held as bytes. Integer sums are the same in any batch."""

import numpy as np

from echosql.kernels.simd import byte_dots, prefetch
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

Codes = tuple[Array, Array]
"""int8 (vectors, length), and the float32 scale of each."""


@bare_helper
def _products(queries: Array, query: int, stored: Codes, start: int, stop: int, out: Array) -> None:
    """Write a query's dot products with a span of vectors, before its own scale."""
    (values, scales), last = stored, stop - 1
    for first in range(start, stop, 4):
        rows = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        dots = byte_dots(queries, query, values, rows)
        for at in range(4):
            out[np.uint64(rows[at] - start)] = np.float32(dots[at]) * scales[np.uint64(rows[at])]


@bare_kernel
def choose_cells(
    centres: Codes, offsets: Array, queries: Array, budget: int, scores: Array, chosen: Array
) -> None:
    """Mark in ``chosen``, (cells, queries), each query's nearest cells up to ``budget`` rows."""
    for query in range(len(queries)):
        _products(queries, query, centres, 0, len(scores), scores)
        rows = 0
        while rows < min(budget, offsets[-1]):
            best, top = 0, scores[0]
            for cell in range(len(scores)):
                if scores[cell] > top:
                    best, top = cell, scores[cell]
            scores[best], chosen[best, query] = -np.inf, True
            rows += offsets[best + 1] - offsets[best]


@bare_kernel
def search(
    stored: Codes,
    offsets: Array,
    groups: Array,
    queries: Codes,
    own_groups: Array,
    chosen: Array,
    products: Array,
    rows: Array,
    cosines: Array,
) -> None:
    """Keep each query's nearest rows of its chosen cells, best first, but none of its own group.

    ``cosines`` starts at the least that counts. A cell is read once for all the queries.
    ``products`` has room for the largest cell.
    """
    last = rows.shape[1] - 1
    for cell in range(len(chosen)):
        start, stop = offsets[cell], offsets[cell + 1]
        for query in range(len(rows)):
            if not chosen[cell, query]:
                continue
            _products(queries[0], query, stored, start, stop, products)
            best, found, scale = cosines[query], rows[query], queries[1][query]
            least = best[last]
            for place in range(stop - start):
                cosine = products[place] * scale
                if cosine > least and groups[start + place] != own_groups[query]:
                    at, one = np.uint64(last), np.uint64(1)
                    while at and best[at - one] < cosine:
                        best[at], found[at] = best[at - one], found[at - one]
                        at -= one
                    best[at], found[at] = cosine, start + place
                    least = best[last]


@bare_kernel
def best_member(
    stored: Codes,
    members: tuple[Array, Array],
    groups: Array,
    queries: Codes,
    own_groups: Array,
    candidates: Array,
    most: int,
    out: Array,
    row: int,
) -> None:
    """Raise a row of the evidence to the cosine with each of a candidate's first ``most`` members.

    ``members`` are offsets and rows, by class. Those of the query's own group are passed over.
    """
    (offsets, listed), length = members, stored[0].shape[1]
    for query in range(len(candidates)):
        for place in range(candidates.shape[1]):
            target = candidates[query, place]
            coming = max(candidates[query, min(place + 1, candidates.shape[1] - 1)], 0)
            for at in range(offsets[coming], min(offsets[coming + 1], offsets[coming] + most)):
                for line in range(0, length, 64):
                    prefetch(stored[0], listed[at] * length + line)
            first = offsets[max(target, 0)]
            for at in range(first, min(offsets[target + 1], first + most)):
                member = listed[at]
                if groups[member] != own_groups[query]:
                    (dot,) = byte_dots(queries[0], query, stored[0], (np.int64(member),))
                    cosine = np.float32(dot) * stored[1][member]
                    out[query, row, place] = max(out[query, row, place], cosine * queries[1][query])


@bare_kernel
def project(matrix: Codes, queries: Codes, out: Array) -> None:
    """Each query's dot product with each row of a matrix."""
    for query in range(len(out)):
        _products(queries[0], query, matrix, 0, out.shape[1], out[query])
        for row in range(out.shape[1]):
            out[query, row] *= queries[1][query]

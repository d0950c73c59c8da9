"""Searches and compares dense vectors held as bytes. Integer sums are the same in any batch."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

Codes = tuple[Array, Array]
"""int8 (vectors, length), and the float32 scale of each."""


@bare_helper(inline="always")
def _dot(left: Array, i: int, right: Array, j: int) -> np.float32:
    total, first, second = np.int32(0), np.uint64(i), np.uint64(j)
    for at in range(np.uint64(left.shape[1])):
        total = np.int32(total + np.int32(left[first, at]) * np.int32(right[second, at]))
    return np.float32(total)


@bare_kernel
def choose_cells(
    centres: Codes, offsets: Array, queries: Array, budget: int, scores: Array, chosen: Array
) -> None:
    """Mark in ``chosen``, (cells, queries), each query's nearest cells up to ``budget`` rows."""
    for query in range(len(queries)):
        for cell in range(len(scores)):
            scores[cell] = _dot(queries, query, centres[0], cell) * centres[1][cell]
        rows = 0
        while rows < min(budget, offsets[-1]):
            best = 0
            for cell in range(len(scores)):
                if scores[cell] > scores[best]:
                    best = cell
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
    rows: Array,
    cosines: Array,
) -> None:
    """Keep each query's nearest rows of its chosen cells, best first, but none of its own group.

    ``cosines`` starts at the least that counts. A cell is read once for all the queries.
    """
    last = rows.shape[1] - 1
    for cell in range(len(chosen)):
        for query in range(len(rows)):
            for row in range(offsets[cell], offsets[cell + 1] if chosen[cell, query] else 0):
                cosine = _dot(queries[0], query, stored[0], row) * stored[1][row]
                cosine *= queries[1][query]
                if cosine > cosines[query, last] and groups[row] != own_groups[query]:
                    at = last
                    while at and cosines[query, at - 1] < cosine:
                        cosines[query, at] = cosines[query, at - 1]
                        rows[query, at] = rows[query, at - 1]
                        at -= 1
                    cosines[query, at], rows[query, at] = cosine, row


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
    offsets, listed = members
    for query in range(len(candidates)):
        for place in range(candidates.shape[1]):
            target = candidates[query, place]
            first = offsets[max(target, 0)]
            for at in range(first, min(offsets[target + 1], first + most)):
                member = listed[at]
                if groups[member] != own_groups[query]:
                    cosine = _dot(queries[0], query, stored[0], member) * stored[1][member]
                    out[query, row, place] = max(out[query, row, place], cosine * queries[1][query])


@bare_kernel
def project(matrix: Codes, queries: Codes, out: Array) -> None:
    """Each query's dot product with each row of a matrix."""
    for query in range(len(out)):
        for row in range(out.shape[1]):
            product = _dot(queries[0], query, matrix[0], row) * matrix[1][row]
            out[query, row] = product * queries[1][query]

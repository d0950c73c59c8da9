"""Dense vectors at a byte a number, and an index that finds the nearest of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echosql.kernels import dense as kernels
from echosql.learning.folds import scramble
from echosql.learning.svd import one_blas_thread
from echosql.runtime import arrays
from echosql.types import Array

SEARCHED = 3000
"""A search reads at least so many vectors, and so is exact among no more."""
A_CELL, ROUNDS = 24, 3
"""k-means is run on so many vectors a cell, for so many rounds."""
AT_ONCE = 4096


class Codes(NamedTuple):
    """Vectors, each of which is its row of ``values`` times its scale."""

    values: Array
    """int8 (vectors, length)"""
    scales: Array
    """float32; 0 for a missing vector."""

    @staticmethod
    def of(vectors: Array) -> Codes:
        """From float32 rows."""
        scales = np.abs(vectors).max(axis=1, initial=0) / np.float32(127)
        values = np.rint(vectors / scales.clip(1e-30)[:, None])
        return Codes(values.astype(np.int8, order="C"), scales)

    @staticmethod
    def join(parts: list[Codes]) -> Codes:
        return Codes(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array | slice) -> Codes:
        return Codes(self.values[rows], self.scales[rows])

    def floats(self) -> Array:
        """float32 (vectors, length)"""
        vectors: Array = self.values * self.scales[:, None]
        return vectors

    def transformed(self, function: Callable[[Array], Array]) -> Codes:
        """What a function makes of the float32 rows, given a few at a time."""
        parts = np.array_split(np.arange(len(self.scales)), 1 + len(self.scales) // AT_ONCE)
        return Codes.join([Codes.of(function(self.take(part).floats())) for part in parts])

    def products(self, matrix: Codes) -> Array:
        """float32: each vector's dot product with each row of a matrix."""
        out = np.empty((len(self.scales), len(matrix.scales)), np.float32)
        kernels.project(matrix[:], self[:], out)
        return out


class DenseIndex:
    """An inverted file: the vectors lie in the cells of a k-means, and a search reads a few cells.

    Each vector has a group, by which a query can pass it over.
    """

    def __init__(self, codes: Codes, rows: Array, groups: Array, seed: int) -> None:
        """Over ``codes.take(rows)``. ``groups`` is int32, beside ``codes``, and never negative."""
        self.centres, cells = _cells(codes, rows, seed)
        self.rows = rows[np.argsort(cells, stable=True)].astype(np.int32)
        self.offsets = arrays.offsets_of(np.bincount(cells, minlength=len(self.centres.scales)))
        self.codes, self.groups = codes.take(self.rows), groups[self.rows]
        self._largest = np.diff(self.offsets).max()
        self._budget = max(SEARCHED, 10 * math.isqrt(len(rows)))

    def nearest(self, queries: Codes, k: int, own_groups: Array) -> tuple[Array, Array]:
        """Each query's k nearest rows, best first and padded with -1, and their cosines, over 0."""
        n, n_cells = len(queries.scales), len(self.centres.scales)
        chosen, scores = np.zeros((n_cells, n), bool), np.empty(n_cells, np.float32)
        kernels.choose_cells(
            self.centres[:], self.offsets, queries.values, self._budget, scores, chosen
        )
        places, cosines = np.full((n, k), -1, np.int32), np.zeros((n, k), np.float32)
        stored = self.codes[:], self.offsets, self.groups
        products = np.empty(self._largest, np.float32)
        kernels.search(*stored, queries[:], own_groups, chosen, products, places, cosines)
        return np.where(places < 0, places, self.rows[places] if len(self.rows) else -1), cosines


def _cells(codes: Codes, rows: Array, seed: int) -> tuple[Codes, Array]:
    """The centres of a spherical k-means, and the cell of each of some rows."""
    if len(rows) <= SEARCHED:
        return Codes.of(np.zeros((1, codes.values.shape[1]), np.float32)), np.zeros(len(rows), int)
    n = math.isqrt(len(rows))
    sample = codes.take(rows[np.argsort(scramble(rows, seed))[: A_CELL * n]]).floats()
    centres = sample[:n].copy()
    with one_blas_thread():
        for _ in range(ROUNDS):
            cells = (sample @ centres.T).argmax(axis=1)
            centres += (cells == np.arange(n)[:, None]).astype(np.float32) @ sample
            centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-9)
        parts = np.array_split(rows, 1 + len(rows) // AT_ONCE)
        found = [(codes.take(part).floats() @ centres.T).argmax(axis=1) for part in parts]
    return Codes.of(centres), np.concatenate(found)

"""The randomised singular value decomposition (Halko, Martinsson and Tropp, 2011)."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from echosql.types import Array

type Product = Callable[[Array], Array]
"""Multiplies a dense float32 matrix, from the left, by a matrix that need not be formed."""

ROWS_AT_ONCE = 1024
"""So many rows stay in the cache in double precision."""

_blas = threading.RLock()


@lru_cache(1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, and only an import adds one."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make dense algebra reproducible, for BLAS rounds differently on other numbers of threads.

    That number is one for the whole process, so callers on different threads take turns.
    """
    with _blas, _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


def randomised_svd(
    times: Product, transposed_times: Product, n_columns: int, rank: int, seed: int, rounds: int
) -> tuple[Array, Array]:
    """The leading right singular vectors and singular values of a matrix A.

    ``times(X)`` is AX and ``transposed_times(Y)`` is AᵀY; each is called ``rounds`` times. One
    round finds a space near the leading one, and further rounds sharpen its axes.

    Returns orthonormal float32 axes (``n_columns`` × r) and r singular values, greatest first.
    r is below ``rank`` where A has fewer independent rows or columns.
    """
    spanning = np.random.default_rng(seed).random((n_columns, rank), np.float32) - 0.5
    for _ in range(rounds):
        spanning = transposed_times(_orthonormal(times(spanning))[0])
    return _orthonormal(spanning)


def _orthonormal(tall: Array) -> tuple[Array, Array]:
    """The left singular vectors and singular values of a matrix of few columns, from its Gram
    matrix. Directions that are only float32's rounding are left out."""
    with one_blas_thread():
        parts = [slice(at, at + ROWS_AT_ONCE) for at in range(0, len(tall), ROWS_AT_ONCE)]
        gram = np.zeros((tall.shape[1], tall.shape[1]))
        for part in parts:
            gram += (exact := tall[part].astype(np.float64)).T @ exact
        squares, rotation = np.linalg.eigh(gram)
        real = np.flatnonzero(squares > 1e-10 * squares.max(initial=1e-2))[::-1]
        singular, axes = np.sqrt(squares[real]), np.empty((len(tall), len(real)), np.float32)
        for part in parts:
            axes[part] = tall[part] @ (rotation[:, real] / singular)
        return axes, singular

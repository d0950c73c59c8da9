"""Classes as sums of embeddings: the metric that tells them apart, and what unlabelled rows add."""

import numpy as np

from echosql.corpus.encoder import unit
from echosql.learning.dense import Codes
from echosql.learning.svd import one_blas_thread
from echosql.types import Array

RIDGE, FIRM = 0.3, 3.0
"""Added to the scatter's eigenvalues, whose mean is 1: with many examples, and more with few."""
LEAST_SCATTERED = 30
NEIGHBOURS = 10
ROUNDS, SHARPNESS = 5, 30.0
GUESSES_COUNT = 6.0
"""As so many documents, at most, in a class without examples; as fewer in one that has some."""


def whitening(deviations: Array) -> Codes | None:
    """The linear map under which points scatter about their classes alike in every direction.

    ``deviations`` is float32 (points, length). None if they are too few to tell.
    """
    n, length = deviations.shape
    if n < LEAST_SCATTERED:
        return None
    with one_blas_thread():
        spreads, axes = np.linalg.eigh((deviations.T @ deviations).astype(np.float64))
        ridge = RIDGE + FIRM * min(length / n, 1)
        scales = np.sqrt((1 + ridge) / (spreads.clip(0) / (spreads.mean() + 1e-12) + ridge))
        return Codes.of((axes * scales.clip(0, 3)).T.astype(np.float32))


def smoothed(points: Array) -> Array:
    """Each unit point, moved towards its nearest neighbours, which mostly share its class."""
    moved, k = points.copy(), min(NEIGHBOURS, 1 + len(points) // 50)
    with one_blas_thread():
        for start in range(0, len(points), 512):
            cosines = points[start : start + 512] @ points.T
            nearest = np.argpartition(cosines, -k, axis=1)[:, -k:]
            moved[start : start + 512] = points[nearest].sum(axis=1)
    return unit(moved)


def guessed(sums: Array, sizes: Array, points: Array, moved: Array) -> tuple[Array, Array]:
    """Self-training: what unlabelled points add to each class's sum, and how many each class drew.

    ``sums`` is float32 (classes, length), of so many labelled documents as ``sizes`` says. The
    points are assigned where they were ``moved`` to by ``smoothed``.
    """
    added, known = np.zeros_like(sums), sums.any(axis=1)
    most = GUESSES_COUNT / (1 + (sizes / 4) ** 2)
    with one_blas_thread():
        for _ in range(ROUNDS):
            shares = np.exp(SHARPNESS * (moved @ unit(sums + added).T - 1)) * known + 1e-35
            shares /= shares.sum(axis=1, keepdims=True)
            # Halfway to classes of one size, so that none takes over its neighbours.
            shares /= np.sqrt(shares.sum(axis=0) + 1)
            shares /= shares.sum(axis=1, keepdims=True)
            drawn = shares.sum(axis=0) * known
            added = (shares.T @ points) * (known * most / (drawn + 10)).astype(np.float32)[:, None]
    return added, drawn

"""From probabilities to a ranking and a set of labels."""

import numpy as np

from echosql.kernels import ranker as kernels
from echosql.types import Array, Ranking

MOST_DECIDED = 24


def rank(candidates: Array, probabilities: Array, threshold: float, k: int) -> Ranking:
    """The best class is always predicted, and further ones if they reach the threshold."""
    n, most = len(candidates), 1 if threshold >= 1 else MOST_DECIDED
    shape = n, min(max(k, most), candidates.shape[1])
    out = np.empty(shape, np.int32), np.empty(shape), np.empty(n, np.int32)
    kernels.order(candidates, probabilities, float(threshold), most, out)
    return Ranking(*out)


def threshold(probabilities: Array, truth: Array, n_true: int) -> float:
    """The threshold with the best micro-averaged F1, of ``n_true`` true labels in all."""
    best = probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
    levels = np.arange(5, 51) / 100
    places = np.searchsorted(levels, probabilities[~best], "right")

    def reaching(weights: Array | None) -> Array:
        return np.cumsum(np.bincount(places, weights, len(levels) + 1)[::-1])[::-1][1:]

    correct, predicted = truth[best].sum() + reaching(truth[~best]), len(best) + reaching(None)
    # Of equally good thresholds, the highest.
    return float(levels[::-1][np.argmax((correct / (predicted + n_true))[::-1])])

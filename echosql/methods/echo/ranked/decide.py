"""From probabilities to a ranking and a set of labels."""

import numpy as np

from echosql.types import Array, Ranking

MOST_DECIDED = 24


def rank(candidates: Array, probabilities: Array, threshold: float, k: int) -> Ranking:
    """The best class is always predicted, and further ones if they reach the threshold."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    order = order[:, : k if threshold >= 1 else max(k, MOST_DECIDED)]
    rows = np.arange(len(order))[:, None]
    classes, scores = candidates[rows, order], probabilities[rows, order].astype(np.float64)
    decided = (classes[:, 0] >= 0).astype(np.int32)
    if threshold < 1:
        passing = (scores[:, 1:MOST_DECIDED] >= threshold) & (classes[:, 1:MOST_DECIDED] >= 0)
        decided += passing.sum(axis=1, dtype=np.int32)
    return Ranking(classes, scores, decided)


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

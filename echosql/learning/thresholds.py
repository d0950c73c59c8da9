"""The score from which a class is predicted, where documents may have several labels."""

import numpy as np

from echosql.types import Array


def best_f1(scores: Array, truth: Array, n_true: int, levels: Array) -> float:
    """Of the ascending ``levels``, the threshold with the best micro-F1; the highest on a tie.

    ``scores`` and the boolean ``truth`` are (documents, classes or candidates). Each document's
    best class is predicted whatever its score. ``n_true`` counts all the true labels, including
    any that ``truth`` has no column for.
    """
    best = scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
    places = np.searchsorted(levels, scores[~best], "right")

    def reaching(weights: Array | None) -> Array:
        return np.cumsum(np.bincount(places, weights, len(levels) + 1)[::-1])[::-1][1:]

    correct, predicted = truth[best].sum() + reaching(truth[~best]), len(best) + reaching(None)
    return float(levels[::-1][np.argmax((correct / (predicted + n_true))[::-1])])

"""The steps of the ranker that are not matrix products."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array


@bare_helper
def _odds(logits: Array, classes: Array, out: Array) -> float:
    """Write the odds of one document's candidates, and return their sum."""
    total = 0.0
    for j in range(len(classes)):
        out[j] = np.exp(min(logits[j], np.float32(40))) if classes[j] >= 0 else 0
        total += out[j]
    return total


@bare_kernel
def believe(
    linear: Array, candidates: Array, kin: Array, sums: Array, beliefs: Array, x: Array, first: int
) -> None:
    """Write the softmax of ``linear``; and into ``x``, its root and those of its sums over kin.

    A class gives its belief to the node ``kin[class, kind, 0]``, and takes from ``[..., 1]``.
    Node 0 stands for none. ``sums`` is all zeros, and is left so.
    """
    width = candidates.shape[1]
    for document in range(len(candidates)):
        classes, own = candidates[document], beliefs[document]
        total = _odds(linear[document, 0], classes, own) + 1e-30
        for j in range(width):
            own[j] /= total
            x[document, first, j] = np.sqrt(own[j])
        for kind in range(kin.shape[1]):
            found = x[document, first + 1 + kind]
            for j in range(width):
                sums[kin[classes[j], kind, 0]] += own[j]
            sums[0] = 0
            for j in range(width):
                gives, takes = kin[classes[j], kind, 0], kin[classes[j], kind, 1]
                found[j] = sums[takes] - own[j] * np.float32(gives == takes)
            for j in range(width):
                sums[kin[classes[j], kind, 0]] = 0
            for j in range(width):
                found[j] = np.sqrt(np.abs(found[j])) * np.float32(found[j] > 0)


@bare_kernel
def conclude(logits: Array, candidates: Array, single_label: bool, out: Array) -> None:
    """Write probabilities. With one label a document, "none of these" is one more candidate."""
    for document in range(len(candidates)):
        odds = out[document]
        total = _odds(logits[document, 0], candidates[document], odds)
        for j in range(len(odds)):
            odds[j] /= 1 + (total if single_label else odds[j])


@bare_kernel
def order(
    candidates: Array,
    probabilities: Array,
    threshold: float,
    most: int,
    out: tuple[Array, Array, Array],
) -> None:
    """Write the best classes and their scores, and count those decided on: the first, and more."""
    classes, scores, decided = out
    for document in range(len(candidates)):
        own, passing = probabilities[document], 0
        for j in range(classes.shape[1]):
            classes[document, j], scores[document, j] = -1, 0
        for j in range(len(own)):
            place, probability = np.int32(0), own[j]
            for other in range(len(own)):
                ahead = (own[other] > probability) | ((own[other] == probability) & (other < j))
                place = np.int32(place + np.int32(ahead))
            if place < classes.shape[1] and candidates[document, j] >= 0 and probability >= 0:
                classes[document, place] = candidates[document, j]
                scores[document, place] = probability
                passing += place == 0 or probability >= threshold
        decided[document] = min(passing, most)

"""The steps of the ranker that are not matrix products."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

REACH = np.float32(60)
"""No probability is under exp(-REACH), since products of smaller ones are slow."""


@bare_helper
def _softmax(logits: Array, classes: Array, none: float, out: Array) -> None:
    """Write the shares of one document's candidates, beside one more with the logit ``none``."""
    top = np.float32(none)
    for j in range(len(classes)):
        top = max(top, logits[j]) if classes[j] >= 0 else top
    total = np.float64(np.exp(np.float32(none) - top))
    for j in range(len(classes)):
        out[j] = np.exp(max(logits[j] - top, -REACH)) if classes[j] >= 0 else 0
        total += out[j]
    for j in range(len(classes)):
        out[j] /= total


@bare_kernel
def believe(linear: Array, candidates: Array, beliefs: Array, x: Array, row: int) -> None:
    """Write the softmax of ``linear`` over the candidates, and its root into a row of ``x``."""
    for document in range(len(candidates)):
        own = beliefs[document]
        _softmax(linear[document, 0], candidates[document], -1e30, own)
        for j in range(len(own)):
            x[document, row, j] = np.sqrt(own[j])


@bare_kernel
def relate(
    beliefs: Array, candidates: Array, relatives: Array, sums: Array, x: Array, first: int
) -> None:
    """Write, from row ``first`` of ``x``, the root of the belief in each kind of relative.

    A class gives its belief to the node ``relatives[class, kind, 0]``, and takes from
    ``[..., 1]``. Node 0 stands for none. ``sums`` is all zeros, and is left so.
    """
    width = candidates.shape[1]
    for document in range(len(candidates)):
        classes, own = candidates[document], beliefs[document]
        for kind in range(relatives.shape[1]):
            found = x[document, first + kind]
            for j in range(width):
                sums[relatives[classes[j], kind, 0]] += own[j]
            sums[0] = 0
            for j in range(width):
                gives, takes = relatives[classes[j], kind, 0], relatives[classes[j], kind, 1]
                found[j] = sums[takes] - own[j] * np.float32(gives == takes)
            for j in range(width):
                sums[relatives[classes[j], kind, 0]] = 0
            for j in range(width):
                found[j] = np.sqrt(np.abs(found[j])) * np.float32(found[j] > 0)


@bare_kernel
def conclude(logits: Array, candidates: Array, single_label: bool, out: Array) -> None:
    """Write probabilities. With one label a document, "none of these" is one more candidate."""
    for document in range(len(candidates)):
        own, classes, found = logits[document, 0], candidates[document], out[document]
        if single_label:
            _softmax(own, classes, 0.0, found)
        else:
            for j in range(len(found)):
                found[j] = 1 / (1 + np.exp(min(-own[j], REACH))) if classes[j] >= 0 else 0


@bare_kernel
def order(candidates: Array, probabilities: Array, classes: Array, scores: Array) -> None:
    """Write each document's best classes, padded with -1, and their scores."""
    for document in range(len(candidates)):
        own = probabilities[document]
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

"""The ranker's layers and their gradient, a document at a time, so that no batch shows."""

import numpy as np

from echosql.kernels.simd import add_product
from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

ZERO = np.float32(0)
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
def believe(
    linear: Array, candidates: Array, x: Array, row: int, logits: Array, beliefs: Array
) -> None:
    """Write the linear layer's logits and their softmax, and its root into ``row`` of ``x``.

    The layer reads only the rows before that one.
    """
    for document in range(len(candidates)):
        own, sums = beliefs[document], logits[document]
        for j in range(len(sums)):
            sums[j] = 0
        for before in range(row):
            weight, values = linear[0, before], x[document, before]
            for j in range(len(sums)):
                sums[j] += weight * values[j]
        _softmax(sums, candidates[document], -1e30, own)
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


@bare_helper
def _set_rows(matrix: Array, factors: Array, row: Array) -> None:
    """``matrix = factors[:, None] * row``"""
    for i in range(matrix.shape[0]):
        factor = factors[i]
        for j in range(matrix.shape[1]):
            matrix[i, j] = factor * row[j]


@bare_helper
def _rectify(matrix: Array) -> None:
    for i in range(matrix.size):
        matrix.flat[i] = matrix.flat[i] if matrix.flat[i] > 0 else ZERO


@bare_helper
def _gate(slopes: Array, rectified: Array) -> None:
    """Zero the slopes of the cells that were cut off."""
    for i in range(slopes.size):
        slopes.flat[i] *= np.float32(rectified.flat[i] > 0)


@bare_helper(fastmath={"reassoc", "contract"})
def _add_dots(matrix: Array, vector: Array, out: Array) -> None:
    """``out += matrix @ vector``"""
    for i in range(matrix.shape[0]):
        total = out[i]
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        out[i] = total


@bare_kernel
def judge(
    layers: tuple[Array, ...],
    found: tuple[Array, Array],
    single_label: bool,
    passed: tuple[Array, Array, Array],
    work: tuple[Array, ...],
    lesson: tuple[Array, ...],
    slopes: tuple[Array, ...],
) -> None:
    """Add the hidden layers to the logits, and write the probabilities.

    ``passed`` has the beliefs, logits and probabilities. With one label a document, "none of these"
    is one more candidate. ``lesson`` has the truth, a row of the documents' weights, and ``second``
    and ``context`` transposed; unless the truth is empty, the gradient is added to ``slopes``.
    ``work`` is as ``Ranker`` makes it.
    """
    _, first, second, context, bias, last = layers
    (candidates, evidence), (beliefs, logits, probabilities) = found, passed
    hidden, joined, summary, shift, to_hidden, to_joined, to_summary, ones, zeros, errors = work
    truth, weights, second_back, context_back = lesson
    by_linear, by_first, by_second, by_context, by_bias, by_last = slopes
    for document in range(len(candidates)):
        x, classes, own = evidence[document], candidates[document], beliefs[document : document + 1]
        sums, out = logits[document], probabilities[document]
        _set_rows(hidden, ones[0], zeros[0])
        add_product(x.T, first, hidden)
        _rectify(hidden)
        _set_rows(summary, ones[0], zeros[0])
        add_product(own, hidden, summary)
        _set_rows(shift, ones[0], bias[0])
        add_product(summary, context, shift)
        _set_rows(joined, ones[0], shift[0])
        add_product(hidden, second, joined)
        _rectify(joined)
        _add_dots(joined, last[0], sums)
        if single_label:
            _softmax(sums, classes, 0.0, out)
        else:
            for j in range(len(out)):
                out[j] = 1 / (1 + np.exp(min(-sums[j], REACH))) if classes[j] >= 0 else 0
        if not len(truth):
            continue

        weight, n_true = weights[0, document], 0.0
        for j in range(len(out)):
            errors[0, j] = weight * (out[j] - truth[document, j])
            n_true += truth[document, j]
        add_product(errors, joined, by_last)
        _set_rows(to_joined, errors[0], last[0])
        _gate(to_joined, joined)
        add_product(hidden.T, to_joined, by_second)
        _set_rows(shift, ones[0], zeros[0])
        add_product(ones, to_joined, shift)
        add_product(ones[:, :1], shift, by_bias)
        add_product(summary.T, shift, by_context)
        _set_rows(to_summary, ones[0], zeros[0])
        add_product(shift, context_back, to_summary)
        _set_rows(to_hidden, own[0], to_summary[0])
        add_product(to_joined, second_back, to_hidden)
        _gate(to_hidden, hidden)
        add_product(x, to_hidden, by_first)
        for j in range(len(out)):
            errors[0, j] += weight * (own[0, j] * n_true - truth[document, j])
        _add_dots(x, errors[0], by_linear[0])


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


@bare_kernel
def widen(steps: Array, documents: Array, step: float, out: Array) -> None:
    """Write some documents' evidence, kept in whole steps, as floats. Any further rows get 0."""
    for at in range(len(documents)):
        kept, x = steps[documents[at]], out[at]
        for i in range(kept.size):
            x.flat[i] = step * np.float32(kept.flat[i])
        for i in range(kept.size, x.size):
            x.flat[i] = 0

"""Chooses each document's candidate classes, and sets their evidence side by side."""

import numpy as np

from echosql.runtime.jit import bare_helper, bare_kernel
from echosql.types import Array

ONE = np.float32(1)


@bare_kernel
def merge(offers: Array, taken: Array, out: Array) -> None:
    """Write the first distinct classes of each row of offers. ``taken`` is all false, and stays."""
    for document in range(len(out)):
        n = 0
        for target in offers[document]:
            if target >= 0 and not taken[target] and n < out.shape[1]:
                taken[target], out[document, n] = True, target
                n += 1
        for j in range(out.shape[1]):
            out[document, j] = out[document, j] if j < n else -1
            taken[out[document, j]] = False


@bare_kernel
def pick(
    listed: tuple[Array, Array, Array],
    n_values: int,
    candidates: Array,
    slots: Array,
    out: Array,
    row: int,
) -> None:
    """Copy the values of listed classes to those that are candidates, from ``row`` of ``out``.

    ``listed`` is offsets by document, classes (or -1), and a row of at least ``n_values`` for each.
    ``slots`` has a zero for each class and one more, and is left so.
    """
    offsets, classes, values = listed
    for document in range(len(candidates)):
        for j in range(candidates.shape[1]):
            slots[candidates[document, j]] = j + 1
        slots[-1] = 0
        for at in range(offsets[document], offsets[document + 1]):
            slot = slots[classes[at]]
            if slot:
                for kind in range(n_values):
                    out[document, row + kind, slot - 1] = values[at, kind]
        for j in range(candidates.shape[1]):
            slots[candidates[document, j]] = 0


@bare_helper(inline="always")
def _log(value: np.float32) -> np.float32:
    """The natural logarithm to about 1e-7, in steps that the compiler can vectorise."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    ratio = (mantissa - ONE) / (mantissa + ONE)
    square = ratio * ratio
    series = np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7))
    return np.float32(exponent) * np.float32(0.69314718) + ratio * (ONE + ONE + square * series)


@bare_kernel(fastmath={"nnan", "nsz", "reassoc"})
def compare(candidates: Array, derived: Array, floors: Array, one: int, x: Array) -> None:
    """Turn raw columns into what the ranker sees, as ``Column`` describes, in place.

    ``x`` is (documents, rows, candidates). For each raw row, ``derived`` has the rows of its best
    and of its gap, or -1, and ``floors`` what is added before the logarithm, or 0 for none.
    """
    width = x.shape[2]
    for document in range(len(x)):
        n = 0
        for j in range(width):
            n += candidates[document, j] >= 0
            x[document, one, j] = 1
        for row in range(len(floors)):
            values, scale, floor = x[document, row], ONE, floors[row]
            best_row, gap_row, best = derived[row, 0], derived[row, 1], values[0]
            for j in range(n if max(best_row, gap_row) >= 0 else 0):
                best = values[j] if values[j] > best else best
            if gap_row >= 0:
                gaps = x[document, gap_row]
                for j in range(width):
                    gaps[j] = values[j] - best
            if best_row >= 0:
                best = max(best, np.float32(1e-9))
                scale, logged, bests = ONE / best, _log(best), x[document, best_row]
                for j in range(width):
                    bests[j] = logged
            if floor > 0:
                for j in range(width):
                    values[j] = _log(values[j] * scale + floor)

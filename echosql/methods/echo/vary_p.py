"""Section 4.2: cuts the hierarchy into runs of classes, and chooses an exponent p for each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echosql.corpus import Corpus
from echosql.methods.echo.network import Echoes
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import Array

GRID = np.arange(21) / 10
ANCHORS = (0.4, 1.0, 1.6)
"""A document's contenders are its best classes at these exponents."""
CONTENDERS = 32
PIECES = (2, 4, 8, 16, 32)
SWEEPS = 3
SURE = 2.0
"""Varying p must gain this many standard errors, on documents that did not choose the values."""


class Contest(NamedTuple):
    """Left-out documents' contenders, a row for each document."""

    classes: Array
    top_down: Array
    bottom_up: Array
    """Both as logarithms."""
    right: Array

    @staticmethod
    def of(best: Callable[[float, int], Echoes], is_right: Callable[[Array], Array]) -> Contest:
        """``best(p, k)`` scores the documents, and ``is_right`` marks their own classes."""
        parts = []
        for p in ANCHORS:
            found = best(p, CONTENDERS)
            logs = np.log(np.maximum(found.values[:, :, :2], 1e-300)).astype(np.float32)
            parts.append((found.classes, logs[:, :, 0], logs[:, :, 1], is_right(found.classes)))
        return Contest(*(np.hstack(columns) for columns in zip(*parts, strict=True)))

    def champions(self, pieces: Array) -> tuple[Array, Array]:
        """By piece, exponent and document: log E of the piece's best class, and if it is right."""
        shape = (pieces.max() + 1, len(GRID), len(self.classes))
        scores, right = np.full(shape, -np.inf, np.float32), np.zeros(shape, bool)
        rows, columns = np.nonzero(self.classes >= 0)
        owners, own = pieces[self.classes[rows, columns]], self.right[rows, columns]
        top_down, bottom_up = self.top_down[rows, columns], self.bottom_up[rows, columns]
        cells = owners * (len(GRID) * shape[2]) + rows
        for step, p in enumerate(GRID.tolist()):
            echoes = (p * top_down + (2 - p) * bottom_up).astype(np.float32, copy=False)
            places = cells + step * shape[2]
            np.maximum.at(scores.ravel(), places, echoes)
            right.ravel()[places[own & (echoes == scores.ravel()[places])]] = True
        return scores, right


def depth_first(corpus: Corpus) -> tuple[Array, Array]:
    """The classes in the hierarchy's order, then the others by label.

    With each comes the depth of the branch that begins there: the shallower, the better to cut.
    """
    hierarchy = Hierarchy(corpus.taxonomy.edges)
    numbers = {label: number for number, label in enumerate(corpus.labels.to_pylist())}
    order, depths, shallowest = [], [], 0
    for label in hierarchy.order:
        shallowest = min(shallowest, hierarchy.depth(label))
        if label in numbers:
            order.append(numbers.pop(label))
            depths.append(shallowest)
            shallowest = len(hierarchy)
    order += [numbers[label] for label in sorted(numbers)]
    depths += [0] + [len(hierarchy) + 1] * len(numbers)
    return np.array(order), np.array(depths[: len(order)])


def _cut(order: Array, depths: Array, sizes: Array, n: int) -> Array:
    """Each class's piece: n runs of about equally many documents, cut between high branches."""
    before = (np.cumsum(sizes[order]) - sizes[order]) * n / sizes.sum()
    starts = np.zeros(len(order), bool)
    for piece in range(1, n):
        near = np.flatnonzero(np.abs(before - piece) < 0.5)
        if len(near):
            starts[near[np.lexsort((np.abs(before[near] - piece), depths[near]))[0]]] = True
    return np.cumsum(starts)[np.argsort(order)]


def _winners(scores: Array, right: Array, steps: Array) -> tuple[Array, Array]:
    """Each document's best score, and whether it is right, with each piece at its step of p."""
    pieces = np.arange(len(steps))
    best, documents = scores[pieces, steps].argmax(axis=0), np.arange(scores.shape[2])
    return scores[best, steps[best], documents], right[best, steps[best], documents]


def _ascend(scores: Array, right: Array) -> tuple[Array, Array]:
    """The steps of the best common p, and those reached from it by moving one piece at a time."""
    level = [np.full(len(scores), step) for step in np.argsort(np.abs(GRID - 1), kind="stable")]
    common = max(level, key=lambda steps: int(_winners(scores, right, steps)[1].sum()))
    steps = common.copy()
    for piece in np.tile(np.arange(len(steps)), SWEEPS):
        own = scores[piece].copy()
        scores[piece] = -np.inf
        other, other_right = _winners(scores, right, steps)
        scores[piece] = own
        hits = np.where(own > other, right[piece], other_right).sum(axis=1)
        if hits.max() > hits[steps[piece]]:
            tied = np.flatnonzero(hits == hits.max())
            steps[piece] = tied[np.abs(tied - steps[piece]).argmin()]
    return common, steps


def _gain(scores: Array, right: Array) -> int:
    """The documents won by varying p, each half choosing for the other; 0 if it may be luck."""
    won = lost = 0
    for half in (0, 1):
        chosen = _ascend(scores[:, :, half::2].copy(), right[:, :, half::2].copy())
        other = scores[:, :, 1 - half :: 2], right[:, :, 1 - half :: 2]
        common, varied = (_winners(*other, steps)[1] for steps in chosen)
        won, lost = won + int((varied & ~common).sum()), lost + int((common & ~varied).sum())
    return won - lost if won - lost > SURE * (won + lost) ** 0.5 else 0


def choose(corpus: Corpus, contest: Contest) -> Array | None:
    """Each class's p, by the precision at 1 of the echo; None where varying it gains nothing."""
    if len(contest.classes) < 2:
        return None
    order, depths = depth_first(corpus)
    cuttings = [_cut(order, depths, corpus.class_sizes, n) for n in PIECES]
    gains = [_gain(*contest.champions(pieces)) for pieces in cuttings]
    if not max(gains):
        return None
    pieces = cuttings[np.argmax(gains)]
    return GRID[_ascend(*contest.champions(pieces))[1]][pieces]


def subsets(corpus: Corpus, p: Array) -> Array:
    """Numbers the runs of classes that share an exponent."""
    if (p == p[0]).all():
        return np.zeros(len(p), np.int32)
    order = depth_first(corpus)[0]
    return np.cumsum(np.diff(p[order], prepend=p[order[0]]) != 0)[np.argsort(order)]


def extended(corpus: Corpus, p: Array) -> Array:
    """With exponents for the classes added since: each takes that of the class before it."""
    if len(p) == len(corpus.labels) or (p == p[0]).all():
        return np.pad(p, (0, len(corpus.labels) - len(p)), "edge")
    order = depth_first(corpus)[0]
    old = np.flatnonzero(order < len(p))
    nearest = old[np.maximum(np.searchsorted(old, np.arange(len(order)), "right") - 1, 0)]
    return p[order[nearest]][np.argsort(order)]

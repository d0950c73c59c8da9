"""Reshapes rankings, whatever method made them."""

from collections.abc import Callable, Sequence

import numpy as np

from echosql.corpus import blocks
from echosql.types import Array, Block, Ranking

WIDENING = 4


def padded(ranking: Ranking, width: int) -> Ranking:
    """With at least so many columns."""
    if ranking.classes.shape[1] >= width:
        return ranking
    more = ((0, 0), (0, width - ranking.classes.shape[1]))
    classes = np.pad(ranking.classes, more, constant_values=-1)
    return Ranking(classes, np.pad(ranking.scores, more), ranking.decided)


def joined(parts: Sequence[Ranking]) -> Ranking:
    """Rankings of any widths, end to end."""
    width = max(part.classes.shape[1] for part in parts)
    return Ranking.join([padded(part, width) for part in parts])


def taken(ranking: Ranking, rows: Array) -> Ranking:
    """For some of the documents, in the order given."""
    return Ranking(ranking.classes[rows], ranking.scores[rows], ranking.decided[rows])


def down_to(
    score: Callable[[Block, int], Ranking], block: Block, k: int, floor: float, n_classes: int
) -> Ranking:
    """The best k classes, and every other that scores at least ``floor``.

    Documents whose last ranked class still reaches it are scored again, for more classes.
    """
    ranking = padded(score(block, k), k)
    last = ranking.classes[:, k - 1], ranking.scores[:, k - 1]
    unfinished = np.flatnonzero((last[0] >= 0) & (last[1] >= floor))
    if k >= n_classes or not len(unfinished):
        return ranking
    more = min(WIDENING * max(k, 8), n_classes)
    wider = down_to(score, blocks.take(block, unfinished), more, floor, n_classes)
    rows = np.arange(len(block))
    rows[unfinished] = len(block) + np.arange(len(unfinished))
    return taken(joined([ranking, wider]), rows)


def deciding_from(ranking: Ranking, threshold: float) -> Ranking:
    """With every class that scores at least ``threshold`` as the decided set."""
    passing = (ranking.classes >= 0) & (ranking.scores >= threshold)
    return Ranking(ranking.classes, ranking.scores, passing.sum(axis=1))


def without(ranking: Ranking, no_class: int) -> Ranking:
    """Without the class that stands for none. Where it is the best, nothing is decided on."""
    found = ranking.classes == no_class
    if no_class < 0 or not found.any():
        return ranking
    places = np.where(found.any(axis=1), found.argmax(axis=1), found.shape[1])
    wider, columns = padded(ranking, found.shape[1] + 1), np.arange(found.shape[1])
    kept = np.arange(len(found))[:, None], columns + (columns >= places[:, None])
    decided = np.where(places == 0, 0, ranking.decided - (places < ranking.decided))
    return Ranking(wider.classes[kept], wider.scores[kept], decided)

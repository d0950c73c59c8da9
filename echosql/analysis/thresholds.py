"""The scores from which labels can be accepted without review."""

from decimal import ROUND_FLOOR, Context
from math import ceil
from typing import NamedTuple

import numpy as np

from echosql.analysis.intervals import wilson
from echosql.analysis.outcome import Outcome
from echosql.types import Array

PERCENTS = (90, 95)
Z = 2.576
"""For a 99% interval, since the lowest of many thresholds that pass may have passed by luck."""


class Curve(NamedTuple):
    """What each of the falling thresholds accepts."""

    threshold: Array
    coverage: Array
    """The share of documents that have a label at or above it."""
    precision_of_best: Array
    """Where only a document's best label is accepted."""
    precision_of_all: Array
    """Where every label that reaches it is accepted."""
    assured: Array
    """The lower end of the confidence interval of either precision, whichever is less."""


def curve(outcome: Outcome) -> Curve:
    """Down to the lowest best score, below which no further document is accepted."""
    offered = outcome.ranked >= 0
    if outcome.scores is None or not offered.any():
        return Curve(*np.zeros((5, 0)))
    scores, right = outcome.scores, outcome.hits
    levels = np.sort(scores[offered])
    best = np.sort(scores[offered[:, 0], 0])
    thresholds = np.unique(levels[np.searchsorted(levels, best[0]) :])

    def reaching(rising: Array) -> Array:
        return (len(rising) - np.searchsorted(rising, thresholds))[::-1]

    documents, labels = reaching(best), reaching(levels)
    of_best = reaching(np.sort(scores[right[:, 0], 0])) / np.maximum(documents, 1)
    of_all = reaching(np.sort(scores[right])) / labels
    assured = np.minimum(wilson(of_best, documents, Z)[0], wilson(of_all, labels, Z)[0])
    return Curve(thresholds[::-1], documents / len(outcome), of_best, of_all, assured)


def of_scores(outcome: Outcome) -> dict[str, float]:
    """The lowest thresholds that assure 90% and 95% precision, and the documents they accept."""
    if outcome.scores is None:
        return {}
    found, measures = curve(outcome), {}
    for percent in PERCENTS:
        reached = np.flatnonzero(found.assured >= percent / 100)
        if len(reached):
            lowest = found.threshold[reached[-1]]
            measures[f"threshold_{percent}"] = _shortest(lowest, outcome.scores)
        measures[f"coverage_{percent}"] = float(found.coverage[reached].max(initial=0))
    return measures


def why_none(outcome: Outcome, percent: int) -> str:
    """A sentence on why no threshold assures a precision."""
    found, least = curve(outcome), ceil(Z**2 * percent / (100 - percent))
    start = f"No threshold assures {percent}% precision"
    if len(outcome) < least:
        return f"{start}: that takes at least {least} documents, and there are {len(outcome)}."
    if not len(found.assured):
        return f"{start}: no class is suggested for any document."
    best = found.assured.argmax()
    precision = min(found.precision_of_best[best], found.precision_of_all[best])
    accepted = round(found.coverage[best] * len(outcome))
    remedy = "too few to be sure" if precision >= percent / 100 else "which falls short"
    return (
        f"{start}: the safest accepts {accepted:,} documents with {precision:.1%} right, {remedy}. "
        "More labelled documents may give one."
    )


def _shortest(threshold: float, scores: Array) -> float:
    """A threshold of as few digits as will accept the same scores."""
    refused = scores.max(where=scores < threshold, initial=-np.inf)
    exact = repr(float(threshold))
    cuts = (float(Context(digits, ROUND_FLOOR).create_decimal(exact)) for digits in range(2, 18))
    return next(cut for cut in cuts if cut > refused)

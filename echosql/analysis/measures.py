"""Measures of rankings, of predicted sets and of scores. Rates run from 0 to 1; 0/0 is 0."""

from collections.abc import Iterable
from decimal import ROUND_FLOOR, Context
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from echosql.analysis.outcome import Outcome
from echosql.errors import SettingError
from echosql.types import Array

PROPENSITY = (0.55, 1.5)
"""A and B of the propensity model."""
BINS = 10


def ratio(part: Any, whole: Any) -> Array:
    return np.divide(part, whole, out=np.zeros(np.broadcast(part, whole).shape), where=whole != 0)


def harmonic(precision: Any, recall: Any) -> Array:
    return ratio(2 * precision * recall, precision + recall)


def check_propensity(constants: Any) -> None:
    match constants:
        case (Real() as a, Real() as b) if 0 <= float(a) <= 10 and 1e-6 <= float(b) <= 1e6:
            return
    raise SettingError(
        f"The propensity constants cannot be {constants!r}. "
        "Give A from 0 to 10 and a positive B, such as 0.55 and 1.5."
    )


def inverse_propensities(sizes: Array, n_training: int, a: float, b: float) -> Array:
    """q = 1 + (ln N - 1)(B + 1)^A (N_l + B)^-A"""
    # Under three documents the formula would weigh rare labels least.
    return 1 + (np.log(max(n_training, np.e)) - 1) * ((b + 1) / (sizes + b)) ** a


def of_rankings(
    outcome: Outcome, cutoffs: Iterable[int], propensity: tuple[float, float] = PROPENSITY
) -> dict[str, float]:
    """P, R, F1, nDCG and PSP at each cutoff."""
    truth, classes = outcome.truth, outcome.classes
    wanted = np.diff(truth.indptr)
    weights = inverse_propensities(classes.sizes, classes.n_training, *propensity)[truth.indices]
    heaviest_first = weights[np.lexsort((-weights, outcome.owners))]
    ideal_places = np.arange(truth.nnz) - truth.indptr[outcome.owners]
    gains = 1 / np.log2(np.arange(max(wanted.max(), outcome.hits.shape[1])) + 2)
    measures: dict[str, float] = {}
    for k in cutoffs:
        hits = outcome.hits[:, :k]
        found = hits.sum(axis=1)
        ideal = np.cumsum(gains)[np.minimum(wanted, k) - 1]
        within = (outcome.true_places >= 0) & (outcome.true_places < k)
        measures |= {
            f"p@{k}": found.mean() / k,
            f"r@{k}": np.mean(found / wanted),
            f"f1@{k}": np.mean(2 * found / (wanted + float(k))),
            f"ndcg@{k}": np.mean((hits * gains[: hits.shape[1]]).sum(axis=1) / ideal),
            f"psp@{k}": weights[within].sum() / heaviest_first[ideal_places < k].sum(),
        }
    # Sums taken in two orders can put a perfect score a rounding error above 1.
    return {name: min(float(value), 1.0) for name, value in measures.items()}


def counts(outcome: Outcome, axis: int) -> tuple[Array, Array, Array]:
    """Correct, predicted and true labels, for each class (axis 0) or document (axis 1)."""
    sets: tuple[csr_array, ...] = outcome.correct, outcome.predicted, outcome.truth
    correct, predicted, true = (matrix.sum(axis=axis) for matrix in sets)
    return correct, predicted, true


def rates(correct: Any, predicted: Any, true: Any) -> dict[str, Array]:
    return {
        "precision": ratio(correct, predicted),
        "recall": ratio(correct, true),
        "f1": ratio(2 * correct, predicted + true),
    }


def mean_rates(prefix: str, correct: Any, predicted: Any, true: Any) -> dict[str, float]:
    found = rates(correct, predicted, true)
    return {f"{prefix}_{name}": float(values.mean()) for name, values in found.items()}


def of_sets(outcome: Outcome) -> dict[str, float]:
    """Macro averages are over the classes that are true or predicted at least once."""
    correct, predicted, true = counts(outcome, axis=1)
    by_class = np.array(counts(outcome, axis=0))
    macro = mean_rates("macro", *by_class[:, by_class.any(axis=0)])
    return {
        "accuracy": float(np.mean(correct / (predicted + true - correct))),
        **mean_rates("example", correct, predicted, true),
        **mean_rates("micro", correct.sum(), predicted.sum(), true.sum()),
        **macro,
        "lshtc_macro_f1": float(harmonic(macro["macro_precision"], macro["macro_recall"])),
    }


def reliability(probabilities: Array, right: Array) -> tuple[Array, Array, Array]:
    """For each of the equal bins: its documents, their mean probability and the share right."""
    bins = np.clip((probabilities * BINS).astype(np.int64), 0, BINS - 1)
    sizes = np.bincount(bins, minlength=BINS)
    stated, observed = (np.bincount(bins, values, BINS) for values in (probabilities, right))
    return sizes, ratio(stated, sizes), ratio(observed, sizes)


def calibration_error(probabilities: Array, right: Array) -> float:
    sizes, stated, observed = reliability(probabilities, right)
    return float(np.average(np.abs(stated - observed), weights=sizes))


class Curve(NamedTuple):
    """What each of the falling thresholds accepts."""

    threshold: Array
    coverage: Array
    """The share of documents that have a label at or above it."""
    precision_of_best: Array
    """Where only a document's best label is accepted."""
    precision_of_all: Array
    """Where every label that reaches it is accepted."""


def precision_by_threshold(outcome: Outcome) -> Curve:
    """Down to the lowest best score, below which no further document is accepted."""
    offered = outcome.ranked >= 0
    if outcome.scores is None or not offered.any():
        return Curve(*np.zeros((4, 0)))
    scores, right = outcome.scores, outcome.hits
    levels = np.sort(scores[offered])
    best = np.sort(scores[offered[:, 0], 0])
    thresholds = np.unique(levels[np.searchsorted(levels, best[0]) :])

    def reaching(rising: Array) -> Array:
        return (len(rising) - np.searchsorted(rising, thresholds))[::-1]

    accepted = reaching(best)
    return Curve(
        thresholds[::-1],
        accepted / len(outcome),
        ratio(reaching(np.sort(scores[right[:, 0], 0])), accepted),
        reaching(np.sort(scores[right])) / reaching(levels),
    )


def of_scores(outcome: Outcome) -> dict[str, float]:
    """The calibration error of probabilities, and the thresholds for 90% and 95% precision."""
    measures: dict[str, float] = {}
    if outcome.scores is None:
        return measures
    if outcome.probabilistic:
        measures["ece"] = calibration_error(outcome.scores[:, 0], outcome.hits[:, 0])
    thresholds, shares, of_best, of_all = precision_by_threshold(outcome)
    # The precision must hold whichever way a user applies the threshold.
    precisions = np.minimum(of_best, of_all)
    for percent in (90, 95):
        reached = np.flatnonzero(precisions >= percent / 100)
        if len(reached):
            measures[f"threshold_{percent}"] = _shortest(thresholds[reached[-1]], outcome.scores)
        measures[f"coverage_{percent}"] = float(shares[reached].max(initial=0))
    return measures


def _shortest(threshold: float, scores: Array) -> float:
    """A threshold of as few digits as will accept the same scores."""
    refused = scores.max(where=scores < threshold, initial=-np.inf)
    exact = repr(float(threshold))
    cuts = (float(Context(digits, ROUND_FLOOR).create_decimal(exact)) for digits in range(2, 18))
    return next(cut for cut in cuts if cut > refused)

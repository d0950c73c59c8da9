"""Measures of rankings, of predicted sets and of scores. Rates run from 0 to 1; 0/0 is 0."""

from collections.abc import Iterable
from numbers import Real

import numpy as np
from scipy.sparse import csr_array

from echosql.analysis.intervals import Rate
from echosql.analysis.outcome import Outcome
from echosql.errors import SettingError
from echosql.types import Array

PROPENSITY = (0.55, 1.5)
"""A and B of the propensity model."""
BINS = 10


def ratio(part: Array | float, whole: Array | float) -> Array:
    """``part / whole``, and 0 where the whole is 0."""
    out = np.zeros(np.broadcast(part, whole).shape)
    np.divide(part, whole, out=out, where=whole != 0)
    return out


def check_propensity(constants: object) -> None:
    """Refuse anything but a pair (A, B) that gives finite weights."""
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
    return np.asarray(1 + (np.log(max(n_training, np.e)) - 1) * ((b + 1) / (sizes + b)) ** a)


def _by_document(outcome: Outcome, k: int) -> dict[str, Array]:
    """Each document's P, R, F1 and nDCG at one cutoff."""
    wanted, hits = np.diff(outcome.truth.indptr), outcome.hits[:, :k]
    found = hits.sum(axis=1)
    gains = 1 / np.log2(np.arange(max(wanted.max(), hits.shape[1])) + 2)
    ideal = np.cumsum(gains)[np.minimum(wanted, k) - 1]
    return {
        f"p@{k}": found / k,
        f"r@{k}": found / wanted,
        f"f1@{k}": 2 * found / (wanted + float(k)),
        f"ndcg@{k}": (hits * gains[: hits.shape[1]]).sum(axis=1) / ideal,
    }


def of_rankings(
    outcome: Outcome, cutoffs: Iterable[int], propensity: tuple[float, float] = PROPENSITY
) -> dict[str, float]:
    """P, R, F1, nDCG and PSP at each cutoff."""
    truth, classes = outcome.truth, outcome.classes
    weights = inverse_propensities(classes.sizes, classes.n_training, *propensity)[truth.indices]
    heaviest_first = weights[np.lexsort((-weights, outcome.owners))]
    ideal_places = np.arange(truth.nnz) - truth.indptr[outcome.owners]
    measures: dict[str, float] = {}
    for k in cutoffs:
        measures |= {name: each.mean() for name, each in _by_document(outcome, k).items()}
        within = (outcome.true_places >= 0) & (outcome.true_places < k)
        measures[f"psp@{k}"] = weights[within].sum() / heaviest_first[ideal_places < k].sum()
    # Sums taken in two orders can put a perfect score a rounding error above 1.
    return {name: min(float(value), 1.0) for name, value in measures.items()}


def counts(outcome: Outcome, axis: int) -> tuple[Array, Array, Array]:
    """Correct, predicted and true labels, for each class (axis 0) or document (axis 1)."""
    sets: tuple[csr_array, ...] = outcome.correct, outcome.predicted, outcome.truth
    correct, predicted, true = (matrix.sum(axis=axis) for matrix in sets)
    return correct, predicted, true


def overlaps(outcome: Outcome) -> Array:
    """Each document's labels that are both true and predicted, over those that are either."""
    correct, predicted, true = counts(outcome, axis=1)
    return ratio(correct, predicted + true - correct)


def rates(correct: Array, predicted: Array, true: Array) -> dict[str, Array]:
    """Precision, recall and F1 from counts of labels."""
    return {
        "precision": ratio(correct, predicted),
        "recall": ratio(correct, true),
        "f1": ratio(2 * correct, predicted + true),
    }


def mean_rates(prefix: str, correct: Array, predicted: Array, true: Array) -> dict[str, float]:
    """The means of ``rates``, named ``PREFIX_precision`` and so on."""
    found = rates(correct, predicted, true)
    return {f"{prefix}_{name}": float(values.mean()) for name, values in found.items()}


def of_sets(outcome: Outcome) -> dict[str, float]:
    """Macro averages are over the classes that are true or predicted at least once."""
    correct, predicted, true = counts(outcome, axis=1)
    by_class = np.array(counts(outcome, axis=0))
    macro = mean_rates("macro", *by_class[:, by_class.any(axis=0)])
    precision, recall = macro["macro_precision"], macro["macro_recall"]
    found = {
        "accuracy": float(overlaps(outcome).mean()),
        **mean_rates("example", correct, predicted, true),
        **mean_rates("micro", correct.sum(), predicted.sum(), true.sum()),
        **macro,
        "lshtc_macro_f1": float(ratio(2 * precision * recall, precision + recall)),
    }
    if not outcome.has_class.all():
        counted = by_class[:, outcome.classes.no_class]
        found |= {"no_class_documents": int(counted[2]), **mean_rates("no_class", *counted)}
    return found


def reliability(probabilities: Array, right: Array) -> tuple[Array, Array, Array]:
    """For each of the equal bins: its documents, their mean probability and the share right."""
    bins = np.clip((probabilities * BINS).astype(np.int64), 0, BINS - 1)
    sizes = np.bincount(bins, minlength=BINS)
    stated, observed = (np.bincount(bins, values, BINS) for values in (probabilities, right))
    return sizes, ratio(stated, sizes), ratio(observed, sizes)


def of_probabilities(outcome: Outcome) -> dict[str, float]:
    """The expected calibration error of the best label, where scores are probabilities."""
    if outcome.scores is None or not outcome.probabilistic:
        return {}
    sizes, stated, observed = reliability(outcome.scores[:, 0], outcome.hits[:, 0])
    return {"ece": float(np.average(np.abs(stated - observed), weights=sizes))}


def headlines(outcome: Outcome) -> dict[str, Rate]:
    """The measures that get an interval, each with every document's part in it."""
    found = {}
    if (classed := outcome.has_class).any():
        means = _by_document(outcome, 1) | _by_document(outcome, 5)
        names = ("p@1", "r@5", "f1@5", "ndcg@5")
        found = {name: Rate(means[name] * classed, classed) for name in names}
    correct, predicted, true = counts(outcome, axis=1)
    return found | {
        "accuracy": Rate(overlaps(outcome), np.ones(len(outcome))),
        "micro_f1": Rate(2 * correct, predicted + true),
    }

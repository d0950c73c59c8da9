"""All the measures of an outcome, in total and class by class."""

import numpy as np
import pyarrow as pa

from echosql.analysis import hierarchical, measures, thresholds
from echosql.analysis.outcome import Outcome
from echosql.types import Array

CUTOFFS = (1, 3, 5)
"""Always reported, whatever other k is asked for."""


def summary(
    outcome: Outcome, k: int = 5, propensity: tuple[float, float] = measures.PROPENSITY
) -> dict[str, float]:
    """One flat object of finite numbers. A measure that does not apply is left out."""
    found: dict[str, float] = {"documents": len(outcome)}
    if classed := outcome.classed:
        found |= measures.of_rankings(classed, sorted({*CUTOFFS, k}), propensity)
    found |= measures.of_sets(outcome)
    if classed:
        found |= hierarchical.of_hierarchy(classed)
    found |= measures.of_probabilities(outcome) | thresholds.of_scores(outcome)
    for name, rate in measures.headlines(outcome).items():
        found[f"{name}_low"], found[f"{name}_high"] = rate.interval()
    return found


def per_class(outcome: Outcome) -> pa.Table:
    """A row for each class that is true or predicted at least once, the commonest first."""
    _, predicted, true = measures.counts(outcome, axis=0)
    table = class_rows(outcome, np.flatnonzero(predicted + true))
    return table.sort_by([("documents", "descending"), ("label", "ascending")])


def class_rows(outcome: Outcome, numbers: Array) -> pa.Table:
    """The counts and rates of some classes."""
    correct, predicted, true = (each[numbers] for each in measures.counts(outcome, axis=0))
    figures = {
        "training_documents": outcome.classes.sizes[numbers],
        "documents": true,
        "predicted": predicted,
        "correct": correct,
    }
    rates = measures.rates(correct, predicted, true)
    return pa.table(outcome.classes.columns(numbers) | figures | rates)

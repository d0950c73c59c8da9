"""All the measures of an outcome, in total and class by class."""

import numpy as np
import pyarrow as pa

from echosql.analysis import hierarchical, measures
from echosql.analysis.outcome import Outcome

CUTOFFS = (1, 3, 5)
"""Always reported, whatever other k is asked for."""


def summary(
    outcome: Outcome, k: int = 5, propensity: tuple[float, float] = measures.PROPENSITY
) -> dict[str, float]:
    """One flat object of finite numbers. A measure that does not apply is left out."""
    return {
        "documents": len(outcome),
        **measures.of_rankings(outcome, sorted({*CUTOFFS, k}), propensity),
        **measures.of_sets(outcome),
        **hierarchical.of_hierarchy(outcome),
        **measures.of_scores(outcome),
    }


def per_class(outcome: Outcome) -> pa.Table:
    """A row for each class that is true or predicted at least once, the commonest first."""
    correct, predicted, true = measures.counts(outcome, axis=0)
    seen = np.flatnonzero(predicted + true)
    figures = {
        "training_documents": outcome.classes.sizes,
        "documents": true,
        "predicted": predicted,
        "correct": correct,
        **measures.rates(correct, predicted, true),
    }
    table = pa.table(outcome.classes.columns(seen) | {k: v[seen] for k, v in figures.items()})
    return table.sort_by([("documents", "descending"), ("label", "ascending")])

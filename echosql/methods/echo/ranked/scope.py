"""Tells a text that belongs to some class from one that belongs to none.

The ranker sees only documents that have a class, so among few classes it is sure of the least bad
one. But a held-out document whose own classes are struck from its shortlist is a fair example of a
text that belongs nowhere. A logistic regression tells the two apart by how typical the text is of
its best class, and its probability caps that class's.
"""

from typing import NamedTuple

import numpy as np

from echosql.learning.logistic import maximum_a_posteriori
from echosql.methods.echo.ranked.shortlist import Candidates, Ensemble
from echosql.types import Array

MOST_CLASSES = 1000
"""Among more, the right class so often misses the shortlist that the ranker learns this itself."""
MOST_STRAYS = 0.33
"""Texts that belong to no class are taken to be as common as one class's, up to this share."""
HALF_TRUSTED = 80
"""With fewer documents the two kinds are hardly told apart, and the cap would only hedge."""
SPREAD = 1.0
"""The prior's standard deviation for a standardised weight."""


class Scope(NamedTuple):
    weights: Array
    """float32, for each row of the evidence."""

    @staticmethod
    def fit(
        ensemble: Ensemble, found: Candidates, truth: Array, probabilities: Array
    ) -> Scope | None:
        """From held-out documents; None where it is not needed or nothing can be learned."""
        layout, n_classes = ensemble.layout, np.count_nonzero(ensemble.inputs.corpus.class_sizes)
        wrong = np.where(truth | (found.classes < 0), -1, probabilities)
        rows = np.flatnonzero(wrong.max(axis=1, initial=-1) >= 0)
        if n_classes > MOST_CLASSES or not len(rows):
            return None
        asked = [it for it in ensemble.sources if it.knows_synonyms] or ensemble.sources
        names = [name for source in asked for name in source.typical]
        inputs = np.zeros((len(names) + 1, len(layout)), np.float32)
        for at, name in enumerate(["length", *names]):  # A relative column's own value is the sum.
            inputs[at, [layout.rows[it] for it in (name, f"best_{name}") if it in layout.rows]] = 1
        both = [found.evidence[rows, :, it[rows].argmax(axis=1)] for it in (probabilities, wrong)]
        values = np.einsum("dr,ir->di", np.vstack(both), inputs)
        scales = SPREAD / (values.std(axis=0) + 0.02)
        inputs[:, layout.rows["one"]] = -values.mean(axis=0)
        inputs = np.vstack([inputs * scales[:, None], np.eye(len(layout))[layout.rows["one"]]])
        x = np.einsum("dr,ir->di", np.vstack(both), inputs).astype(np.float32)[:, None]
        inside = (np.arange(len(x)) < len(rows))[:, None]
        least = np.r_[-np.inf, np.zeros(len(names)), -np.inf]
        w = maximum_a_posteriori(x, np.zeros(inside.shape), inside, np.ones(len(x)), False, least)
        weights = np.einsum("i,ir->r", w, inputs)
        strays = max(min(1 / (n_classes + 1), MOST_STRAYS), *(it.strays for it in ensemble.sources))
        strays *= len(rows) / (len(rows) + HALF_TRUSTED)
        weights[layout.rows["one"]] += np.log(1 / strays - 1)
        return Scope(weights.astype(np.float32))

    def cap(self, evidence: Array, best: Array) -> Array:
        """The probability that each document has any class, given its best candidate's place."""
        logits = (self.weights @ evidence)[np.arange(len(best)), best]
        inside: Array = 1 / (1 + np.exp(-logits.clip(-30, 30)))
        return inside

"""Notices when an input is much less like the training data than the forecast assumed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from echosql.api.classifier import Classifier
from echosql.notices import warn
from echosql.types import Block, Ranking

LEAST_DOCUMENTS = 30
GAP = 0.15
"""The least difference in either share that is worth a notice, beyond what chance may give."""


class Likeness(NamedTuple):
    """Sums over some classified documents."""

    documents: int = 0
    terms: int = 0
    unknown_terms: int = 0
    best_scores: float = 0.0

    @staticmethod
    def of(block: Block, ranking: Ranking, n_known: int) -> Likeness:
        """Of documents whose terms from ``n_known`` on are not the model's."""
        unknown = int(np.count_nonzero(block.terms >= n_known))
        return Likeness(len(block), len(block.terms), unknown, float(ranking.scores[:, :1].sum()))

    @staticmethod
    def total(parts: Iterable[Likeness]) -> Likeness:
        return Likeness(*map(sum, zip(*parts, strict=True)))


def check(classifier: Classifier, seen: Likeness) -> None:
    """Warn if the documents have far more new words, or far lower scores, than training's."""
    if seen.documents < LEAST_DOCUMENTS or not (seen.terms and classifier.n_labelled):
        return
    signs, gap = [], GAP + 0.5 / np.sqrt(seen.documents)
    unknown, usual = seen.unknown_terms / seen.terms, classifier.novelty
    if unknown > usual + gap:
        signs.append(f"{unknown:.0%} of their words are new, against {usual:.0%} in training")
    best, typical = (
        seen.best_scores / seen.documents,
        classifier.method.typical_score,
    )
    if typical is not None and best < typical - gap:
        signs.append(
            f"their best class has a mean probability of {best:.0%}, "
            f"against {typical:.0%} for held-out training documents"
        )
    if signs:
        warn(
            f"These {seen.documents:,} documents are much less like the training data than the "
            f"forecast assumes: {'; '.join(signs)}. Label a sample, and evaluate on that."
        )

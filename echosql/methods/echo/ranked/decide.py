"""From a shortlist's evidence to probabilities, a ranking and a set of labels."""

from dataclasses import dataclass, replace

import numpy as np

from echosql.errors import damaged
from echosql.kernels import ranker as kernels
from echosql.learning.thresholds import best_f1
from echosql.methods.echo.ranked import state
from echosql.methods.echo.ranked.ranker import Ranker
from echosql.methods.echo.ranked.ranker_training import Sample
from echosql.methods.echo.ranked.scope import Scope
from echosql.methods.echo.ranked.shortlist import Candidates, Ensemble, Layout
from echosql.methods.echo.ranked.unseen import Unseen
from echosql.store.steps import Store
from echosql.types import Array, Ranking

OWNER = "decision"
THRESHOLDS = np.arange(5, 51) / 100
USUAL_THRESHOLD, LEAST_TO_TUNE = 0.2, 30
"""The threshold, until there are so many documents to tune it on."""
MOST_ROWS = 4096
COST_OF_SILENCE = 0.001
"""The share of documents that may lose a right label, for the sake of those that have none."""
LEAST_SILENCE = 0.03


@dataclass(frozen=True)
class Decider:
    """The ranker with the rules that come after it."""

    ranker: Ranker
    threshold: float
    """Classes after the best are predicted from this probability; at 1, none is."""
    silence: float = 0.0
    """Nothing is predicted for a document whose probabilities add up to less."""
    typical_score: float = 0.0
    """The mean probability of the best class for held-out documents; 0 if they are too few."""
    scope: Scope | None = None
    unseen: Unseen | None = None

    @staticmethod
    def fit(
        ensemble: Ensemble, ranker: Ranker, sample: Sample, rows: Array, threshold: float | None
    ) -> Decider:
        """The rules for a ranker, from some rows of its sample. ``threshold`` is the user's."""
        rows, tuned = rows[: 1 + MOST_ROWS * 64 // max(ensemble.width, 64)], threshold is None
        if threshold is None:
            threshold = 1.0 if ranker.single_label else USUAL_THRESHOLD
        if not len(rows):
            return Decider(ranker, threshold, LEAST_SILENCE)
        found, truth = sample.take(rows), sample.truth[rows]
        parts = [
            Candidates(*(it[at : at + 128] for it in found)) for at in range(0, len(rows), 128)
        ]
        probabilities = np.concatenate([ranker.forward(part).probabilities for part in parts])
        scope = Scope.fit(ensemble, found, truth, probabilities)
        probabilities = _capped(ranker.layout, scope, found.evidence, probabilities)
        enough = len(rows) >= LEAST_TO_TUNE
        if tuned and enough and not ranker.single_label:
            threshold = best_f1(probabilities, truth, sample.n_labels[rows].sum(), THRESHOLDS)
        right = truth[np.arange(len(rows)), probabilities.argmax(axis=1)]
        typical = float(probabilities.max(axis=1).mean(dtype=np.float64)) * enough
        return Decider(
            ranker, threshold, _silence(probabilities.sum(axis=1), right), typical, scope
        )

    def probabilities(self, found: Candidates) -> Array:
        """float32, beside the candidates."""
        probabilities = self.ranker.forward(found).probabilities
        probabilities = _capped(self.ranker.layout, self.scope, found.evidence, probabilities)
        return self.unseen.favour(found, probabilities) if self.unseen else probabilities

    def without(self, source: str) -> Decider:
        """The same, but deaf to a source whose columns are filled inside the ranker."""
        layout, layers = self.ranker.layout, self.ranker.layers
        if not any(late.name == source for late in layout.late):
            return self
        heard = np.array([owner != source for owner in layout.owners.values()])
        return replace(
            self,
            ranker=replace(
                self.ranker, layers=layers._replace(first=layers.first * heard[:, None])
            ),
        )

    def rank(self, found: Candidates, k: int) -> Ranking:
        """The best k of the shortlist, and any more that are predicted."""
        probabilities = self.probabilities(found)
        decided = (probabilities.sum(axis=1) > self.silence).astype(np.int32)
        if self.threshold < 1:
            passing = (probabilities >= max(self.threshold, 1e-30)).sum(axis=1, dtype=np.int32)
            decided *= np.maximum(passing, 1)
            k = max(k, int(decided.max(initial=0)))
        shape = len(decided), min(k, found.classes.shape[1])
        classes, scores = np.empty(shape, np.int32), np.empty(shape)
        kernels.order(found.classes, probabilities, classes, scores)
        return Ranking(classes, scores, decided)

    def store(self, store: Store) -> None:
        """Write all but the threshold, which is a setting."""
        self.ranker.store(store)
        constants = {OWNER: {"silence": self.silence, "typical_score": self.typical_score}}
        if self.scope:
            weights = zip(self.ranker.layout.rows, self.scope.weights.tolist(), strict=True)
            constants["scope"] = {name: it for name, it in weights if it}
        state.write_constants(store, constants)

    @staticmethod
    def load(ensemble: Ensemble, constants: dict[str, dict[str, float]]) -> Decider:
        """``constants`` are those of every owner."""
        settings, layout = ensemble.inputs.settings, ensemble.layout
        ranker = Ranker.load(ensemble.inputs.corpus.store, layout, settings.single_label)
        own, scope = constants.get(OWNER, {}), constants.get("scope", {})
        if scope.keys() - layout.rows.keys():
            raise damaged("its scope has a column that no source fills")
        found = Decider(
            ranker, settings.threshold, own.get("silence", 0), own.get("typical_score", 0)
        )
        weights = np.array([scope.get(name, 0) for name in layout.rows], np.float32)
        return replace(found, scope=Scope(weights) if scope else None, unseen=Unseen.of(ensemble))


def _capped(layout: Layout, scope: Scope | None, evidence: Array, probabilities: Array) -> Array:
    """The probabilities, scaled so that the best passes neither its ceiling nor the scope's."""
    rows, best = np.arange(len(evidence)), probabilities.argmax(axis=1)
    caps = scope.cap(evidence, best) if scope else np.float32(1)
    if layout.ceiling is not None:
        caps = np.minimum(caps, np.exp(evidence[rows, layout.ceiling, best]))
    scaled: Array = (
        probabilities * np.minimum(caps / (probabilities[rows, best] + 1e-30), 1)[:, None]
    )
    return scaled


def _silence(totals: Array, right: Array) -> float:
    """The highest total probability, up to a half, under which few rightly labelled documents fall.

    Where even one would be too many, it stays well below the lowest.
    """
    lowest, allowed = np.sort(np.append(totals[right], 1)), COST_OF_SILENCE * (len(totals) + 1)
    if allowed < 1:
        return float(min(max(lowest[0] * allowed, LEAST_SILENCE), lowest[0] / 2, 0.5))
    return float(min(lowest[min(int(allowed), len(lowest)) - 1], 0.5))

"""A classifier with its classes and its rule of decision: from node counts to rankings."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.sparse import csr_array

from echosql.methods.hin import tables
from echosql.methods.hin.learners.linear import LinearClassifier
from echosql.methods.hin.paths.features import Features
from echosql.methods.hin.paths.knowsim import KnowSimClassifier
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array, Ranking

Classifier = LinearClassifier | KnowSimClassifier
CELLS = 1 << 21
"""The most that one step of scoring holds of a documents × anything matrix."""


@dataclass(frozen=True)
class Decision:
    """How decision values become scores, and scores a set of labels."""

    slope: float
    """0 where the decision values are themselves the scores."""
    intercept: float
    threshold: float
    most: int
    """The most labels that a training document has."""

    def scores(self, decisions: Array) -> Array:
        """A softmax where documents have one label, and a sigmoid where they have several."""
        if not self.slope:
            return decisions
        logits = self.slope * decisions + self.intercept
        if self.most > 1:
            return np.exp(-np.logaddexp(0, -logits))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.cumsum(axis=1)[:, -1:]


def unranked(size: int, width: int) -> Ranking:
    """No classes for any document."""
    shape = (size, width)
    return Ranking(np.full(shape, -1, np.int32), np.zeros(shape), np.zeros(size, np.int32))


@dataclass(frozen=True)
class Trained:
    """A machine for each class that has documents."""

    classifier: Classifier
    classes: Array
    """Each machine's class, in the order of the labels, which settles ties."""
    biases: Array
    decision: Decision

    def width(self, k: int) -> int:
        """How many classes to rank: ``k``, or as many as one training document has labels."""
        return min(max(k, self.decision.most), len(self.classes))

    def decide(self, counts: csr_array) -> Array:
        """The decision values, documents × machines, from documents × nodes."""
        return self.classifier.decide(counts) + self.biases

    def rank(self, counts: csr_array, width: int) -> Ranking:
        """The best ``width`` classes for documents × nodes. A document gets none if it has no word
        or entity that the model knows."""
        ranking = unranked(counts.shape[0], width)
        known = np.flatnonzero(counts @ np.diff(self.classifier.features.forth.indptr))
        step = max(1, CELLS // max(self.classifier.breadth, len(self.classes)))
        for start in range(0, len(known), step):
            rows = known[start : start + step]
            decisions = self.decide(counts[rows])
            order = np.argsort(-decisions, axis=1, kind="stable")[:, :width]
            scores = np.take_along_axis(self.decision.scores(decisions), order, axis=1)
            ranking.classes[rows, : order.shape[1]] = self.classes[order]
            ranking.scores[rows, : order.shape[1]] = scores
            passing = (scores >= self.decision.threshold).sum(axis=1)
            ranking.decided[rows] = passing.clip(1, self.decision.most)
        return ranking

    def save(self, store: Store) -> None:
        self.classifier.save(store)
        machines = np.arange(len(self.classes))
        store.insert(
            "stored_machines", machine_id=machines, class_id=self.classes, bias=self.biases
        )
        rule = {name: np.array([value]) for name, value in asdict(self.decision).items()}
        store.insert("stored_decision", **rule)

    @staticmethod
    def load(store: Store, kind: type[Classifier], features: Features, n_classes: int) -> Trained:
        machines = tables.numbered(store, "stored_machines", "machine_id")
        classes = arrays.within(arrays.flat(machines["class_id"], np.int32), n_classes, "classes")
        rule = store.select("SELECT slope, intercept, threshold, most FROM stored_decision")
        tables.require(len(rule) == 1 and len(classes), "its rules of decision")
        slope, intercept, threshold, most = (tables.finite(column)[0] for column in rule.columns)
        tables.require(1 <= most <= len(classes), "its rules of decision")
        return Trained(
            kind.load(store, features, len(classes)),
            classes,
            tables.finite(machines["bias"]),
            Decision(slope, intercept, threshold, int(most)),
        )

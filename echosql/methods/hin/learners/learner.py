"""What the five methods share in training: folds, the choice of settings, and calibration."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack
from scipy.special import log_softmax

from echosql.errors import LimitError
from echosql.learning.folds import FOLDS
from echosql.learning.search import Values, climb
from echosql.learning.svm import Machines, linear_svms
from echosql.learning.thresholds import best_f1
from echosql.methods.hin import tables
from echosql.methods.hin.learners.trained import Classifier, Decision, Trained
from echosql.methods.hin.paths.meta_paths import Network
from echosql.methods.hin.settings import NetworkSettings
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.types import Array

TUNING_WORK = 50_000
"""A candidate is judged on as many folds as keep documents × classes × folds under this, and on
at least one."""
USUAL_NODES = 300
MOST_TO_TUNE = 100_000
"""Documents × classes. Past this, each setting takes its first candidate."""
MOST_TARGETS = 20_000_000
MOST_WEIGHTS = 100_000_000
BYTES_A_WEIGHT = 40
USUAL_SLOPE = 4.0
"""The factor from decision values to logits, until held-out documents show a better one."""


def folds(groups: Array, strata: Array) -> Array:
    """Each document's fold. Its group of near copies stays together, and strata are dealt out
    evenly. The groups must be numbered at random."""
    _, first, places = np.unique(groups, return_index=True, return_inverse=True)
    dealt: Array = np.argsort(np.argsort(strata[first], kind="stable")) % FOLDS
    return dealt[places]


class Learner[S: NetworkSettings](ABC):
    """Trains one method. Its features need no labels, so they are found once for all the folds."""

    probabilistic: ClassVar[bool] = False
    least_to_tune: ClassVar[int] = 30
    """With fewer labelled documents, each setting takes its usual value."""
    most_in_folds: ClassVar[int] = 10**9
    """Tuning uses a sample of so many labelled documents."""

    def __init__(
        self,
        network: Network,
        counts: csr_array,
        labels: csr_array,
        groups: Array,
        settings: S,
        runner: Runner,
    ) -> None:
        """``counts`` is documents × nodes, ``labels`` documents × classes, and ``groups`` has each
        document's group of near copies."""
        labelled = np.flatnonzero(np.diff(labels.indptr))
        self.counts, self.targets = counts[labelled], labels[labelled].astype(bool).toarray()
        self.most_labels = int(np.diff(labels.indptr).max())
        self.groups, self.settings, self.runner = groups[labelled], settings, runner
        self.find_features(network, counts)

    @abstractmethod
    def find_features(self, network: Network, background: csr_array) -> None:
        """Find the features, from all the documents but without their labels."""

    @classmethod  # noqa: B027
    def admit(cls, n_documents: int, runner: Runner) -> None:
        """Refuse a corpus that has this many documents to learn from, or more."""

    @classmethod
    def memory(cls, size: Size, settings: S) -> int:
        """Bytes of arrays at the peak of training, beside the knowledge base and the counts."""
        walks = 80 * size.entries + 400 * size.documents
        return walks + BYTES_A_WEIGHT * size.terms * size.classes

    @classmethod
    def check(cls, n_documents: int, n_classes: int, runner: Runner) -> None:
        """Refuse a job that is too large, by its labelled documents and its classes."""
        cls.admit(n_documents, runner)
        if n_documents * n_classes > MOST_TARGETS:
            raise LimitError(
                f"The HIN methods train each class on every document, and take at most "
                f"{MOST_TARGETS:,} such pairs; {n_classes:,} classes and {n_documents:,} "
                "labelled documents make more. Use --method ranked."
            )

    def check_weights(self, n_features: int) -> None:
        """Refuse a table of features × classes that is too large."""
        n_classes = self.targets.shape[1]
        if n_features * n_classes > MOST_WEIGHTS:
            raise LimitError(
                f"A weight for each of {n_features:,} features in each of {n_classes:,} classes "
                f"is past the limit of {MOST_WEIGHTS:,}. Use --method ranked."
            )

    def by_rows(self, walk: Callable[[csr_array], csr_array], matrix: csr_array) -> csr_array:
        """``walk(matrix)``, a few rows at a time, on all threads."""
        parts = self.runner.spans(
            lambda start, stop: walk(matrix[start:stop]), matrix.shape[0], "Walking meta-paths"
        )
        return vstack(parts, format="csr")

    def linear_svms(
        self, values: csr_array, rows: Array, cost: float | None, shares: Array, bias_share: float
    ) -> Machines:
        """Linear SVMs on some ``rows`` of the labelled documents' features, ``values``."""
        costs = np.bincount(rows, minlength=len(self.targets)) * (cost or 1.0)
        problem = (tables.parts(values), len(shares), self.targets, costs, bias_share)
        return linear_svms(*problem, self.settings.seed, self.runner, shares=shares)

    @abstractmethod
    def candidates(self) -> dict[str, tuple[float, ...]]:
        """The values to try for each setting that the user may leave open, the usual one first."""

    @abstractmethod
    def trial(self, settings: S, rows: Array, others: Array) -> Array:
        """Train on some labelled documents, and give the decision values of others."""

    @abstractmethod
    def finish(self, settings: S) -> tuple[Classifier, Array]:
        """Train on all the labelled documents. Returns the classifier and its biases."""

    @property
    def can_tune(self) -> bool:
        """Whether there are enough labelled documents to choose settings by, and not too many."""
        return self.least_to_tune <= len(self.targets) and self.targets.size <= MOST_TO_TUNE

    def train(self, classes: Array) -> tuple[Trained, S]:
        """The classifier for these class numbers, and the settings with none left open."""
        most = self.most_labels
        free = {
            name: values
            for name, values in self.candidates().items()
            if vars(self.settings)[name] is None
        }
        best = frozendict({name: values[0] for name, values in free.items()})
        tuning = free and self.can_tune
        decision = Decision(USUAL_SLOPE * self.probabilistic, 0.0, 0.5 * self.probabilistic, most)
        if (tuning or self.probabilistic or most > 1) and (splits := self._splits()):
            held_out = cache(partial(self._held_out_loss, splits, decision))
            if tuning:
                ladders = {name: sorted(values) for name, values in free.items()}
                best = climb(lambda values: -held_out(values)[0], best, ladders)
            decision = held_out(best)[1]
        settings = self._with(best)
        classifier, biases = self.finish(settings)
        return Trained(classifier, classes, biases, decision), settings

    def _with(self, values: Values) -> S:
        changes: dict[str, Any] = dict(values)
        return replace(self.settings, **changes)

    def _splits(self) -> list[tuple[Array, Array]]:
        """For each fold, the rows to train on and those held out. A row is not held out if no
        training row has any of its classes."""
        seed, targets = self.settings.seed, self.targets
        rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[: self.most_in_folds])
        fold = folds(self.groups[rows], targets[rows].argmax(axis=1))
        splits: list[tuple[Array, Array]] = []
        for number in range(FOLDS):
            inside, outside = rows[fold != number], rows[fold == number]
            outside = outside[(targets[outside] & targets[inside].any(axis=0)).any(axis=1)]
            if len(outside):
                splits.append((inside, outside))
        # A long document costs as much as many short ones.
        work = targets.size * max(1, self.counts.nnz // (USUAL_NODES * len(targets)))
        return splits[: max(1, TUNING_WORK // work)]

    def _held_out_loss(
        self, splits: list[tuple[Array, Array]], usual: Decision, values: Values
    ) -> tuple[float, Decision]:
        """The held-out loss, and the rule of decision that suits the held-out documents."""
        settings = self._with(values)
        decisions = np.concatenate([self.trial(settings, rows, others) for rows, others in splits])
        truth = self.targets[np.concatenate([others for _, others in splits])]
        loss, decision = 1 - truth[np.arange(len(truth)), decisions.argmax(axis=1)].mean(), usual
        if self.probabilistic:
            loss, decision = calibrate(decisions, truth, usual)
        if decision.most > 1:
            scores = decision.scores(decisions)
            # Thresholds lie midway between the highest scores, or just above them all.
            highest = np.unique(np.sort(scores, axis=None)[-3 * truth.sum() :])
            levels = np.r_[(highest[1:] + highest[:-1]) / 2, np.nextafter(highest[-1], np.inf)]
            decision = replace(decision, threshold=best_f1(scores, truth, truth.sum(), levels))
        return loss, decision


def calibrate(decisions: Array, truth: Array, usual: Decision) -> tuple[float, Decision]:
    """The slope and intercept of least log loss, held near the usual ones by a weak prior."""

    def loss(parameters: Array) -> float:
        logits = usual.slope * np.exp(parameters[0]) * decisions + parameters[1]
        if usual.most > 1:
            misfit: float = np.logaddexp(0, np.where(truth, -logits, logits)).sum()
        else:
            misfit = -log_softmax(logits, axis=1)[truth].sum()
        return (misfit + float(parameters @ parameters)) / len(truth)

    found = minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-5, 5), (-20, 20)])
    return found.fun, replace(usual, slope=usual.slope * np.exp(found.x[0]), intercept=found.x[1])

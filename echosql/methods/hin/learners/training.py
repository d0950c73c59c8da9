"""Trains on a grounded corpus, whole or by folds. Prediction does without it and scikit-learn."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from echosql.corpus import Corpus
from echosql.corpus.tokens import word_keys
from echosql.learning.folds import FOLDS, Groups
from echosql.learning.svd import one_blas_thread
from echosql.methods.hin import tables
from echosql.methods.hin.knowledge.aliases import is_stop_word
from echosql.methods.hin.knowledge.base import KnowledgeBase
from echosql.methods.hin.learners.hin import HinLearner
from echosql.methods.hin.learners.kernel import IndefiniteLearner, KnowSimLearner
from echosql.methods.hin.learners.learner import Learner, folds
from echosql.methods.hin.learners.link import LinkNaiveBayesLearner, LinkSvmLearner
from echosql.methods.hin.learners.trained import Trained, unranked
from echosql.methods.hin.paths.meta_paths import Network
from echosql.methods.hin.settings import (
    HinSettings,
    IndefiniteSettings,
    KnowSimSettings,
    LinkNaiveBayesSettings,
    LinkSvmSettings,
    NetworkSettings,
)
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.types import Array, Ranking

LEARNERS: dict[type[NetworkSettings], type[Learner[Any]]] = {
    HinSettings: HinLearner,
    LinkNaiveBayesSettings: LinkNaiveBayesLearner,
    LinkSvmSettings: LinkSvmLearner,
    KnowSimSettings: KnowSimLearner,
    IndefiniteSettings: IndefiniteLearner,
}


@dataclass(frozen=True)
class Grounded:
    """Documents with their words, entities and labels."""

    network: Network
    counts: csr_array
    """documents × nodes"""
    labels: csr_array
    """documents × classes"""
    groups: Array
    """Each document's group of near copies."""
    label_order: Array
    """Each class's place among the sorted labels."""

    @staticmethod
    def of(
        corpus: Corpus,
        kb: KnowledgeBase,
        facts: tuple[Array, Array],
        counts: csr_array,
        settings: NetworkSettings,
    ) -> Grounded:
        """``facts`` are heads and tails to link beside the base's. With the setting
        ``stop_words``, no walk passes through one, or through a lone ASCII character."""
        is_word, documents = np.ones(len(corpus.terms), bool), corpus.documents
        if corpus.has_text and settings.stop_words:
            spellings = arrays.utf8(corpus.terms)
            telling = (np.diff(spellings[0]) > 1) & ~is_stop_word(word_keys(spellings))
            # In a corpus of little else, the short and common words are all there is to go by.
            if (counts @ np.pad(telling, (0, kb.n_entities)) > 0).mean() > 0.5:
                is_word = telling
        members = np.ones(len(documents.classes), bool)
        labels = tables.sparse(
            documents.class_offsets, documents.classes, members, len(corpus.labels)
        )
        groups = Groups.of(documents, settings.seed).numbers
        return Grounded(kb.network(is_word, facts), counts, labels, groups, corpus.label_order)

    def take(self, rows: Array) -> Grounded:
        return replace(
            self, counts=self.counts[rows], labels=self.labels[rows], groups=self.groups[rows]
        )

    def train[S: NetworkSettings](self, settings: S, runner: Runner) -> tuple[Trained, S]:
        """A machine for each class that has documents, and the settings as they were tuned."""
        classes = np.flatnonzero(tables.frequencies(self.labels)).astype(np.int32)
        classes = classes[np.argsort(self.label_order[classes])]
        with one_blas_thread():
            kind, labels = LEARNERS[type(settings)], self.labels[:, classes]
            return kind(self.network, self.counts, labels, self.groups, settings, runner).train(
                classes
            )

    def held_out(self, settings: NetworkSettings, width: int, runner: Runner) -> Ranking:
        """Each document ranked by a model that was trained without its fold."""
        size, labels = self.counts.shape[0], self.labels
        strata = np.full(size, -1)
        np.maximum.at(strata, arrays.rows_of(labels.indptr), self.label_order[labels.indices])
        fold, ranking = folds(self.groups, strata), unranked(size, width)
        with progress("Training without each fold", FOLDS) as advance:
            for number in range(FOLDS):
                inside, outside = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
                if len(outside) and labels[inside].nnz:
                    trained, _ = self.take(inside).train(settings, runner)
                    part = trained.rank(self.counts[outside], width)
                    ranking.classes[outside], ranking.scores[outside] = part.classes, part.scores
                    ranking.decided[outside] = part.decided
                advance(1)
        return ranking

"""Everything that only training needs. It imports scikit-learn, which prediction does without."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from echosql.methods.hin import tables
from echosql.methods.hin.hin_learner import HinLearner
from echosql.methods.hin.kb_import import copy_knowledge_base, is_stop_word
from echosql.methods.hin.kernel_learners import IndefiniteLearner, KnowSimLearner
from echosql.methods.hin.learner import FOLDS, Learner, folds
from echosql.methods.hin.link_learners import LinkNaiveBayesLearner, LinkSvmLearner
from echosql.methods.hin.meta_paths import Network
from echosql.methods.hin.settings import (
    HinSettings,
    IndefiniteSettings,
    KnowSimSettings,
    LinkNaiveBayesSettings,
    LinkSvmSettings,
)
from echosql.methods.hin.trained import Trained, unranked
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.text import word_keys
from echosql.types import Array, Ranking

__all__ = ["LEARNERS", "copy_knowledge_base", "held_out", "train", "words"]

LEARNERS: dict[type, type[Learner]] = {
    HinSettings: HinLearner,
    LinkNaiveBayesSettings: LinkNaiveBayesLearner,
    LinkSvmSettings: LinkSvmLearner,
    KnowSimSettings: KnowSimLearner,
    IndefiniteSettings: IndefiniteLearner,
}


def words(terms: pa.Array) -> Array:
    """Whether each term is more than an English stop word or a lone ASCII character."""
    spellings = arrays.utf8(terms)
    return (np.diff(spellings[0]) > 1) & ~is_stop_word(word_keys(spellings))


def train(
    network: Network,
    counts: csr_array,
    labels: csr_array,
    label_order: Array,
    settings: Any,
    runner: Runner,
) -> tuple[Trained, Any]:
    """A machine for each class that has documents, and the settings as they were tuned."""
    classes = np.flatnonzero(tables.frequencies(labels)).astype(np.int32)
    classes = classes[np.argsort(label_order[classes])]
    # BLAS rounds differently on different numbers of threads.
    with threadpool_limits(1):
        learner = LEARNERS[type(settings)](network, counts, labels[:, classes], settings, runner)
        return learner.train(classes)


def held_out(
    network: Network,
    counts: csr_array,
    labels: csr_array,
    label_order: Array,
    settings: Any,
    width: int,
    runner: Runner,
) -> Ranking:
    """Each document ranked by a model that was trained without its fold."""
    strata = np.full(counts.shape[0], -1)
    np.maximum.at(strata, arrays.rows_of(labels.indptr), label_order[labels.indices])
    fold = folds(counts, strata, settings.seed)
    ranking = unranked(counts.shape[0], width)
    with progress("Training without each fold", FOLDS) as advance:
        for number in range(FOLDS):
            inside, outside = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
            if len(outside) and labels[inside].nnz:
                trained, _ = train(
                    network, counts[inside], labels[inside], label_order, settings, runner
                )
                part = trained.rank(counts[outside], width)
                ranking.classes[outside], ranking.scores[outside] = part.classes, part.scores
                ranking.decided[outside] = part.decided
            advance(1)
    return ranking

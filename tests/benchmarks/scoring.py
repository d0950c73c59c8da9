"""Measures every system's predictions by the same code."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from echosql.analysis import foreign, measures
from echosql.analysis.evaluate import summary
from echosql.analysis.outcome import Classes, Outcome
from echosql.types import Ranking
from tests.benchmarks.peers.inputs import DEPTH, read_documents

KEPT = ("p@1", "p@3", "p@5", "ndcg@5", "psp@5", "micro_f1", "macro_f1")


@cache
def labels_of(files):
    """The classes as training has them, and the dev file's true labels."""
    trained, true = (read_documents(file, "labels")[1] for file in (files.train, files.dev))
    sizes = Counter(label for own in trained for label in set(own))
    n = sum(map(bool, trained))
    return Classes(pa.array(list(sizes)), np.array(list(sizes.values())), n), pa.array(true)


def accuracy(predictions, files):
    """Only echosql decides on sets of labels, and only its scores claim to be probabilities."""
    classes, true = labels_of(files)
    outcome = foreign.outcome_of(predictions, true, classes, DEPTH)
    decides = "predicted" in predictions.column_names
    found = summary(outcome if decides else with_best_rule(outcome))
    return {name: found[name] for name in KEPT + ("ece",) * decides if name in found}


def on_new_documents(predictions, files):
    """P@1 on the dev documents whose words are not those of a training document."""

    def words(document):
        text = isinstance(document, str)
        return hash(
            tuple(sorted(re.findall(r"\w+", document.lower()) if text else document.items()))
        )

    known = set(map(words, read_documents(files.train)[0]))
    rows = zip(
        *read_documents(files.dev, "labels"), predictions["ranking"].to_pylist(), strict=True
    )
    hits = [bool({*ranked[:1]} & {*true}) for one, true, ranked in rows if words(one) not in known]
    return np.mean(hits)


def with_best_rule(outcome):
    """The rule for sets with the best micro-F1, chosen on these very documents.

    It takes the best few labels, or the best one and all others above a threshold.
    """
    if outcome.truth.nnz == len(outcome):
        return outcome
    scores, offered = outcome.scores, outcome.ranked >= 0
    thresholds = np.quantile(scores[offered], np.linspace(0, 1, 41))
    rules = [np.full(len(outcome), size) for size in range(1, DEPTH + 1)]
    rules += [np.maximum(1, (offered & (scores >= least)).sum(axis=1)) for least in thresholds]
    truth = outcome.truth.indptr, outcome.truth.indices
    outcomes = (
        Outcome.of(Ranking(outcome.ranked, scores, sizes), truth, outcome.classes)
        for sizes in rules
    )
    best = max(outcomes, key=lambda own: measures.of_sets(own)["micro_f1"])
    return replace(outcome, predicted=best.predicted)

"""Sets what a model said beside the true labels: ``evaluate`` and ``audit``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from echosql.analysis import audit as auditing
from echosql.analysis import evaluate as evaluating
from echosql.analysis import foreign, measures
from echosql.analysis.outcome import Classes, Outcome, nothing_labelled
from echosql.api import inputs
from echosql.api.classifier import Classifier
from echosql.api.results import Summary
from echosql.corpus import labelling
from echosql.errors import SettingError
from echosql.formats.options import ReadOptions
from echosql.formats.predictions import read_predictions
from echosql.formats.taxonomy import read_taxonomy
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import Documents, DocumentStream, Ranking

WIDTH = 10
"""Classes ranked for each document, unless k is more."""
BYTES_A_RANK, USUAL_RANKS = 55, 24
"""What measuring takes for each class ranked, of which a method may give more than it is asked."""
KNOWN = ["id", "labels"]

_held_out: WeakKeyDictionary[Classifier, tuple[int, Ranking]] = WeakKeyDictionary()


def evaluate(
    classifier: Classifier,
    source: Any = None,
    k: int = 5,
    *,
    predictions: Any = None,
    per_class: bool = False,
    hierarchy: Any = None,
    propensity: tuple[float, float] = measures.PROPENSITY,
    **reading: Any,
) -> Summary | pa.Table:
    """Every measure that applies, or a row for each class."""
    k = inputs.check_k(k)
    measures.check_propensity(propensity)
    stream = open_stream(source, predictions, reading)
    outcome = outcome_of(classifier, stream, k, predictions, hierarchy, reading)
    if per_class:
        return evaluating.per_class(outcome)
    return Summary(evaluating.summary(outcome, k, propensity))


def audit(classifier: Classifier, *, confusions: bool = False) -> pa.Table:
    """Training labels that are probably wrong or missing, or the classes most confused."""
    outcome = _on_training(classifier, _classes(classifier), WIDTH, "audit")
    if confusions:
        return auditing.confusions(outcome)
    return auditing.suspects(outcome, classifier.corpus.ids)


def open_stream(source: Any, predictions: Any, reading: Mapping[str, Any]) -> DocumentStream | None:
    """The documents to measure on; None stands for the model's own."""
    if source is not None or reading.get("query"):
        # Beside predictions, as in corrections, ids and labels need no text.
        return inputs.documents(source, "evaluate" if predictions is None else "learn", **reading)
    if predictions is not None:
        raise SettingError(
            "Predictions are measured against the true labels of their documents. "
            "Give those documents as the input."
        )
    for name, value in reading.items():
        if value and name != "encoding":
            raise SettingError(
                f"The option '{name}' does not apply without an input. "
                "Give the documents to measure on, or leave it out."
            )
    return None


def outcome_of(
    classifier: Classifier,
    stream: DocumentStream | None,
    k: int,
    predictions: Any,
    hierarchy: Any,
    reading: Mapping[str, Any],
) -> Outcome:
    """What the model, or the table of ``predictions``, said of the labelled documents."""
    width, encoding = max(k, WIDTH), reading.get("encoding")
    edges = classifier.corpus.taxonomy.edges
    if hierarchy is not None:
        edges = read_taxonomy(hierarchy, None, "", encoding).edges
    classes = _classes(classifier)
    if stream is None:
        outcome = _on_training(classifier, classes, width, "evaluate without an input")
    elif predictions is None:
        outcome = _on_input(classifier, stream, classes, width)
    else:
        options = ReadOptions(encoding=encoding, label_separator=reading.get("label_separator"))
        table = read_predictions(predictions, options)
        outcome = _on_predictions(classifier, stream, table, classes, width)
    # Folders and path labels imply edges, which are known only once all are read.
    tree = Hierarchy([*edges, *(stream.edges if stream else ())])
    return replace(outcome, classes=replace(outcome.classes, hierarchy=tree))


def _classes(classifier: Classifier) -> Classes:
    corpus = classifier.corpus
    return Classes(corpus.labels, corpus.class_sizes, classifier.n_labelled, names=classifier.names)


def _memory(n_documents: int, width: int) -> int:
    return BYTES_A_RANK * max(width, USUAL_RANKS) * n_documents


def _on_training(classifier: Classifier, classes: Classes, width: int, command: str) -> Outcome:
    classifier.need_documents(command)
    rankings = _memory(classifier.corpus.size.documents, width)
    classifier.require_memory("Scoring the training documents", rankings)
    method, kept = classifier.method, _held_out.get(classifier)
    if kept is None or kept[0] != width:
        inform("Scoring each training document by parts of the model that never saw it.")
        kept = _held_out[classifier] = width, method.held_out(width, classifier.runner)
    return Outcome.of(kept[1], classifier.corpus.labelled, classes, method.probabilistic)


def _on_input(
    classifier: Classifier, stream: DocumentStream, classes: Classes, width: int
) -> Outcome:
    batches, rankings, seen = [], [], 0
    for batch, ranking in classifier.rank(stream, width):
        n = max(seen := seen + len(batch), stream.total or 0)
        job = f"Measuring {'' if stream.total else 'the first '}{n:,} documents"
        classifier.budget.require(classifier.loaded_memory + _memory(n, width), job)
        batches.append(batch.select(KNOWN))
        rankings.append(ranking)
    ids, truth = _ids_and_labels(classifier, batches)
    ranking, known = Ranking.join(rankings), classes.including(truth)
    rankings.clear()
    outcome = Outcome.of(ranking, known.number(truth), known, classifier.method.probabilistic)
    return _tidied(outcome, ids, len(classes))


def _on_predictions(
    classifier: Classifier, stream: DocumentStream, table: pa.Table, classes: Classes, width: int
) -> Outcome:
    ids, truth = _ids_and_labels(classifier, [batch.select(KNOWN) for batch in stream])
    outcome = foreign.outcome_of(foreign.aligned(table, ids), truth, classes, width)
    return _tidied(outcome, ids, len(classes))


def _ids_and_labels(classifier: Classifier, batches: list[Documents]) -> tuple[pa.Array, pa.Array]:
    """A retired class stands for its replacement, as it does in training."""
    if not batches:
        raise nothing_labelled(0)
    ids = pa.concat_arrays([batch["id"].cast(pa.large_string()) for batch in batches])
    labels = pa.concat_arrays([batch["labels"] for batch in batches])
    return ids, labelling.map_lists(labels, labelling.successors(classifier.corpus.taxonomy))


def _tidied(rows: Outcome, ids: pa.Array, n_known: int) -> Outcome:
    """With rows of one document joined, and a notice of each thing that the user should check."""
    outcome = rows.merged(ids)
    if len(ids) > len(rows):
        warn(f"Rows without a label, left out: {len(ids) - len(rows):,}.")
    if len(rows) > len(outcome):
        warn(f"Rows that only add labels to another with their id: {len(rows) - len(outcome):,}.")
    for kind, sets in {"True": outcome.truth, "Predicted": outcome.predicted}.items():
        unknown = sets.indices[sets.indices >= n_known]
        if len(unknown):
            labels = outcome.classes.labels.take(arrays.arrow(np.unique(unknown)))
            # A few are usual. So many mean that the labels are spelled or split another way.
            (warn if 2 * len(unknown) > sets.nnz else inform)(
                f"{kind} labels that are not among the model's classes, and still count: "
                f"{len(unknown):,} of {sets.nnz:,} ({labelling.examples(labels)})."
            )
    return outcome

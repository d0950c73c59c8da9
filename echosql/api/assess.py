"""``evaluate`` and ``audit``, and the assessment that ``report`` shares with them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.analysis import audit as auditing
from echosql.analysis import breakdown, measures, thresholds
from echosql.analysis import evaluate as evaluating
from echosql.analysis.compare import Comparison
from echosql.analysis.outcome import Outcome
from echosql.analysis.repeats import QUORUM
from echosql.api import inputs, outcomes
from echosql.api.classifier import Classifier
from echosql.api.keywords import Reading
from echosql.api.outcomes import WIDTH, Measured
from echosql.api.results import Summary
from echosql.errors import InputError, SettingError
from echosql.formats.options import ReadOptions
from echosql.formats.predictions import read_predictions
from echosql.formats.taxonomy import read_taxonomy
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import DocumentStream

EXCERPT = 1000
"""The characters of each document that ``audit`` shows."""


class Question(NamedTuple):
    """What to measure. ``Model.evaluate`` says what each part means."""

    source: object
    reading: Reading
    k: int = 5
    predictions: object = None
    hierarchy: object = None
    against: Classifier | None = None
    by: str | None = None
    propensity: tuple[float, float] | None = None


@dataclass(frozen=True)
class Assessment:
    """A model's answers beside the truth, and perhaps another model's for the same documents."""

    question: Question
    measured: Measured
    other: Outcome | None = None

    @property
    def outcome(self) -> Outcome:
        return self.measured.outcome

    @property
    def comparison(self) -> Comparison | None:
        return None if self.other is None else Comparison(self.outcome, self.other)

    def measures(self) -> dict[str, float]:
        """Every measure that applies, as one flat object."""
        return self._measures(self.outcome, self.comparison) | self.measured.repeats

    def segments(self) -> pa.Table:
        """A row for each value of the column ``by``: ``segment``, and its documents' measures."""
        assert self.measured.segments is not None
        values = self.measured.segments.take(arrays.arrow(self.outcome.rows))
        distinct, parts = breakdown.segments(values)
        rows = [
            self._measures(self.outcome.take(part), self.comparison and self.comparison.take(part))
            for part in parts
        ]
        names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
        return pa.table({"segment": distinct} | {it: [row.get(it) for row in rows] for it in names})

    def _measures(self, outcome: Outcome, comparison: Comparison | None) -> dict[str, float]:
        propensity = self.question.propensity or measures.PROPENSITY
        found = evaluating.summary(outcome, int(self.question.k), propensity)
        return found | (comparison.measures() if comparison else {})


def evaluate(classifier: Classifier, question: Question, per_class: bool) -> Summary | pa.Table:
    """Every measure that applies; or a row for each class, or for each segment."""
    if per_class and question.by is not None:
        raise SettingError("The measures come for each class or for each segment. Choose one.")
    assessment = assess(classifier, question, open_stream(classifier, question))
    outcome, comparison = assessment.outcome, assessment.comparison
    if question.by is not None:
        return assessment.segments()
    if per_class:
        return comparison.classes() if comparison else evaluating.per_class(outcome)
    found = Summary(assessment.measures())
    if outcome.scores is not None and "threshold_90" not in found:
        warn(thresholds.why_none(outcome, 90))
    elif outcome.scores is not None and "threshold_95" not in found:
        inform(thresholds.why_none(outcome, 95))
    if comparison:
        found["changed_classes"] = comparison.changed_classes().to_pylist()
        changed = comparison.changed_documents(assessment.measured.ids)
        found["changed_documents"] = changed.to_pylist()
    return found


def audit(classifier: Classifier, *, confusions: bool = False) -> pa.Table:
    """Training labels that are probably wrong or missing, or the classes most confused."""
    repeats = outcomes.held_out(classifier, WIDTH, "audit", raw=True)
    if confusions:
        return auditing.confusions(repeats.outcome.take(np.flatnonzero(repeats.others < QUORUM)))
    found = auditing.suspects(repeats.outcome, classifier.corpus.ids, repeats)
    return found.append_column("text", classifier.excerpts(found["id"], EXCERPT))


def open_stream(classifier: Classifier, question: Question) -> DocumentStream | None:
    """The documents to measure on; None stands for the model's own."""
    reading = question.reading.copy()
    if question.source is not None or reading.get("query"):
        if question.by is not None:
            reading["keep_column"] = question.by
        # Beside predictions, as in corrections, ids and labels need no text.
        textless = question.predictions is not None and question.against is None
        return classifier.read(question.source, "learn" if textless else "evaluate", reading)
    if question.predictions is not None:
        raise SettingError(
            "Predictions are measured against the true labels of their documents. "
            "Give those documents as the input."
        )
    inputs.read_options(reading)
    for name, value in reading.items():
        if value and name != "encoding":
            raise SettingError(
                f"The option '{name}' does not apply without an input. "
                "Give the documents to measure on, or leave it out."
            )
    return None


def assess(classifier: Classifier, question: Question, stream: DocumentStream | None) -> Assessment:
    """What the model, or the table of predictions, and any other model said of the documents."""
    if question.propensity is not None:
        measures.check_propensity(question.propensity)
    if question.hierarchy is None:
        edges = classifier.corpus.taxonomy.edges
    else:
        edges = read_taxonomy(question.hierarchy, None, "", question.reading.get("encoding")).edges
    own, *others = _measured(classifier, question, stream)
    # Folders and path labels imply edges, which are known only once all are read.
    tree = Hierarchy([*edges, *(stream.edges if stream else ())])
    outcome = replace(own.outcome, classes=replace(own.outcome.classes, hierarchy=tree))
    if not others:
        return Assessment(question, replace(own, outcome=outcome))
    other = others[0].outcome
    if stream is None:
        other = _by_own_rows(classifier, question.against or classifier, other)
    elif not own.ids.equals(others[0].ids):
        raise InputError(
            "The models read different columns, so the input is read twice, and it changed. "
            "Give a file, not a pipe."
        )
    shared, here, there = np.intersect1d(outcome.rows, other.rows, return_indices=True)
    if not len(shared):
        raise InputError("The models share no labelled document. Give documents to measure on.")
    classes = outcome.classes.with_labels(other.classes.labels)
    outcome, other = outcome.take(here).renumbered(classes), other.take(there).renumbered(classes)
    if stream is None:  # Where the models hold different labels, the first's are the truth.
        other = replace(other, truth=outcome.truth)
    return Assessment(question, replace(own, outcome=outcome), other)


def _measured(
    classifier: Classifier, question: Question, stream: DocumentStream | None
) -> list[Measured]:
    """The model's, and then the other's if there is one."""
    against, by, reading = question.against, question.by, question.reading
    models = [classifier, against] if against else [classifier]
    width = max(WIDTH, *(model.width(question.k) for model in models))
    if stream is None:
        found = [outcomes.forecast(classifier, width, by)]
        if against:
            outcome = outcomes.held_out(against, width, "evaluate without an input").outcome
            found.append(Measured(outcome, against.corpus.ids))
        return found
    if question.predictions is not None:
        options = ReadOptions(
            encoding=reading.get("encoding"), label_separator=reading.get("label_separator")
        )
        table = read_predictions(question.predictions, options)
        width = max(WIDTH, inputs.check_k(question.k))
        found = [outcomes.on_predictions(classifier, stream, table, width, by)]
    elif against and against.corpus.reading == classifier.corpus.reading:
        return outcomes.on_input(models, stream, width, by)
    else:
        found = outcomes.on_input([classifier], stream, width, by)
    if against:
        again = against.read(question.source, "evaluate", reading)
        found += outcomes.on_input([against], again, width)
    return found


def _by_own_rows(classifier: Classifier, against: Classifier, other: Outcome) -> Outcome:
    """The other model's outcome for the documents that both hold, under the same id and words."""
    ids = against.corpus.ids.take(arrays.arrow(other.rows))
    places = pc.index_in(ids, classifier.corpus.ids)
    shared = np.flatnonzero(arrays.flat(places.is_valid(), bool))
    rows = arrays.flat(places.drop_null(), np.int64)
    ids = ids.take(arrays.arrow(shared))
    # By their terms, since an older model has no text.
    words = [model.excerpts(ids, 100, as_terms=True) for model in (classifier, against)]
    same = arrays.flat(pc.equal(*words), bool)
    return replace(other.take(shared[same]), rows=rows[same])

"""Gathers the report's measures and charts."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from echosql.analysis import audit, breakdown, evaluate, thresholds
from echosql.analysis.outcome import Outcome
from echosql.api import assess
from echosql.api.assess import Assessment, Question
from echosql.api.classifier import Classifier
from echosql.api.keywords import Names, PathLike
from echosql.corpus.labelling import examples
from echosql.display import charts
from echosql.display.report import Report
from echosql.errors import SettingError
from echosql.formats.options import listed
from echosql.formats.write import check_output
from echosql.store import atomic

PAGES = (".html", ".htm")
CONFUSIONS = 15
MOST_DRAWN = 20
"""Classes whose score distributions one page shows."""


def report(
    classifier: Classifier, question: Question, path: PathLike | None = None, label: Names = None
) -> Report:
    """The page and its charts, on some documents or on the model's own. Written, given a path."""
    source, against = question.source, question.against
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in PAGES:
        raise SettingError(f"{source} is a page, not documents. Give it as the output path.")
    chosen = _chosen(classifier, listed(label))
    stream = assess.open_stream(classifier, question)
    given = classifier.path, against and against.path, question.predictions, question.hierarchy
    read = [Path(file) for file in given if isinstance(file, str | os.PathLike)]
    read += stream.paths if stream else ()
    if path is not None:
        _check_page(Path(path), read)
    assessment = assess.assess(classifier, question, stream)
    outcome, measures = assessment.outcome, assessment.measures()
    per_class = evaluate.per_class(outcome)
    drawn = _comparisons(assessment, measures) | _charts(outcome, measures)
    chosen = chosen or breakdown.telling_classes(per_class)
    if chosen and outcome.scores is not None:
        stored = classifier if question.predictions is None else None
        drawn["distributions"] = _distributions(outcome, chosen, stored)
    subject = _subject(classifier, assessment, measures, held_out=stream is None)
    made = Report(classifier.path.name, subject, measures, drawn, per_class)
    if path is not None:
        with atomic.writing(path) as file:
            file.write(made.html().encode())
    return made


def _check_page(path: Path, read: Sequence[Path]) -> None:
    check_output(path, read)
    if path.is_file() and path.suffix.lower() not in PAGES:
        raise SettingError(f"{path} exists and is not a page, so it stays. End the name in .html.")


def _chosen(classifier: Classifier, labels: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys(labels))
    if len(chosen) > MOST_DRAWN:
        raise SettingError(f"A page draws at most {MOST_DRAWN} classes. Choose fewer labels.")
    if unknown := set(chosen).difference(classifier.corpus.labels.to_pylist() if chosen else ()):
        raise SettingError(
            f"The model has no class {examples(sorted(unknown))}. "
            "Give labels as they stand in its table 'classes'."
        )
    return chosen


def _subject(
    classifier: Classifier, assessment: Assessment, measures: Mapping[str, float], held_out: bool
) -> str:
    """A few sentences on what was measured."""
    question, outcome = assessment.question, assessment.outcome
    what = f"The {classifier.name} method with {len(classifier.labels):,} classes"
    if question.predictions is not None:
        what = "Predictions from a table"
    kind = "training documents, each held out when it was scored" if held_out else None
    sentences = [f"{what}, on {len(outcome):,} {kind or 'labelled documents'}."]
    if "repeats" in measures:
        sentences.append(f"Another {measures['repeats']:,} repeat one of them.")
    if question.against:
        sentences.append(
            f"Compared with {question.against.path.name}, {measures['documents_changed']:,} get "
            f"other labels: {measures['documents_better']:,} better ones, and "
            f"{measures['documents_worse']:,} worse."
        )
    if outcome.scores is not None and "threshold_90" not in measures:
        sentences.append(thresholds.why_none(outcome, 90))
    return " ".join(sentences)


def _comparisons(assessment: Assessment, measures: Mapping[str, float]) -> dict[str, charts.Chart]:
    """The charts of another model and of the segments, where they were asked for."""
    drawn = {}
    if comparison := assessment.comparison:
        drawn["against"] = charts.differences(measures)
        if len(classes := comparison.changed_classes()):
            drawn["changed_classes"] = charts.changed_classes(classes)
    if (column := assessment.question.by) is not None:
        drawn["segments"] = charts.segments(assessment.segments(), column)
    return drawn


def _charts(outcome: Outcome, measures: Mapping[str, float]) -> dict[str, charts.Chart]:
    """Those for which there is something to draw."""
    drawn = {}
    if outcome.probabilistic:
        drawn["reliability"] = charts.reliability(breakdown.reliability(outcome))
    if len(table := breakdown.coverage(outcome)):
        drawn["coverage"] = charts.coverage(table, measures)
    drawn["by_size"] = charts.groups(breakdown.by_size(outcome), "number of training documents")
    if len(table := breakdown.by_branch(outcome.classed)):
        drawn["by_branch"] = charts.groups(table, "branch")
    if len(table := audit.confusions(outcome, CONFUSIONS)):
        drawn["confusions"] = charts.confusions(table)
    return drawn


def _distributions(outcome: Outcome, labels: list[str], model: Classifier | None) -> charts.Chart:
    """The model's own score distributions where it keeps any; otherwise the scores just given."""
    classes = outcome.classes
    numbers = [classes.spelled.index(label) for label in labels]
    tables = [] if model is None else [_stored_scores(model, number) for number in numbers]
    stored = any(tables)
    if not stored:
        tables = [breakdown.class_scores(outcome, number) for number in numbers]
    titles = [
        f"{classes.names[label]} ({label})" if label in classes.names else label for label in labels
    ]
    return charts.distributions(list(zip(titles, tables, strict=True)), logarithmic=stored)


def _stored_scores(classifier: Classifier, number: int) -> pa.Table | None:
    store = classifier.store
    if not store.select("FROM duckdb_tables() WHERE table_name = 'stored_distributions'"):
        return None
    query = "SELECT score, member FROM stored_distributions WHERE class_id = $number"
    return store.select(query, number=number).drop_null()

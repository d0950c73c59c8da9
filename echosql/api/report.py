"""Gathers the report's measures and charts."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from echosql.analysis import audit, breakdown, evaluate
from echosql.analysis.outcome import Outcome
from echosql.api import assess
from echosql.api.classifier import Classifier
from echosql.corpus.labelling import examples
from echosql.display import charts
from echosql.display.report import Report
from echosql.errors import SettingError
from echosql.formats.options import listed
from echosql.formats.write import check_output, replacing

PAGES = (".html", ".htm")
CONFUSIONS = 15
MOST_DRAWN = 20
"""Classes whose score distributions one page shows."""


def report(
    classifier: Classifier,
    source: Any = None,
    path: str | PathLike[str] | None = None,
    *,
    label: str | Sequence[str] | None = None,
    predictions: Any = None,
    hierarchy: Any = None,
    **reading: Any,
) -> Report:
    """The page and its charts, on some documents or on the model's own. Written, given a path."""
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() in PAGES:
        raise SettingError(f"{source} is a page, not documents. Give it as the output path.")
    chosen = _chosen(classifier, listed(label))
    stream = assess.open_stream(source, predictions, reading)
    read = [classifier.path, *(stream.paths if stream else ())]
    read += [Path(file) for file in (predictions, hierarchy) if isinstance(file, str | PathLike)]
    if path is not None:
        _check_page(Path(path), read)
    outcome = assess.outcome_of(classifier, stream, 5, predictions, hierarchy, reading)
    measures, per_class = evaluate.summary(outcome), evaluate.per_class(outcome)
    drawn = _charts(outcome, measures)
    chosen = chosen or breakdown.telling_classes(per_class)
    if chosen and outcome.scores is not None:
        stored = None if predictions is not None else classifier
        drawn["distributions"] = _distributions(outcome, chosen, stored)
    subject = _subject(classifier, len(outcome), stream is None, predictions is not None)
    made = Report(classifier.path.name, subject, measures, drawn, per_class)
    if path is not None:
        with replacing(path, read) as file:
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


def _subject(classifier: Classifier, documents: int, held_out: bool, foreign: bool) -> str:
    if foreign:
        return f"Predictions from a table, for {documents:,} labelled documents."
    model = f"The {classifier.name} method with {len(classifier.corpus.labels):,} classes"
    if held_out:
        return f"{model}, on {documents:,} training documents, each held out when it was scored."
    return f"{model}, on {documents:,} labelled documents."


def _charts(outcome: Outcome, measures: dict[str, float]) -> dict[str, charts.Chart]:
    """Those for which there is something to draw."""
    drawn = {}
    if outcome.probabilistic:
        drawn["reliability"] = charts.reliability(breakdown.reliability(outcome))
    if len(table := breakdown.coverage(outcome)):
        drawn["coverage"] = charts.coverage(table, measures)
    drawn["by_size"] = charts.groups(breakdown.by_size(outcome), "number of training documents")
    if len(table := breakdown.by_branch(outcome)):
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

"""What the app tells of a model as a whole, and of one class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.analysis import evaluate, thresholds
from echosql.api import assess, outcomes, pile
from echosql.corpus import blocks
from echosql.corpus.intake import LABELS, label_column
from echosql.formats.cells import TEXT, text_column
from echosql.runtime import arrays
from echosql.server.review.holdings import Holdings, Stored
from echosql.server.version import Version
from echosql.types import NO_CLASS, Array

LEAST_MEASURED = 20
"""Fewer labelled documents say nothing of accuracy."""
MOST_WORDS, WORDS_FROM = 24, 500
"""A class's words are found in its latest so many documents."""
LEAST_GAIN = 0.1
"""Of the best word's."""
MOST_CONFUSIONS = 6


class Doubt(NamedTuple):
    """One of ``audit``'s findings: a wrong ``label``, or with none a missing ``suggested`` one."""

    label: str | None
    suggested: str | None
    confidence: float


def doubts(version: Version) -> dict[str, list[Doubt]]:
    """``audit``'s findings by the documents' ids, surest first."""
    found: dict[str, list[Doubt]] = {}
    if version.classifier.n_labelled >= LEAST_MEASURED:
        table = assess.audit(version.classifier)
        for row in table.select(["id", *Doubt._fields]).to_pylist():
            found.setdefault(row.pop("id"), []).append(Doubt(**row))
    return found


class Forecast(NamedTuple):
    """How the model should do on the pile, by ``evaluate``'s measures."""

    measures: dict[str, float]
    at_random: bool
    """Whether it rests on documents that were drawn at random."""
    too_hard: bool
    """Whether it rests on ones that were picked for being hard."""
    why_no_threshold: str | None


def forecast(version: Version) -> Forecast | None:
    """None while there are too few labels."""
    classifier, stored = version.classifier, version.derived(Stored)
    if classifier.n_labelled < LEAST_MEASURED:
        return None
    outcome = outcomes.forecast(classifier, outcomes.WIDTH).outcome
    measures = evaluate.summary(outcome)
    if "p@1" not in measures:
        return None
    marks = classifier.corpus.random.take(arrays.arrow(outcome.rows))
    return Forecast(
        measures,
        stored.n_random >= outcomes.LEAST_RANDOM,
        False in marks.to_pylist(),
        None if "threshold_90" in measures else thresholds.why_none(outcome, 90),
    )


def first_accepted(version: Version, n: int) -> dict[str, bool]:
    """Whether each of the last n new documents got the first suggestion, by its id.

    A correction records the labels that were predicted, but not their order. So nothing is known
    where documents have several.
    """
    if Holdings(version).usually_several:
        return {}
    log = version.classifier.corpus.corrections
    rows = log.filter(pc.not_equal(log["was"], "labelled"))[-n:].to_pylist()
    stored = [(it["id"], it["confidence"], it["new_score"], it["new_labels"]) for it in rows]
    pending = [(it.id, it.confidence, it.new_score, it.labels) for it in version.pending]
    return {
        id: given >= best and labels != [NO_CLASS]
        for id, best, given, labels in stored + pending
        if id and best and given is not None
    }


def members(holdings: Holdings, label: str) -> list[str]:
    """The ids of the documents that have a label now, latest first."""
    corpus, pending = holdings.corpus, holdings.pending
    stored = corpus.ids.take(arrays.arrow(_rows_with(holdings, label)[::-1])).to_pylist()
    recent = [id for id, one in reversed(pending.items()) if label in one.labels]
    return recent + [id for id in stored if id not in pending]


def _rows_with(holdings: Holdings, label: str) -> Array:
    offsets, classes = holdings.corpus.labelled
    number = pc.index(holdings.corpus.labels, label).as_py()
    return np.asarray(offsets.searchsorted(np.flatnonzero(classes == number), "right") - 1)


def words(holdings: Holdings, label: str) -> list[str]:
    """The terms that most set a class's documents apart from the rest."""
    corpus, rows = holdings.corpus, _rows_with(holdings, label)[-WORDS_FROM:]
    if not len(rows):
        return []
    terms, counts = np.unique(corpus.take(rows).terms, return_counts=True)
    inside, overall = counts / len(rows), (corpus.term_documents[terms] + 1) / corpus.n_documents
    # Each term's part in the divergence, times its idf, which keeps "the" and "of" out.
    gains = inside * np.log(inside / overall) * np.log1p(1 / overall)
    gains[counts < min(2, len(rows) // 4)] = 0
    best = np.argsort(-gains, kind="stable")[:MOST_WORDS]
    found: list[str] = corpus.terms.take(
        arrays.arrow(terms[best[gains[best] > LEAST_GAIN * gains.max(initial=0)]])
    ).to_pylist()
    return found


def _all_confusions(version: Version) -> pa.Table | None:
    enough = version.classifier.n_labelled >= LEAST_MEASURED
    return assess.audit(version.classifier, confusions=True) if enough else None


def confusions(version: Version, label: str) -> tuple[list[tuple[str, int]], ...]:
    """The classes that a class's documents are taken for, and those taken for it, with counts."""
    if (table := version.derived(_all_confusions)) is None:
        return [], []

    def pairs(own: str, other: str) -> list[tuple[str, int]]:
        rows = table.filter(pc.equal(table[own], label))[:MOST_CONFUSIONS].to_pylist()
        return [(row[other], row["documents"]) for row in rows]

    return pairs("label", "confused_with"), pairs("confused_with", "label")


def labelled_documents(holdings: Holdings) -> Iterator[pa.RecordBatch]:
    """``id``, ``text`` and ``labels`` of every labelled document, as ``train`` reads them."""
    corpus, names = holdings.corpus, ["id", "text", "labels"]
    kept = holdings.stored.labelled.copy()
    kept[[holdings.stored.rows[id] for id in holdings.pending if id in holdings.stored.rows]] = (
        False
    )
    rows = np.flatnonzero(kept)
    for start in range(0, len(rows), pile.AT_ONCE):
        some = rows[start : start + pile.AT_ONCE]
        offsets, classes = blocks.take_lists(some, *corpus.labelled)
        labels = arrays.arrow_lists(offsets, corpus.labels.take(arrays.arrow(classes)))
        ids = corpus.ids.take(arrays.arrow(some)).cast(TEXT)
        yield pa.record_batch([ids, corpus.texts(some), labels.cast(LABELS)], names)
    latest = {one.id or one.text: one for one in holdings.version.pending}.values()
    columns = [text_column([it.id for it in latest]), text_column([it.text for it in latest])]
    yield pa.record_batch([*columns, label_column([it.labels for it in latest])], names)

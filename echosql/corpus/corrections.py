"""The list of corrections that a model stores: adding to it, taking back, and keeping it safe."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.intake import CORRECTIONS, Intake, label_column, places, recall
from echosql.corpus.labelling import examples, map_lists
from echosql.corpus.reader import Corpus
from echosql.corpus.revision import Decision, Plan
from echosql.corpus.tokens import Tokeniser
from echosql.corpus.writer import Revision
from echosql.errors import InputError
from echosql.formats.cells import null_where, truths
from echosql.runtime import arrays
from echosql.types import Array

MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - stored times are UTC, without a zone


class Circumstances(NamedTuple):
    """When a correction was made, and what the model made of its text just before."""

    time: datetime
    predicted: Sequence[str] = ()
    confidence: float | None = None
    new_score: float | None = None


def times_from_now(n: int) -> list[datetime]:
    """Distinct times for n corrections that are made at once."""
    now = datetime.now(UTC).replace(tzinfo=None)
    return [now + step * MICROSECOND for step in range(n)]


def recorded(plan: Plan, circumstances: Sequence[Circumstances]) -> Revision:
    """A plan's revision, with its decisions added to the corrections."""
    if not plan.decisions:
        return plan.revision

    def scores(values: list[float | None]) -> pa.Array:
        numbers = np.array(values, np.float32)
        return null_where(arrays.arrow(numbers), np.isnan(numbers))

    pairs: list[tuple[Decision, Circumstances]]
    pairs = list(zip(plan.decisions, circumstances, strict=True))
    times = np.array([(it.time - EPOCH) // MICROSECOND for it in circumstances], np.int64)
    columns = [
        arrays.strings([decision.id for decision in plan.decisions]),
        arrays.arrow(times).cast(pa.timestamp("us")),
        label_column([decision.old_labels or it.predicted for decision, it in pairs]),
        label_column([decision.new_labels for decision in plan.decisions]),
        scores([it.confidence for it in circumstances]),
        scores([it.new_score for it in circumstances]),
        arrays.strings([decision.was for decision in plan.decisions]),
    ]
    changed = plan.revision.changed
    both = pa.concat_tables(
        [changed.corrections, pa.Table.from_arrays(columns, schema=CORRECTIONS)]
    )
    return replace(plan.revision, changed=replace(changed, corrections=both))


def undone(corpus: Corpus, ids: pa.Array | None) -> tuple[Revision, pa.Array, int]:
    """Take back the last correction, or all those of some documents.

    Returns the documents with their earlier labels, the ids of those that the corrections had
    brought and that must go, and the number of corrections.
    """
    log = corpus.corrections
    if not len(log):
        raise InputError("The model has no correction to take back.")
    if ids is None or not len(ids):
        chosen = np.arange(len(log)) == len(log) - 1
    else:
        corrected = arrays.whole(log["id"]).cast(ids.type)
        if len(lacking := ids.filter(pc.invert(pc.is_in(ids, corrected)))):
            raise InputError(
                f"Ids that have no correction: {len(lacking):,} ({examples(lacking)}). "
                "Nothing was changed. The view 'corrections' lists them."
            )
        chosen = truths(pc.is_in(corrected, ids)) > 0
    numbers, first = np.unique(arrays.flat(log["document_id"], np.int32)[chosen], return_index=True)
    earliest = log.take(arrays.arrow(np.flatnonzero(chosen)[first])).select(["old_labels", "was"])
    rows, documents = earliest.to_pylist(), recall(corpus, numbers)
    restored = replace(
        documents,
        labels=label_column([it["old_labels"] if it["was"] == "labelled" else () for it in rows]),
        corrections=documents.corrections.filter(arrays.arrow(~chosen)),
    )
    brought = arrays.arrow(np.array([row["was"] == "absent" for row in rows]))
    return Revision(corpus, restored), documents.ids.filter(brought), int(chosen.sum())


def without_lost_labels(intake: Intake, described: Sequence[str]) -> Intake:
    """Without the labels that corrections quote from other documents, where those have gone."""
    log = intake.corrections
    if not len(log):
        return intake
    old = arrays.whole(log["old_labels"])
    living = {*pc.unique(intake.labels.flatten()).to_pylist(), *described}
    lost = dict.fromkeys(set(pc.unique(old.flatten()).to_pylist()) - living)
    own = arrays.arrow(np.array([was == "labelled" for was in log["was"].to_pylist()]))
    kept = pc.if_else(own, old, map_lists(old, lost))
    return replace(intake, corrections=log.set_column(2, "old_labels", kept))


def carried_over(old: Corpus, inputs: Intake, tokeniser: Tokeniser) -> tuple[Intake, pa.Array]:
    """Match what a model has learned since its training against the inputs of a new one.

    An input holds a document if it has its labels, and its counts by the new ``tokeniser``; or,
    for one stored without text, its id. Returns the inputs, with the corrections of the documents
    that they hold, and the ids of the documents that they lack.
    """
    rows = np.flatnonzero((truths(old.column("learned")) > 0) | old.corrected)
    if not len(rows):
        return inputs, inputs.ids[:0]
    learned = recall(old, rows)
    learned = learned.select(np.flatnonzero(learned.labelled))
    texts = blocks.column_of(learned.block, "texts")
    block, _ = tokeniser.count_texts(texts)
    recounted = replace(learned, block=block, terms=arrays.arrow_strings(*block.unknown))
    has_text = truths(texts.is_valid()) > 0
    prints, given = (
        np.where(has_text, recounted.fingerprints, learned.fingerprints),
        inputs.fingerprints,
    )
    namesakes = places(learned.ids, inputs.ids)
    candidates = np.union1d(np.flatnonzero(np.isin(given, prints)), namesakes[namesakes >= 0])
    labels = dict(zip(candidates.tolist(), _label_sets(inputs, candidates), strict=True))
    by_content = {(given[row], its): row for row, its in labels.items()}

    holders = np.empty(len(learned), np.int64)
    for at, its in enumerate(_label_sets(learned, np.arange(len(learned)))):
        row = namesakes[at]
        named = labels.get(row) == its and (given[row] == prints[at] or not has_text[at])
        holders[at] = row if named else by_content.get((prints[at], its), -1)
    if (holders < 0).any():
        return inputs, learned.ids.filter(arrays.arrow(holders < 0))
    log = learned.corrections
    owners = places(arrays.whole(log["id"]), learned.ids)
    log = log.filter(arrays.arrow(owners >= 0))
    ids = inputs.ids.take(arrays.arrow(holders[owners[owners >= 0]]))
    return replace(inputs, corrections=log.set_column(0, "id", ids)), inputs.ids[:0]


def _label_sets(intake: Intake, rows: Array) -> list[frozenset[str]]:
    return list(map(frozenset, intake.labels.take(arrays.arrow(rows)).to_pylist()))

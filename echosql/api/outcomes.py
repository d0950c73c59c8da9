"""Sets what a model said beside the true labels: of an input, or of its own documents held out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from echosql.analysis import foreign
from echosql.analysis.outcome import Classes, Outcome, nothing_labelled
from echosql.analysis.repeats import Repeats
from echosql.api import rankings
from echosql.api.classifier import Classifier
from echosql.api.rows import KEPT, field_values
from echosql.corpus import labelling
from echosql.errors import ModelError, SettingError
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.types import Array, Documents, DocumentStream, Ranking

WIDTH = 10
"""Classes ranked for each document, unless k is more."""
BYTES_A_RANK, USUAL_RANKS = 55, 24
"""What measuring takes for each class ranked, of which a method may give more than it is asked."""
LEAST_RANDOM = 30
"""From so many documents that ``pick`` drew at random, the forecast rests on them alone."""

_held_out: WeakKeyDictionary[Classifier, tuple[int, Ranking, Array]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Measured:
    """An outcome, and what else is known of all the documents given, labelled or not."""

    outcome: Outcome
    ids: pa.Array
    segments: pa.Array | None = None
    """Each document's value of the column asked for, or list of values."""
    repeats: dict[str, float] = field(default_factory=dict)
    """In a forecast, the measures of the copies that it leaves out."""


def held_out(classifier: Classifier, width: int, command: str, *, raw: bool = False) -> Repeats:
    """Every labelled training document, scored without it or its copies, and those copies.

    With ``raw``, "no class" is ranked like any class.
    """
    classifier.need_documents(command)
    corpus = classifier.corpus
    if not classifier.n_labelled:
        raise ModelError(
            f"{classifier.path} holds no labelled document, and '{command}' needs some. "
            "Label a few with 'pick' or 'review', or give labelled documents to 'evaluate'."
        )
    beside = _memory(corpus.size.documents, width)
    classifier.require_memory("Scoring the training documents", beside)
    method, runner, kept = classifier.method, classifier.runner, _held_out.get(classifier)
    if kept is None or kept[0] != width:
        inform("Scoring each training document by parts of the model that never saw it.")
        ranking = method.held_out(width + (classifier.no_class >= 0), runner)
        kept = _held_out[classifier] = width, ranking, method.groups(runner)
    ranking = kept[1] if raw else rankings.without(kept[1], classifier.no_class)
    outcome = Outcome.of(ranking, corpus.labelled, _classes(classifier), method.probabilistic)
    groups = np.unique(kept[2][outcome.rows], return_inverse=True)[1]
    # A correction has no vote, or it could vouch for itself through the copies that it changed.
    return Repeats(outcome, groups, ~corpus.corrected[outcome.rows])


def forecast(classifier: Classifier, width: int, by: str | None = None) -> Measured:
    """The training documents that stand for new text: a fair sample, with one of each group."""
    corpus, segments = classifier.corpus, None
    if by is not None and by not in classifier.fields:
        raise SettingError(
            f"The model has no field {by!r} to measure by. Give labelled documents that have "
            "that column, or train with --field-column."
        )
    repeats = held_out(classifier, width, "evaluate without an input")
    if by is not None:
        segments = field_values(corpus.fields(), by)
    places = _fair_sample(corpus.random.take(arrays.arrow(repeats.outcome.rows)))
    places = np.sort(places[np.unique(repeats.groups[places], return_index=True)[1]])
    repeated = repeats.measures()
    if repeated:
        inform(
            f"Documents that repeat or nearly repeat another: {repeated['repeats']:,}. The "
            "forecast is for new text, and counts each text once. Of the texts that come again, "
            f"{repeated['repeat_agreement']:.1%} have a label that most of their copies have."
        )
    whole = len(places) == len(repeats.outcome)
    outcome = repeats.outcome if whole else repeats.outcome.take(places)
    return Measured(outcome, corpus.ids, segments, repeated)


def _fair_sample(random: pa.Array) -> Array:
    """The places of the documents to forecast from, by how ``pick`` chose each, if it did."""
    picked = arrays.flat(random.is_valid(), bool)
    drawn = np.zeros(len(random), bool)
    drawn[picked] = arrays.flat(random.drop_null(), bool)
    fair = drawn if drawn.sum() >= LEAST_RANDOM else drawn | ~picked
    if fair.all():
        return np.arange(len(random))
    if fair.sum() < LEAST_RANDOM:
        warn(
            "The forecast rests mostly on documents that were picked for being hard, so the pile "
            f"will probably do better. That ends with {LEAST_RANDOM} labelled ones that were drawn "
            f"at random, of which there are {drawn.sum()}."
        )
        return np.arange(len(random))
    which = "were drawn at random from the pile" if fair is drawn else "were not picked as hard"
    inform(f"The forecast rests on the {fair.sum():,} documents that {which}.")
    return np.flatnonzero(fair)


def on_input(
    classifiers: Sequence[Classifier], stream: DocumentStream, width: int, by: str | None = None
) -> list[Measured]:
    """What each model says of the same documents, which are read once."""
    first = classifiers[0]

    def score(batch: Documents) -> tuple[Documents, list[Ranking]]:
        return _known(batch, by), [one.rank(one.block(batch), width) for one in classifiers]

    batches, parts, seen = [], [], 0
    for batch, ranked in first.map(score, stream):
        n = max(seen := seen + len(batch), stream.total or 0)
        job = f"Measuring {'' if stream.total else 'the first '}{n:,} documents"
        needed = sum(one.loaded_memory + _memory(n, width) for one in classifiers)
        first.budget.require(needed, job)
        batches.append(batch)
        parts.append(ranked)
    measured = []
    for classifier in classifiers:
        ids, truth, segments = _columns(classifier, batches)
        ranking = rankings.joined([ranked.pop(0) for ranked in parts])
        classes = _classes(classifier).including(truth)
        rows = Outcome.of(ranking, classes.number(truth), classes, classifier.method.probabilistic)
        outcome = rows.merged(ids)
        if classifier is first:
            _point_out(rows, outcome, len(ids), len(first.labels))
        measured.append(Measured(outcome, ids, segments))
    return measured


def on_predictions(
    classifier: Classifier, stream: DocumentStream, table: pa.Table, width: int, by: str | None
) -> Measured:
    """What a table of predictions says of the documents. The model gives only its classes."""
    ids, truth, segments = _columns(classifier, [_known(batch, by) for batch in stream])
    rows = foreign.outcome_of(foreign.aligned(table, ids), truth, _classes(classifier), width)
    outcome = rows.merged(ids)
    _point_out(rows, outcome, len(ids), len(classifier.labels))
    return Measured(outcome, ids, segments)


def _classes(classifier: Classifier) -> Classes:
    labels, sizes = classifier.labels, classifier.corpus.class_sizes
    sizes = np.pad(sizes, (0, len(labels) - len(sizes)))
    return Classes(labels, sizes, classifier.n_labelled, names=classifier.names)


def _memory(n_documents: int, width: int) -> int:
    return BYTES_A_RANK * max(width, USUAL_RANKS) * n_documents


def _known(batch: Documents, by: str | None) -> Documents:
    """The columns that measuring needs, so that the texts can be let go."""
    return batch.select(["id", "labels"] + ([] if by is None else [KEPT + by]))


def _columns(
    classifier: Classifier, batches: list[Documents]
) -> tuple[pa.Array, pa.Array, pa.Array | None]:
    """Ids, labels and segments. A name or a retired label stands for its class, as in ``learn``."""
    if not batches:
        raise nothing_labelled(0)
    ids = pa.concat_arrays([batch["id"].cast(pa.large_string()) for batch in batches])
    labels = pa.concat_arrays([batch["labels"] for batch in batches])
    truth = labelling.in_classes(labels, classifier.corpus)
    if batches[0].num_columns == 2:
        return ids, truth, None
    parts = [pa.Table.from_batches([batch.select([2])]) for batch in batches]
    try:
        return ids, truth, arrays.whole(pa.concat_tables(parts, promote_options="permissive")[0])
    except pa.ArrowException as error:
        raise SettingError(f"The column to measure by changes its type ({error}).") from error


def _point_out(rows: Outcome, merged: Outcome, n_rows: int, n_known: int) -> None:
    """A notice of each thing about the input that the user should check."""
    if n_rows > len(rows):
        warn(f"Rows without a label, left out: {n_rows - len(rows):,}.")
    if len(rows) > len(merged):
        warn(f"Rows that only add labels to another with their id: {len(rows) - len(merged):,}.")
    for kind, sets in {"True": merged.truth, "Predicted": merged.predicted}.items():
        unknown = sets.indices[(sets.indices >= n_known) & (sets.indices != rows.classes.no_class)]
        if len(unknown):
            labels = merged.classes.labels.take(arrays.arrow(np.unique(unknown)))
            # A few are usual. So many mean that the labels are spelled or split another way.
            (warn if 2 * len(unknown) > sets.nnz else inform)(
                f"{kind} labels that are not among the model's classes, and still count: "
                f"{len(unknown):,} of {sets.nnz:,} ({labelling.examples(labels)})."
            )

"""Changes a trained model: learn, correct, undo, relabel and forget."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace as edited
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql import methods
from echosql.api import build, inputs, pending, upgrade
from echosql.api.classifier import Classifier
from echosql.api.results import Summary
from echosql.corpus import Corpus, blocks, corrections, labelling, revision
from echosql.corpus.corrections import Circumstances
from echosql.corpus.intake import Intake, label_column, places, recall
from echosql.corpus.labelling import examples
from echosql.corpus.writer import Revision
from echosql.corrections.journal import Correction
from echosql.corrections.overlay import beliefs
from echosql.errors import InputError, SettingError
from echosql.formats.cells import compose, null_where, spelled, text_column
from echosql.formats.documents import text_batch
from echosql.formats.taxonomy import read_label_map
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.store import file
from echosql.taxonomy import editing
from echosql.taxonomy.names import in_order
from echosql.types import NO_CLASS, VECTOR, Documents, DocumentStream, Ranking, Taxonomy

STALE_SHARE = 0.1
"""A model is fitted afresh once changes since its last fit reach this share of the labelled."""
RANKED_BEFORE = 10
"""How many classes are ranked to record what the model made of a text before its correction."""


class _NoShortcut(Exception):
    """Abandons the copy in which a method was asked to update itself."""


@contextmanager
def _latest(path: Path, budget: Budget, command: str) -> Iterator[Classifier]:
    """The model as it is once other writers are done, so that none of their work is lost."""
    with (
        pending.settled(path, budget),
        closing(upgrade.reading(path, budget, notice=False)) as store,
    ):
        old = Classifier(store, path, budget)
        old.need_documents(command)
        # The stored documents are held beside the changed ones.
        old.require_memory("Changing this model", 16 * old.corpus.size.entries)
        yield old


def learn(
    path: Path,
    budget: Budget,
    source: object,
    hierarchy: object,
    names: object,
    refresh: bool,
    replace: bool = False,
    **reading: Any,
) -> Summary:
    """Add documents, correct known ones, or extend the taxonomy.

    ``refresh`` fits afresh in any case, and ``replace`` lets a known id take another text.
    """
    nothing = source is None and not reading.get("query")
    if nothing and hierarchy is None and names is None and not refresh:
        raise InputError(
            "There is nothing to learn. Give documents, names, a hierarchy or refresh."
        )
    with _latest(path, budget, "learn") as old:
        if budget.encoder and not old.settings().get("encoder"):
            raise SettingError(f"{path} was trained without an encoder. Train again to add one.")
        corpus, method = old.corpus, old.unloaded()
        stream = DocumentStream(iter(()))
        if not nothing:
            stream = inputs.documents(source, "learn", remembered=corpus.reading, **reading)
        rows = build.read(stream, method, budget, True, old.store.count("rows_read"))
        rows, taxonomy = _settled(
            corpus, labelling.merge_repeats(rows), stream, hierarchy, names, reading
        )
        plan = revision.plan(
            corpus, rows, "replace" if replace else "ordinary", method.uses_unlabelled
        )
        refresh |= taxonomy is not None
        if not (
            refresh or nothing or len(plan.revision.changed) or rows.labelled.any() or plan.repeats
        ):
            raise InputError(
                "No labelled row was read, so nothing was learned. Accept labels in the sheet, "
                "or name their column with --label-column. To remove documents, use 'forget'."
            )
        # One that began from names alone, or has format 1, takes its columns from its next input.
        facts = {} if corpus.reading else {"reading": json.dumps(stream.reading)}
        revised = corrections.recorded(plan, _circumstances(old, plan))
        return _learned(old, revised, plan, taxonomy, refresh, facts)


def _settled(
    corpus: Corpus,
    rows: Intake,
    stream: DocumentStream,
    hierarchy: object,
    names: object,
    reading: Mapping[str, object],
) -> tuple[Intake, Taxonomy | None]:
    """The rows with their labels as classes, and the model's new taxonomy, or None for the same."""
    labelling.check_no_class(rows)
    all_known = (places(rows.labels.flatten(), corpus.labels) >= 0).all()
    if all_known and hierarchy is None and names is None and not stream.edges:
        return rows, None
    classes, language = corpus.labels.to_pylist(), corpus.language
    labels = [*labelling.distinct_labels(rows.labels), *classes]
    given = build.read_vocabulary(hierarchy, names, language, reading, labels)
    known = editing.extended(corpus.taxonomy, given)
    given = labelling.linked_by_name(given, known, labels, language)
    taxonomy = editing.extended(corpus.taxonomy, editing.with_implied(given, stream.edges))
    rows, meant = labelling.settle(rows, taxonomy, [*classes, *editing.described(given)], language)
    taxonomy = editing.mapped(taxonomy, editing.successors(taxonomy.retired) | meant)
    return rows, None if in_order(taxonomy, language) == corpus.taxonomy else taxonomy


def _circumstances(old: Classifier, plan: revision.Plan) -> list[Circumstances]:
    """For each correction, the time and, from the default method, what it predicts for the text."""
    found = [Circumstances(time) for time in corrections.times_from_now(len(plan.decisions))]
    changed = plan.revision.changed
    if not found or old.name != methods.DEFAULT or changed.block.texts is None:
        return found
    ids = arrays.strings([decision.id for decision in plan.decisions])
    documents = blocks.take(changed.block, places(ids, changed.ids))
    texts = blocks.column_of(documents, "texts")
    block = edited(
        old.corpus.block_of_texts(texts), fields=documents.fields, vectors=documents.vectors
    )
    parts = blocks.pieces([block], old.runner.block_size)
    ranking = Ranking.join(list(old.runner.map(lambda part: old.score(part, RANKED_BEFORE), parts)))
    before = beliefs(ranking, old.labels, [sorted(it.new_labels) for it in plan.decisions])
    return [
        Circumstances(it.time, *belief) if has_text else it
        for it, belief, has_text in zip(found, before, texts.is_valid().to_pylist(), strict=True)
    ]


def correct(path: Path, budget: Budget, given: Sequence[Correction]) -> Summary:
    """Store people's decisions, in order. None is refused, and each is recorded with its time.

    A known id, or with no id a known text, takes the labels. Any other is a new document.
    """
    with _latest(path, budget, "learn") as old:
        stream = DocumentStream(iter([_as_documents(given)]))
        rows = build.read(stream, old.unloaded(), budget, True, old.store.count("rows_read"))
        # A label with no successor stays until the next fit, so that its row is still recorded.
        successors = editing.successors(old.corpus.retired)
        rows = labelling.map_labels(rows, {label: by for label, by in successors.items() if by})
        plan = revision.plan(old.corpus, rows, "final", unlabelled=True)
        made = [given[decision.row] for decision in plan.decisions]
        known = [Circumstances(it.time, it.old_labels, it.confidence, it.new_score) for it in made]
        return _learned(old, corrections.recorded(plan, known), plan)


def _as_documents(given: Sequence[Correction]) -> Documents:
    drawn = arrays.arrow(np.array([bool(it.random) for it in given]))
    columns = {
        "id": text_column([it.id for it in given]),
        "labels": label_column([set(it.labels) for it in given]),
        "text": text_column([it.text or None for it in given]),
        "reviewed": arrays.arrow(np.ones(len(given), bool)),
        "random": null_where(drawn, np.array([it.random is None for it in given])),
    }
    if any(it.fields for it in given):
        columns["fields"] = text_batch([None] * len(given), [it.fields for it in given])["fields"]
    if any(it.vector for it in given):
        columns["vector"] = pa.array([it.vector or None for it in given], VECTOR)
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _learned(
    old: Classifier,
    revised: Revision,
    plan: revision.Plan,
    taxonomy: Taxonomy | None = None,
    refresh: bool = False,
    facts: Mapping[str, str] = frozendict(),
) -> Summary:
    """Make a change, and say what it did."""
    n_added, new_labels = revised.n_added, revised.labels[len(old.corpus.labels) :]
    documents, stale = old.corpus.n_documents + n_added, old.store.count("stale_documents")
    refitted = refresh or bool(len(revised.changed) and not _update(old, revised, facts))
    if refitted:
        documents = build.refit(old, revised.whole(), taxonomy or old.corpus.taxonomy, facts)
    inform(
        f"Documents added: {n_added:,}; replaced: {plan.replaced:,}."
        + (f" New classes: {len(new_labels):,} ({examples(new_labels)})." * bool(len(new_labels)))
    )
    if plan.decisions:
        inform(f"Corrections recorded: {len(plan.decisions):,}. 'undo' takes one back.")
    return Summary(
        added=n_added,
        replaced=plan.replaced,
        new_classes=len(new_labels),
        documents=documents,
        refitted=refitted,
        stale_documents=0 if refitted else stale + len(revised.changed),
    )


def _update(old: Classifier, revised: Revision, facts: Mapping[str, str] = frozendict()) -> bool:
    """Make a change without fitting the model afresh. False if that will not do."""
    stale = old.store.count("stale_documents") + len(revised.changed)
    if revised.erases or stale >= STALE_SHARE * (old.n_labelled + revised.n_added):
        return False
    if revised.ends_a_class:
        return False
    with suppress(_NoShortcut), file.amending(old.store, old.budget) as copy:
        revised.write(copy)
        if facts:
            copy.set_facts(**facts)
        if not old.unloaded(Corpus(copy)).update(revised.change, old.runner):
            raise _NoShortcut
        return True
    return False


def undo(path: Path, budget: Budget, ids: object = None) -> Summary:
    """Take back the last correction, or all those of some documents."""
    wanted = None if ids is None else _ids(ids)
    with _latest(path, budget, "undo") as old:
        revised, brought, n = corrections.undone(old.corpus, wanted)
        documents, ids = old.corpus.n_documents, revised.changed.ids
        if len(brought) or not _update(old, revised):
            documents = build.refit(
                old, _without(revised.whole(), brought, old), old.corpus.taxonomy
            )
    inform(f"Corrections taken back: {n:,} (of {examples(ids)}).")
    return Summary(undone=n, removed=len(brought), documents=documents)


def relabel(path: Path, budget: Budget, source: object, encoding: str | None) -> Summary:
    """Rename, merge and retire classes. A retired label that the map gives anew is in use again."""
    given = dict(read_label_map(source, encoding))
    with _latest(path, budget, "relabel") as old:
        taxonomy = old.corpus.taxonomy
        known = {*old.corpus.labels.to_pylist(), *editing.nodes(taxonomy)}
        revived = {label for label, _ in taxonomy.retired if given.get(label) == label}
        unknown = [label for label, new in given.items() if label != new and label not in known]
        mapping = {label: new for label, new in given.items() if label != new and label in known}
        if not (mapping or revived):
            raise InputError(
                f"The map changes no label of the model ({examples(unknown) or 'it is empty'}). "
                "Give the old labels first and the new ones second."
            )
        if unknown:
            warn(f"Labels in the map that the model lacks: {len(unknown):,} ({examples(unknown)}).")
        targets = [new for new in mapping.values() if new is not None]
        renamed = len(set(targets) - (known - mapping.keys()))
        taxonomy = editing.relabelled(taxonomy, mapping | {label: label for label in revived})
        documents = build.refit(old, _relabelled(old.corpus, mapping), taxonomy)
    done = Summary(
        renamed=renamed,
        merged=len(targets) - renamed,
        retired=len(mapping) - len(targets),
        documents=documents,
    )
    inform("Classes renamed: {renamed:,}; merged: {merged:,}; retired: {retired:,}.".format(**done))
    return done


def _relabelled(corpus: Corpus, mapping: editing.LabelMap) -> Intake:
    stored = labelling.map_labels(recall(corpus), mapping)
    if NO_CLASS in mapping.values():
        labelling.check_no_class(stored)
    return stored


def forget(path: Path, budget: Budget, ids: object) -> Summary:
    """Remove documents, and all that derives from them, by fitting afresh into a new file."""
    if not len(wanted := _ids(ids)):
        raise InputError("There is nothing to forget. Give the ids of the documents.")
    with _latest(path, budget, "forget") as old:
        unknown = wanted.filter(arrays.arrow(places(wanted, old.corpus.ids) < 0))
        if len(unknown):
            raise InputError(
                f"Ids that the model does not hold: {len(unknown):,} ({examples(unknown)}). "
                "Nothing was changed. The view 'documents' lists the ids."
            )
        added = file.additions(old.store)
        left = build.refit(old, _without(recall(old.corpus), wanted, old), old.corpus.taxonomy)
    inform(f"Documents forgotten: {len(wanted):,}; left: {left:,}.")
    if added:
        warn(
            f"'forget' did not look in what you added to the file: {len(added):,} "
            f"({examples(added)}). Remove any copies of the documents there yourself."
        )
    return Summary(forgotten=len(wanted), documents=left)


def _without(stored: Intake, ids: pa.Array, old: Classifier) -> Intake:
    rest = stored.select(np.delete(np.arange(len(stored)), places(ids, stored.ids)))
    return corrections.without_lost_labels(rest, editing.described(old.corpus.taxonomy))


def _ids(given: object) -> pa.Array:
    """One id or several, of any type, as distinct text."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return pc.unique(text_column([compose(spelled(one) or "").strip() for one in several]))

"""Changes a trained model: learn, relabel and forget."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from echosql.api import build, inputs
from echosql.api.classifier import Classifier
from echosql.api.results import Summary
from echosql.corpus import Corpus, labelling, revision
from echosql.corpus.intake import Intake
from echosql.corpus.labelling import examples
from echosql.corpus.revision import Revision
from echosql.errors import InputError
from echosql.formats.cells import compose, spelled, text_column
from echosql.formats.taxonomy import read_label_map, read_taxonomy
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.store import file, opening
from echosql.types import DocumentStream, Taxonomy

STALE_SHARE = 0.1
"""Once this share of the documents has changed since the last fit, learning fits afresh."""


class _NoShortcut(Exception):
    """Abandons the copy in which a method was asked to update itself."""


@contextmanager
def _latest(path: Path, budget: Budget, command: str) -> Iterator[Classifier]:
    """The model as it is once other writers are done, so that none of their work is lost."""
    with file.locked(path), closing(opening.reading(path, budget)) as store:
        old = Classifier(store, path, budget)
        old.need_documents(command)
        # The stored documents are held beside the changed ones.
        old.require_memory("Changing this model", 16 * old.corpus.size.entries)
        yield old


def learn(
    path: Path,
    budget: Budget,
    source: Any,
    hierarchy: Any,
    names: Any,
    refresh: bool,
    **reading: Any,
) -> Summary:
    nothing = source is None and not reading.get("query")
    if nothing and hierarchy is None and names is None and not refresh:
        raise InputError(
            "There is nothing to learn. Give documents, names, a hierarchy or refresh."
        )
    stream = DocumentStream(iter(())) if nothing else inputs.documents(source, "learn", **reading)
    with _latest(path, budget, "learn") as old:
        corpus, method = old.corpus, old.unloaded()
        given = read_taxonomy(hierarchy, names, method.settings.language, reading.get("encoding"))
        counted = build.read(stream, method, budget, old.store.count("rows_read"))
        taxonomy = _new_taxonomy(corpus, build.with_edges(given, stream))
        counted = labelling.map_labels(
            counted, labelling.successors(taxonomy or Taxonomy(retired=corpus.retired))
        )
        counted = _usable(build.labelled_only(counted, method), corpus)
        if not (len(counted) or nothing or taxonomy or refresh):
            raise InputError(
                "No labelled row was read, so nothing was learned. Accept labels in the sheet, "
                "or name their column with --label-column. To remove documents, use 'forget'."
            )
        revised = Revision.of(corpus, counted)
        stale = old.store.count("stale_documents") + len(counted)
        total = corpus.n_documents + revised.n_added
        refitted = refresh or taxonomy is not None or stale >= STALE_SHARE * total
        if len(counted) and not refitted:
            refitted = not _update(old, revised, stale)
        if refitted:
            build.refit(old, revised.whole(), taxonomy or corpus.taxonomy)
        new_labels = revised.labels[len(corpus.labels) :]
    done = Summary(
        added=revised.n_added,
        replaced=len(revised.change.removed),
        new_classes=len(new_labels),
        documents=total,
        refitted=refitted,
        stale_documents=0 if refitted else stale,
    )
    inform(
        f"Documents added: {done['added']:,}; replaced: {done['replaced']:,}."
        + (
            f" New classes: {len(new_labels):,} ({examples(new_labels)})."
            if len(new_labels)
            else ""
        )
    )
    return done


def _new_taxonomy(corpus: Corpus, given: Taxonomy) -> Taxonomy | None:
    """The stored taxonomy with what was given; None if that changes nothing."""
    if not (given.edges or given.names or given.retired):
        return None
    extended = labelling.extend(corpus.taxonomy, given)
    extended = labelling.map_taxonomy(extended, labelling.successors(extended))
    return None if extended == corpus.taxonomy else extended


def _usable(counted: Intake, corpus: Corpus) -> Intake:
    """Refuses corrections of unknown documents; a row without labels takes none away."""
    if counted.has_text is not None:
        corpus.check_kind(counted.has_text)
    known = revision.places(counted.ids, corpus.ids) >= 0
    empty = counted.ids.filter(arrays.arrow(~known & (np.diff(counted.block.offsets) == 0)))
    if len(empty) and counted.has_text is None:
        raise InputError(
            f"Rows without text whose id the model does not hold: {len(empty):,} "
            f"({examples(empty)}). Correct the ids, or give the text too. Nothing was changed."
        )
    if len(empty):
        warn(f"New documents without any word: {len(empty):,} ({examples(empty)}).")
    blank = known & ~counted.labelled
    if not blank.any():
        return counted
    warn(f"Known documents given without a label, left as they were: {int(blank.sum()):,}.")
    return counted.select(np.flatnonzero(~blank))


def _update(old: Classifier, revised: Revision, stale: int) -> bool:
    """Whether the method could take the change without being fitted afresh."""
    try:
        with file.changing(old.path, old.budget) as copy:
            revised.write(copy)
            copy.set_facts(stale_documents=stale)
            if not old.unloaded(Corpus(copy)).update(revised.change, old.runner):
                raise _NoShortcut
    except _NoShortcut:
        return False
    return True


def relabel(path: Path, budget: Budget, source: Any, encoding: str | None) -> Summary:
    mapping = {old: new for old, new in read_label_map(source, encoding) if old != new}
    with _latest(path, budget, "relabel") as old:
        taxonomy = old.corpus.taxonomy
        known = {*old.corpus.labels.to_pylist(), *(end for edge in taxonomy.edges for end in edge)}
        unknown = [label for label in mapping if label not in known]
        if len(unknown) == len(mapping):
            raise InputError(
                f"The map changes no label of the model ({examples(unknown) or 'it is empty'}). "
                "Give the old labels first and the new ones second."
            )
        if unknown:
            warn(f"Labels in the map that the model lacks: {len(unknown):,} ({examples(unknown)}).")
        mapping = {label: new for label, new in mapping.items() if label in known}
        targets = [new for new in mapping.values() if new is not None]
        living = set(targets)
        renamed = len(living - (known - mapping.keys()))
        retired = [
            (label, by and mapping.get(by, by))
            for label, by in taxonomy.retired
            if label not in living
        ]
        counted = labelling.map_labels(_as_read(old), mapping)
        counted = build.labelled_only(counted, old.unloaded())
        build.refit(
            old, counted, replace(labelling.map_taxonomy(taxonomy, mapping), retired=retired)
        )
    done = Summary(
        renamed=renamed,
        merged=len(targets) - renamed,
        retired=len(mapping) - len(targets),
        documents=len(counted),
    )
    inform("Classes renamed: {renamed:,}; merged: {merged:,}; retired: {retired:,}.".format(**done))
    return done


def _as_read(old: Classifier, without: Iterable[int] = ()) -> Intake:
    stored = revision.recall(old.corpus)
    return stored.select(np.delete(np.arange(len(stored)), list(without)))


def forget(path: Path, budget: Budget, ids: Any) -> Summary:
    several = isinstance(ids, Iterable) and not isinstance(ids, str)
    wanted = pc.unique(
        text_column([compose(spelled(one) or "").strip() for one in (ids if several else [ids])])
    )
    if not len(wanted):
        raise InputError("There is nothing to forget. Give the ids of the documents.")
    with _latest(path, budget, "forget") as old:
        numbers = revision.places(wanted, old.corpus.ids)
        unknown = wanted.filter(arrays.arrow(numbers < 0))
        if len(unknown):
            raise InputError(
                f"Ids that the model does not hold: {len(unknown):,} ({examples(unknown)}). "
                "Nothing was changed. The view 'documents' lists the ids."
            )
        counted = _as_read(old, numbers)
        build.refit(old, counted, old.corpus.taxonomy)
    inform(f"Documents forgotten: {len(wanted):,}; left: {len(counted):,}.")
    return Summary(forgotten=len(wanted), documents=len(counted))

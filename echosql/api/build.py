"""Fits a model into a fresh file: from documents, or again from those that it stores."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from echosql import methods
from echosql.api import inputs, pending, upgrade
from echosql.api.classifier import Classifier, make_method, record_settings
from echosql.corpus import Corpus, blocks, corrections, intake, labelling, writer
from echosql.corpus.intake import Intake
from echosql.corpus.labelling import examples
from echosql.errors import InputError, ModelError
from echosql.formats.taxonomy import read_taxonomy
from echosql.methods.protocol import Method
from echosql.notices import inform, warn
from echosql.runtime import arrays, warmup
from echosql.runtime.budget import Budget
from echosql.settings import resolve
from echosql.store import file
from echosql.store.steps import Store
from echosql.taxonomy import editing
from echosql.taxonomy.names import in_order
from echosql.types import NO_CLASS, DocumentStream, Taxonomy

KEPT_FACTS = ("method", "model_id", "language", "reading")
"""The facts that training records, and that a model keeps for life."""


def train(
    source: object,
    path: Path,
    name: str,
    hierarchy: object,
    names: object,
    options: Mapping[str, object],
    budget: Budget,
    overwrite: bool = False,
) -> None:
    """Train with the method ``name``. With no ``source``, the model starts from the names alone.

    ``options`` holds both the readers' options and the method's settings. Unless ``overwrite``, a
    model at ``path`` gives way only if the inputs hold all that it has learned since its training.
    """
    reading, given = inputs.split(options)
    given = {setting: value for setting, value in given.items() if value is not None}
    language = resolve(methods.find(name).settings_type, given, name).language
    no_source = source is None and not reading.get("query")
    if no_source and names is None and hierarchy is None:
        raise InputError("There is nothing to train on. Give documents, --names, or both.")
    stream = DocumentStream(iter(()))
    if not no_source:
        named = names is not None or hierarchy is not None
        stream = inputs.documents(source, "train", unlabelled=named, **reading)
    beside = [Path(item) for item in (hierarchy, names) if isinstance(item, str | Path)]
    with (
        warmup.helping(name, budget),
        pending.settled(path, budget),
        file.creating(path, methods.family(name), budget, [*stream.paths, *beside]) as store,
    ):
        writer.write_characters(store)
        store.set_facts(method=name, language=language)
        method = make_method(name, Corpus(store), given)
        method.prepare()
        counted = labelling.merge_repeats(read(stream, method, budget, method.uses_unlabelled))
        if counted.skipped and len(counted):
            warn(f"Rows without a label, left out: {counted.skipped:,}.")
        labels = labelling.distinct_labels(counted.labels)
        vocabulary = read_vocabulary(hierarchy, names, language, reading, labels)
        vocabulary = labelling.linked_by_name(vocabulary, vocabulary, labels, language)
        counted, meant = labelling.settle(
            counted, vocabulary, editing.described(vocabulary), language
        )
        labelling.check_no_class(counted)
        vocabulary = editing.mapped(vocabulary, meant)
        used = {meant.get(label) or label for label in labels}.union(*stream.edges) - {NO_CLASS}
        _check_relevance(vocabulary, used, hierarchy, names)
        if not labels:
            _check_names_suffice(method, counted, vocabulary)
        if not overwrite:
            counted = _keeping_corrections(path, budget, counted, method.corpus)
        store.set_facts(
            reading=json.dumps(stream.reading), model_id=_identity(name, given, counted)
        )
        has_texts = counted.block.texts is not None and len(counted) > 0
        _store(name, method, counted, editing.with_implied(vocabulary, stream.edges))
        del counted  # So that the text, and the documents, can be let go.
        _fit(method, given, budget)
    if has_texts:
        inform("The model holds the text of its documents. To share it without that, use 'export'.")


def read(
    stream: DocumentStream, method: Method, budget: Budget, unlabelled: bool, rows_read: int = 0
) -> Intake:
    """A stream's rows, counted within the method's limits. ``unlabelled`` keeps all of them."""
    return intake.count(
        stream,
        stream.total,
        method.corpus.tokeniser,
        budget.runner,
        unlabelled=unlabelled,
        rows_read=rows_read,
        admit=method.admit,
        memory=method.memory,
    )


def read_vocabulary(
    hierarchy: object,
    names: object,
    language: str,
    reading: Mapping[str, object],
    labels: Collection[str],
) -> Taxonomy:
    """What was given as a hierarchy and as names. ``labels`` tell the files' columns apart."""
    encoding = inputs.read_options(reading).encoding
    return in_order(read_taxonomy(hierarchy, names, language, encoding, labels), language)


def _check_relevance(taxonomy: Taxonomy, used: set[str], hierarchy: object, names: object) -> None:
    """Refuse a file of names or a hierarchy that touches no label ``used``, even by the other."""
    named = {*editing.described(taxonomy), *(label for label, _ in taxonomy.retired)}
    nodes = editing.nodes(taxonomy)
    for source, own, other in ((names, named, nodes), (hierarchy, nodes, named)):
        if source is None or not (used and own) or own & used or (own & other and other & used):
            continue
        problem = (
            f"shares no label with the documents. It has {examples(sorted(own))}, and they have "
            f"{examples(sorted(used))}."
        )
        if isinstance(source, str | Path):
            raise InputError(f"{source} {problem} Check the file's layout, and --label-column.")
        warn(f"The {'table of names' if source is names else 'hierarchy'} {problem}")


def _starts_from_names(method: Method, counted: Intake, taxonomy: Taxonomy) -> bool:
    return (
        method.learns_from_names
        and counted.has_text is not False
        and bool(editing.described(taxonomy))
    )


def _check_names_suffice(method: Method, counted: Intake, taxonomy: Taxonomy) -> None:
    """For training without a labelled document."""
    if not _starts_from_names(method, counted, taxonomy):
        raise InputError(
            f"No labelled row was read, of {counted.rows_read:,} rows in all. "
            "Check that the input has labels, and name their column with --label-column. "
            "Without labels, the default method can start from text and the classes' --names."
        )
    if counted.rows_read:
        warn(
            f"None of the {counted.rows_read:,} rows has a label: the model starts from its names."
        )


def _keeping_corrections(path: Path, budget: Budget, counted: Intake, new: Corpus) -> Intake:
    """The inputs, with the corrections of the model to be replaced, which they must hold."""
    with file.existing(path, budget) as stored:
        if stored is None or stored.fact("exported"):
            return counted
        if stored.fact("format") == "1" and stored.fact("stale_documents") in (None, "0"):
            return counted  # It records nothing learned, so is spared the migration.
    lacking = counted.ids[:0]
    # A damaged model has nothing left to lose, and training again is its remedy.
    with suppress(ModelError), closing(upgrade.reading(path, budget, notice=False)) as old:
        counted, lacking = corrections.carried_over(Corpus(old), counted, new.tokeniser)
    if len(lacking):
        raise ModelError(
            f"{path} has learned corrections or documents that the inputs lack: {len(lacking):,} "
            f"({examples(lacking)}). To keep them, give it the new documents with 'learn', or add "
            "them to the inputs. To discard them, give --overwrite."
        )
    return counted


def _identity(name: str, given: Mapping[str, object], counted: Intake) -> str:
    """What a journal knows its model by. The same training gives the same one."""
    digest = hashlib.blake2b(repr((name, sorted(map(str, given)))).encode(), digest_size=16)
    for column in (counted.ids, counted.labels.flatten()):
        digest.update(arrays.utf8(column)[1].data)
    digest.update(counted.block.offsets.data)
    return digest.hexdigest()


def refit(
    old: Classifier, counted: Intake, taxonomy: Taxonomy, facts: Mapping[str, str] = frozendict()
) -> int:
    """Replace a model by one fitted on these documents, and close it. Returns how many it kept.

    ``facts`` take the place of those that it had.
    """
    with file.rebuilding(old.store, old.budget) as store:
        method = _restore(old, store, counted, taxonomy)
        del counted
        if facts:
            store.set_facts(**facts)
        _fit(method, old.settings("given"), old.budget)
        return method.corpus.size.documents


def fit_again(old: Classifier, store: Store) -> None:
    """Fill an empty model with a fresh fit of another's documents and taxonomy."""
    method = _restore(old, store, intake.recall(old.corpus), old.corpus.taxonomy)
    _fit(method, old.settings("given"), old.budget)


def _restore(old: Classifier, store: Store, counted: Intake, taxonomy: Taxonomy) -> Method:
    """Store documents in the empty successor of ``old``. Only given settings carry over."""
    contents = blocks.content_bytes(counted.block)
    needed = intake.peak(counted.size, contents, old.unloaded().memory, copied=True)
    old.budget.require(needed, f"Fitting {len(counted):,} such documents")
    old.corpus.release()
    store.copy_from(old.store, "stored_characters")
    store.set_facts(
        **{name: fact for name in KEPT_FACTS if (fact := old.store.fact(name)) is not None}
    )
    method = make_method(old.name, Corpus(store), old.settings("given"))
    method.prepare(old.store)
    _store(old.name, method, counted, taxonomy)
    return method


def _store(name: str, method: Method, counted: Intake, taxonomy: Taxonomy) -> None:
    """Write the documents that the method can use, with retired labels replaced."""
    successors, corpus = editing.successors(taxonomy.retired), method.corpus
    counted = labelling.map_labels(counted, successors)
    if not (method.uses_unlabelled or (labelled := counted.labelled).all()):
        warn(f"Documents with retired labels only, left out: {int((~labelled).sum()):,}.")
        counted = counted.select(np.flatnonzero(labelled))
    used = labelling.distinct_labels(counted.labels)
    taxonomy = editing.pruned(editing.mapped(taxonomy, successors), used)
    if not (used or _starts_from_names(method, counted, taxonomy)):
        raise InputError(
            "No labelled document is left, and this model needs at least one. Nothing was changed."
        )
    if used and not len(counted.block.terms):
        raise InputError(
            "No document has a word or a feature, so there is nothing to learn from. "
            "Check the input, and name the column of text with --text-column."
        )
    writer.write(corpus, counted, in_order(taxonomy, corpus.language))
    inform(
        f"Fitting the {name} method on {len(counted):,} documents, "
        f"{len(corpus.labels):,} classes and {len(corpus.terms):,} terms."
    )


def _fit(method: Method, given: Mapping[str, object], budget: Budget) -> None:
    if budget.memory is not None:
        method.store.finish()  # So that the text is let go before the fitting takes its room.
    before = asdict(method.settings)
    method.fit(budget.runner)
    record_settings(method, given, before)

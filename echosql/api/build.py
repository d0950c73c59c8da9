"""Fits a model into a fresh file: from documents, or again from its own stored counts."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from echosql import methods
from echosql.api import inputs
from echosql.api.classifier import Classifier, make_method, record_settings
from echosql.corpus import Corpus, intake, labelling
from echosql.corpus.intake import Intake
from echosql.errors import InputError
from echosql.formats.taxonomy import read_taxonomy
from echosql.methods.protocol import Method
from echosql.notices import inform, warn
from echosql.runtime.budget import Budget
from echosql.settings import resolve
from echosql.store import file
from echosql.types import DocumentStream, Taxonomy

FEW_LABELS_A_CLASS = 50
FEW_CLASSES = 100
MANY_UNLABELLED = 100


def train(
    source: Any,
    path: Path,
    name: str,
    hierarchy: Any,
    names: Any,
    options: Mapping[str, Any],
    budget: Budget,
) -> None:
    """``options`` holds both the readers' options and the method's settings."""
    reading, given = inputs.split(options)
    given = {setting: value for setting, value in given.items() if value is not None}
    language = resolve(methods.find(name).settings_type, given, name).language
    stream = inputs.documents(source, "train", **reading)
    beside = [Path(item) for item in (hierarchy, names) if isinstance(item, str | Path)]
    with file.creating(path, methods.family(name), budget, [*stream.paths, *beside]) as store:
        taxonomy = read_taxonomy(hierarchy, names, language, reading.get("encoding"))
        intake.store_characters(store)
        method = make_method(name, Corpus(store), given)
        method.prepare()
        counted = read(stream, method, budget)
        if not counted.labelled.any():
            raise InputError(
                f"No labelled row was read, of {counted.rows_read:,} rows in all. "
                "Check that the input has labels, and name their column with --label-column."
            )
        _suggest_hin(counted)
        _store(name, method, counted, with_edges(taxonomy, stream))
        del counted  # So that the method can let go of the documents.
        _fit(method, given, budget)


def read(stream: DocumentStream, method: Method, budget: Budget, rows_read: int = 0) -> Intake:
    """The documents that a method can use, one for each id."""
    counted = intake.count(
        stream,
        stream.total,
        method.corpus.tokeniser,
        method.annotate,
        budget.runner,
        unlabelled=method.uses_unlabelled,
        rows_read=rows_read,
        admit=method.admit,
        memory=method.memory,
    )
    if counted.skipped and len(counted):
        warn(f"Rows without a label, left out: {counted.skipped:,}.")
    return labelling.merge_repeats(counted)


def with_edges(taxonomy: Taxonomy, stream: DocumentStream) -> Taxonomy:
    """With the edges that the folders or path labels of a stream implied."""
    edges = list(dict.fromkeys([*taxonomy.edges, *stream.edges]))
    implied = {child for _, child in stream.edges} - {child for _, child in taxonomy.edges}
    return replace(taxonomy, edges=edges, implied=frozenset(implied))


def _suggest_hin(counted: Intake) -> None:
    if counted.has_text and counted.skipped >= max(MANY_UNLABELLED, len(counted)):
        n_classes = len(counted.labels.flatten().unique())
        if n_classes <= FEW_CLASSES and len(counted) <= FEW_LABELS_A_CLASS * n_classes:
            warn(
                f"With {len(counted):,} labelled rows and {counted.skipped:,} unlabelled, "
                "try --method hin, which learns from both."
            )


def refit(old: Classifier, counted: Intake, taxonomy: Taxonomy) -> None:
    """Replace a model by one fitted on these documents. Only given settings carry over."""
    budget, given = old.budget, old.settings("given")
    budget.require(old.unloaded().memory(counted.size), f"Fitting {len(counted):,} such documents")
    with file.recreating(old.path, methods.family(old.name), budget) as store:
        store.copy_from(old.store, "stored_characters", *methods.find(old.name).kept_tables)
        method = make_method(old.name, Corpus(store), given)
        _store(old.name, method, counted, taxonomy)
        _fit(method, given, budget)


def labelled_only(counted: Intake, method: Method) -> Intake:
    """Without the documents whose classes were all retired, unless the method can use them."""
    labelled = counted.labelled
    if method.uses_unlabelled or labelled.all():
        return counted
    warn(f"Documents with retired labels only, left out: {int((~labelled).sum()):,}.")
    return counted.select(np.flatnonzero(labelled))


def _store(name: str, method: Method, counted: Intake, taxonomy: Taxonomy) -> None:
    successors = labelling.successors(taxonomy)
    counted = labelled_only(labelling.map_labels(counted, successors), method)
    corpus = method.corpus
    taxonomy = labelling.prune(labelling.map_taxonomy(taxonomy, successors), counted)
    intake.store(corpus, counted, taxonomy)
    corpus.store.set_facts(method=name, stale_documents=0)
    inform(
        f"Fitting the {name} method on {len(counted):,} documents, "
        f"{len(corpus.labels):,} classes and {len(corpus.terms):,} terms."
    )


def _fit(method: Method, given: Mapping[str, Any], budget: Budget) -> None:
    before = asdict(method.settings)
    method.fit(budget.runner)
    record_settings(method, given, before)

"""Reads a model's classes, and its taxonomy: names, descriptions and hierarchy."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import damaged
from echosql.formats.cells import constant, truths
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.taxonomy import names as naming
from echosql.types import Array, Description, Name, Taxonomy


class Classes:
    """The part of a ``Corpus`` that is about its classes, which are numbered from 0."""

    store: Store

    def __init__(self, store: Store) -> None:
        vars(self)["store"] = store

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A corpus is read-only. Changes go through corpus.writer.")

    @cached_property
    def n_documents(self) -> int:
        """The training documents, labelled or not, which an exported model no longer holds."""
        return self.store.count("documents")

    def _frequencies(self, rows: pa.Table) -> Array:
        counts = arrays.flat(rows["n_documents"], np.int32)
        return arrays.within(counts, self.n_documents + 1, "the numbers of documents")

    @cached_property
    def _classes(self) -> pa.Table:
        return complete(self.store.numbered("stored_classes", "class_id"))

    @cached_property
    def labels(self) -> pa.Array:
        """Each class's label. A class that has a name or a description may have no documents."""
        return arrays.whole(self._classes["label"])

    @cached_property
    def class_sizes(self) -> Array:
        """int32: how many documents each class has."""
        return self._frequencies(self._classes)

    @cached_property
    def label_order(self) -> Array:
        """int32: each class's place among the sorted labels, which settles ties."""
        return np.argsort(arrays.flat(pc.sort_indices(self.labels), np.int64)).astype(np.int32)

    @cached_property
    def language(self) -> str:
        """The language that the user gave; empty if none."""
        return self.store.fact("language") or ""

    def _listed(self, table: str) -> pa.Table:
        return complete(self.store.numbered(table, "position").drop_columns("position"))

    @cached_property
    def _names(self) -> pa.Table:
        return self._listed("stored_names")

    @cached_property
    def names(self) -> pa.Table:
        """``label`` and ``name``, to be matched in texts; a label's first name is the one shown.

        If the model has a language, a class with names in it has only those.
        """
        return _in_language(self._names, self.language).select(["label", "name"])

    @cached_property
    def descriptions(self) -> pa.Table:
        """``label`` and ``description``, chosen by language as ``names`` are."""
        rows = _in_language(self._listed("stored_descriptions"), self.language)
        return rows.select(["label", "description"])

    @cached_property
    def notations(self) -> pa.Table:
        """``label`` and ``notation``."""
        return self._listed("stored_notations")

    @cached_property
    def related(self) -> pa.Table:
        """``label`` and ``other``: links across the hierarchy, each given in either direction."""
        return self._listed("stored_related")

    @cached_property
    def _hierarchy(self) -> pa.Table:
        return self._listed("stored_hierarchy")

    @cached_property
    def edges(self) -> pa.Table:
        """``parent`` and ``child``."""
        return self._hierarchy.select(["parent", "child"])

    @cached_property
    def retired(self) -> list[tuple[str, str | None]]:
        """Labels that are never predicted, each with the one that replaces it, if any."""
        return _tuples(self.store.select("FROM stored_retired WHERE label IS NOT NULL"))

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """All that is known of the classes, in every language, as Python values."""
        if not set(pc.unique(self._names["kind"]).to_pylist()) <= set(naming.KINDS):
            raise damaged("a name is of no known kind")
        return Taxonomy(
            _tuples(self.edges),
            list(map(Name._make, _tuples(self._names))),
            self.retired,
            frozenset(self._hierarchy["child"].filter(self._hierarchy["implied"]).to_pylist()),
            list(map(Description._make, _tuples(self._listed("stored_descriptions")))),
            _tuples(self.notations),
            _tuples(self.related),
        )

    @cached_property
    def languages(self) -> list[str]:
        """The languages that there are names in, such as ``en`` for ``en-GB``, sorted."""
        tags = pc.unique(self._names["language"]).to_pylist()
        return sorted({naming.primary(tag) for tag in tags if tag})

    @cached_property
    def shown_names(self) -> pa.Array:
        """Each class's name in the model's language or, failing that, in another; or null."""
        return self.names_of(self.labels)

    def shown_names_in(self, language: str | None) -> pa.Array:
        """As ``shown_names``, in a language such as ``de``. ``en`` covers ``en-GB``."""
        return self.names_of(self.labels, language) if language else self.shown_names

    def names_of(self, labels: pa.Array, language: str | None = None) -> pa.Array:
        """The name to show for each label, or null. A language costs a sort: keep the result."""
        names = self._names
        if language:
            ordered = naming.in_order(replace(self.taxonomy, descriptions=()), language).names
            columns = [arrays.strings([name[at] for name in ordered]) for at in range(4)]
            names = pa.Table.from_arrays(columns, names.column_names).cast(names.schema)
        names = names.filter(pc.not_equal(names["kind"], constant("hidden")))
        first = pc.index_in(labels, arrays.whole(names["label"]).cast(labels.type))
        return arrays.whole(names["name"]).take(first)

    def find_classes(self, name: str) -> list[str]:
        """The labels of the classes that someone may mean by a label, a name or a notation.

        Case and compatibility forms are folded only if nothing matches exactly.
        """
        labels = self.labels.to_pylist()
        if name in labels:
            return [name]
        known, names = set(labels), self.taxonomy.names
        notations = [pair for pair in self.taxonomy.notations if pair[0] in known]
        spellings = [*zip(labels, labels, strict=True), *(it[:2] for it in names), *notations]
        return (
            naming.classes_named({name}, names, self.language).get(name)
            or [label for label, notation in notations if notation == name]
            or naming.look_alikes({name}, spellings).get(name, [])
        )


def _in_language(rows: pa.Table, language: str) -> pa.Table:
    """The rows in a language or in none, and all those of labels that have no such row."""
    if not language:
        return rows
    tags = pc.unique(rows["language"]).to_pylist()
    wanted = arrays.strings(
        [it for it in tags if naming.primary(it) in ("", naming.primary(language))]
    )
    own = pc.is_in(rows["language"], wanted.cast(pa.string()))
    served = pc.is_in(rows["label"], arrays.whole(rows["label"].filter(own)))
    return rows.filter(arrays.arrow((truths(own) >= truths(served)).astype(bool)))


def complete(table: pa.Table) -> pa.Table:
    """A table read from a model, once sure that it has no nulls."""
    if any(column.null_count for column in table.columns):
        raise damaged("a table lacks values")
    return table


def _tuples(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

"""The one writer of a corpus: into an empty model, or as a change to a copy of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import parquet

from echosql import resources
from echosql.corpus import blocks
from echosql.corpus.intake import Intake, places, recall
from echosql.corpus.reader import Corpus
from echosql.corpus.tokens import canonical_order, word_keys
from echosql.errors import InputError
from echosql.formats.cells import TEXT, null_where, text_column
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.store.steps import Column, Store, as_table, columns_of
from echosql.taxonomy import editing
from echosql.types import Array, Block, Change, Description, Name, Taxonomy


@cache
def characters() -> pa.Table:
    """The current rules for splitting text, as rows of ``stored_characters``."""
    return parquet.ParquetFile(resources.data("characters.parquet")).read(use_threads=False)


def write_characters(into: Store) -> None:
    """Give a new model the current rules for splitting text."""
    into.insert("stored_characters", **columns_of(characters()))


def write(corpus: Corpus, intake: Intake, taxonomy: Taxonomy) -> None:
    """Fill an empty corpus. Its terms and classes are numbered in an order that tells nothing.

    The corpus is handed what was written, so that fitting need neither wait for it nor read it.
    """
    described = arrays.strings(editing.described(taxonomy))
    labels = pc.unique(pa.concat_arrays([intake.labels.flatten(), described])).sort()
    frequencies = blocks.frequencies(intake.block.terms, len(intake.terms)).astype(np.int32)
    order = canonical_order(word_keys(arrays.utf8(intake.terms)), frequencies)
    terms, numbers = intake.terms.take(arrays.arrow(order)), np.zeros(len(frequencies), np.int32)
    numbers[order] = np.arange(len(order))
    size = replace(intake.size, terms=len(terms), classes=len(labels))
    size.check()
    check_vectors(intake)
    block = _with_classes(replace(intake.block, terms=numbers[intake.block.terms]), intake, labels)
    class_sizes = blocks.frequencies(block.classes, len(labels)).astype(np.int32)

    into, has_text = corpus.store, intake.has_text is not False
    into.make_room(size.in_duckdb)
    for table, columns in _document_tables(block, np.arange(len(block)), intake, has_text).items():
        into.insert_later(table, **columns)
    into.insert_later(
        "stored_terms", term_id=np.arange(len(terms)), term=terms, n_documents=frequencies[order]
    )
    into.insert(
        "stored_classes", class_id=np.arange(len(labels)), label=labels, n_documents=class_sizes
    )
    _write_taxonomy(into, taxonomy)
    if len(kept := intake.corrections):
        _write_corrections(into, kept.filter(pc.is_in(kept["id"], intake.ids)))
    into.set_facts(
        input="text" if has_text else "features",
        documents=len(block),
        entries=len(block.terms),
        links=block.n_links,
        labelled_documents=int(intake.labelled.sum()),
        rows_read=intake.rows_read,
        stale_documents=0,
    )
    vars(corpus).update(
        size=size,
        documents=replace(block, texts=None, fields=None, vectors=None),
        weights=blocks.weights_of(block),
        ids=intake.ids.cast(pa.string()),
        terms=terms.cast(pa.string()),
        term_documents=frequencies[order],
        labels=labels.cast(pa.string()),
        class_sizes=class_sizes,
        vector_length=int(_vector_lengths(block).max(initial=0)),
    )


def _vector_lengths(block: Block) -> Array:
    if block.vectors is None:
        return np.zeros(0, np.int64)
    lengths = pc.list_value_length(block.vectors)
    return arrays.flat(lengths.fill_null(arrays.arrow(np.zeros(1, np.int64))[0]), np.int64)


def check_vectors(intake: Intake, length: int = 0) -> None:
    """Refuse vectors that differ in length from each other, or from ``length`` unless it is 0."""
    lengths = _vector_lengths(intake.block)
    given = np.flatnonzero(lengths)
    if len(given) and len(odd := given[lengths[given] != (length := length or lengths[given[0]])]):
        raise InputError(
            f"The vector of the document {intake.ids[odd[0]].as_py()!r} has {lengths[odd[0]]:,} "
            f"numbers, and the others have {length:,}. Make them all with one encoder."
        )


def _with_classes(block: Block, intake: Intake, known: pa.Array) -> Block:
    """The block with each document's labels as ascending positions in ``known``."""
    offsets = arrays.list_offsets(intake.labels)
    classes = arrays.flat(pc.index_in(intake.labels.flatten(), known), np.int32)
    keys = np.sort((arrays.rows_of(offsets).astype(np.int64) << 32) | classes)
    weighted = block.weights is not None and (block.weights != 1).any()
    weights = block.weights if weighted else None
    return replace(block, class_offsets=offsets, classes=keys.astype(np.int32), weights=weights)


def _document_tables(
    block: Block, numbers: Array, intake: Intake, has_text: bool
) -> dict[str, dict[str, Column]]:
    """The columns of ``stored_contents``, if it has any rows, and of ``stored_documents``."""
    marks, weights = intake.marks, blocks.weights_of(block)
    documents = {
        "document_id": numbers,
        "id": intake.ids,
        "length": block.lengths,
        "head": block.heads,
        "terms": arrays.arrow_lists(block.offsets, block.terms),
        "counts" if has_text else "amounts": arrays.arrow_lists(block.offsets, block.counts),
        "classes": arrays.arrow_lists(block.class_offsets, block.classes),
        "weight": null_where(arrays.arrow(weights), weights == 1),
        "learned": marks["learned"],
        "random": null_where(arrays.arrow(marks["random"]), ~marks["picked"]),
    }
    contents = {
        name: column
        for name, field in blocks.CONTENTS.items()
        if (column := blocks.column_of(block, field)).null_count < len(block)
    }
    tables = {"stored_contents": {"document_id": numbers, **contents}} if contents else {}
    return tables | {"stored_documents": documents}


def _write_taxonomy(into: Store, taxonomy: Taxonomy) -> None:
    def insert(table: str, rows: Sequence[Sequence[str]], *names: str, **more: Array) -> None:
        if rows:
            columns = map(arrays.strings, zip(*rows, strict=True))
            named = dict(zip(names, columns, strict=True))
            into.insert(table, position=np.arange(len(rows)), **named, **more)

    implied = np.array([child in taxonomy.implied for _, child in taxonomy.edges], bool)
    insert("stored_hierarchy", taxonomy.edges, "parent", "child", implied=implied)
    insert("stored_names", taxonomy.names, *Name._fields)
    insert("stored_descriptions", taxonomy.descriptions, *Description._fields)
    insert("stored_notations", taxonomy.notations, "label", "notation")
    insert("stored_related", taxonomy.related, "label", "other")
    if taxonomy.retired:
        labels, replacements = map(text_column, zip(*taxonomy.retired, strict=True))
        into.insert("stored_retired", label=labels, replacement=replacements)


def _write_corrections(into: Store, corrections: pa.Table) -> None:
    if len(corrections):
        positions = np.arange(len(corrections))
        into.insert("stored_corrections", position=positions, **columns_of(corrections))


@dataclass(frozen=True)
class Revision:
    """Documents that are to join a corpus, or take the places of those with their ids."""

    corpus: Corpus
    changed: Intake
    """Its terms begin with the corpus's, and its corrections are all that the model is to have."""
    erases: bool = False
    """Whether it replaces text, fields or vectors, which must then leave the file's bytes."""

    @cached_property
    def numbers(self) -> Array:
        """int32: each document's number. New ones take the next."""
        return extend(self.corpus.ids, self.changed.ids)[0]

    @cached_property
    def labels(self) -> pa.Array:
        """The corpus's labels, and then the new ones."""
        return extend(self.corpus.labels, pc.unique(self.changed.labels.flatten()).sort())[1]

    @property
    def n_added(self) -> int:
        return int((self.numbers >= len(self.corpus.ids)).sum())

    @cached_property
    def change(self) -> Change:
        """What a method needs in order to update itself."""
        replaced = self.numbers[self.numbers < len(self.corpus.ids)]
        removed = replace(self.corpus.take(replaced), **self.corpus.contents(replaced))
        added = _with_classes(self.changed.block, self.changed, self.labels)
        return Change(removed, added, self.numbers)

    @cached_property
    def class_sizes(self) -> Array:
        """How many documents each class has afterwards."""
        added, removed = self.change.added.classes, self.change.removed.classes
        return _recounted(self.corpus.class_sizes, len(self.labels), added, removed)

    @property
    def ends_a_class(self) -> bool:
        """Whether it takes the last document from a class that has no name."""
        emptied = np.unique(self.change.removed.classes)
        emptied = emptied[self.class_sizes[emptied] == 0]
        return bool(len(emptied) and self.corpus.shown_names.take(arrays.arrow(emptied)).null_count)

    def whole(self) -> Intake:
        """The corpus after the change, as if it had been read at once."""
        old = recall(self.corpus)
        if not len(self.changed):
            return replace(old, corrections=self.changed.corrections)
        rows = np.arange(len(old) + self.n_added)
        rows[self.numbers] = len(old) + np.arange(len(self.changed))
        return old.followed_by(self.changed).select(rows)

    def write(self, copy: Store) -> None:
        """Make the change in a copy of the model."""
        corpus, added, removed = self.corpus, self.change.added, self.change.removed
        terms, n_documents = self.changed.terms, len(corpus.ids) + self.n_added
        Size(n_documents, len(terms), 0, len(self.labels)).check()
        frequencies = _recounted(corpus.term_documents, len(terms), added.terms, removed.terms)
        copy.make_room(corpus.size.in_duckdb)
        copy.run(
            "corpus/revise",
            replaced=as_table(document_id=self.numbers[self.numbers < len(corpus.ids)]),
            terms=_differing("term", terms, corpus.term_documents, frequencies),
            classes=_differing("class", self.labels, corpus.class_sizes, self.class_sizes),
        )
        tables = _document_tables(added, self.numbers, self.changed, corpus.has_text)
        for table, columns in tables.items():
            copy.insert(table, **columns)
        _write_corrections(copy, self.changed.corrections)
        gained, lost = (np.count_nonzero(np.diff(part.class_offsets)) for part in (added, removed))
        copy.set_facts(
            documents=n_documents,
            entries=corpus.size.entries + len(added.terms) - len(removed.terms),
            links=corpus.size.links + added.n_links - removed.n_links,
            labelled_documents=copy.count("labelled_documents") + gained - lost,
            rows_read=self.changed.rows_read,
            stale_documents=copy.count("stale_documents") + len(added),
        )


def extend(known: pa.Array, values: pa.Array) -> tuple[Array, pa.Array]:
    """The numbers of distinct values, and the known ones with the new ones after them."""
    numbers = places(values, known)
    new = numbers < 0
    numbers[new] = len(known) + np.arange(new.sum())
    return numbers, pa.concat_arrays([known.cast(TEXT), values.filter(arrays.arrow(new))])


def _recounted(before: Array, n: int, gained: Array, lost: Array) -> Array:
    after = blocks.frequencies(gained, n) - blocks.frequencies(lost, n)
    after[: len(before)] += before
    return after


def _differing(kind: str, spellings: pa.Array, before: Array, after: Array) -> pa.Table:
    """The rows of ``stored_terms`` or ``stored_classes`` that are new, or have another count."""
    rows = np.flatnonzero(
        after != np.pad(before, (0, len(after) - len(before)), constant_values=-1)
    )
    columns = {f"{kind}_id": rows, "spelling": spellings.take(arrays.arrow(rows))}
    return as_table(**columns, n_documents=after[rows])

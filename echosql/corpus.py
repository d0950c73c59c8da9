"""The documents, terms and classes that a model holds, as arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql import blocks
from echosql.errors import InputError, damaged
from echosql.runtime import arrays
from echosql.store.steps import Store, as_table
from echosql.text import Tokeniser, Vocabulary, take_words, word_keys
from echosql.types import Array, Block, Documents, Taxonomy

TEXT = pa.large_string()
Annotate = Callable[[pa.Array], pa.Array | None]


class Corpus:
    """Reads each part from the store when it is first wanted, and checks it."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def _frequencies(self, rows: pa.Table) -> Array:
        counts = arrays.flat(rows["n_documents"], np.int32)
        return arrays.within(counts, self.n_documents + 1, "the numbers of documents")

    @cached_property
    def has_text(self) -> bool:
        """Whether the model was trained on text rather than on numbered features."""
        return self.store.fact("input") != "features"

    @cached_property
    def n_documents(self) -> int:
        """The training documents, which an exported model no longer holds."""
        return self.store.count("documents")

    @cached_property
    def tokeniser(self) -> Tokeniser:
        return Tokeniser(self.store.select("FROM stored_characters"))

    @cached_property
    def _terms(self) -> pa.Table:
        return self.store.numbered("stored_terms", "term_id")

    @cached_property
    def terms(self) -> pa.Array:
        """Each term's spelling."""
        return arrays.whole(_complete(self._terms)["term"])

    @cached_property
    def term_documents(self) -> Array:
        """How many documents have each term."""
        return self._frequencies(self._terms)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary(len(self.terms) + 1)
        vocabulary.add(word_keys(arrays.utf8(self.terms)))
        if vocabulary.size != len(self.terms):
            raise damaged("it repeats a term")
        return vocabulary

    @cached_property
    def _classes(self) -> pa.Table:
        return self.store.numbered("stored_classes", "class_id")

    @cached_property
    def labels(self) -> pa.Array:
        """Each class's label. A class that has a name may have no documents."""
        return arrays.whole(_complete(self._classes)["label"])

    @cached_property
    def class_sizes(self) -> Array:
        """How many documents each class has."""
        return self._frequencies(self._classes)

    @cached_property
    def label_order(self) -> Array:
        """Each class's place among the sorted labels, which settles ties."""
        return np.argsort(arrays.flat(pc.sort_indices(self.labels), np.int64)).astype(np.int32)

    @cached_property
    def names(self) -> pa.Table:
        """``label`` and ``name``; a label's first name is the one shown."""
        return _complete(
            self.store.select("SELECT label, name FROM stored_names ORDER BY position")
        )

    @cached_property
    def shown_names(self) -> pa.Array:
        """Each class's first name, or null."""
        return self.names_of(self.labels)

    def names_of(self, labels: pa.Array) -> pa.Array:
        """The first name of each label, or null."""
        first = pc.index_in(labels, arrays.whole(self.names["label"]).cast(labels.type))
        return arrays.whole(self.names["name"]).take(first)

    @cached_property
    def edges(self) -> pa.Table:
        """``parent`` and ``child``."""
        query = "SELECT parent, child FROM stored_hierarchy ORDER BY position"
        return _complete(self.store.select(query))

    @cached_property
    def retired(self) -> list[tuple[str, str | None]]:
        """Labels that are never predicted, each with the one that replaces it, if any."""
        return _pairs(self.store.select("FROM stored_retired WHERE label IS NOT NULL"))

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The edges, names and retired classes, as they were given."""
        implied = self.store.select("SELECT child FROM stored_hierarchy WHERE implied")["child"]
        pairs = _pairs(self.edges), _pairs(self.names), self.retired
        return Taxonomy(*pairs, frozenset(implied.to_pylist()))

    @cached_property
    def ids(self) -> pa.Array:
        """Each stored document's id."""
        rows = self.store.numbered("stored_documents", "document_id", "document_id, id")
        return arrays.whole(_complete(rows)["id"])

    @cached_property
    def documents(self) -> Block:
        """Every stored document."""
        return self._checked(
            self.store.numbered("stored_documents", "document_id", "* EXCLUDE (id)")
        )

    def take(self, rows: Array) -> Block:
        """Some of the stored documents, without reading the others."""
        if "documents" in vars(self):
            return blocks.take(self.documents, rows)
        wanted, places = np.unique(rows, return_inverse=True)
        found = self.store.query("corpus/documents", wanted=as_table(document_id=wanted))
        if len(found) != len(wanted):
            raise damaged("it lacks documents")
        return blocks.take(self._checked(found), places)

    def _checked(self, rows: pa.Table) -> Block:
        offsets, terms = arrays.lists(rows["terms"], np.int32)
        count_offsets, counts = arrays.lists(rows["counts"], np.float32)
        class_offsets, classes = arrays.lists(rows["classes"], np.int32)
        if not np.array_equal(offsets, count_offsets):
            raise damaged("terms and counts differ")
        heads = arrays.flat(rows["head"], np.int32)
        for count in (heads, np.diff(offsets) - heads):
            arrays.within(count, 2**31, "the documents' first lines")
        annotations = arrays.whole(rows["annotations"]).cast(pa.large_list(TEXT))
        return Block(
            offsets,
            arrays.within(terms, len(self.terms), "the documents' terms"),
            counts,
            arrays.flat(rows["length"], np.float64),
            heads,
            class_offsets,
            arrays.within(classes, len(self.labels), "the documents' classes"),
            annotations=None if annotations.null_count else annotations,
        )

    def check_kind(self, has_text: bool) -> None:
        """Refuse text for a model of numbered features, and the reverse."""
        if has_text != self.has_text:
            given, wanted = ("text", "numbered features")[:: 1 if has_text else -1]
            raise InputError(
                f"The model was trained on {wanted}, and cannot read {given}. "
                f"Give it {wanted}, or train another model on {given}."
            )

    def block(self, documents: Documents, annotate: Annotate) -> Block:
        """New documents in the model's terms, without their labels. Runs no query once warm."""
        has_text = "indices" not in documents.schema.names
        self.check_kind(has_text)
        if not has_text:
            return self.translate(*self.tokeniser.count(documents))
        texts = documents.column("text")
        return self.tokeniser.count_known(arrays.utf8(texts), self.vocabulary, annotate(texts))[0]

    def block_of(self, text: bytes, annotate: Annotate) -> Block:
        """As ``block``, for one text in composed UTF-8, at the least cost."""
        self.check_kind(True)
        words = np.array((0, len(text))), np.frombuffer(bytearray(text), np.uint8)
        buffers = [None, pa.py_buffer(words[0]), pa.py_buffer(text)]
        annotations = annotate(pa.Array.from_buffers(TEXT, 1, buffers))
        return self.tokeniser.count_known(words, self.vocabulary, annotations)[0]

    def translate(self, block: Block, keys: Array) -> Block:
        """A block fresh from the tokeniser, in the model's terms."""
        numbers = self.vocabulary.find(keys)
        unknown = np.flatnonzero(numbers < 0)
        numbers[unknown] = np.arange(len(self.terms), len(self.terms) + len(unknown))
        words = take_words(block.unknown, unknown)
        return replace(block, terms=numbers[block.terms], unknown=words)


def _complete(table: pa.Table) -> pa.Table:
    if any(column.null_count for column in table.columns):
        raise damaged("a table lacks values")
    return table


def _pairs(table: pa.Table) -> list[tuple]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

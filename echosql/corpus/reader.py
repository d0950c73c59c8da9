"""The documents, terms and classes that a model holds, as arrays."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.tokens import Tokeniser, Vocabulary, take_words, word_keys
from echosql.errors import InputError, damaged
from echosql.formats.cells import TEXT
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, as_table
from echosql.types import Array, Block, Documents, Labelled, Taxonomy

ENTRIES_AT_ONCE = 1_000_000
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
    def size(self) -> Size:
        """Of what is stored, which in an exported model is no documents."""
        counts = self.store.query("corpus/size").to_pylist()[0]
        entries, links = (self.store.count(name) for name in ("entries", "links"))
        held = counts["documents"] > 0
        if held and entries > counts["documents"] * counts["terms"]:
            raise damaged("it lacks documents")
        if held and links > entries * counts["classes"]:
            raise damaged("it records more terms than its documents and classes could have")
        size = Size(**counts, entries=entries * held, links=links * held)
        self.store.make_room(size.in_duckdb)
        return size

    @cached_property
    def documents(self) -> Block:
        """Every stored document."""
        documents = blocks.join(self.parts(Runner(1)), self.size.entries)
        if (len(documents.terms), documents.n_links) != (self.size.entries, self.size.links):
            raise damaged("its documents are not those that it records")
        return documents

    def parts(self, runner: Runner) -> Iterator[Block]:
        """The stored documents in order, and in at least one part. None is kept."""
        if "documents" in vars(self):
            yield self.documents
            return
        n, room = self.size.documents, self.size.entries
        step = 1 + ENTRIES_AT_ONCE * n // (room + 1)

        def read(first: int) -> Block:
            span = range(first, min(first + step, n))
            rows = self.store.numbered("stored_documents", "document_id", "* EXCLUDE (id)", span)
            return self._checked(rows)

        for part in runner.map(read, range(0, max(n, 1), step)):
            if (room := room - len(part.terms)) < 0:
                raise damaged("its documents have more terms than it records")
            yield part

    def release(self) -> None:
        """Let go of the documents, which are read again when they are wanted."""
        self.labelled  # noqa: B018
        del self.documents

    @cached_property
    def labelled(self) -> Labelled:
        """The stored documents' classes."""
        if "documents" in vars(self):
            return self.documents.labelled
        rows = self.store.numbered("stored_documents", "document_id", "document_id, classes")
        return self._checked_classes(rows)

    def _checked_classes(self, rows: pa.Table) -> Labelled:
        offsets, classes = arrays.lists(rows["classes"], np.int32)
        return offsets, arrays.within(classes, len(self.labels), "the documents' classes")

    def take(self, rows: Array) -> Block:
        """Some of the stored documents, without reading the others."""
        if "documents" in vars(self):
            return blocks.take(self.documents, rows)
        wanted = np.unique(rows)
        found = self.store.query("corpus/documents", wanted=as_table(document_id=wanted))
        numbers = arrays.flat(found["document_id"], np.int32)
        order = np.argsort(numbers)
        if not np.array_equal(numbers[order], wanted):
            raise damaged("it lacks documents")
        return blocks.take(self._checked(found), order[wanted.searchsorted(rows)])

    def _checked(self, rows: pa.Table) -> Block:
        offsets, terms = arrays.lists(rows["terms"], np.int32)
        count_offsets, counts = arrays.lists(rows["counts"], np.float32)
        class_offsets, classes = self._checked_classes(rows)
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
            classes,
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

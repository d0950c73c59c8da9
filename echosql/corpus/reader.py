"""The read-only view of a model's documents, terms and classes, as arrays."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.classes import Classes, complete
from echosql.corpus.tokens import Tokeniser, Vocabulary, canonical_order, take_words, word_keys
from echosql.errors import InputError, damaged
from echosql.formats.cells import TEXT, text_column
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.store.steps import as_table
from echosql.types import Array, Block, Documents, Labelled

ENTRIES_AT_ONCE = 1_000_000


class Corpus(Classes):
    """What a method is fitted on. Each part is read when it is first wanted, checked, and kept.

    Documents, terms and classes are numbered from 0, and ``rows`` are documents' numbers. Text,
    fields and vectors are read only on demand, and never kept.
    """

    @cached_property
    def has_text(self) -> bool:
        """Whether the model was trained on text rather than on numbered features."""
        return self.store.fact("input") != "features"

    @cached_property
    def reading(self) -> dict[str, str | list[str]]:
        """The reading options that the model remembers: its columns' roles, and separators."""
        with suppress(ValueError):
            if isinstance(found := json.loads(self.store.fact("reading") or "{}"), dict):
                return found
        raise damaged("its columns' roles cannot be read")

    @cached_property
    def tokeniser(self) -> Tokeniser:
        return Tokeniser(self.store.select("FROM stored_characters"))

    @cached_property
    def _terms(self) -> pa.Table:
        return complete(self.store.numbered("stored_terms", "term_id"))

    @cached_property
    def terms(self) -> pa.Array:
        """Each term's spelling."""
        return arrays.whole(self._terms["term"])

    @cached_property
    def term_documents(self) -> Array:
        """int32: how many documents have each term, labelled or not."""
        return self._frequencies(self._terms)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Finds a term's number by its hash."""
        vocabulary = Vocabulary(len(self.terms) + 1)
        vocabulary.add(word_keys(arrays.utf8(self.terms)))
        if vocabulary.size != len(self.terms):
            raise damaged("it repeats a term")
        return vocabulary

    @property
    def is_canonical(self) -> bool:
        """Whether terms and classes are numbered as by a fresh fit, so that order tells nothing."""
        order = canonical_order(self.vocabulary.keys, self.term_documents)
        sorted_labels = (np.diff(self.label_order) > 0).all()
        return bool(sorted_labels and np.array_equal(order, np.arange(len(self.terms))))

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

    def column(self, name: str) -> pa.Array:
        """One column of ``stored_documents``, in the documents' order."""
        rows = self.store.numbered("stored_documents", "document_id", f"document_id, {name}")
        return arrays.whole(rows[name])

    @cached_property
    def ids(self) -> pa.Array:
        """Each stored document's id."""
        if (ids := self.column("id")).null_count:
            raise damaged("a document lacks its id")
        return ids

    @cached_property
    def weights(self) -> Array:
        """float32: how much each stored document counts."""
        return _weights(self.column("weight"))

    @cached_property
    def random(self) -> pa.Array:
        """For each document: true if ``pick`` drew it at random, false if it chose it, or null."""
        return self.column("random")

    @cached_property
    def labelled(self) -> Labelled:
        """The stored documents' classes."""
        if "documents" in vars(self):
            return self.documents.labelled
        return self._checked_classes(self.column("classes"))

    @cached_property
    def corrections(self) -> pa.Table:
        """``document_id`` and the columns of ``stored_corrections``, oldest first."""
        rows = self.store.query("corpus/corrections")
        complete(rows.drop_columns(["confidence", "new_score"]))
        return rows

    @cached_property
    def corrected(self) -> Array:
        """bool: whether each document's labels come from a correction."""
        numbers = arrays.flat(self.corrections["document_id"], np.int32)
        return np.isin(np.arange(self.size.documents), numbers)

    @cached_property
    def documents(self) -> Block:
        """Every stored document's terms, classes and weight."""
        documents = blocks.join(self.parts(Runner(1)), self.size.entries)
        if (len(documents.terms), documents.n_links) != (self.size.entries, self.size.links):
            raise damaged("its documents are not those that it records")
        return documents

    def release(self) -> None:
        """Let go of ``documents``, which are read again when they are wanted."""
        if "documents" in vars(self):
            vars(self)["labelled"] = vars(self).pop("documents").labelled

    @property
    def _at_once(self) -> int:
        """How many documents to read in one query."""
        return 1 + ENTRIES_AT_ONCE * self.size.documents // (self.size.entries + 1)

    def parts(self, runner: Runner) -> Iterator[Block]:
        """As ``documents``, in order and in at least one part. None is kept."""
        if "documents" in vars(self):
            yield self.documents
            return
        n, room, step = self.size.documents, self.size.entries, self._at_once

        def read(first: int) -> Block:
            rows = self.store.query("corpus/span", first=first, stop=first + step)
            return self._checked(rows, np.arange(first, min(first + step, n)))

        for part in runner.map(read, range(0, max(n, 1), step)):
            if (room := room - len(part.terms)) < 0:
                raise damaged("its documents have more terms than it records")
            yield part

    def take(self, rows: Array) -> Block:
        """Some of ``documents``, in the order given, without reading the others."""
        if "documents" in vars(self):
            return blocks.take(self.documents, rows)
        found = self.store.query("corpus/documents", wanted=as_table(document_id=rows))
        return self._checked(found, rows)

    def _checked_classes(self, lists: arrays.Column) -> Labelled:
        offsets, classes = arrays.lists(lists, np.int32)
        return offsets, arrays.within(classes, len(self.labels), "the documents' classes")

    def _checked(self, found: pa.Table, rows: Array) -> Block:
        """The documents ``rows``, from rows of ``stored_documents`` in any order."""
        offsets, terms = arrays.lists(found["terms"], np.int32)
        count_offsets, counts = arrays.lists(
            found["counts" if self.has_text else "amounts"], np.float32
        )
        class_offsets, classes = self._checked_classes(found["classes"])
        if not np.array_equal(offsets, count_offsets):
            raise damaged("terms and counts differ")
        heads = arrays.flat(found["head"], np.int32)
        for count in (heads, np.diff(offsets) - heads):
            arrays.within(count, 2**31, "the documents' first lines")
        block = Block(
            offsets,
            arrays.within(terms, len(self.terms), "the documents' terms"),
            counts,
            arrays.flat(found["length"], np.float64),
            heads,
            class_offsets,
            classes,
            weights=None if found["weight"].null_count == len(found) else _weights(found["weight"]),
        )
        if (places := _places(found, rows)) is None:
            return block
        if places.null_count:
            raise damaged("it lacks documents")
        return blocks.take(block, arrays.flat(places, np.int32))

    def texts(self, rows: Array | None = None) -> pa.Array:
        """The text of all the stored documents, or some, exactly as read; null where unknown."""
        return self._content("text", rows)

    def fields(self, rows: Array | None = None) -> pa.Array:
        """As ``texts``, for the fields: of type ``FIELDS``, and null where there are none."""
        return self._content("fields", rows)

    def vectors(self, rows: Array | None = None) -> pa.Array:
        """As ``texts``, for the vectors: of type ``VECTOR``, and null where missing."""
        return self._content("vector", rows)

    def _content(self, name: str, rows: Array | None) -> pa.Array:
        column = self.contents(rows, [name]).get(blocks.CONTENTS[name])
        n, kind = self.size.documents, blocks.ARROW_COLUMNS[blocks.CONTENTS[name]]
        return pa.nulls(n if rows is None else len(rows), kind) if column is None else column

    def contents(
        self, rows: Array | None = None, names: Sequence[str] = tuple(blocks.CONTENTS)
    ) -> dict[str, pa.Array]:
        """``texts``, ``fields`` and ``vectors`` at once, as fields of a ``Block``.

        One that is null for all these documents is left out.
        """
        rows = np.arange(self.size.documents) if rows is None else np.asarray(rows, np.int64)
        parts: dict[str, list[pa.Array]] = {blocks.CONTENTS[name]: [] for name in names}
        for start in range(0, len(rows), step := 4 * self._at_once):
            some = rows[start : start + step]
            found = self.store.query(
                "corpus/contents",
                columns=list(names),
                wanted=as_table(document_id=some),
                first=int(some.min()),
                last=int(some.max()),
            )
            places = _places(found, some)
            for name, (field, chunks) in zip(names, parts.items(), strict=True):
                column = arrays.whole(found[name].cast(blocks.ARROW_COLUMNS[field]))
                chunks.append(column if places is None else column.take(places))
        return {
            field: pa.concat_arrays(chunks)
            for field, chunks in parts.items()
            if any(chunk.null_count < len(chunk) for chunk in chunks)
        }

    @cached_property
    def vector_length(self) -> int:
        """The length of the stored documents' vectors; 0 if none has one."""
        return int(sum(self.store.query("corpus/vector_length")["length"].to_pylist()))

    def check_kind(self, has_text: bool) -> None:
        """Refuse text for a model of numbered features, and the reverse."""
        if has_text != self.has_text:
            given, wanted = ("text", "numbered features")[:: 1 if has_text else -1]
            raise InputError(
                f"The model was trained on {wanted}, and cannot read {given}. "
                f"Give it {wanted}, or train another model on {given}."
            )

    def block(self, documents: Documents) -> Block:
        """New documents in the model's terms, without their labels. Runs no query once warm."""
        has_text, contents = "indices" not in documents.schema.names, blocks.contents(documents)
        self.check_kind(has_text)
        if not has_text:
            return replace(self.translate(*self.tokeniser.count(documents)), **contents)
        texts = self.tokeniser.composed(contents["texts"])
        return self.tokeniser.count_known(arrays.utf8(texts), self.vocabulary, **contents)[0]

    def block_of_texts(self, texts: arrays.Column | Sequence[str | None]) -> Block:
        """As ``block``, for any texts: names, descriptions, or those of stored documents."""
        given = (
            text_column(texts) if isinstance(texts, Sequence) else arrays.whole(texts).cast(TEXT)
        )
        words = arrays.utf8(self.tokeniser.composed(given))
        return self.tokeniser.count_known(words, self.vocabulary, texts=given)[0]

    def block_of(self, text: bytes) -> Block:
        """As ``block``, for one text in UTF-8, at the least cost."""
        self.check_kind(True)
        split = text if text.isascii() else self.tokeniser.compose(text.decode()).encode()
        words = np.array((0, len(split))), np.frombuffer(bytearray(split), np.uint8)
        buffers = [None, pa.py_buffer(np.array((0, len(text)))), pa.py_buffer(text)]
        texts = pa.Array.from_buffers(TEXT, 1, buffers)
        return self.tokeniser.count_known(words, self.vocabulary, texts=texts)[0]

    def translate(self, block: Block, keys: Array) -> Block:
        """A block fresh from the tokeniser, with the hashes of its words, in the model's terms."""
        numbers = self.vocabulary.find(keys)
        unknown = np.flatnonzero(numbers < 0)
        numbers[unknown] = np.arange(len(self.terms), len(self.terms) + len(unknown))
        words = take_words(block.unknown, unknown)
        tokens = block.tokens and (block.tokens[0], numbers[block.tokens[1]])
        return replace(block, terms=numbers[block.terms], unknown=words, tokens=tokens)


def _places(found: pa.Table, rows: Array) -> pa.Array | None:
    """Where each document stands in a query's result, or null. None if all are in place."""
    if np.array_equal(arrays.flat(found["document_id"], np.int32), rows):
        return None
    return pc.index_in(arrays.arrow(rows.astype(np.int32)), arrays.whole(found["document_id"]))


def _weights(column: arrays.Column) -> Array:
    weights = blocks.filled_weights(column)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise damaged("the documents' weights are out of range")
    return weights

"""Counts a stream of documents, and stores them in an empty model."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.reader import Annotate, Corpus
from echosql.corpus.tokens import Tokeniser, Vocabulary, word_keys
from echosql.errors import InputError
from echosql.formats.cells import TEXT
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.budget import Budget, Size
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, columns_of
from echosql.types import Array, Block, Documents, Taxonomy

LABELS = pa.large_list(TEXT)
HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)

_characters: dict[str, pa.ChunkedArray] = {}


@dataclass(frozen=True)
class Intake:
    """Counted documents, with their own numbering of terms and no classes yet."""

    block: Block
    terms: pa.Array
    """In order of first appearance, so the same for any batch size."""
    ids: pa.Array
    labels: pa.Array
    has_text: bool | None
    """None where the rows have neither text nor features, as corrections may."""
    rows_read: int = 0
    """Rows that the model has ever read, these included."""
    skipped: int = 0
    """Unlabelled rows that were left out."""

    def __len__(self) -> int:
        return len(self.block)

    @property
    def labelled(self) -> Array:
        """Whether each document has a label."""
        return np.diff(arrays.list_offsets(self.labels)) > 0

    @property
    def size(self) -> Size:
        return _grown(Size(0, 0, 0), self.block, self.labels, len(self.terms))

    def select(self, rows: Array) -> Intake:
        """As if only these documents had been read, in this order."""
        block, chosen = blocks.take(self.block, rows), arrays.arrow(rows)
        encoded = arrays.arrow(block.terms).dictionary_encode()
        return replace(
            self,
            block=replace(block, terms=arrays.flat(encoded.indices, np.int32)),
            terms=self.terms.take(encoded.dictionary),
            ids=self.ids.take(chosen),
            labels=self.labels.take(chosen),
        )


class _Counted(NamedTuple):
    """One batch, counted without knowing of any other."""

    n_rows: int
    rows: Array
    """The places in the batch of the documents kept."""
    has_text: bool | None
    ids: pa.Array
    labels: pa.Array
    block: Block
    keys: Array
    hashes: pa.Array | None
    """Where some documents have no id."""


def _count_batch(
    tokeniser: Tokeniser, annotate: Annotate, unlabelled: bool, batch: Documents
) -> _Counted:
    has_text: bool | None = "text" in batch.schema.names
    if not (has_text or "indices" in batch.schema.names):
        has_text, batch = None, batch.append_column("text", pa.nulls(len(batch), TEXT))
    n_rows, rows = len(batch), np.arange(len(batch))
    labelled = np.diff(arrays.list_offsets(batch.column("labels"))) > 0
    if not (unlabelled or labelled.all()):
        batch, rows = batch.filter(arrays.arrow(labelled)), rows[labelled]
    block, keys = tokeniser.count(batch)
    if len(batch) and "text" in batch.schema.names:
        block = replace(block, annotations=annotate(batch.column("text")))
    ids, labels = batch.column("id").cast(TEXT), batch.column("labels").cast(LABELS)
    hashes = _hashes(block, keys) if ids.null_count else None
    return _Counted(n_rows, rows, has_text, ids, labels, block, keys, hashes)


def count(
    batches: Iterable[Documents],
    total: int | None,
    tokeniser: Tokeniser,
    annotate: Annotate,
    runner: Runner,
    *,
    unlabelled: bool,
    rows_read: int,
    admit: Callable[[int, Runner], None],
    memory: Callable[[Size], int],
) -> Intake:
    """Tokenise batches on all threads, and merge their vocabularies in order.

    Unless ``unlabelled``, rows without a label are counted and left out. ``admit`` may refuse the
    number of documents so far, and ``memory`` gives the bytes that fitting them would take.
    """
    skipped, has_text = 0, None
    work = partial(_count_batch, tokeniser, annotate, unlabelled)
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, TEXT), pa.nulls(0, LABELS)], ["id", "labels"])
    counted = chain(runner.read(work, batches), [work(empty)])

    budget, size = Budget.of_runner(runner), Size(0, 0, 0)
    vocabulary, classes = Vocabulary(1 << 18), Vocabulary()
    parts: deque[Block] = deque()
    terms, ids, labels = [], [], []
    with progress("Reading documents", total) as advance:
        for n_rows, rows, is_text, some_ids, some_labels, block, keys, hashes in counted:
            if hashes is not None:
                some_ids = pc.coalesce(some_ids, _made_up_ids(rows_read + 1 + rows, hashes))
            has_text = has_text if is_text is None else is_text
            rows_read, skipped = rows_read + n_rows, skipped + n_rows - len(rows)
            advance(n_rows)
            known = vocabulary.size
            numbers = vocabulary.add(keys)
            classes.add(word_keys(arrays.utf8(some_labels.flatten())))
            size = replace(_grown(size, block, some_labels, vocabulary.size), classes=classes.size)
            size.check()
            admit(size.documents, runner)
            if not budget.allows(memory(size)):
                continue  # Read on without keeping, to say how much the whole would need.
            new = arrays.arrow(numbers >= known)
            terms.append(arrays.arrow_strings(*block.unknown).filter(new))
            kept = {"terms": numbers[block.terms], "counts": block.counts.copy()}
            parts.append(replace(block, **kept, unknown=Block.unknown))
            ids.append(some_ids)
            labels.append(some_labels)
    budget.require(memory(size), f"Training on {size.documents:,} such documents")
    joined = [pa.concat_arrays(columns) for columns in (terms, ids, labels)]
    block = blocks.join((parts.popleft() for _ in range(len(parts))), size.entries)
    return Intake(block, joined[0], joined[1], joined[2], has_text, rows_read, skipped)


def _grown(size: Size, block: Block, labels: pa.Array, n_terms: int) -> Size:
    links = size.links + int(np.diff(block.offsets) @ np.diff(arrays.list_offsets(labels)))
    return Size(size.documents + len(block), n_terms, size.entries + len(block.terms), links=links)


def _hashes(block: Block, keys: Array) -> pa.Array:
    """Eight hexadecimal digits of each document's terms."""
    sums = np.zeros(len(block.terms) + 1, np.uint64)
    np.cumsum(keys[block.terms], out=sums[1:])
    hashes = np.diff(sums[block.offsets])
    digits = HEX_DIGITS[(hashes[:, None] >> np.arange(32, 64, 4, dtype=np.uint64)) & np.uint64(15)]
    return arrays.arrow_strings(8 * np.arange(len(block) + 1), digits.ravel())


def _made_up_ids(rows: Array, hashes: pa.Array) -> pa.Array:
    """``auto-ROW-HASH``. No row number is used twice in a model's life, and the hash of the terms
    keeps an id from naming another document in a model that was trained again."""
    prefix, dash = arrays.strings(["auto", "-"])
    return pc.binary_join_element_wise(prefix, arrays.arrow(rows).cast(TEXT), hashes, dash)


def label_lists(owners: Array, labels: pa.Array, n: int) -> pa.Array:
    """The labels of n documents, without repeats, from each label and the document that has it."""
    encoded = labels.dictionary_encode()
    keys = np.unique((owners.astype(np.int64) << 32) | arrays.flat(encoded.indices, np.int32))
    offsets = arrays.offsets_of(np.bincount(keys >> 32, minlength=n))
    return arrays.arrow_lists(offsets, encoded.dictionary.take(arrays.arrow(keys & 0xFFFFFFFF)))


def number_classes(block: Block, labels: pa.Array, known: pa.Array) -> Block:
    """The block with each document's labels as ascending positions in ``known``."""
    offsets = arrays.list_offsets(labels)
    classes = arrays.flat(pc.index_in(labels.flatten(), known), np.int32)
    keys = np.sort((arrays.rows_of(offsets).astype(np.int64) << 32) | classes)
    return replace(block, class_offsets=offsets, classes=keys.astype(np.int32))


def document_columns(block: Block, numbers: Array, ids: pa.Array) -> dict[str, Any]:
    """The rows of ``stored_documents``."""
    return {
        "document_id": numbers,
        "id": ids,
        "length": block.lengths,
        "head": block.heads,
        "terms": arrays.arrow_lists(block.offsets, block.terms),
        "counts": arrays.arrow_lists(block.offsets, block.counts),
        "classes": arrays.arrow_lists(block.class_offsets, block.classes),
        **({} if block.annotations is None else {"annotations": block.annotations}),
    }


def store_characters(into: Store) -> None:
    """Give a new model its table of letters, which is found once in a process."""
    if not _characters:
        _characters.update(columns_of(into.query("corpus/characters")))
    into.insert("stored_characters", **_characters)


def store(corpus: Corpus, intake: Intake, taxonomy: Taxonomy) -> None:
    """Write documents, terms, classes, names and hierarchy into an empty model.

    The corpus keeps what was written, so that fitting need neither wait for it nor read it back.
    """
    if not intake.labelled.any():
        raise InputError(
            "No labelled document is left, and a model needs at least one. Nothing was changed."
        )
    if not len(intake.terms):
        raise InputError(
            "No document has a word or a feature, so there is nothing to learn from. "
            "Check the input, and name the column of text with --text-column."
        )
    named, names, parents, children, retired, replacements = (
        arrays.strings([pair[side] or "" for pair in pairs])
        for pairs in (taxonomy.names, taxonomy.edges, taxonomy.retired)
        for side in (0, 1)
    )
    labels = pc.unique(pa.concat_arrays([intake.labels.flatten(), named])).sort()
    corpus.size = replace(intake.size, classes=len(labels))
    corpus.size.check()
    corpus.store.make_room(corpus.size.in_duckdb)
    block = number_classes(intake.block, intake.labels, labels)
    corpus.documents, corpus.ids = block, intake.ids.cast(pa.string())
    corpus.terms, corpus.labels = intake.terms.cast(pa.string()), labels.cast(pa.string())
    corpus.term_documents = blocks.frequencies(block.terms, len(intake.terms)).astype(np.int32)
    corpus.class_sizes = blocks.frequencies(block.classes, len(labels)).astype(np.int32)

    into = corpus.store
    into.insert_later(
        "stored_documents", **document_columns(block, np.arange(len(block)), intake.ids)
    )
    into.insert_later(
        "stored_terms",
        term_id=np.arange(len(intake.terms)),
        term=intake.terms,
        n_documents=corpus.term_documents,
    )
    into.insert(
        "stored_classes",
        class_id=np.arange(len(labels)),
        label=labels,
        n_documents=corpus.class_sizes,
    )
    into.insert("stored_names", position=np.arange(len(names)), label=named, name=names)
    into.insert(
        "stored_hierarchy",
        position=np.arange(len(parents)),
        parent=parents,
        child=children,
        implied=np.array([child in taxonomy.implied for _, child in taxonomy.edges], bool),
    )
    into.execute(
        "INSERT INTO stored_retired SELECT label, nullif(replacement, '') FROM retired",
        retired=pa.Table.from_arrays([retired, replacements], ["label", "replacement"]),
    )
    into.set_facts(
        input="text" if intake.has_text else "features",
        documents=len(block),
        entries=len(block.terms),
        links=block.n_links,
        labelled_documents=int(intake.labelled.sum()),
        rows_read=intake.rows_read,
    )

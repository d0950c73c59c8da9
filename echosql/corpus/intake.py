"""Counts a stream of documents, and holds them until they are stored."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.reader import Corpus
from echosql.corpus.tokens import Tokeniser, Vocabulary, word_keys
from echosql.formats.cells import TEXT, truths
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.budget import Budget, Size
from echosql.runtime.runner import Runner
from echosql.types import Array, Block, Documents

LABELS = pa.large_list(TEXT)
HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

MARKS = np.dtype([(name, bool) for name in ("no_id", "reviewed", "learned", "picked", "random")])
"""What is known of where a document came from. ``stored_documents`` keeps the last three."""
CORRECTIONS = pa.schema(
    {
        "id": TEXT,
        "time": pa.timestamp("us"),
        "old_labels": LABELS,
        "new_labels": LABELS,
        "confidence": pa.float32(),
        "new_score": pa.float32(),
        "was": TEXT,
    }
)
"""The columns of ``stored_corrections``."""


def no_corrections() -> pa.Table:
    return pa.Table.from_batches([], CORRECTIONS)


@dataclass(frozen=True)
class Intake:
    """Counted documents that stand apart from any model: with their labels and terms spelled."""

    block: Block
    """With text, fields and vectors, but without classes."""
    terms: pa.Array
    """The spellings of the block's terms, among which some may be unused."""
    ids: pa.Array
    labels: pa.Array
    """``LABELS``"""
    marks: Array
    """``MARKS``"""
    has_text: bool | None
    """None where the rows have neither text nor features, as corrections may."""
    rows_read: int = 0
    """Rows that the model has ever read, these included."""
    skipped: int = 0
    """Unlabelled rows that were left out."""
    corrections: pa.Table = field(default_factory=no_corrections)
    """Oldest first. Those whose ids are not among the documents are never stored."""

    def __len__(self) -> int:
        return len(self.block)

    @property
    def labelled(self) -> Array:
        """Whether each document has a label."""
        return np.diff(arrays.list_offsets(self.labels)) > 0

    @property
    def size(self) -> Size:
        return _grown(Size(0, 0, 0), self.block, self.labels, len(self.terms))

    @property
    def fingerprints(self) -> Array:
        """uint64: a hash of each document's terms with their counts, in whatever order."""
        values = word_keys(arrays.utf8(self.terms))[self.block.terms]
        values = (values ^ self.block.counts.view(np.uint32)) * MULTIPLIER
        return _sums(values ^ (values >> np.uint64(29)), self.block.offsets)

    def select(self, rows: Array) -> Intake:
        """Only these documents, in this order."""
        chosen = arrays.arrow(rows)
        return replace(
            self,
            block=blocks.take(self.block, rows),
            ids=self.ids.take(chosen),
            labels=self.labels.take(chosen),
            marks=self.marks[rows],
        )

    def followed_by(self, other: Intake) -> Intake:
        """These documents, then others whose terms begin with these. All else is the others'."""
        n_terms = len(self.block.terms) + len(other.block.terms)
        return replace(
            other,
            block=blocks.join([self.block, other.block], n_terms),
            ids=pa.concat_arrays([self.ids, other.ids]),
            labels=pa.concat_arrays([self.labels, other.labels]),
            marks=np.concatenate([self.marks, other.marks]),
        )


def recall(corpus: Corpus, rows: Array | None = None) -> Intake:
    """All the stored documents, or some, as if they had just been read. With every correction."""
    block = corpus.documents if rows is None else corpus.take(rows)
    labels = corpus.labels.cast(TEXT).take(arrays.arrow(block.classes))
    columns = [corpus.ids, corpus.column("learned"), corpus.random]
    ids, learned, random = (it if rows is None else it.take(arrays.arrow(rows)) for it in columns)
    return Intake(
        replace(block, **corpus.contents(rows)),
        corpus.terms.cast(TEXT),
        ids.cast(TEXT),
        arrays.arrow_lists(block.class_offsets, labels),
        _marks(len(block), learned=learned, picked=random.is_valid(), random=random),
        corpus.has_text,
        corpus.store.count("rows_read"),
        corrections=corpus.corrections.select(CORRECTIONS.names).cast(CORRECTIONS),
    )


def _marks(n: int, **columns: pa.Array) -> Array:
    marks = np.zeros(n, MARKS)
    for name, column in columns.items():
        marks[name] = truths(column)
    return marks


class _Counted(NamedTuple):
    """One batch, counted without knowing of any other."""

    n_rows: int
    rows: Array
    """The places in the batch of the documents kept."""
    has_text: bool | None
    ids: pa.Array
    labels: pa.Array
    marks: Array
    block: Block
    keys: Array
    """The hashes of the block's words."""


def _count_batch(tokeniser: Tokeniser, unlabelled: bool, batch: Documents) -> _Counted:
    names, n_rows, rows = batch.schema.names, len(batch), np.arange(len(batch))
    labelled = np.diff(arrays.list_offsets(batch.column("labels"))) > 0
    if not (unlabelled or labelled.all()):
        batch, rows = batch.filter(arrays.arrow(labelled)), rows[labelled]
    block, keys = tokeniser.count(batch)
    block = replace(block, tokens=None, **blocks.contents(batch))
    ids, labels = batch.column("id").cast(TEXT), batch.column("labels").cast(LABELS)
    given = {name: batch.column(name) for name in ("reviewed", "random") if name in names}
    if "random" in given:
        given["picked"] = given["random"].is_valid()
    marks = _marks(len(batch), no_id=ids.is_null(), **given)
    has_text = "text" in names if "text" in names or "indices" in names else None
    return _Counted(n_rows, rows, has_text, ids, labels, marks, block, keys)


def count(
    batches: Iterable[Documents],
    total: int | None,
    tokeniser: Tokeniser,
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
    skipped, has_text, contents = 0, None, 0
    work = partial(_count_batch, tokeniser, unlabelled)
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, TEXT), pa.nulls(0, LABELS)], ["id", "labels"])

    budget, size = Budget.of_runner(runner), Size(0, 0, 0)
    vocabulary, classes = Vocabulary(1 << 18), Vocabulary()
    parts: deque[Block] = deque()
    terms, ids, labels, marks = [], [], [], []
    with progress("Reading documents", total) as advance:
        for batch in chain(runner.read(work, batches), [work(empty)]):
            block, first_row = batch.block, rows_read + 1
            has_text = has_text if batch.has_text is None else batch.has_text
            rows_read, skipped = rows_read + batch.n_rows, skipped + batch.n_rows - len(block)
            advance(batch.n_rows)
            known = vocabulary.size
            numbers = vocabulary.add(batch.keys)
            classes.add(word_keys(arrays.utf8(batch.labels.flatten())))
            size = replace(_grown(size, block, batch.labels, vocabulary.size), classes=classes.size)
            size.check()
            admit(size.documents, runner)
            contents += blocks.content_bytes(block)
            if not budget.allows(peak(size, contents, memory, copied=False)):
                continue  # Read on without keeping, to say how much the whole would need.
            terms.append(
                arrays.arrow_strings(*block.unknown).filter(arrays.arrow(numbers >= known))
            )
            block = replace(block, terms=numbers[block.terms], counts=block.counts.copy())
            parts.append(replace(block, unknown=Block.unknown))
            ids.append(_with_made_up_ids(batch, first_row))
            labels.append(batch.labels)
            marks.append(batch.marks)
    job = f"Training on {size.documents:,} such documents"
    budget.require(peak(size, contents, memory, copied=False), job)
    if budget.memory is not None and len(pa.concat_arrays(ids).unique()) < size.documents:
        budget.require(peak(size, contents, memory, copied=True), job)  # To merge repeated ids.
    block = blocks.join((parts.popleft() for _ in range(len(parts))), size.entries)
    columns = pa.concat_arrays(terms), pa.concat_arrays(ids), pa.concat_arrays(labels)
    return Intake(block, *columns, np.concatenate(marks), has_text, rows_read, skipped)


def peak(size: Size, contents: int, fitting: Callable[[Size], int], copied: bool) -> int:
    """Bytes needed to store and then fit documents whose text, fields and vectors take so many.

    Those are let go before the fitting, so the two needs do not add up. Documents are
    ``copied`` where some are first selected from the others.
    """
    held = 2 * contents + 16 * size.entries if copied else contents + 12 * size.entries
    return max(fitting(size), held + 200 * size.documents)


def _grown(size: Size, block: Block, labels: pa.Array, n_terms: int) -> Size:
    links = size.links + int(np.diff(block.offsets) @ np.diff(arrays.list_offsets(labels)))
    return Size(size.documents + len(block), n_terms, size.entries + len(block.terms), links=links)


def _sums(values: Array, offsets: Array) -> Array:
    """The sum of each list of hashes, modulo 2**64."""
    sums = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values, out=sums[1:])
    return np.diff(sums[offsets])


def _with_made_up_ids(batch: _Counted, first_row: int) -> pa.Array:
    """``auto-ROW-HASH`` where there is no id. No row number is used twice in a model's life.

    The hash, of the terms, keeps an id from naming another document in a model trained again.
    """
    if not batch.ids.null_count:
        return batch.ids
    hashes = _sums(batch.keys[batch.block.terms], batch.block.offsets)
    digits = HEX_DIGITS[(hashes[:, None] >> np.arange(32, 64, 4, dtype=np.uint64)) & np.uint64(15)]
    spelled = arrays.arrow_strings(8 * np.arange(len(hashes) + 1), digits.ravel())
    prefix, dash = arrays.strings(["auto", "-"])
    rows = arrays.arrow(first_row + batch.rows).cast(TEXT)
    return pc.coalesce(batch.ids, pc.binary_join_element_wise(prefix, rows, spelled, dash))


def label_column(lists: Sequence[Iterable[str]]) -> pa.Array:
    """Python collections of labels as ``LABELS``, each sorted."""
    ordered = [sorted(labels) for labels in lists]
    offsets = arrays.offsets_of(np.fromiter(map(len, ordered), np.int64, len(ordered)))
    return arrays.arrow_lists(offsets, arrays.strings([*labels for labels in ordered]))


def places(values: pa.Array, among: pa.Array) -> Array:
    """int32: where each value stands among others, which are distinct; -1 if it does not."""
    # Hashing the few and scanning the many is quicker than the reverse.
    distinct = values.cast(among.type).dictionary_encode()
    found = pc.index_in(among, distinct.dictionary)
    result = np.full(len(distinct.dictionary), -1, np.int32)
    result[arrays.flat(found.drop_null(), np.int32)] = np.flatnonzero(truths(found.is_valid()))
    return result[arrays.flat(distinct.indices, np.int32)]

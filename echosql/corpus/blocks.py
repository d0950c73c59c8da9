"""Cuts and joins blocks of documents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from echosql.kernels.postings import copy_lists, tally
from echosql.runtime import arrays
from echosql.types import FIELDS, VECTOR, Array, Block, Documents

ARROW_COLUMNS = frozendict(
    texts=pa.large_string(),
    fields=FIELDS,
    vectors=VECTOR,
)
"""The fields of a block that are Arrow arrays, with their types."""
CONTENTS = frozendict(text="texts", fields="fields", vector="vectors")
"""Columns of a batch and of ``stored_contents``, with the fields of a block that hold them."""


def take_lists(rows: Array, offsets: Array, *columns: Array) -> tuple[Array, ...]:
    """Some lists of 32-bit values, end to end: their offsets, then each column."""
    rows = rows.astype(np.int64, copy=False)
    taken = arrays.offsets_of(offsets[rows + 1] - offsets[rows])
    copies = [np.empty(taken[-1], column.dtype) for column in columns]
    for column, copy in zip(columns, copies, strict=True):
        copy_lists(offsets, rows, column.view(np.int32), copy.view(np.int32))
    return taken, *copies


def contents(batch: Documents) -> dict[str, Any]:
    """The fields of a block that hold a batch's text, fields, vectors and weights."""
    names = batch.schema.names
    found = {field: batch.column(name) for name, field in CONTENTS.items() if name in names}
    if "weight" in names:
        found["weights"] = filled_weights(batch.column("weight"))
    return found


def filled_weights(column: arrays.Column) -> Array:
    """A column of weights as float32, with 1 for null."""
    one = arrays.arrow(np.ones(1, np.float32))[0]
    return arrays.flat(column.cast(pa.float32()).fill_null(one), np.float32)


def _arrow_columns(block: Block) -> dict[str, pa.Array]:
    return {name: column for name in ARROW_COLUMNS if (column := vars(block)[name]) is not None}


def take(block: Block, rows: Array) -> Block:
    """Some of the documents, in the order given."""
    offsets, terms, counts = take_lists(rows, block.offsets, block.terms, block.counts)
    class_offsets, classes = take_lists(rows, block.class_offsets, block.classes)
    tokens = take_lists(rows, *block.tokens) if block.tokens else ()
    return Block(
        offsets,
        terms,
        counts,
        block.lengths[rows],
        block.heads[rows],
        class_offsets,
        classes,
        block.unknown,
        weights=None if block.weights is None else block.weights[rows],
        tokens=(tokens[0], tokens[1]) if tokens else None,
        **{
            name: arrays.whole(column.take(arrays.arrow(rows)))
            for name, column in _arrow_columns(block).items()
        },
    )


def cut(block: Block, start: int, stop: int) -> Block:
    """A run of the documents, without copying their terms."""

    def run(offsets: Array, values: Array) -> tuple[Array, Array]:
        kept = offsets[start : stop + 1]
        return kept - kept[0], values[kept[0] : kept[-1]]

    return Block(
        *run(block.offsets, block.terms),
        run(block.offsets, block.counts)[1],
        block.lengths[start:stop],
        block.heads[start:stop],
        *run(block.class_offsets, block.classes),
        block.unknown,
        weights=None if block.weights is None else block.weights[start:stop],
        tokens=block.tokens and run(*block.tokens),
        **{name: column[start:stop] for name, column in _arrow_columns(block).items()},
    )


def pieces(parts: Iterable[Block], size: int) -> Iterator[Block]:
    """The documents of some blocks, at most so many at a time."""
    for part in parts:
        for start in range(0, len(part), size):
            yield cut(part, start, min(start + size, len(part)))


def join(given: Iterable[Block], n_terms: int) -> Block:
    """Blocks that share their numbering and have at most ``n_terms`` in all, end to end.

    Each one's terms are let go as it comes. The Arrow columns become chunked, and are not copied;
    a block that lacks one has nulls in it.
    """
    terms, counts, parts, n = np.empty(n_terms, np.int32), np.empty(n_terms, np.float32), [], 0
    for part in given:
        span = slice(n, n := n + len(part.terms))
        terms[span], counts[span] = part.terms, part.counts
        parts.append(replace(part, terms=terms[span], counts=counts[span]))
    weighted = any(part.weights is not None for part in parts)
    tokens = [part.tokens for part in parts if part.tokens]
    return Block(
        _joined_offsets([part.offsets for part in parts]),
        terms[:n],
        counts[:n],
        np.concatenate([part.lengths for part in parts]),
        np.concatenate([part.heads for part in parts]),
        _joined_offsets([part.class_offsets for part in parts]),
        np.concatenate([part.classes for part in parts]),
        weights=np.concatenate([weights_of(part) for part in parts]) if weighted else None,
        tokens=(_joined_offsets([at for at, _ in tokens]), np.concatenate([t for _, t in tokens]))
        if len(tokens) == len(parts)
        else None,
        texts=_joined_column(parts, "texts"),
        fields=_joined_column(parts, "fields"),
        vectors=_joined_column(parts, "vectors"),
    )


def _joined_offsets(offsets: Iterable[Array]) -> Array:
    return arrays.offsets_of(np.concatenate([np.diff(some) for some in offsets]))


def _joined_column(parts: Sequence[Block], name: str) -> pa.ChunkedArray | None:
    if not any(name in _arrow_columns(part) for part in parts):
        return None
    columns = [column_of(part, name) for part in parts]
    chunks = [it.chunks if isinstance(it, pa.ChunkedArray) else [it] for it in columns]
    return pa.chunked_array([*it for it in chunks], ARROW_COLUMNS[name])


def column_of(block: Block, name: str) -> arrays.Column:
    """One of a block's ``ARROW_COLUMNS``; all null if it lacks that."""
    column, kind = vars(block)[name], ARROW_COLUMNS[name]
    return pa.nulls(len(block), kind) if column is None else column.cast(kind)


def weights_of(block: Block) -> Array:
    """Each document's weight, as float32."""
    return np.ones(len(block), np.float32) if block.weights is None else block.weights


def content_bytes(block: Block) -> int:
    """The memory that a block's ``ARROW_COLUMNS`` take."""
    return sum(column.nbytes for column in _arrow_columns(block).values())


def frequencies(numbers: Array, n: int) -> Array:
    """How often each of n terms or classes occurs. ``bincount`` would first copy them all."""
    counts = np.zeros(n, np.int64)
    tally(numbers.astype(np.int32, copy=False), counts)
    return counts

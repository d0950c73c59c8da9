"""Cuts and joins blocks of documents."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from echosql.kernels.postings import copy_lists
from echosql.runtime import arrays
from echosql.types import Array, Block


def take_lists(rows: Array, offsets: Array, *columns: Array) -> tuple[Array, ...]:
    """Some lists of 32-bit values, end to end: their offsets, then each column."""
    rows = rows.astype(np.int64, copy=False)
    taken = arrays.offsets_of(offsets[rows + 1] - offsets[rows])
    copies = [np.empty(taken[-1], column.dtype) for column in columns]
    for column, copy in zip(columns, copies, strict=True):
        copy_lists(offsets, rows, column.view(np.int32), copy.view(np.int32))
    return taken, *copies


def take(block: Block, rows: Array) -> Block:
    """Some of the documents, in the order given."""
    offsets, terms, counts = take_lists(rows, block.offsets, block.terms, block.counts)
    class_offsets, classes = take_lists(rows, block.class_offsets, block.classes)
    annotations = block.annotations
    return Block(
        offsets,
        terms,
        counts,
        block.lengths[rows],
        block.heads[rows],
        class_offsets,
        classes,
        block.unknown,
        None if annotations is None else annotations.take(arrays.arrow(rows)),
    )


def cut(block: Block, start: int, stop: int) -> Block:
    """A run of the documents, without copying their terms."""
    offsets, class_offsets = block.offsets[start : stop + 1], block.class_offsets[start : stop + 1]
    return Block(
        offsets - offsets[0],
        block.terms[offsets[0] : offsets[-1]],
        block.counts[offsets[0] : offsets[-1]],
        block.lengths[start:stop],
        block.heads[start:stop],
        class_offsets - class_offsets[0],
        block.classes[class_offsets[0] : class_offsets[-1]],
        block.unknown,
        None if block.annotations is None else block.annotations[start:stop],
    )


def pieces(parts: Iterable[Block], size: int) -> Iterator[Block]:
    """The documents of some blocks, at most so many at a time."""
    for part in parts:
        for start in range(0, len(part), size):
            yield cut(part, start, min(start + size, len(part)))


def join(given: Iterable[Block], n_terms: int) -> Block:
    """Blocks that share their numbering and have at most ``n_terms`` in all, end to end.

    Each is let go as it comes.
    """
    terms, counts, parts, n = np.empty(n_terms, np.int32), np.empty(n_terms, np.float32), [], 0
    for part in given:
        span = slice(n, n := n + len(part.terms))
        terms[span], counts[span] = part.terms, part.counts
        parts.append(replace(part, terms=terms[span], counts=counts[span]))
    annotations = [part.annotations for part in parts if len(part)]
    annotated = annotations and all(some is not None for some in annotations)
    return Block(
        arrays.offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        terms[:n],
        counts[:n],
        np.concatenate([part.lengths for part in parts]),
        np.concatenate([part.heads for part in parts]),
        arrays.offsets_of(np.concatenate([np.diff(part.class_offsets) for part in parts])),
        np.concatenate([part.classes for part in parts]),
        annotations=pa.concat_arrays(annotations) if annotated else None,
    )


def frequencies(numbers: Array, n: int) -> Array:
    """How often each of n terms or classes occurs. ``bincount`` would first copy them all."""
    counts = np.zeros(n, np.int64)
    np.add.at(counts, numbers, 1)
    return counts

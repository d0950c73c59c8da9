"""Cuts and joins blocks of documents."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from echosql.runtime import arrays
from echosql.types import Array, Block


def take(block: Block, rows: Array) -> Block:
    """Some of the documents, in the order given."""
    offsets, terms = arrays.gather(block.offsets, rows)
    class_offsets, classes = arrays.gather(block.class_offsets, rows)
    annotations = block.annotations
    return Block(
        offsets,
        block.terms[terms],
        block.counts[terms],
        block.lengths[rows],
        block.heads[rows],
        class_offsets,
        block.classes[classes],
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


def join(parts: Sequence[Block]) -> Block:
    """Blocks that share their numbering of terms and classes, end to end."""
    annotations = [part.annotations for part in parts if len(part)]
    annotated = annotations and all(some is not None for some in annotations)
    return Block(
        arrays.offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        np.concatenate([part.terms for part in parts]),
        np.concatenate([part.counts for part in parts]),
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

"""The one passage between Arrow and the flat arrays that kernels take.

It goes by buffers, since ``pa.array`` and ``to_numpy`` import pandas where it is installed.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
lazy from numpy.typing import DTypeLike

from echosql.errors import damaged
from echosql.types import Array

type Column = pa.Array | pa.ChunkedArray


def _view(buffer: pa.Buffer | None, dtype: DTypeLike, start: int, count: int) -> Array:
    """A buffer as an array marked writable, for numba compiles read-only arrays separately."""
    if buffer is None or count == 0:
        return np.zeros(count, dtype)
    memory: Any = (ctypes.c_char * buffer.size).from_address(buffer.address)
    memory.owner = buffer
    return np.frombuffer(memory, dtype, count, start * np.dtype(dtype).itemsize)


def whole(column: Column) -> pa.Array:
    """A column as one array."""
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def flat(column: Column, dtype: DTypeLike) -> Array:
    """Numbers as an array, which must not be written to. No copy where type and layout allow."""
    if column.null_count:
        raise damaged("a table lacks values")
    kind = pa.uint8() if dtype is bool else pa.from_numpy_dtype(dtype)
    array = whole(column if column.type == kind else column.cast(kind, safe=False))
    return _view(array.buffers()[1], dtype, array.offset, len(array))


def _offsets(array: pa.Array) -> Array:
    large = pa.types.is_large_list(array.type) or pa.types.is_large_string(array.type)
    if not len(array):
        return np.zeros(1, np.int64)
    found = _view(array.buffers()[1], np.int64 if large else np.int32, array.offset, len(array) + 1)
    return found.astype(np.int64)


def lists(column: Column, dtype: DTypeLike) -> tuple[Array, Array]:
    """Lists of numbers as offsets from 0 and values."""
    array = whole(column)
    offsets = _offsets(array)
    values = array.values.slice(offsets[0], offsets[-1] - offsets[0])
    return offsets - offsets[0], flat(values, dtype)


def list_offsets(column: Column) -> Array:
    """The offsets of lists of any type, from 0."""
    offsets = _offsets(whole(column))
    offsets -= offsets[0]
    return offsets


def utf8(column: Column) -> tuple[Array, Array]:
    """Strings as offsets from 0 and bytes. A null counts as empty."""
    array = whole(column)
    if array.null_count:
        array = array.cast(pa.large_string()).fill_null(strings([""])[0])
    offsets = _offsets(array)
    data = _view(array.buffers()[2], np.uint8, int(offsets[0]), int(offsets[-1] - offsets[0]))
    return offsets - offsets[0], data


def arrow(values: Array) -> pa.Array:
    """Numbers or truth values as an Arrow array."""
    if values.dtype == bool:
        bits = np.packbits(values, bitorder="little")
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def arrow_lists(offsets: Array, values: Array | pa.Array) -> pa.Array:
    """The reverse of ``lists``."""
    child = values if isinstance(values, pa.Array) else arrow(values)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64))]
    return pa.Array.from_buffers(
        pa.large_list(child.type), len(offsets) - 1, buffers, children=[child]
    )


def arrow_strings(offsets: Array, data: Array) -> pa.Array:
    """The reverse of ``utf8``."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def strings(texts: Sequence[str]) -> pa.Array:
    """Python strings as an Arrow array."""
    encoded = [text.encode() for text in texts]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return arrow_strings(offsets_of(sizes), np.frombuffer(b"".join(encoded), np.uint8))


def offsets_of(sizes: Array) -> Array:
    """The offsets of lists of these sizes."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def sums(values: Array, offsets: Array) -> Array:
    """int64: the sum of each list of integers."""
    totals, filled = np.zeros(len(offsets) - 1, np.int64), offsets[:-1] < offsets[1:]
    totals[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=np.int64)
    return totals


def rows_of(offsets: Array) -> Array:
    """For each value, the number of its list."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def gather(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The offsets of some lists put end to end, and the positions of their values."""
    sizes = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(sizes)
    return taken, np.repeat(offsets[rows] - taken[:-1], sizes) + np.arange(taken[-1])


def within(values: Array, limit: int, what: str) -> Array:
    """Numbers read from a model, once sure that a kernel may index ``limit`` items by them."""
    if values.size and not (values.min() >= 0 and values.max() < limit):
        raise damaged(f"{what} are out of range")
    return values

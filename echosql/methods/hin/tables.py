"""Sparse matrices: building them, and checking those read from a model's tables."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from echosql.corpus import blocks
from echosql.errors import damaged
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array


def require(sound: object, what: str) -> None:
    """Refuse a model unless something that training guarantees is true of it."""
    if not sound:
        raise damaged(f"{what} are not as written")


def numbered(store: Store, table: str, key: str, columns: str = "*") -> pa.Table:
    """As ``Store.numbered``, for a table in which no text is null."""
    rows = store.numbered(table, key, columns)
    blanks = any(column.null_count for column in rows.columns if column.type == pa.string())
    require(not blanks, f"the rows of {table}")
    return rows


def finite(column: arrays.Column, dtype: type[np.generic] = np.float64) -> Array:
    """A column as an array. A NaN or an infinity in it means that the model is damaged."""
    values = arrays.flat(column, dtype)
    require(np.isfinite(values).all(), "its weights")
    return values


def read_sparse(indices: arrays.Column, values: arrays.Column | None, width: int) -> csr_array:
    """A matrix from each row's columns and values; without values, they are 1."""
    offsets, columns = arrays.lists(indices, np.int32)
    arrays.within(columns, width, "the network's nodes")
    data = np.ones(len(columns))
    if values is not None:
        require(np.array_equal(arrays.list_offsets(values), offsets), "its lists")
        data = finite(arrays.whole(values).flatten())
    return sparse(offsets, columns.copy(), data.copy(), width)


def read_dense(column: arrays.Column, width: int, dtype: type[np.generic] = np.float64) -> Array:
    """A matrix from a list for each row."""
    require((np.diff(arrays.list_offsets(column)) == width).all(), "its lists")
    return finite(arrays.whole(column).flatten(), dtype).reshape(len(column), width)


def dense_lists(matrix: Array) -> pa.Array:
    """The reverse of ``read_dense``."""
    return arrays.arrow_lists(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())


def sparse(offsets: Array, columns: Array, values: Array, width: int) -> csr_array:
    """A matrix from Arrow's list layout, with 32-bit indices where they fit."""
    kind = np.int32 if offsets[-1] < 2**31 else np.int64
    parts = (values, columns.astype(kind, copy=False), offsets.astype(kind, copy=False))
    return csr_array(parts, shape=(len(offsets) - 1, width))


def parts(matrix: csr_array) -> tuple[Array, Array, Array]:
    """A matrix as kernels take it: int64 offsets, int32 columns, and values."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data


def with_values(matrix: csr_array, values: Array) -> csr_array:
    """A matrix with the same entries and other values."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def scale_columns(matrix: csr_array, scales: Array) -> csr_array:
    """A matrix with each column multiplied."""
    return with_values(matrix, matrix.data * scales[matrix.indices])


def entries(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> csr_array:
    """A matrix from its entries, in any order. Repeats add up."""
    return csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def pair_keys(first: Array, second: Array) -> Array:
    """One int64 for each pair of numbers, which sorts as the pairs do."""
    keys: Array = (first.astype(np.int64) << 32) | second
    return keys


def frequencies(matrix: csr_array) -> Array:
    """How many rows have each column."""
    return blocks.frequencies(matrix.indices, matrix.shape[1])


def inverse(values: Array) -> Array:
    """1 / values, and 0 where they are not positive."""
    inverses: Array = np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
    return inverses

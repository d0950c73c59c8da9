"""Writes the ranked method's tables, and checks what is read from them."""

from typing import Any

import numpy as np
import pyarrow as pa

from echosql.errors import damaged
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

GREATEST = 1e12
"""Past any fitted value of a matrix, and short of one whose square would overflow."""


def replace(store: Store, table: str, **columns: Any) -> None:
    """Put rows in place of all that a table has, while other work goes on."""
    store.execute(f"DELETE FROM {table}")
    store.insert_later(table, **columns)


def replace_classes(store: Store, table: str, classes: Array, **columns: Any) -> None:
    """As ``replace``, for the rows of some classes."""
    store.execute(f"DELETE FROM {table} WHERE class_id IN $some", some=classes.tolist())
    store.insert_later(table, class_id=classes, **columns)


def numbered(store: Store, table: str, key: str, n: int) -> pa.Table:
    """A table whose key counts from 0 to n - 1."""
    rows = store.numbered(table, key)
    if len(rows) != n:
        raise damaged(f"{table} has gaps")
    return rows


def matrix(rows: pa.Table, name: str, width: int | None = None) -> Array:
    """A column of lists that are all as long."""
    offsets, values = arrays.lists(rows[name], np.float32)
    width = width or int(offsets[-1]) // len(rows)
    if not (width and len(rows) and (np.diff(offsets) == width).all()):
        raise damaged(f"its {name} are not whole")
    if not (values.min() > -GREATEST and values.max() < GREATEST):
        raise damaged(f"its {name} are out of range")
    return values.reshape(-1, width)


def weighted_lists(rows: pa.Table, keys: str, weights: str, limit: int) -> tuple[Array, ...]:
    """Two columns of lists that run side by side, as offsets, keys and weights."""
    offsets, numbers = arrays.lists(rows[keys], np.int32)
    weight_offsets, values = arrays.lists(rows[weights], np.float32)
    if not (np.array_equal(offsets, weight_offsets) and np.isfinite(values).all()):
        raise damaged(f"its {keys} and {weights} do not match")
    return offsets, arrays.within(numbers, limit, f"its {keys}"), values

"""Stores what a part of the method has fitted, as named constants and arrays, and checks it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from echosql.errors import damaged
from echosql.runtime import arrays
from echosql.store.steps import Store, columns_of
from echosql.types import Array

type Arrays = Mapping[str, Array]
"""Vectors or matrices of numbers, by name."""

BYTES_A_ROW = 4000
"""Longer values leave DuckDB's own blocks, and are slower to write and read."""
TYPES = ("bool", "int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64")
GREATEST = 1e18
"""Past any fitted value, and short of one whose square would overflow in single precision."""


def write_constants(store: Store, owners: Mapping[str, Mapping[str, float]]) -> None:
    """Record the numbers that give each owner's arrays and columns their meaning."""
    rows = [(owner, *item) for owner, own in owners.items() for item in own.items()]
    store.insert(
        "stored_constants",
        owner=arrays.strings([owner for owner, _, _ in rows]),
        name=arrays.strings([name for _, name, _ in rows]),
        value=np.array([value for _, _, value in rows], np.float64),
    )


def read_constants(store: Store) -> dict[str, dict[str, float]]:
    """Each owner's constants."""
    found: dict[str, dict[str, float]] = {}
    for row in store.select("FROM stored_constants").to_pylist():
        if row["value"] is None or not abs(row["value"]) < GREATEST:
            raise damaged("a constant is not a number")
        found.setdefault(row["owner"], {})[row["name"]] = row["value"]
    return found


def write_arrays(store: Store, owner: str, named: Arrays) -> None:
    """Store an owner's arrays in place of any of the same names, while other work goes on."""
    if not named:
        return
    store.run("echo/drop_arrays", owner=owner, names=list(named))
    tables = []
    for name, values in named.items():
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        cuts = np.append(np.arange(0, max(len(data), 1), BYTES_A_ROW), len(data))
        same = arrays.arrow(np.zeros(len(cuts) - 1, np.int32))
        texts = {"owner": owner, "name": name, "type": values.dtype.name}
        columns = {key: arrays.strings([text]).take(same) for key, text in texts.items()}
        columns["part"] = arrays.arrow(np.arange(len(same)))
        columns["bytes"] = arrays.arrow_strings(cuts, data).view(pa.large_binary())
        tables.append(pa.Table.from_arrays(list(columns.values()), list(columns)))
    rows = pa.concat_tables(tables)
    store.insert_later("stored_arrays", **columns_of(rows))


def copy(source: Store, target: Store, owners: list[str]) -> None:
    """Give another model the constants and arrays of some owners."""
    for table in ("stored_constants", "stored_arrays"):
        rows = source.select(f"FROM {table} WHERE owner IN $owners", owners=owners)
        target.insert(table, **columns_of(rows))


@dataclass(frozen=True)
class Saved:
    """One owner's stored arrays. The file may be anyone's, so each is checked as it is read."""

    store: Store
    owner: str

    def array(
        self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (-1,), below: int | None = None
    ) -> Array:
        """An array of finite numbers in this type and shape, which must not be written to.

        One side of the shape may be -1, for any length. With ``below``, every value is a valid
        index into so many items.
        """
        rows = self.store.query("echo/array", owner=self.owner, name=name)
        parts, kinds = arrays.flat(rows["part"], np.int32), rows["type"][:1].to_pylist()
        what = f"the {name} of its {self.owner}"
        if not (kinds and kinds[0] in TYPES and np.array_equal(parts, np.arange(len(parts)))):
            raise damaged(f"{what} are missing")
        data = arrays.utf8(
            arrays.whole(rows["bytes"]).cast(pa.large_binary()).view(pa.large_string())
        )
        try:
            values = data[1].view(kinds[0]).astype(dtype, copy=False)
            values = values.reshape(shape if values.size else [max(side, 0) for side in shape])
        except ValueError:
            raise damaged(f"{what} are not whole") from None
        extremes = (values.min(), values.max()) if values.size and "float" in kinds[0] else ()
        if not all(math.isfinite(value) and abs(value) < GREATEST for value in extremes):
            raise damaged(f"{what} are out of range")
        return values if below is None else arrays.within(values, below, what)

    def offsets(self, name: str, total: int, most_lists: int) -> Array:
        """The offsets of ``most_lists`` lists of ``total`` values. Those not stored are empty."""
        offsets = self.array(name, np.int64)
        ordered = len(offsets) and offsets[0] == 0 and (np.diff(offsets) >= 0).all()
        if not (ordered and offsets[-1] == total and len(offsets) <= most_lists + 1):
            raise damaged(f"the {name} of its {self.owner} are out of order")
        return np.pad(offsets, (0, most_lists + 1 - len(offsets)), "edge")

    def by_class(
        self, name: str, n_classes: int, width: int | None = None, fill: float = 0.0
    ) -> Array:
        """A float32 value, or a row of them, for each class; ``fill`` for those added since."""
        stored = self.array(name, np.float32, (-1,) if width is None else (-1, width))
        if len(stored) > n_classes:
            raise damaged(f"its {self.owner} has too many classes")
        if len(stored) == n_classes:
            return stored
        added = np.full((n_classes - len(stored), *stored.shape[1:]), fill, np.float32)
        return np.concatenate([stored, added])

"""Sums, stores, changes and reads the connections, a few classes at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import Corpus
from echosql.corpus.blocks import take_lists
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, as_table, columns_of
from echosql.types import Array, Block, Change

ROWS_AT_ONCE = 200_000
"""Classes are summed a few at a time, so that DuckDB's hash table stays in the cache."""
ROWS_MOVED = 2_000_000
"""About so many rows pass to or from the store at once."""


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """Connecting costs more than summing a small corpus. A forked process makes its own."""
    return duckdb.connect(config={"threads": 1, "python_enable_replacements": False})


def summed(documents: Block, membership: Array, runner: Runner) -> Iterator[pa.Table]:
    """The rows of ``stored_connections``, in at least one part, by ascending class."""
    order = np.argsort(documents.classes, kind="stable")
    classes, members = documents.classes[order], arrays.rows_of(documents.class_offsets)[order]
    sizes = np.diff(documents.offsets)[members]
    class_starts = np.flatnonzero(np.diff(classes, prepend=-1))
    stage = arrays.offsets_of(sizes)[class_starts] // ROWS_AT_ONCE
    cuts = [0, *class_starts[np.flatnonzero(np.diff(stage)) + 1], len(classes)]

    def cut(part: int) -> pa.Table:
        span = slice(cuts[part], cuts[part + 1])
        _, terms, shares = take_lists(members[span], documents.offsets, documents.terms, membership)
        owners = np.repeat(classes[span], sizes[span])
        return as_table(class_id=owners, term_id=terms, membership=shares)

    yield from runner.distribute(cut, _total, range(len(cuts) - 1))


def _total(memberships: pa.Table) -> pa.Table:
    with _database(os.getpid()).cursor() as cursor:
        return Store(cursor).query("echo/connections", memberships=memberships)


def store(into: Store, parts: Iterable[pa.Table]) -> None:
    """Write the connections into their empty table."""
    held: list[pa.Table] = []
    for part in parts:
        if sum(map(len, held)) >= ROWS_MOVED:
            into.insert_later("stored_connections", **columns_of(pa.concat_tables(held)))
            held = []
        held.append(part)
    into.insert("stored_connections", **columns_of(pa.concat_tables(held)))


def revise(
    into: Store, change: Change, membership: Callable[[Block], Array], runner: Runner
) -> None:
    """Make the stored connections exactly those of the corpus after a change."""
    gained, lost = (
        pa.concat_tables(summed(block, membership(block), runner))
        for block in (change.added, change.removed)
    )
    lost = lost.set_column(2, "mass", pc.negate(lost["mass"]))
    into.run("echo/merge", changes=pa.concat_tables([gained, lost]))


def stored(corpus: Corpus, columns: str = "*") -> Iterator[pa.Table]:
    """The stored connections, in at least one part, by ascending class."""
    counts = corpus.store.query("echo/class_rows")
    classes = arrays.flat(counts["class_id"], np.int32)
    stages = arrays.offsets_of(arrays.flat(counts["n"], np.int64))[:-1] // ROWS_MOVED
    cuts = [-(2**31), *classes[np.flatnonzero(np.diff(stages)) + 1].tolist(), 2**31]
    query = f"SELECT {columns} FROM stored_connections WHERE class_id BETWEEN $first AND $last"
    for first, after in zip(cuts, cuts[1:], strict=False):
        yield corpus.store.select(query, first=first, last=after - 1)

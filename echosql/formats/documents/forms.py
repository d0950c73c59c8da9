"""Ways of writing labels and ids that only a whole column shows.

``[1, 0, 0]`` marks classes by position only if every row is like it, and ``101.0`` is 101 only if
every value ends so. Batches wait while such a reading is still possible, which for most files is
not past the first.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats import cells
from echosql.formats.cells import Lists, constant, matching
from echosql.formats.documents.review import NO, YES
from echosql.formats.tally import quoted
from echosql.runtime.arrays import arrow, arrow_lists, offsets_of, rows_of
from echosql.types import Array

MARKS = "marks"
"""Labels are yes or no for each class: in a list by position, or in a column for each."""
LEVELS = "levels"
"""A row's labels are the levels of one path."""
WHOLE = "whole:"
"""Before a column's name: its values are whole numbers that were written with ``.0``."""

WHOLE_NUMBER = r"^\s*(-?\d+)\.0\s*$"
ONE, ZERO = (rf"(?i)^\s*(?:{it})(?:\.0*)?\s*$" for it in ("1|true", "0|-1|false|"))
TICKED, UNTICKED = (rf"(?i)^\s*(?:{'|'.join(it)})(?:\.0*)?\s*$" for it in (YES, NO | {"-1", ""}))
HELD_IN_MEMORY = 32 << 20


def settled[T](
    parts: Iterator[tuple[pa.RecordBatch, T]], possible: Callable[[pa.RecordBatch, T], set[str]]
) -> Iterator[tuple[pa.RecordBatch, T, set[str]]]:
    """Each batch and what came with it, and the forms that are ``possible`` in every batch."""
    forms: set[str] | None = None
    with SpooledTemporaryFile(HELD_IN_MEMORY) as spool:
        held = 0
        for batch, extra in parts:
            found = possible(batch, extra)
            if not (forms := found if forms is None else forms & found):
                parts = chain([(batch, extra)], parts)
                break
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
                writer.write_batch(batch)  # A pickled slice would bring its whole table along.
            pickle.dump((sink.getvalue(), extra), spool)
            held += 1
        spool.seek(0)
        for _ in range(held):
            data, extra = pickle.load(spool)
            yield pa.ipc.open_stream(data).read_next_batch(), extra, forms or set()
    yield from ((batch, extra, set()) for batch, extra in parts)


def are_whole(values: pa.Array) -> bool:
    """Whether every value that is not blank is a whole number written with ``.0``."""
    return bool((matching(values, rf"{WHOLE_NUMBER}|^\s*$") | cells.missing(values)).all())


def whole(values: pa.Array) -> pa.Array:
    """101 for 101.0."""
    return pc.replace_substring_regex(values, WHOLE_NUMBER, r"\1")


def merged(columns: Sequence[Lists]) -> Lists:
    """Each row's items of all columns, in the columns' order."""
    if len(columns) == 1:
        return columns[0]
    rows = np.concatenate([rows_of(offsets) for offsets, _ in columns])
    items = pa.concat_arrays([items for _, items in columns])
    sizes = np.sum([np.diff(offsets) for offsets, _ in columns], axis=0)
    return offsets_of(sizes), items.take(arrow(np.argsort(rows, kind="stable")))


def are_one_hot(lists: Lists, least: int) -> bool:
    """Whether all items are 0 or 1, in lists of at least ``least``."""
    offsets, items = lists
    filled = cells.byte_lengths(items) > 0
    sizes = np.diff(cells.filtered(offsets, filled))
    long = bool((sizes[sizes > 0] >= least).all())
    return long and bool((matching(items, f"{ONE}|{ZERO}") | ~filled).all())


def ticks(values: pa.Array) -> Array:
    """Which values say yes or no, or are blank."""
    return matching(values, f"{TICKED}|{UNTICKED}") | cells.missing(values)


def marked(lists: Lists, names: Sequence[str] | None) -> Lists:
    """The positions that say yes, as their ``names`` or else as numbers from 0."""
    offsets, items = lists
    yes = matching(items, TICKED)
    positions = arrow((np.arange(len(items)) - offsets[rows_of(offsets)])[yes])
    labels = cells.text_column(names).take(positions) if names else positions.cast(cells.TEXT)
    return cells.filtered(offsets, yes), labels


def as_paths(lists: Lists, separator: str, source: str, above: int) -> Lists:
    """Each row's items, joined into one label. ``above`` rows came before these."""
    offsets, items = lists
    items = pc.utf8_trim(items, cells.BLANKS)
    filled, rows = cells.byte_lengths(items) > 0, rows_of(offsets)
    gaps = filled[1:] & ~filled[:-1] & (rows[1:] == rows[:-1])
    if gaps.any():
        raise InputError(
            f"{source}, document {above + rows[1:][gaps][0] + 1:,}: the level above "
            f"{quoted(cells.example(items[1:], gaps))} is empty. Fill in every level of a path."
        )
    if (split := has_mark(items, separator)).any():
        raise InputError(
            f"The level {quoted(cells.example(items, split))} in {source} holds the path "
            "separator. Give a --path-separator that no level holds."
        )
    parts = arrow_lists(cells.filtered(offsets, filled), items.filter(arrow(filled)))
    return np.arange(len(offsets)), pc.binary_join(parts, constant(separator))


def has_mark(items: pa.Array, separator: str) -> Array:
    """Which items hold a path separator, with or without its spaces."""
    return cells.truths(pc.match_substring(items, separator.strip() or separator))

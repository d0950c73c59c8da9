"""Cleans what a document may have besides text and labels: fields, a vector and a weight."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats import cells
from echosql.formats.cells import as_text, is_list, is_text, matching
from echosql.formats.documents import forms, spelling, written
from echosql.formats.tally import quoted
from echosql.runtime.arrays import arrow, arrow_lists, flat, rows_of
from echosql.types import FIELDS, Array

type Place = Callable[[int], str]
"""Names a row of a batch for a message."""


def fields(columns: Mapping[str, pa.Array], source: str, learned: set[str]) -> pa.Array:
    """Columns by field name, as ``types.FIELDS``: an entry for each value that is not missing.

    ``learned`` keeps what the values show of how they are written.
    """
    entries = []
    for name, column in columns.items():
        offsets, items = cells.as_lists(column)
        values = as_text(items, f"The field {quoted(name)} of {source}")
        if is_text(column.type) and matching(values, r"^\s*\[").any():
            inner, values = cells.list_items(written.split(values))
            offsets = inner[offsets]
        values = spelling.spelled(values, name, source, learned)
        keep = cells.byte_lengths(values) > 0
        values = values.filter(arrow(keep))
        names = cells.text_column([name]).take(arrow(np.zeros(len(values), np.int32)))
        pairs = pa.StructArray.from_arrays([names, values], type=FIELDS.value_type)
        entries.append((cells.filtered(offsets, keep), pairs))
    return arrow_lists(*forms.merged(entries))


def _numbers(values: pa.Array, what: str) -> Array:
    """As float32, with NaN for whatever is missing or is no number."""
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        values = pc.utf8_trim(as_text(values, what), cells.BLANKS)
        values = cells.null_where(values, ~matching(values, spelling.NUMBER))
    floats = values.cast(pa.float32(), safe=False)
    return flat(floats.fill_null(arrow(np.full(1, np.nan, np.float32))[0]), np.float32)


def weights(column: pa.Array, name: str, place: Place) -> pa.Array:
    """Positive float32 weights, null where a cell is empty."""
    what = f"The weight column {quoted(name)}"
    text = spelling.plain_numbers(pc.utf8_trim(as_text(column, what), cells.BLANKS))
    values, empty = _numbers(text, what), cells.byte_lengths(text) == 0
    if (bad := ~(np.isfinite(values) & (values > 0)) & ~empty).any():
        raise InputError(
            f"{place(int(bad.argmax()))}: the weight {quoted(cells.example(text, bad))} is not a "
            "number above 0. Write one such as 0.5 or 2000, leave it empty for 1, or drop the row."
        )
    return cells.null_where(arrow(values), empty)


def vectors(column: pa.Array, name: str, length: int, place: Place) -> tuple[pa.Array, int]:
    """Lists of numbers, or such lists written out, as ``types.VECTOR``, and their length.

    ``length`` is that of earlier vectors, or 0. An empty cell or list is a missing vector.
    """
    what = f"The vector column {quoted(name)}"
    if not is_list(column.type):
        bare = pc.utf8_trim(as_text(column, what), cells.BLANKS + "[](){}")
        spaced = pc.replace_substring(pc.replace_substring(bare, ",", " "), ";", " ")
        column = pc.ascii_split_whitespace(cells.null_if_empty(pc.ascii_trim_whitespace(spaced)))
    offsets, items = cells.list_items(column)
    values, sizes = _numbers(items, what), np.diff(offsets)
    if (bad := ~np.isfinite(values)).any():
        raise InputError(
            f"{place(int(rows_of(offsets)[bad.argmax()]))}: the vector in {quoted(name)} holds "
            f"{quoted(cells.example(items, bad))}, which is not a finite number. Mend it, or leave "
            "the whole vector empty."
        )
    length = length or int(next(iter(sizes[sizes > 0]), 0))
    if (bad := (sizes != length) & (sizes > 0)).any():
        raise InputError(
            f"{place(int(bad.argmax()))}: the vector in {quoted(name)} has length {sizes[bad][0]:,}"
            f", where those before it have {length:,}. Give vectors of one encoder."
        )
    lists = pa.LargeListArray.from_arrays(arrow(offsets), arrow(values), mask=arrow(sizes == 0))
    return lists, length

"""Writes columns as JSON text, a column at a time."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc

from echosql.formats.cells import (
    TEXT,
    constant,
    is_list,
    joined,
    list_items,
    matching,
    null_where,
    patched,
    plain,
    simplified,
    truths,
)
from echosql.runtime.arrays import arrow_lists

# The backslash comes first. Other control characters are rare, and left to Python.
ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}
CONTROL = "[\x00-\x1f\x7f-\x9f\u2028\u2029]"


def encode(column: pa.Array) -> pa.Array:
    """Each value as JSON. Null, NaN and infinity become null cells."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return encode(simplified(column))
    if pa.types.is_floating(kind):
        return null_where(column, ~truths(pc.is_finite(column))).cast(TEXT)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return column.cast(TEXT)
    if is_list(kind) and not pa.types.is_map(kind):
        offsets, items = list_items(column)
        inside = pc.binary_join(arrow_lists(offsets, _or_null(encode(items))), constant(", "))
        return null_where(joined("[", inside, "]"), truths(column.is_null()))
    if pa.types.is_struct(kind) and kind.num_fields:
        return null_where(objects(kind.names, column.flatten()), truths(column.is_null()))
    return joined('"', _escaped(plain(column)), '"')


def objects(names: list[str], columns: list[pa.Array], end: str = "") -> pa.Array:
    """Each row as a JSON object with these keys, followed by ``end``."""
    parts: list[pa.Array | str] = []
    for name, column in zip(names, columns, strict=True):
        parts += [f"{', ' if parts else '{'}{json.dumps(name)}: ", _or_null(encode(column))]
    return joined(*parts, "}" + end)


def _or_null(column: pa.Array) -> pa.Array:
    return column.fill_null(constant("null")) if column.null_count else column


def _escaped(column: pa.Array) -> pa.Array:
    if not matching(column, rf'["\\]|{CONTROL}').any():
        return column
    for character, escape in ESCAPES.items():
        column = pc.replace_substring(column, character, escape)
    return patched(
        column,
        matching(column, CONTROL),
        lambda text: re.sub(CONTROL, lambda found: f"\\u{ord(found[0]):04x}", text),
    )

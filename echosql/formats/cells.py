"""Operations on columns of text that the readers and writers share.

None of them passes a Python value to Arrow, which would import pandas.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.runtime.arrays import arrow, arrow_lists, flat, list_offsets, offsets_of, strings, utf8
from echosql.types import Array

TEXT = pa.large_string()

type Lists = tuple[Array, pa.Array]
"""A column of lists, as offsets from 0 and the items."""

# The complement of ranges in which no character changes, or joins its neighbour, under NFC.
MAY_COMPOSE = (
    r"[^\x00-\x{2ff}\x{388}-\x{482}\x{620}-\x{64a}\x{1e00}-\x{1eff}\x{2002}-\x{20cf}"
    r"\x{3000}-\x{3029}\x{3041}-\x{3096}\x{30a0}-\x{9fff}\x{ac00}-\x{d7a3}\x{ff00}-\x{ffef}]"
)
# White space, and the invisible marks that copying and joining files leave at the ends of cells.
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u200e\u200f\ufeff"
SURROGATE = re.compile("[\ud800-\udfff]")


@cache
def constant(text: str) -> pa.Scalar:
    """A string as an Arrow scalar."""
    return strings([text])[0]


def is_text(kind: pa.DataType) -> bool:
    """Whether a type is one of Arrow's strings."""
    return kind in (pa.string(), TEXT, pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    """Whether a type is one of Arrow's lists."""
    return "list" in str(kind).partition("<")[0]


def text_column(values: Sequence[str | None]) -> pa.Array:
    """Python strings as a column. Half of a surrogate pair becomes a replacement character."""
    if None in values:
        filled = text_column([value or "" for value in values])
        return null_where(filled, np.array([value is None for value in values]))
    texts: Any = values
    try:
        return strings(texts)
    except UnicodeEncodeError:
        return strings([SURROGATE.sub("\ufffd", text) for text in texts])


def value_column(values: Sequence[Any]) -> pa.Array:
    """Python values as a column: in their own type if all share a simple one, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return text_column(values)
    if kinds == {bytes}:
        return pa.array(values, pa.large_binary())
    if kinds in ({bool}, {float}) or (
        kinds == {int} and all(abs(value or 0) < 2**63 for value in values)
    ):
        numbers = arrow(np.array([value or 0 for value in values], kinds.pop()))
        return null_where(numbers, np.array([value is None for value in values]))
    if any(issubclass(kind, list | tuple | set | frozenset | np.ndarray) for kind in kinds):
        rows = [value if type(value) is list else _items(value) for value in values]
        items = list(chain.from_iterable(rows))
        offsets, kinds = offsets_of(np.fromiter(map(len, rows), np.int64)), set(map(type, items))
        if kinds and kinds <= {float, np.float32, np.float64}:
            return arrow_lists(offsets, np.array(items))
        return arrow_lists(
            offsets, text_column(items if kinds == {str} else [*map(spelled, items)])
        )
    return text_column([spelled(value) for value in values])


def _items(value: Any) -> Any:
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value if isinstance(value, list | tuple | np.ndarray) else [value]


def is_na(value: Any) -> bool:
    """Whether this is pandas's missing value, which need not be imported to tell."""
    return type(value).__name__ in ("NAType", "NaTType")


def spelled(value: Any) -> str | None:
    """A value as a label or a cell would show it: 3.0 is "3", and NaN is nothing."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict) and (value.get("uri") or value.get("label")):  # Annif's subjects
        return str(value.get("uri") or value["label"])
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and (value != value or value.is_integer()):
        return str(int(value)) if value == value else None
    return None if is_na(value) else str(value)


def simplified(column: pa.Array) -> pa.Array:
    """A column without dictionaries and views, which Polars writes and few functions take."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return simplified(column.dictionary).take(column.indices)
    if kind in (pa.string_view(), pa.binary_view()):
        return column.cast(TEXT if is_text(kind) else pa.large_binary())
    if not re.search(r"_view\b|dictionary<", str(kind)):
        return column
    if pa.types.is_struct(kind):
        inner = list(map(simplified, column.flatten()))
        return pa.StructArray.from_arrays(inner, kind.names, mask=column.is_null())
    if is_list(kind):
        offsets, items = list_items(column)
        return pa.LargeListArray.from_arrays(
            arrow(offsets), simplified(items), mask=column.is_null()
        )
    return column


def as_text(column: pa.Array, what: str) -> pa.Array:
    """Single values of any type as valid text: 3.0 is "3", and NaN is null."""
    if pa.types.is_floating(column.type):
        text = null_where(column, truths(pc.is_nan(column))).cast(TEXT)
        # Arrow gives an exponent to whole numbers of eleven digits.
        return patched(text, matching(text, r"e\+"), lambda cell: spelled(float(cell)) or "")
    try:
        text = column.cast(TEXT)
        text.validate(full=True)
    except pa.ArrowException as error:
        raise InputError(
            f"{what} holds {column.type} that is not UTF-8 text. Convert it, or name another."
        ) from error
    return text


def plain(column: pa.Array) -> pa.Array:
    """Single values of any type as results spell them. Bytes are in hexadecimal."""
    simple = (is_text, pa.types.is_null, pa.types.is_date, pa.types.is_integer)
    if any(test(column.type) for test in simple):
        return column.cast(TEXT)
    values = column.to_pylist()
    return text_column([it.hex() if isinstance(it, bytes) else spelled(it) for it in values])


def null_where(column: pa.Array, mask: Array) -> pa.Array:
    """A column with nulls where the mask is true."""
    if not mask.any():
        return column
    return pc.if_else(arrow(mask), pa.nulls(len(column), column.type), column)


def null_if_empty(column: pa.Array) -> pa.Array:
    """Text with nulls in place of empty strings."""
    return null_where(column, byte_lengths(column) == 0)


def truths(column: pa.Array) -> Array:
    """A boolean column as a mask, in which null is false."""
    return flat(pc.and_kleene(column, column.is_valid()), bool)


def missing(column: pa.Array) -> Array:
    """Which values are null."""
    return flat(column.is_null(), bool)


def matching(column: pa.Array, pattern: str) -> Array:
    """Which strings hold a match of a regular expression, in RE2's syntax. Nulls do not."""
    return truths(pc.match_substring_regex(column, pattern))


def starting(column: pa.Array, character: str) -> Array:
    """Which strings start with an ASCII character. It is several times as fast as Arrow's test."""
    offsets, data = utf8(column)
    mask: Array = np.diff(offsets) > 0
    mask[mask] = data[offsets[:-1][mask]] == ord(character)
    return mask


def has_any(column: pa.Array, characters: bytes) -> bool:
    """Whether any string holds one of these ASCII characters."""
    _, data = utf8(column)
    return any((data == character).any() for character in characters)


def byte_lengths(column: pa.Array) -> Array:
    """Each string's length in UTF-8; 0 for null."""
    lengths = np.diff(list_offsets(column))
    return lengths * truths(column.is_valid()) if column.null_count else lengths


def example(column: pa.Array, mask: Array) -> Any:
    """The first value that a mask selects, for a message."""
    return column[int(mask.argmax())].as_py()


def patched(column: pa.Array, mask: Array, change: Callable[[str], str]) -> pa.Array:
    """A column with a Python function applied to the few cells that need it."""
    if not mask.any():
        return column
    chosen = arrow(mask)
    changed = text_column([change(cell) for cell in column.filter(chosen).to_pylist()])
    return pc.replace_with_mask(column, chosen, changed)


def compose(text: str) -> str:
    """A string in NFC."""
    return unicodedata.normalize("NFC", text)


def key(name: str) -> str:
    """A column's name without regard to case, spaces or the form of its accents."""
    return re.sub(r"[\s_-]+", "_", compose(name).strip().casefold())


def composed(column: pa.Array) -> pa.Array:
    """In NFC. Only characters from U+0300 on can change, and their first byte is 0xCC or more."""
    offsets, data = utf8(column)
    if not len(data) or data.max() < 0xCC:
        return column
    mask = np.diff(offsets) > 0
    mask[mask] = np.maximum.reduceat(data, offsets[:-1][mask]) >= 0xCC
    mask[mask] = matching(column.filter(arrow(mask)), MAY_COMPOSE)
    return patched(column, mask, compose)


def joined(*parts: pa.Array | str, separator: str = "", nulls: str = "emit_null") -> pa.Array:
    """Columns and constants, end to end in each row."""
    columns = [constant(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*columns, constant(separator), null_handling=nulls)


def as_lists(column: pa.Array) -> Lists:
    """A column's lists; a single value is a list of one."""
    return list_items(column) if is_list(column.type) else (np.arange(len(column) + 1), column)


def list_items(column: pa.Array) -> Lists:
    """Lists as offsets from 0 and items. A null list is empty."""
    sizes = pc.list_value_length(column)
    if sizes.null_count:
        sizes = sizes.fill_null(arrow(np.zeros(1, np.int32))[0])
    return offsets_of(flat(sizes, np.int64)), column.flatten()


def filtered(offsets: Array, keep: Array) -> Array:
    """The offsets of lists once only some of their items are kept."""
    return offsets_of(keep)[offsets]

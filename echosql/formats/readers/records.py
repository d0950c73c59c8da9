"""Reads rows that come as objects: JSON Lines, a JSON array, or Python's dicts."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from echosql.errors import InputError
from echosql.formats.cells import BLANKS, key, text_column, value_column
from echosql.formats.files import Source
from echosql.formats.options import listed
from echosql.formats.readers.request import Batches, Request

Decode = Callable[[str], Any]


def read_json(source: Source, request: Request) -> Batches:
    """One object a line, or one array of objects. Keys may come and go.

    A number's digits stay as they are written, so that the labels 1.10 and 1.1 stay apart, unless
    there are values to be ``kept``: those go out again, and must keep their types.
    """
    kept = listed(request.options.keep_column)
    decode = json.JSONDecoder(
        parse_float=float if kept else str, parse_constant=lambda _: None, strict=False
    ).decode
    names: dict[str, None] = {}
    typed, last, above = set(map(key, kept)), None, 0
    whole = "".join(source.sample[:20]).lstrip().startswith("[")
    for chunk in ["\n".join(source.chunks())] if whole else source.chunks():
        count = chunk.count("\n") + 1
        if last and (table := _like(last.schema, chunk, count)):
            yield from table.to_batches()
        elif records := (_objects if whole else _records)(chunk, decode, source.name, above + 1):
            names.update(dict.fromkeys(chain.from_iterable(records)))
            yield (last := record_batch(records, list(names), typed))
        above += count


def _like(schema: pa.Schema, chunk: str, count: int) -> pa.Table | None:
    """Lines with the very types of those before them, by Arrow, which then has none to guess."""
    data = chunk.encode(errors="replace")
    readable = pa.schema(
        field.with_type(pa.list_(pa.string())) if pa.types.is_large_list(field.type) else field
        for field in schema
    )
    with suppress(pa.ArrowException):
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=readable, unexpected_field_behavior="error"),
        )
        return table.cast(schema) if len(table) == count else None
    return None


def record_batch(
    records: Sequence[dict[Any, Any]], names: Sequence[Any], typed: Collection[str] = ()
) -> pa.RecordBatch:
    if not names:
        return pa.RecordBatch.from_arrays([pa.nulls(len(records))], ["text"])
    titles = text_column(list(map(str, names))).to_pylist()
    columns = [
        (_typed_column if key(title) in typed else value_column)([it.get(name) for it in records])
        for name, title in zip(names, titles, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, titles)


def _typed_column(values: list[Any]) -> pa.Array:
    if not set(map(type, values)) <= {str, type(None)}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return value_column(values)


def _records(chunk: str, decode: Decode, name: str, first: int) -> list[dict[str, Any]]:
    lines = chunk.split("\n")
    filled = list(filter(str.strip, lines))
    with suppress(InputError):
        records = _objects(f"[{','.join(filled)}]", decode, name, first)
        if len(records) == len(filled):
            return records
    return [  # Line by line, to name the one at fault.
        record
        for number, line in enumerate(lines, first)
        for record in _objects(f"[{line.strip(BLANKS)}]", decode, name, number)
    ]


def _objects(array: str, decode: Decode, name: str, line: int) -> list[dict[str, Any]]:
    try:
        records = decode(array)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        fault = getattr(error, "msg", "a value is too long or too deep")
    else:
        if set(map(type, records)) <= {dict}:
            return records
        fault = "not an object"
    raise InputError(
        f"{name}, line {line:,} is not valid JSON ({fault}). Write one whole object on each line, "
        'such as {"text": "…", "labels": ["…"]}, or one array of them.'
    )

"""Reads rows that come as objects: JSON Lines, a JSON array, or Python's dicts."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from echosql.errors import InputError
from echosql.formats.cells import BLANKS, key, text_column, value_column
from echosql.formats.files import Source
from echosql.formats.readers.request import Batches, Request
from echosql.formats.tally import quoted

type Decode = Callable[[str], Any]
type Record = dict[Any, Any]


def read_json(source: Source, request: Request) -> Batches:
    """One object a line, or one array of objects, bare or inside an object. Keys may come and go.

    A number's digits stay as they are written, so that the labels 1.10 and 1.1 stay apart, unless
    there are values to be ``kept``: those go out again, and must keep their types.
    """
    kept = request.options.given("keep_column")
    decode = json.JSONDecoder(
        parse_float=float if kept else str, parse_constant=lambda _: None, strict=False
    ).decode
    names: dict[str, None] = {}
    last, above = None, 0
    chunks: Iterable[str] = source.chunks()
    if whole := not _has_lines(source.filled, decode):
        chunks = ["\n".join(chunks)]
    for chunk in chunks:
        count = chunk.count("\n") + 1
        if last and (table := _like(last.schema, chunk, count)):
            yield from table.to_batches()
        elif records := (_values if whole else _records)(chunk, decode, source.name, above + 1):
            if len(records) == 1 and not names:
                if _is_wrapper(records[0], request):
                    records = _unwrapped(records[0], source.name, request)
                elif source.suffix == ".json":
                    records = _from_columns(records[0]) or records
            names.update(dict.fromkeys(chain.from_iterable(records)))
            yield (last := record_batch(records, list(names), request))
        above += count


def _has_lines(lines: Sequence[str], decode: Decode) -> bool:
    """Whether a file has an object on each line, rather than one array or object on many."""
    first = "".join(lines[:1]).strip(BLANKS)
    if first.startswith("[") or first == "{":
        return False
    return first.endswith("}") or len(lines) < 2 or lines[1].startswith("{")


def _from_columns(record: Record) -> list[Record]:
    """The rows of an object of columns: lists of one length, or objects by row as from pandas."""
    columns = [dict(enumerate(it)) if isinstance(it, list) else it for it in record.values()]
    if not all(isinstance(it, dict) and it.keys() == columns[0].keys() for it in columns):
        return []
    rows = columns[0] if columns and all(str(row).isdecimal() for row in columns[0]) else ()
    return [dict(zip(record, (it[row] for it in columns), strict=True)) for row in rows]


def _lists_of_records(record: Record, above: str = "") -> Iterator[tuple[str, list[Record]]]:
    """An object's lists of objects, also inside its objects, by their dotted names."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _lists_of_records(value, f"{above}{name}.")
        elif isinstance(value, list) and value and all(isinstance(it, dict) for it in value):
            yield above + name, value


def _is_wrapper(record: Record, request: Request) -> bool:
    """Whether an object holds a list of the rows, as an API's answer does, and is no row itself."""
    texts = {"text", *map(key, request.options.values("text_column"))}
    if texts & {*map(key, _paths(record))} or isinstance(record.get("label"), str):
        return False
    lists = [rows for _, rows in _lists_of_records(record)]
    if any(texts & {*map(key, _paths(rows[0]))} for rows in lists):
        return True
    return bool(lists) and not any(key(name) in request.known for name in record)


def _unwrapped(record: Record, name: str, request: Request) -> list[Record]:
    lists = dict(_lists_of_records(record))
    known = {
        path: sum(key(it) in request.known for it in _paths(rows[0]) if key(it) != "id")
        for path, rows in lists.items()
    }
    likely = [path for path in lists if known[path] == max(known.values())]
    if len(likely) > 1:
        raise InputError(
            f"{name} has several lists of records: {', '.join(map(quoted, likely))}. "
            "Save the one that holds the documents in a file of its own."
        )
    return lists[likely[0]]


def _paths(record: Record, above: str = "") -> Iterator[str]:
    """An object's keys, and the dotted names of those inside it."""
    for name, value in record.items():
        yield f"{above}{name}"
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict):
            yield from _paths(inner, f"{above}{name}.")


def _inside(value: Any, path: str) -> Any:
    """What a dotted name stands for. Through a list, it is a list."""
    if isinstance(value, list):
        found = [_inside(item, path) for item in value]
        return [it for one in found for it in (one if isinstance(one, list) else [one])]
    if not isinstance(value, dict) or path in value:
        return value[path] if isinstance(value, dict) else None
    first, _, rest = path.partition(".")
    return _inside(value.get(first), rest) if rest else None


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
    records: Sequence[Record], names: Sequence[Any], request: Request
) -> pa.RecordBatch:
    """A column for each of these keys, and for each value inside them that the user names."""
    if not names:
        return pa.RecordBatch.from_arrays([pa.nulls(len(records))], ["text"])
    titles = text_column(list(map(str, names))).to_pylist()
    values = {
        title: [it.get(name) for it in records] for name, title in zip(names, titles, strict=True)
    }
    nested = {key(name) for name in request.options.columns if "." in name}
    texts = request.options.values("text_column") or ["text"]
    # With no text in sight, the message that says so should list all that could be named.
    lost = request.purpose and not {*map(key, texts)} & {*map(key, titles), *nested}
    shown = records[:1] if lost else records if nested else ()
    for path in dict.fromkeys(path for record in shown for path in _paths(record)):
        if path not in values and (lost or key(path) in nested):
            values[path] = [_inside(record, path) for record in records]
    typed = set(map(key, request.options.given("keep_column")))
    columns = [(_typed_column if key(it) in typed else value_column)(values[it]) for it in values]
    return pa.RecordBatch.from_arrays(columns, list(values))


def _typed_column(values: list[Any]) -> pa.Array:
    if not set(map(type, values)) <= {str, type(None)}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return value_column(values)


def _records(chunk: str, decode: Decode, name: str, first: int) -> list[Record]:
    lines = chunk.split("\n")
    filled = list(filter(str.strip, lines))
    with suppress(InputError):
        records = _values(f"[{','.join(filled)}]", decode, name, first)
        if len(records) == len(filled):
            return records
    return [  # Line by line, to name the one at fault.
        record
        for number, line in enumerate(lines, first)
        for record in _values(f"[{line.strip(BLANKS)}]", decode, name, number)
    ]


def _values(array: str, decode: Decode, name: str, line: int) -> list[Record]:
    try:
        records = decode(array)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        fault = getattr(error, "msg", "a value is too long or too deep")
    else:
        records = records if isinstance(records, list) else [records]
        if set(map(type, records)) <= {dict}:
            return records
        fault = "not an object"
    raise InputError(
        f"{name}, line {line:,} is not valid JSON ({fault}). Write one whole object on each line, "
        'such as {"text": "…", "labels": ["…"]}, or one array of them.'
    )

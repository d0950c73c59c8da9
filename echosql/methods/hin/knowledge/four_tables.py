"""Streams a knowledge base's four tables into it, from Parquet, CSV, TSV or JSON Lines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats.files import suffix_of
from echosql.formats.options import DEFAULTS
from echosql.formats.readers.opening import open_table
from echosql.formats.readers.request import Request
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.store.steps import Store, as_table, columns_of
from echosql.types import Array

COLUMNS = {
    "entities": ("entity", "name"),
    "aliases": ("entity", "alias"),
    "types": ("entity", "type"),
    "triples": ("head", "relation", "tail"),
}
SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl")
NUMBER = r"^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def is_table(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES


def table_of(path: Path) -> str | None:
    """Which of the four tables a file holds, by its name."""
    name = path.name.lower().split(".")[0]
    return name if name in COLUMNS and is_table(path) else None


def _batches(path: Path, name: str) -> Iterator[pa.RecordBatch]:
    with open_table(path, request := Request(DEFAULTS, COLUMNS[name])) as table:
        yield from table.batches
    request.tally.report()


def read(path: Path, base: Store) -> None:
    """Add one table to a base."""
    if not (name := table_of(path)):
        raise InputError(
            f"{path} is not a knowledge base, or one of its tables. "
            f"Name a table's file after it: {', '.join(COLUMNS)}."
        )
    n_rows, n_blank, first_blank = 0, 0, 0
    for batch in filter(len, _batches(path, name)):
        rows, whole = _trimmed(batch, name, path), np.ones(len(batch), bool)
        for column in COLUMNS[name]:
            whole &= np.diff(arrays.utf8(rows[column])[0]) > 0
        kept = columns_of(rows.filter(arrays.arrow(whole)))
        base.insert("given_aliases" if name == "aliases" else name, **kept)
        if not n_blank:
            first_blank = n_rows + int(whole.argmin()) + 1
        n_rows, n_blank = n_rows + len(rows), n_blank + int((~whole).sum())
    if n_blank:
        warn(f"{path}: left out {n_blank:,} rows with an empty cell, such as row {first_blank:,}.")


def _trimmed(batch: pa.RecordBatch, name: str, path: Path) -> pa.Table:
    """A table's own columns as trimmed text, and for aliases their priors."""
    given = dict(zip((c.strip().lower() for c in batch.column_names), batch.columns, strict=True))
    if missing := [column for column in COLUMNS[name] if column not in given]:
        raise InputError(
            f"{path} has no column '{missing[0]}'. It needs: {', '.join(COLUMNS[name])}."
        )
    table = as_table(**{column: _text(given[column], path) for column in COLUMNS[name]})
    if name != "aliases":
        return table
    priors = _priors(given["prior"], path) if "prior" in given else np.ones(len(table))
    return table.append_column("prior", arrays.arrow(priors))


def _text(column: arrays.Column, path: Path) -> arrays.Column:
    if pa.types.is_nested(column.type):
        raise InputError(f"{path} has a column of lists. Give one value a row.")
    return pc.utf8_normalize(pc.utf8_trim_whitespace(column.cast(pa.large_string())), "NFC")


def _priors(column: arrays.Column, path: Path) -> Array:
    """An empty cell counts as 1, and 0 as the least likely sense."""
    # A comma is a decimal one unless it could part thousands.
    comma = r"^(0),|^(\d+),(\d\d?|\d{4,})$"
    text = pc.replace_substring_regex(_text(column, path), comma, r"\1\2.\3")
    given = np.diff(arrays.utf8(text)[0]) > 0
    numbers, priors = text.filter(arrays.arrow(given)), np.ones(len(text))
    others = numbers.filter(pc.invert(pc.match_substring_regex(numbers, NUMBER)))
    if len(others):
        raise InputError(
            f"{path}: each prior must be a number, 0 or more, such as 0.25, "
            f"and not {others[0].as_py()[:40]!r}."
        )
    priors[given] = arrays.flat(numbers, np.float64)
    return np.clip(priors, 1e-12, 1e30)

"""Reads what Python holds: Arrow, pandas, Polars, DuckDB relations, SciPy matrices and lists."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
lazy from scipy.sparse import csr_array

from echosql.errors import InputError
from echosql.formats.cells import value_column
from echosql.formats.readers.records import record_batch
from echosql.formats.readers.request import Batches, Request, Table
from echosql.runtime.arrays import Column, arrow, arrow_lists, whole


def _library(value: object) -> str:
    """Which of pandas, Polars and SciPy a value is from, without importing them."""
    return next(
        (
            name
            for kind in type(value).__mro__
            if (name := kind.__module__.split(".")[0]) in ("pandas", "polars", "scipy")
        ),
        "",
    )


def is_pair(data: object) -> bool:
    """Whether this is (documents, labels), rather than two paths."""
    return (
        isinstance(data, tuple)
        and len(data) == 2
        and not hasattr(data[0], "__fspath__")
        and (not isinstance(data[0], str))
    )


def length(data: Any) -> int | None:
    """The number of rows, where finding it runs no query."""
    data = data[0] if is_pair(data) else data
    if _library(data) or isinstance(data, pa.Table | pa.RecordBatch | np.ndarray):
        return data.shape[0] if hasattr(data, "shape") else None
    return len(data) if isinstance(data, list | tuple) else None


def read_memory(data: Any, request: Request) -> Table:
    """A table in its own columns; anything else as ``text`` or features, and ``labels``."""
    framed = hasattr(type(data), "columns") or hasattr(type(data), "schema")
    kind = "a table" if framed or isinstance(data, dict | list) else "arrays"
    return Table("the data", kind, _batches(data, request))


def _batches(data: Any, request: Request) -> Batches:
    if is_pair(data):
        return _pair(*data)
    if _library(data) == "scipy" or isinstance(data, np.ndarray | pa.Array | pa.ChunkedArray):
        return _pair(data, None)
    if _library(data) and not hasattr(data, "collect") and len(data.shape) == 1:
        return _pair(data, None)
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        return iter(
            [record_batch(data, list({name: None for row in data for name in row}), request)]
        )
    if isinstance(data, Mapping) or _library(data) == "pandas":
        if _library(data) and any(data.index.names) and not {*data.index.names} & {*data}:
            data = data.reset_index()
        names, columns = [str(name) for name in data], [_column(c) for _, c in data.items()]
        if len(set(map(len, columns))) > 1:
            raise InputError("The columns differ in length. Give each a value for every document.")
        return _sliced(columns, names)
    if _library(data) == "polars":
        data = data.lazy().collect().to_arrow()
    if hasattr(data, "__arrow_c_stream__"):
        return (batch for batch in pa.RecordBatchReader.from_stream(data))
    raise InputError(
        f"Cannot read documents from a {type(data).__name__}. Give a path, an Arrow table, a data "
        "frame, a DuckDB relation, a sparse matrix, or a pair (texts, labels)."
    )


def _sliced(columns: list[Column], names: list[str]) -> Batches:
    """Columns stay in their chunks, since one array of strings holds no more than 2 GB."""
    table = pa.Table.from_arrays(columns, names)
    return iter(table.to_batches() or [pa.RecordBatch.from_arrays([*map(whole, columns)], names)])


def _column(values: Any) -> Column:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(type(values), "columns"):
        raise InputError(
            "A pair takes columns, such as (frame['text'], frame['label']), or matrices, and not "
            "tables. Give one table by itself, or several in a list."
        )
    if _library(values) == "polars":
        return values.to_arrow()
    if _library(values) == "pandas":
        if values.dtype != object:
            return pa.array(values, from_pandas=True)
        values = values.where(values.notna(), None)
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise InputError("Give a list with a value for each document, not a single value.")
    return value_column(values.tolist() if hasattr(values, "tolist") else list(values))


def _is_matrix(values: Any) -> bool:
    numeric = isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind in "biuf"
    return numeric or _library(values) == "scipy"


def _rows(matrix: Any) -> Any:
    if matrix.ndim != 2:
        raise InputError("A matrix of features needs two dimensions: a row for each document.")
    return csr_array(matrix)


def _pair(documents: Any, labels: Any) -> Batches:
    if _is_matrix(documents):
        matrix = _rows(documents)
        columns = {
            "indices": arrow_lists(matrix.indptr, matrix.indices),
            "values": arrow_lists(matrix.indptr, matrix.data.astype(np.float64)),
        }
    else:
        columns = {"text": _column(documents)}
    if labels is not None:
        columns["labels"] = _labels(labels)
    sizes = [len(column) for column in columns.values()]
    if sizes[0] != sizes[-1]:
        raise InputError(
            f"There are {sizes[0]:,} documents and labels for {sizes[-1]:,}. Give as many of each."
        )
    return _sliced(list(columns.values()), list(columns))


def _labels(labels: Any) -> pa.Array:
    """Lists, so that nothing splits them. A matrix of 1 and 0, or -1, gives its column numbers."""
    if _is_matrix(labels) and labels.shape[-1] > 1:
        values = _rows(labels).data if _library(labels) == "scipy" else labels
        if np.isin(values, (-1, 0, 1)).all():
            matrix = _rows(labels > 0)
            return arrow_lists(matrix.indptr, arrow(matrix.indices))
    column = whole(_column(labels.toarray() if _library(labels) == "scipy" else labels))
    if pa.types.is_nested(column.type):
        return column
    return arrow_lists(np.arange(len(column) + 1), column)

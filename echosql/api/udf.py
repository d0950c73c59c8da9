"""Puts the classifier on the user's own DuckDB connection, as a function."""

from contextlib import suppress
from typing import Any

import duckdb
import pyarrow as pa

from echosql.api.predict import Predictor
from echosql.errors import SettingError
from echosql.formats.cells import TEXT, byte_lengths, composed
from echosql.formats.clean import no_labels, refuse_long
from echosql.formats.source import TEXTS
from echosql.runtime import arrays

ON_ARROW_WITH_NULLS: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
ROWS_A_TASK = 256
"""DuckDB calls with 2,048 rows, and on one thread unless the table is large: share them out."""


def register(connection: duckdb.DuckDBPyConnection, name: str, predictor: Predictor) -> None:
    predictor.classifier.corpus.check_kind(has_text=True)
    runner, fields = predictor.classifier.runner, list(predictor.schema)[1:]

    def rows(texts: pa.Array) -> pa.Array:
        refuse_long(byte_lengths(texts), f"the texts given to {name}")
        columns = [pa.nulls(len(texts), pa.string()), no_labels(len(texts)), composed(texts)]
        found = predictor.rows(pa.RecordBatch.from_arrays(columns, schema=TEXTS))
        return pa.StructArray.from_arrays(found.columns[1:], fields=fields)

    def classify(column: pa.ChunkedArray) -> pa.Array:
        texts = arrays.whole(column).cast(TEXT)
        if len(texts) <= ROWS_A_TASK:
            return rows(texts)
        parts = (texts[at : at + ROWS_A_TASK] for at in range(0, len(texts), ROWS_A_TASK))
        return pa.concat_arrays(list(runner.map(rows, parts)))

    returned = duckdb.struct_type(
        {field.name: "DOUBLE[]" if field.name == "scores" else "VARCHAR[]" for field in fields}
    )
    with suppress(duckdb.InvalidInputException):  # It was not registered before.
        connection.remove_function(name)
    try:
        connection.create_function(name, classify, ["VARCHAR"], returned, **ON_ARROW_WITH_NULLS)
    except duckdb.Error as error:
        raise SettingError(
            f"The function {name!r} could not be registered ({error}). Give another name."
        ) from error

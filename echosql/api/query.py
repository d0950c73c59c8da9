"""The user's SQL, and the summary. Only a query that calls ``classify`` loads the kernels."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa

from echosql.api.results import Summary
from echosql.errors import InputError
from echosql.store import schema
from echosql.store.steps import Store, explained, identifiers, interruptible, is_file_fault
lazy from echosql.api import udf
lazy from echosql.api.predict import Predictor

QUERIES = {"SELECT", "EXPLAIN", "MULTI", "PRAGMA", "CALL"}
"""DuckDB's kinds of statement that give rows. MULTI is a PIVOT."""
BATCH_ROWS = 65_536


def info(store: Store, path: Path) -> Summary:
    """The figures of ``echosql info``."""
    settings = store.select("FROM stored_settings").to_pylist()
    return Summary(
        path=str(path),
        **store.query("store/info").to_pylist()[0],
        settings={row["name"]: row["value"] for row in settings},
        tuned=[row["name"] for row in settings if row["source"] == "tuned"],
    )


def batches(
    store: Store,
    query: str,
    arguments: Mapping[str, object],
    predictor: Callable[[], Predictor] | None = None,
) -> Iterator[pa.RecordBatch]:
    """The result of a user's query, in at least one batch. It can change nothing.

    Each argument is a ``$parameter`` or a table. ``predictor`` gives what ``classify`` runs.
    """
    schema.publish_once(store)
    if predictor and "classify" in identifiers(query):
        with udf.lent(store, predictor()):
            yield from _batches(store, query, arguments)
    else:
        yield from _batches(store, query, arguments)


def _batches(store: Store, query: str, arguments: Mapping[str, object]) -> Iterator[pa.RecordBatch]:
    with closing(store.cursor()) as cursor, explained():
        try:
            reader = interruptible(cursor, lambda: _start(cursor, query, arguments))
            batch = interruptible(cursor, lambda: next(reader, None))
            if batch is None:
                empty = [pa.nulls(0, field.type) for field in reader.schema]
                yield pa.RecordBatch.from_arrays(empty, schema=reader.schema)
            while batch is not None:
                yield batch
                batch = interruptible(cursor, lambda: next(reader, None))
        except duckdb.PermissionException as error:
            raise InputError(
                "A query here reads the model alone, and no file. To join files with it, open "
                "DuckDB itself and run: ATTACH 'MODEL' (READ_ONLY)"
            ) from error
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if is_file_fault(error) or isinstance(error, duckdb.OutOfMemoryException):
                raise
            raise InputError(f"The query failed. {error}") from error


def _start(
    cursor: duckdb.DuckDBPyConnection, query: str, arguments: Mapping[str, object]
) -> pa.RecordBatchReader:
    statements = cursor.extract_statements(query)
    if len(statements) != 1 or statements[0].type.name not in QUERIES:
        raise InputError(
            "Give one query, such as SELECT, DESCRIBE or SHOW TABLES. SQL cannot change a model: "
            "use 'learn', 'relabel' or 'forget'."
        )
    values = {}
    for name, value in arguments.items():
        if hasattr(value, "__arrow_c_stream__"):
            cursor.register(name, pa.table(value))
        else:
            values[name] = value
    rows = cursor.sql(query, params=values or None)
    return pa.table({}).to_reader() if rows is None else rows.to_arrow_reader(BATCH_ROWS)

"""Runs the package's SQL on an open model."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from echosql import resources
from echosql.errors import LimitError, ModelError
from echosql.runtime import arrays

Connection = duckdb.DuckDBPyConnection

FILE_FAULTS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.SerializationException,
    duckdb.TransactionException,
)


@contextmanager
def explained() -> Iterator[None]:
    """Turn DuckDB's reports of Ctrl-C, memory and the disk into what they stand for."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise LimitError(
            f"DuckDB ran out of memory: {headline(error)}. Raise --memory-limit or lower --threads."
        ) from error
    except FILE_FAULTS as error:
        raise ModelError(
            f"The model could not be read or written: {headline(error)}. If the disk is full, "
            "make room; if the file is damaged, restore it or train it again."
        ) from error
    except (RuntimeError, duckdb.InterruptException) as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def headline(error: BaseException) -> str:
    """The first line of a library's message."""
    return str(error).partition("\n")[0].rstrip(".")


class Store:
    """An open model file, whose tables go by their bare names. Threads take turns at it.

    A step is a file in ``sql/``. Each ``$name`` in it takes the argument of that name, and an
    argument that is an Arrow table is visible as a table of that name.
    """

    def __init__(
        self, connection: Connection, reconnect: Callable[[], Connection] | None = None
    ) -> None:
        """``reconnect`` opens the same model again, for a forked process."""
        self._connection: Connection | None = connection
        self._reconnect = reconnect
        self.turn = threading.RLock()
        self._writing: dict[str, tuple[Connection, Future[None]]] = {}
        _stores.add(self)

    @property
    def connection(self) -> Connection:
        with self.turn:
            if self._connection is None:
                if self._reconnect is None:
                    raise ModelError("The model is closed. Load it again.")
                self._connection = self._reconnect()
            return self._connection

    def cursor(self) -> Connection:
        """Another connection to the same database, for the caller to close."""
        with self.turn:
            return self.connection.cursor()

    def close(self) -> None:
        """Let go of the file, abandoning any write still under way."""
        with self.turn:
            while self._writing:
                cursor, written = self._writing.popitem()[1]
                while not written.done():
                    cursor.interrupt()
                    wait([written], 0.02)
                cursor.close()
            if self._connection is not None:
                self._connection.close()
            self._connection = self._reconnect = None

    def _after_fork(self) -> None:
        # The connection's threads stayed in the parent. Closing it would wait for them for ever.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._connection, self._writing)))
        self._connection, self.turn, self._writing = None, threading.RLock(), {}

    @contextmanager
    def _running(self, text: str, arguments: Mapping[str, Any]) -> Iterator[Connection]:
        tables = {name: value for name, value in arguments.items() if isinstance(value, pa.Table)}
        with self.turn, explained():
            for table in [table for table in self._writing if table in text]:
                self.finish(table)
            connection = self.connection
            for name, rows in tables.items():
                connection.register(name, rows)
            try:
                yield connection
            except BaseException:
                connection.interrupt()
                raise
            finally:
                for name in tables:
                    connection.unregister(name)

    def run(self, step: str, **arguments: Any) -> None:
        """Run each statement of a step."""
        self.execute(resources.sql(step), **arguments)

    def query(self, step: str, **arguments: Any) -> pa.Table:
        """The result of a step that is one query."""
        return self.select(resources.sql(step), **arguments)

    def execute(self, text: str, **arguments: Any) -> None:
        """As ``run``, for statements too slight for a file."""
        with self._running(text, arguments) as connection:
            for statement in connection.extract_statements(text):
                values = {name: arguments[name] for name in statement.named_parameters}
                connection.execute(statement, values)

    def select(self, text: str, **arguments: Any) -> pa.Table:
        """As ``query``, for a query too slight for a file."""
        values = {name: v for name, v in arguments.items() if not isinstance(v, pa.Table)}
        with self._running(text, arguments) as connection:
            return connection.sql(text, params=values or None).to_arrow_table(1 << 30)

    def insert(self, table: str, **columns: Any) -> None:
        """Append NumPy or Arrow columns to one of the package's tables."""
        self.execute(f"INSERT INTO {table} BY NAME FROM new_rows", new_rows=as_table(**columns))

    def insert_later(self, table: str, **columns: Any) -> None:
        """As ``insert``, on another thread. A statement that names the table waits for it."""
        with self._running(table, {}):
            cursor = self.cursor().execute("USE model")
            pool = ThreadPoolExecutor(1)
            self._writing[table] = cursor, pool.submit(Store(cursor).insert, table, **columns)
            pool.shutdown(wait=False)

    def finish(self, *tables: str) -> None:
        """Wait for ``insert_later``: for some tables, or for all."""
        with self.turn:
            for table in tables or list(self._writing):
                cursor, written = self._writing[table]
                written.result()
                cursor.close()
                del self._writing[table]

    def copy_from(self, other: "Store", *tables: str) -> None:
        """Fill empty tables with the rows that another model has."""
        for table in tables:
            self.insert(table, **columns_of(other.select(f"FROM {table}")))

    def fact(self, name: str) -> str | None:
        """A value of ``stored_facts``."""
        found = self.select("SELECT value FROM stored_facts WHERE name = $name", name=name)
        return found["value"][0].as_py() if len(found) else None

    def count(self, name: str) -> int:
        """A value of ``stored_facts`` that is a count; 0 if there is none."""
        value = self.fact(name) or "0"
        if not (value.isdecimal() and len(value) < 19):
            raise ModelError(f"The model is damaged: '{name}' is not a count. Train it again.")
        return int(value)

    def set_fact(self, name: str, value: object) -> None:
        """Record a value in ``stored_facts``."""
        self.set_facts(**{name: value})

    def set_facts(self, **facts: object) -> None:
        """Record several values in ``stored_facts``."""
        values = arrays.strings([str(value) for value in facts.values()])
        self.run("store/facts", facts=as_table(name=arrays.strings(list(facts)), value=values))


def as_table(**columns: Any) -> pa.Table:
    """NumPy or Arrow columns as a table, in chunks that DuckDB's threads can share."""
    converted = [arrays.arrow(v) if isinstance(v, np.ndarray) else v for v in columns.values()]
    table = pa.Table.from_arrays(converted, names=list(columns))
    return pa.Table.from_batches(table.to_batches(122_880), table.schema)


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The reverse of ``as_table``."""
    return dict(zip(table.column_names, table.columns, strict=True))


def _after_fork() -> None:
    for store in _stores:
        store._after_fork()


_stores: "weakref.WeakSet[Store]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

"""The executor: runs the package's SQL on an open model, as named steps.

With ``ECHOSQL_DEBUG=1`` each step is shown with its time. An error carries its step's statement.
"""

import ctypes
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from echosql import resources
from echosql.errors import LimitError, ModelError, damaged
from echosql.notices import debugging, trace
from echosql.runtime import arrays
from echosql.types import Array

Connection = duckdb.DuckDBPyConnection
type Column = Array | pa.Array | pa.ChunkedArray

KEPT_BLOCKS = "48MB"
FILE_FAULTS = (
    duckdb.IOException,
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.SerializationException,
    duckdb.TransactionException,
)


@contextmanager
def explained() -> Iterator[None]:
    """Turn DuckDB's reports of memory and the disk into what they stand for."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise LimitError(
            f"DuckDB ran out of memory: {headline(error)}. Raise --memory-limit or lower --threads."
        ) from error
    except duckdb.Error as error:
        if not is_file_fault(error):
            raise
        raise ModelError(
            f"The model could not be read or written: {headline(error)}. If the disk is full, "
            "make room; if the file is truncated or damaged, restore it or train it again."
        ) from error


def is_file_fault(error: BaseException) -> bool:
    """Whether the file or its disk is to blame, rather than the statement."""
    return isinstance(error, FILE_FAULTS) or "Corrupt database file" in str(error)


def interruptible[R](connection: Connection, work: Callable[[], R]) -> R:
    """Work on a connection, which Ctrl-C stops.

    DuckDB looks for signals between tasks, and never while its other threads hold them all.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    running = _worker(os.getpid()).submit(work)
    try:
        return _awaited(running)
    finally:
        _stop(connection, running)


@cache
def _worker(process: int) -> ThreadPoolExecutor:
    """Starting a thread costs more than most statements. A forked process makes its own."""
    return ThreadPoolExecutor(1)


def _beside[R](work: Callable[[], R]) -> Future[R]:
    pool = ThreadPoolExecutor(1)
    running = pool.submit(work)
    pool.shutdown(wait=False)
    return running


def _awaited[R](running: Future[R]) -> R:
    """In short waits: once Polars has set its own handler, Ctrl-C no longer ends a long one."""
    while not running.done():
        wait([running], 0.1)
    return running.result()


def _stop[R](connection: Connection, running: Future[R]) -> None:
    while not running.done():
        connection.interrupt()
        wait([running], 0.02)


def headline(error: BaseException) -> str:
    """The first line of a library's message."""
    return str(error).partition("\n")[0].rstrip(".")


@contextmanager
def _reported(step: str, text: str) -> Iterator[None]:
    """Time a step, and attach its statement to any error. Its arguments are never shown."""
    start = time.perf_counter()
    try:
        yield
    except Exception as error:
        error.add_note(f"In the step {step or 'given inline'}:\n{text}")
        raise
    if debugging():
        name = step or " ".join(re.sub("--.*", "", text).split())[:80]
        trace(f"{1000 * (time.perf_counter() - start):9.1f} ms  {name}")


def identifiers(text: str) -> frozenset[str]:
    """The names that statements use, by DuckDB's tokeniser: none from comments or strings."""
    encoded, name = text.encode(), re.compile(rb'"?(\w*)')
    starts = (at for at, kind in duckdb.tokenize(text) if kind == duckdb.token_type.identifier)
    return frozenset(
        found[1].decode().lower() for at in starts if (found := name.match(encoded, at))
    )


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
        self.path = self.file = Path()
        """The model as its user names it, and the file attached: a copy, if it was migrated."""
        self.identity: tuple[int, ...] | None = None
        self.fixed_facts: Mapping[str, str] | None = None
        """The facts of a model opened for reading, which cannot change."""
        self.when_closed: Callable[[], object] = lambda: None
        self.turn, self._room = threading.RLock(), 0
        self._fetching = threading.RLock()
        """Held while a cursor fetches rows, since DuckDB refuses to close it then."""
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
        with self.turn, self._fetching:
            while self._writing:
                cursor, written = self._writing.popitem()[1]
                _stop(cursor, written)
                cursor.close()
            if self._connection is not None:
                self._connection.close()
            self._connection = self._reconnect = None
            self.when_closed()

    def _release(self) -> None:
        """Let go of the file until it is next needed, when it must still be the same."""
        with self.turn, self._fetching:
            if self._connection is not None and self._reconnect is not None:
                self._connection.close()
                self._connection = None

    def _after_fork(self) -> None:
        # The connection's threads stayed in the parent. Closing it would wait for them for ever.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._connection, self._writing)))
        self._connection, self.turn, self._writing, self._room = None, threading.RLock(), {}, 0
        self._fetching = threading.RLock()

    def _perform[R](
        self, step: str, text: str, arguments: Mapping[str, object], work: Callable[[Connection], R]
    ) -> R:
        """Do a step's ``work``, with its tables registered, once those it names are written."""
        tables = {name: value for name, value in arguments.items() if isinstance(value, pa.Table)}
        with self.turn, _reported(step, text), explained():
            self._await_tables_of(text)
            connection = self.connection
            for name, rows in tables.items():
                connection.register(name, rows)
            try:
                return interruptible(connection, lambda: work(connection))
            finally:
                for name in tables:
                    connection.unregister(name)

    def _await_tables_of(self, text: str) -> None:
        if self._writing and (named := identifiers(text) & self._writing.keys()):
            self.finish(*named)

    def run(self, step: str, /, **arguments: object) -> None:
        """Run each statement of a step."""
        self._execute(step, resources.sql(step), arguments)

    def query(self, step: str, /, **arguments: object) -> pa.Table:
        """The result of a step that is one query."""
        return self._select(step, resources.sql(step), arguments)

    def batches(self, step: str) -> Iterator[pa.RecordBatch]:
        """As ``query``, a few rows at a time and on a cursor of its own, so beside other steps."""
        text = resources.sql(step)
        with self.turn:
            self._await_tables_of(text)
            database = self.select("SELECT current_database()")[0][0].as_py()
            cursor = self.cursor()

        def fetch() -> Iterator[pa.RecordBatch]:
            with _reported(step, text), explained(), cursor:
                yield from cursor.execute(f"USE {database}").sql(text).to_arrow_reader(1 << 17)

        batches = fetch()
        while True:
            with self._fetching:
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    def execute(self, text: str, /, **arguments: object) -> None:
        """As ``run``, for statements too slight for a file."""
        self._execute("", text, arguments)

    def select(self, text: str, /, **arguments: object) -> pa.Table:
        """As ``query``, for a query too slight for a file."""
        return self._select("", text, arguments)

    def _execute(self, step: str, text: str, arguments: Mapping[str, object]) -> None:
        def work(connection: Connection) -> None:
            for statement in connection.extract_statements(text):
                values = {name: arguments[name] for name in statement.named_parameters}
                connection.execute(statement, values)

        self._perform(step, text, arguments, work)

    def _select(self, step: str, text: str, arguments: Mapping[str, object]) -> pa.Table:
        values = {name: v for name, v in arguments.items() if not isinstance(v, pa.Table)}

        def work(connection: Connection) -> pa.Table:
            return connection.sql(text, params=values or None).to_arrow_table(1 << 30)

        return self._perform(step, text, arguments, work)

    def numbered(
        self, table: str, key: str, columns: str = "*", span: range | None = None
    ) -> pa.Table:
        """The rows of a table whose key counts from 0, in that order: all, or a span of them."""
        some = "" if span is None else f"WHERE {key} >= {span.start} AND {key} < {span.stop}"
        rows = self.select(f"SELECT {columns} FROM {table} {some}")
        span = range(len(rows)) if span is None else span
        numbers, expected = arrays.flat(rows[key], np.int64), np.arange(span.start, span.stop)
        if np.array_equal(numbers, expected):
            return rows
        order = np.argsort(numbers)
        if not np.array_equal(numbers[order], expected):
            raise damaged(f"{table} has gaps")
        return rows.take(arrays.arrow(order))

    def insert(self, table: str, **columns: Column) -> None:
        """Append NumPy or Arrow columns to one of the package's tables."""
        self.execute(f"INSERT INTO {table} BY NAME FROM new_rows", new_rows=as_table(**columns))

    def insert_later(self, table: str, **columns: Column) -> None:
        """As ``insert``, on another thread. A statement that names the table waits for it."""
        with self.turn:
            self._await_tables_of(table)
            cursor = self.cursor().execute("USE model")
            self._writing[table] = cursor, _beside(lambda: Store(cursor).insert(table, **columns))

    def finish(self, *tables: str) -> None:
        """Wait for ``insert_later``: for some tables, or for all."""
        with self.turn:
            for table in tables or list(self._writing):
                cursor, written = self._writing[table]
                _awaited(written)
                cursor.close()
                del self._writing[table]

    def make_room(self, size: int) -> None:
        """Raise DuckDB's memory limit by so many bytes over what it was at first."""
        if size > self._room:
            limit = self.select("SELECT parse_formatted_bytes(current_setting('memory_limit')) n")
            self.execute(f"SET memory_limit = '{limit['n'][0].as_py() + size - self._room}B'")
            self._room = size

    def evict(self) -> None:
        """Have DuckDB let go of the blocks that it has read and written, once all writes end."""
        with self.turn, explained():
            self.finish()
            [(limit,)] = self.connection.sql("SELECT current_setting('memory_limit')").fetchall()
            with suppress(duckdb.OutOfMemoryException):  # Another cursor is using more.
                self.connection.execute(f"SET memory_limit = '{KEPT_BLOCKS}'")
            self.connection.execute(f"SET memory_limit = '{limit}'")

    def copy_from(self, other: Store, *tables: str) -> None:
        """Fill empty tables with the rows that another model has."""
        for table in tables:
            self.insert(table, **columns_of(other.select(f"FROM {table}")))

    def fact(self, name: str) -> str | None:
        """A value of ``stored_facts``."""
        if self.fixed_facts is not None:
            return self.fixed_facts.get(name)
        facts = self.select("FROM stored_facts").to_pylist()
        return next((fact["value"] for fact in facts if fact["name"] == name), None)

    def count(self, name: str) -> int:
        """A value of ``stored_facts`` that is a count; 0 if there is none."""
        value = self.fact(name) or "0"
        if not (value.isdecimal() and len(value) < 19):
            raise damaged(f"'{name}' is not a count")
        return int(value)

    def set_facts(self, **facts: object) -> None:
        """Record values in ``stored_facts``."""
        values = arrays.strings([str(value) for value in facts.values()])
        self.run("store/facts", facts=as_table(name=arrays.strings(list(facts)), value=values))


def as_table(**columns: Column) -> pa.Table:
    """NumPy or Arrow columns as a table, in chunks that DuckDB's threads can share."""
    converted = [arrays.arrow(v) if isinstance(v, np.ndarray) else v for v in columns.values()]
    table = pa.Table.from_arrays(converted, names=list(columns))
    return pa.Table.from_batches(table.to_batches(1 << 17), table.schema)


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The reverse of ``as_table``."""
    return dict(zip(table.column_names, table.columns, strict=True))


def release(path: Path) -> None:
    """Have every reader in this process close a file. What they have loaded stays usable."""
    for store in list(_stores):
        if store.file == path:
            store._release()


def discard_copies(path: Path) -> None:
    """Unlink this process's temporary copies of a model. Their readers keep what they have open."""
    for store in list(_stores):
        if store.path == path:
            store.when_closed()


def _after_fork() -> None:
    for store in _stores:
        store._after_fork()


_stores: weakref.WeakSet[Store] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

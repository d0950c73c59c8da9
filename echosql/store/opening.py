"""Opens model files, whoever made them, without running any of their SQL."""

import os
import secrets
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb

from echosql.errors import ModelError
from echosql.runtime.budget import Budget
from echosql.store import schema, temporary
from echosql.store.steps import Connection, Store, explained, headline

LOGS = (".wal", ".wal.checkpoint", ".wal.recovery")
"""The endings of the files that DuckDB may keep beside a database."""
HEADERS = 3 * 4096
"""The bytes of a DuckDB file before its first block."""
LEAST_BLOCK = 16_384
WRITING = "RECOVERY_MODE no_wal_writes, ROW_GROUP_SIZE 32768"
"""A scratch file needs no log: if the writer dies, it is thrown away. Small row groups are
compressed as they are inserted, beside other work, and not on one thread at the end."""
CREATING = f"{WRITING}, STORAGE_VERSION '{schema.STORAGE_VERSION}', BLOCK_SIZE 65536"
"""Blocks of a quarter the usual size make a small model a third as large."""


def locate(path: str | os.PathLike[str]) -> Path:
    """An absolute path without links, which DuckDB cannot take for a URL or an extension's name."""
    try:
        found = Path(os.path.realpath(Path(path).expanduser()))
        str(found).encode()
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(
            f"{path!r} cannot be a model's path. Give a file name in UTF-8."
        ) from error
    if os.sep != "\\" and "\\" in str(found):
        raise ModelError(f"DuckDB cannot open {found}, for its backslash. Give a path without one.")
    return found


def scratch_of(path: Path) -> Path:
    """The folder in which the next version of a model is written."""
    return path.with_name(f".{path.name.replace('%', '%25').replace('?', '%3F')}.scratch")


def lock_of(path: Path) -> Path:
    """The file that a writer holds. It is the first thing made, and the last removed."""
    return path.with_name(f".{path.name}.lock")


def log_of(path: Path, ending: str = ".wal") -> Path:
    """DuckDB's write-ahead log, which only other clients leave. It reads a "?" as in a URL."""
    stem, mark, rest = str(path).partition("?")
    return Path(stem + ending + mark + rest)


def identity(path: Path) -> tuple[int, ...] | None:
    """Differs once the file has been replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def connect(
    path: Path, options: str, budget: Budget, spill: Path | None = None, old: Path | None = None
) -> Connection:
    """A database in memory, with the file attached as ``model`` and every other out of reach.

    Attaching, unlike connecting, sees a new file even while this process holds the one replaced.
    The file ``old``, if given, is attached under that name, for reading.
    """
    spill = spill or Path(tempfile.gettempdir(), f"echosql-{secrets.token_hex(8)}")
    config: dict[str, str | bool | int | float | list[str]] = {
        "threads": budget.threads,
        "temp_directory": str(spill),
        "python_enable_replacements": False,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    if budget.for_duckdb:
        config["memory_limit"] = f"{budget.for_duckdb}B"
    files = [path, old] if old else [path]
    own = ", ".join(_literal(log_of(file, ending)) for file in files for ending in ("", *LOGS))
    connection = duckdb.connect(config=config)
    try:
        with suppress(duckdb.InvalidInputException):  # In a notebook that can draw no bar anyway.
            connection.execute("SET enable_progress_bar = false")
        connection.execute(
            f"SET allowed_paths = [{own}];"
            "SET enable_external_access = false;"
            f"ATTACH {_literal(path)} AS model (TYPE duckdb, {options})"
        )
        if old:
            connection.execute(f"ATTACH {_literal(old)} AS old (TYPE duckdb, READ_ONLY)")
    except BaseException:
        connection.close()
        raise
    return connection


def _literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def writable(scratch: Path, budget: Budget, old: Path | None = None) -> Store:
    """A file in a private folder, new or not, attached as ``model``. Only CHECKPOINT saves it."""
    options = WRITING if scratch.exists() else CREATING
    with explained():
        store = Store(connect(scratch, options, budget, scratch.with_name("spill"), old))
    store.path = store.file = scratch
    store.execute("SET checkpoint_threshold = '1TB'; SET checkpoint_on_detach = 'DISABLED'")
    return store


def copy(path: Path, target: Path) -> None:
    """Copy a database that is attached for reading, so that nobody writes it, with its log."""
    shutil.copyfile(path, target)
    if log_of(path).exists():
        shutil.copyfile(log_of(path), log_of(target))


def is_database(path: Path) -> bool:
    """Whether a file is a DuckDB database, whole or not.

    Closing any descriptor of a file drops every lock that this process holds on it, and so lets a
    second writer in. A file of a length that a live database can have is left to DuckDB to try.
    """
    try:
        if not path.is_file():
            return False
        if path.stat().st_size % LEAST_BLOCK == HEADERS:
            try:
                connect(path.resolve(), "READ_ONLY", Budget(1)).close()
            except (duckdb.Error, UnicodeError) as error:
                if _is_in_use(error):
                    return True
            else:
                return True
        with path.open("rb") as file:
            start = file.read(20)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    return start[8:12] == b"DUCK" and b"\0" in start[12:]


def _is_in_use(error: Exception) -> bool:
    signs = ("file handle conflict", "Could not set lock", "already open in")
    return any(sign in str(error) for sign in signs)


def attach(path: Path, budget: Budget, foreign: ModelError | None = None) -> Connection:
    """A DuckDB file, attached for reading and not yet checked. Any other may raise ``foreign``."""
    problem = "is not a model" if os.path.lexists(path) else "does not exist"
    foreign = foreign or ModelError(f"{path} {problem}. Give a file made by 'echosql train'.")
    if not os.path.isfile(path):  # noqa: PTH113 - which never raises
        raise foreign
    try:
        return connect(path, "READ_ONLY", budget)
    except (duckdb.Error, UnicodeError) as error:
        if _is_in_use(error):
            raise ModelError(
                f"Another DuckDB client has {path} open for writing. Close that connection, "
                "or open it with read_only=True (duckdb -readonly)."
            ) from error
        if not is_database(path):
            raise foreign from None
        remedy = f"Delete {log_of(path)}, or restore" if log_of(path).exists() else "Restore"
        raise ModelError(
            f"{path} is truncated, damaged or from a newer DuckDB ({headline(error)}). "
            f"{remedy} the file, or delete it and train again."
        ) from error


def _check_length(connection: Connection, path: Path) -> None:
    """DuckDB itself would notice only on reading a missing block."""
    used = (
        "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = 'model'"
    )
    if path.stat().st_size < HEADERS + connection.execute(used).fetchall()[0][0]:
        raise ModelError(f"{path} is truncated. Copy it again, or delete it and train again.")


def as_stored(path: Path, budget: Budget) -> Store:
    """A model opened for reading, in whichever format it has.

    Its bare table names are our own views of checked tables.
    """
    path = locate(path)
    opened = identity(path)

    def open_checked() -> Connection:
        connection = attach(path, budget)
        try:
            with explained():
                if budget.memory is not None:
                    temporary.spill_privately(connection)
                _check_length(connection, path)
                tables = schema.check(connection, path)
                views = (f"CREATE VIEW {table} AS FROM model.main.{table}" for table in tables)
                return connection.execute(";".join(views))
        except BaseException:
            connection.close()
            raise

    def reconnect() -> Connection:
        if identity(path) != opened:
            raise ModelError(f"{path} has changed since it was opened. Load it again.")
        return open_checked()

    store = Store(open_checked(), reconnect)
    store.path, store.file, store.identity = path, path, opened
    store.fixed_facts = schema.stored_facts(store.connection)
    return store

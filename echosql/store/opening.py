"""Opens model files, whoever made them, without running any of their SQL."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb

from echosql.errors import ModelError
from echosql.runtime.budget import Budget
from echosql.store import schema
from echosql.store.steps import Connection, Store, explained, headline

LOGS = (".wal", ".wal.checkpoint", ".wal.recovery")
"""The endings of the files that DuckDB may keep beside a database."""
HEADERS = 3 * 4096
"""The bytes of a DuckDB file before its first block."""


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
    config: dict = {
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


def is_database(path: Path) -> bool:
    """Whether a file begins as DuckDB's do."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(12)[8:] == b"DUCK"
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error


def attach(path: Path, budget: Budget) -> Connection:
    """A whole DuckDB file, attached for reading and not yet checked."""
    if not is_database(path):
        problem = "is not a model" if os.path.lexists(path) else "does not exist"
        raise ModelError(f"{path} {problem}. Give a file made by 'echosql train'.")
    try:
        connection = connect(path, "READ_ONLY", budget)
    except (duckdb.Error, UnicodeError) as error:
        if "file handle conflict" in str(error) or "Could not set lock" in str(error):
            raise ModelError(
                f"Another DuckDB client has {path} open for writing. Close that connection, "
                "or open it with read_only=True (duckdb -readonly)."
            ) from error
        remedy = f"Delete {log_of(path)}, or restore" if log_of(path).exists() else "Restore"
        raise ModelError(
            f"{path} is truncated, damaged or from a newer DuckDB ({headline(error)}). "
            f"{remedy} the file, or delete it and train again."
        ) from error
    return connection


def _check_length(connection: Connection, path: Path) -> None:
    """DuckDB itself would notice only on reading a missing block."""
    used = (
        "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = 'model'"
    )
    if path.stat().st_size < HEADERS + connection.execute(used).fetchall()[0][0]:
        raise ModelError(f"{path} is truncated. Copy it again, or delete it and train again.")


def reading(path: Path, budget: Budget) -> Store:
    """As ``as_stored``, for a model of the current format."""
    store = as_stored(path, budget)
    if store.count("format") != schema.FORMAT:
        store.close()
        raise ModelError(f"{path} has an older format. Run 'echosql upgrade' on it.")
    return store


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
                _check_length(connection, path)
                tables = schema.check(connection, path)
                views = (f"CREATE VIEW {table} AS FROM model.main.{table}" for table in tables)
                return connection.execute(";".join(views))
        except BaseException:
            connection.close()
            raise

    def reconnect() -> Connection:
        if identity(path) != opened:
            raise ModelError(f"{path} has changed since this process was forked. Load it again.")
        return open_checked()

    store = Store(open_checked(), reconnect)
    store.path, store.file, store.identity = path, path, opened
    return store

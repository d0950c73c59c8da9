"""Opens and replaces model files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from echosql.store.steps import Store


def _attach(path: Path, options: str, threads: int) -> Store:
    connection = duckdb.connect(
        config={
            "threads": threads,
            "python_enable_replacements": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
    )
    literal = str(path).replace("'", "''")
    connection.execute(f"ATTACH '{literal}' AS model ({options}); USE model")
    connection.execute("SET enable_progress_bar = false")
    return Store(connection)


@contextmanager
def creating(path: Path, family: str, threads: int) -> Iterator[Store]:
    """An empty model that takes the place of ``path`` if the body ends well."""
    scratch = path.with_name(f".{path.name}.new")
    scratch.unlink(missing_ok=True)
    store = _attach(scratch, "STORAGE_VERSION 'v1.4.0', RECOVERY_MODE no_wal_writes", threads)
    try:
        store.run("corpus/schema")
        store.run(f"{family}/schema")
        yield store
        store.execute("CHECKPOINT")
        store.connection.close()
        os.replace(scratch, path)
    finally:
        store.connection.close()
        scratch.unlink(missing_ok=True)


def reading(path: Path, threads: int) -> Store:
    """A model opened for reading."""
    return _attach(path, "READ_ONLY", threads)

"""Writes a model beside the old one, and puts it in place in one step."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from echosql.errors import ModelError
from echosql.notices import warn
from echosql.runtime.budget import Budget
from echosql.store import opening, schema
from echosql.store.opening import lock_of, log_of, scratch_of
from echosql.store.steps import Store, explained

WRITING = "RECOVERY_MODE no_wal_writes, ROW_GROUP_SIZE 32768"
"""A scratch file needs no log: if the writer dies, it is thrown away. Small row groups are
compressed as they are inserted, beside other work, and not on one thread at the end."""


@contextmanager
def _on_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that its folder is writable and its disk has room."
        ) from error


def _lock(path: Path) -> FileLock:
    return FileLock(lock_of(path), is_singleton=True)


def _release(lock: FileLock, path: Path) -> None:
    try:
        if lock.lock_counter == 1:
            shutil.rmtree(scratch_of(path), ignore_errors=True)
            with suppress(OSError):  # A waiter sees that the file is gone, and makes another.
                Path(lock.lock_file).unlink()
    finally:
        lock.release()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One writer of a model at a time. A thread that holds the lock may take it again."""
    if not (path.name and os.path.isdir(path.parent)):  # noqa: PTH112 - which never raises
        raise ModelError(f"Cannot write {path}: its folder does not exist. Make it first.")
    if "?" in str(path.parent):
        raise ModelError(
            f"Cannot write {path}: DuckDB writes nothing under a folder with '?' in its name. "
            "Choose another folder."
        )
    lock = _lock(path)
    with _on_disk(path):
        try:
            lock.acquire(timeout=0)
        except Timeout:
            warn(f"Waiting for another writer of {path} to finish.")
            lock.acquire()
    try:
        yield
    finally:
        _release(lock, path)


def sweep(path: Path) -> None:
    """Remove what a killed writer left, unless one is at work."""
    lock = _lock(path)
    with suppress(OSError):
        lock.acquire(timeout=0)
        _release(lock, path)


def _protect(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse to put a model in place of an input, or of anything but a model or an empty file."""
    with _on_disk(path):
        if not path.exists():
            return
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise ModelError(f"{path} is an input, and is never overwritten. Give another path.")
        if path.is_file() and not path.stat().st_size:
            return
    if opening.is_database(path):
        with closing(opening.attach(path, Budget(1))) as connection, explained():
            if "format" in schema.stored_facts(connection):
                return
    raise ModelError(f"{path} exists and is not a model, so it stays. Give another path.")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Where to write the file that takes the place of ``path`` if the body ends well."""
    with locked(path):
        before, folder = opening.identity(path), scratch_of(path)
        with _on_disk(path):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
        yield (written := folder / "model.duckdb")
        if opening.identity(path) != before or log_of(path).exists():
            _protect(path)
        with _on_disk(path):
            _flush(written)
            if path.exists():
                shutil.copymode(path, written)
            # Another client's log would be replayed into the new file.
            log_of(path).unlink(missing_ok=True)
            written.replace(path)
        with suppress(OSError):  # Not every system can flush a folder.
            _flush(path.parent, os.O_RDONLY)


def _flush(path: Path, mode: int = os.O_RDWR) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _editing(scratch: Path, options: str, budget: Budget) -> Iterator[Store]:
    with explained():
        store = Store(opening.connect(scratch, options, budget, scratch.with_name("spill")))
    with closing(store):
        store.execute("SET checkpoint_threshold = '1TB'; SET checkpoint_on_detach = 'DISABLED'")
        yield store
        store.finish()
        schema.publish(store)
        store.execute("CHECKPOINT model")


@contextmanager
def creating(
    path: Path, family: str, budget: Budget, inputs: Iterable[Path] = ()
) -> Iterator[Store]:
    """An empty model that is put at ``path`` if the body ends well. Only a model gives way."""
    with locked(path):
        _protect(path, inputs)
        with recreating(path, family, budget) as store:
            yield store


@contextmanager
def recreating(path: Path, family: str, budget: Budget) -> Iterator[Store]:
    """As ``creating``, for a writer that has the lock and has found a model at ``path``."""
    options = f"STORAGE_VERSION '{schema.STORAGE_VERSION}', {WRITING}"
    with (
        _replacing(path) as scratch,
        _editing(scratch, options, budget) as store,
    ):
        store.execute("USE model")
        schema.create(store, family)
        yield store


@contextmanager
def changing(path: Path, budget: Budget) -> Iterator[Store]:
    """A copy of a model's checked tables, which takes its place if the body ends well."""
    with _replacing(path) as scratch:
        with _on_disk(path):
            shutil.copyfile(path, scratch)
            if log_of(path).exists():
                shutil.copyfile(log_of(path), log_of(scratch))
        with _editing(scratch, WRITING, budget) as store:
            # Only then USE: until they are gone, the file's macros could stand in for built-ins.
            extras = store.query("store/extras", tables=schema.check(store.connection, path))
            store.execute(";".join([*extras["statement"].to_pylist(), "USE model"]))
            yield store

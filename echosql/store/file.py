"""Writes a model beside the old one, and puts it in place in one step."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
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
def replacing(path: Path, budget: Budget, old: Store | None = None) -> Iterator[Path]:
    """Where to write the model that takes the place of ``path`` if the body ends well.

    ``old``, the writer's own view of the model, is closed first.
    """
    with locked(path):
        before, folder = opening.identity(path), scratch_of(path)
        with _on_disk(path):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
        yield (written := folder / "model.duckdb")
        if old is not None:
            old.close()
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


def _writable(scratch: Path, options: str, budget: Budget, old: Path | None = None) -> Store:
    with explained():
        store = Store(opening.connect(scratch, options, budget, scratch.with_name("spill"), old))
    store.path = store.file = scratch
    store.execute("SET checkpoint_threshold = '1TB'; SET checkpoint_on_detach = 'DISABLED'")
    return store


def fresh(scratch: Path, budget: Budget, old: Path | None = None) -> Store:
    """A new, empty file attached as ``model``. Nothing is kept unless it is ``complete``d."""
    options = f"STORAGE_VERSION '{schema.STORAGE_VERSION}', {WRITING}"
    return _writable(scratch, options, budget, old)


def complete(store: Store, publish: bool = True) -> None:
    """Add the views and macros that users see, and write everything to the file."""
    store.finish()
    if publish:
        schema.publish(store)
    store.execute("CHECKPOINT model")


@contextmanager
def _building(path: Path, family: str, budget: Budget, old: Store | None) -> Iterator[Store]:
    with replacing(path, budget, old) as scratch, closing(fresh(scratch, budget)) as store:
        store.execute("USE model")
        schema.create(store, family)
        yield store
        complete(store)


@contextmanager
def creating(
    path: Path, family: str, budget: Budget, inputs: Iterable[Path] = ()
) -> Iterator[Store]:
    """An empty model that is put at ``path`` if the body ends well. Only a model gives way."""
    with locked(path):
        _protect(path, inputs)
        with _building(path, family, budget, None) as store:
            yield store


@contextmanager
def existing(path: Path, budget: Budget) -> Iterator[Store | None]:
    """The model at ``path`` in the format that it has; None if there is none that can be read."""
    try:
        store = opening.as_stored(path, budget)
    except ModelError:
        store = None
    with closing(store) if store else nullcontext():
        yield store


def rebuilding(old: Store, budget: Budget) -> AbstractContextManager[Store]:
    """An empty model that takes the place of ``old`` if the body ends well, and closes it."""
    return _building(old.path, old.fact("family") or "", budget, old)


@contextmanager
def amending(old: Store, budget: Budget) -> Iterator[Store]:
    """A copy of the tables of ``old``, which takes its place if the body ends well, and closes it.

    What is deleted from the copy may stay in its bytes. To be rid of something, ``rebuilding``.
    """
    with replacing(old.path, budget, old) as scratch:
        with _on_disk(old.path):
            shutil.copyfile(old.file, scratch)
            if log_of(old.file).exists():
                shutil.copyfile(log_of(old.file), log_of(scratch))
        with closing(_writable(scratch, WRITING, budget)) as store:
            # Only then USE: until they are gone, the file's macros could stand in for built-ins.
            extras = store.query("store/extras", tables=schema.check(store.connection, old.path))
            store.execute(";".join([*extras["statement"].to_pylist(), "USE model"]))
            yield store
            complete(store)


def recreating(path: Path, family: str, budget: Budget) -> AbstractContextManager[Store]:
    return _building(path, family, budget, None)


@contextmanager
def changing(path: Path, budget: Budget) -> Iterator[Store]:
    with closing(opening.reading(path, budget)) as old, amending(old, budget) as store:
        yield store

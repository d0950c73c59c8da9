"""Writes a model beside the old one, and puts it in place in one step."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from echosql.errors import ModelError
from echosql.notices import warn
from echosql.runtime.budget import Budget
from echosql.store import atomic, catalogue, opening, schema, steps, temporary
from echosql.store.opening import lock_of, log_of, scratch_of
from echosql.store.steps import Store, explained


@contextmanager
def on_disk(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write a model, or a file beside it, into a plain error."""
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot write {path}: {error.strerror or error}. Check that its folder is writable, "
            "its disk has room and, on Windows, that no other program has it open."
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


def require_writable(path: Path) -> None:
    """Refuse a path at which no model can be put, or whose model is read-only."""
    if not (path.name and os.path.isdir(path.parent)):  # noqa: PTH112 - which never raises
        raise ModelError(f"Cannot write {path}: its folder does not exist. Make it first.")
    if "?" in str(path.parent):
        raise ModelError(
            f"Cannot write {path}: DuckDB writes nothing under a folder with '?' in its name. "
            "Choose another folder."
        )
    with on_disk(path):
        if atomic.is_read_only(path):
            raise ModelError(f"{path} is read-only, and stays. Make it writable, or use a copy.")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One writer of a model at a time. A thread that holds the lock may take it again."""
    require_writable(path)
    lock = _lock(path)
    with on_disk(path):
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


@contextmanager
def _occupant(path: Path) -> Iterator[Store | None]:
    """The model at a path, attached but not checked; None if there is no file, or an empty one.

    Any other file is refused, since only a model gives way to a model.
    """
    with on_disk(path):
        vacant = not path.exists() or (path.is_file() and not path.stat().st_size)
    if vacant:
        yield None
        return
    foreign = ModelError(f"{path} exists and is not a model, so it stays. Give another path.")
    with closing(Store(opening.attach(path, Budget(1), foreign))) as store, explained():
        if "format" not in schema.stored_facts(store.connection):
            raise foreign
        yield store


def facts_at(path: Path) -> dict[str, str]:
    """The facts of the model at a path, of whatever format; none if the path is vacant."""
    with _occupant(path) as store:
        return schema.stored_facts(store.connection) if store else {}


def additions(old: Store) -> list[str]:
    """The names of the tables, views, macros and so on that a user added to a model's file."""
    with _occupant(old.path) as store:
        return [str(entry) for entry in catalogue.additions(store)] if store else []


@contextmanager
def existing(path: Path, budget: Budget) -> Iterator[Store | None]:
    """The model at ``path`` in the format that it has; None if there is none that can be read."""
    try:
        store = opening.as_stored(path, budget)
    except ModelError:
        store = None
    with closing(store) if store else nullcontext():
        yield store


@contextmanager
def replacing(
    path: Path, budget: Budget, old: Store | None = None, derived_from: Path | None = None
) -> Iterator[Path]:
    """Where to write the model that takes the place of ``path`` if the body ends well.

    It is given the old file's owner and permissions, and what its user added to it; and it is no
    more readable than the file ``derived_from``. ``old``, the writer's own view, is closed first.
    """
    with locked(path):
        folder = scratch_of(path)
        with on_disk(path):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
        yield (written := folder / "model.duckdb")
        if old is not None:
            old.close()
        with on_disk(path):
            with _occupant(path) as store:
                if store and (added := catalogue.additions(store)):
                    catalogue.carry(added, path, written, budget)
            if path.exists():
                atomic.inherit(written, path)
            if derived_from:
                atomic.restrict(written, derived_from)
            _install(written, path)
    steps.discard_copies(path)  # They may hold what was just forgotten.
    temporary.sweep()


def _install(written: Path, path: Path) -> None:
    """A killed client's log would be replayed into the new file, so it goes with the old."""
    log, aside = log_of(path), written.with_name("log")
    if log.exists():
        atomic.flush(written)  # So that the two renames follow each other at once.
        log.rename(aside)
    try:
        try:
            atomic.install(written, path)
        except (
            PermissionError
        ):  # Windows replaces no open file. Let go of it all over this process.
            steps.release(path)
            atomic.install(written, path)
    except OSError:
        with suppress(FileNotFoundError):
            aside.rename(log)
        raise


def complete(store: Store, publish: bool = True) -> None:
    """Add the views and macros that users see, and write everything to the file."""
    store.finish()
    if publish:
        schema.publish(store)
    store.execute("CHECKPOINT model")


@contextmanager
def empty_model(scratch: Path, family: str, budget: Budget) -> Iterator[Store]:
    """A model with no rows in a new private file, which is complete once the body has ended."""
    with closing(opening.writable(scratch, budget)) as store:
        store.execute("USE model")
        schema.create(store, family)
        yield store
        complete(store)


@contextmanager
def creating(
    path: Path,
    family: str,
    budget: Budget,
    inputs: Iterable[Path] = (),
    derived_from: Path | None = None,
) -> Iterator[Store]:
    """An empty model that is put at ``path`` if the body ends well. Only a model gives way."""
    with locked(path):
        with on_disk(path):
            if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
                raise ModelError(
                    f"{path} is an input, and is never overwritten. Give another path."
                )
        facts_at(path)
        with (
            replacing(path, budget, derived_from=derived_from) as scratch,
            empty_model(scratch, family, budget) as store,
        ):
            yield store


@contextmanager
def rebuilding(old: Store, budget: Budget) -> Iterator[Store]:
    """An empty model that takes the place of ``old`` if the body ends well, and closes it."""
    with (
        replacing(old.path, budget, old) as scratch,
        empty_model(scratch, old.fact("family") or "", budget) as store,
    ):
        yield store


@contextmanager
def amending(old: Store, budget: Budget) -> Iterator[Store]:
    """A copy of the tables of ``old``, which takes its place if the body ends well, and closes it.

    What is deleted from the copy may stay in its bytes. To be rid of something, use ``rebuilding``.
    """
    with replacing(old.path, budget, old) as scratch:
        with on_disk(old.path):
            opening.copy(old.file, scratch)
        with closing(opening.writable(scratch, budget)) as store:
            tables = {
                catalogue.Entry("TABLE", "main", name)
                for name in schema.check(store.connection, old.path)
            }
            catalogue.drop(store, (one for one in catalogue.entries(store) if one not in tables))
            store.execute("USE model")  # Only now: the file's macros could stand in for built-ins.
            yield store
            complete(store)

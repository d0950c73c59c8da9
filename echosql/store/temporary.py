"""Private folders for copies of models, which outlive neither their user nor a killed process."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

lazy from filelock import FileLock

from echosql.store.steps import Connection

PREFIX = "echosql-copy-"
IN_USE = "in-use"


class Folder:
    """A temporary folder that only its owner can read. It is removed when its ``with`` ends.

    Making one also removes those that killed processes left.
    """

    def __init__(self) -> None:
        sweep()
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        self._lock = FileLock(self.path / "lock", thread_local=False)
        self._lock.acquire()
        (self.path / IN_USE).touch()  # Only now may a free lock be taken for a dead owner's.
        self._process, self._kept = os.getpid(), False

    def keep_for(self, user: object) -> Callable[[], object]:
        """Keep the folder for as long as an object lives. Returns a call that removes it sooner."""
        self._kept = True
        return weakref.finalize(user, self._remove)

    def _remove(self) -> None:
        if os.getpid() == self._process:
            self._lock.release()
        _remove(self.path, self._process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._kept:
            self._remove()


def _remove(folder: Path, process: int) -> None:
    if os.getpid() == process:  # A forked child leaves it to the parent.
        shutil.rmtree(folder, ignore_errors=True)


def spill_privately(connection: Connection) -> None:
    """Make the folder to which a connection spills, as DuckDB would make it readable by all.

    That is for connections that may spill: those with a memory limit, or with a user's queries.
    """
    [(folder,)] = connection.execute("SELECT current_setting('temp_directory')").fetchall()
    with suppress(OSError):  # It is there already, or DuckDB cannot make it either.
        Path(folder).mkdir(mode=0o700)
        weakref.finalize(connection, _remove, Path(folder), os.getpid())


def sweep() -> None:
    """Remove this user's folders whose process has gone."""
    for marker in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{IN_USE}"):
        with suppress(OSError):  # Which a lock that is held raises too.
            if hasattr(os, "getuid") and marker.parent.lstat().st_uid != os.getuid():
                continue
            with FileLock(marker.with_name("lock"), timeout=0):
                pass
            shutil.rmtree(marker.parent)

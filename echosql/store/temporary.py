"""Private folders for copies of models, which outlive neither their user nor a killed process."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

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
        if os.getpid() == self._process:  # A forked child leaves it to the parent.
            self._lock.release()
            shutil.rmtree(self.path, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._kept:
            self._remove()


def sweep() -> None:
    """Remove this user's folders whose process has gone."""
    for marker in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{IN_USE}"):
        with suppress(OSError):  # Which a lock that is held raises too.
            if hasattr(os, "getuid") and marker.parent.lstat().st_uid != os.getuid():
                continue
            with FileLock(marker.with_name("lock"), timeout=0):
                pass
            shutil.rmtree(marker.parent)

"""Puts idle cores to work on the first run, when the kernels must be compiled.

numba compiles one kernel at a time in a process. So once a job finds a kernel missing from the
cache, other processes compile into the cache those that it will need last, until the two meet.
They learn which from ``data/kernels.json``; if that is out of date, only time is lost.
"""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

lazy from filelock import FileLock
lazy from numba import types

from echosql import resources
from echosql.runtime.budget import Budget

MOST_HELPERS = 3
PATIENCE = 30
"""Seconds that a job waits for a helper that is compiling the kernel that it needs."""

type Described = str | list[Described] | dict[str, list[Described]]
"""A numba type in JSON: "int32", "int32 2 C" for an array, a list for a tuple, and for a named
tuple its class and its members."""


class _Helpers:
    """The processes that compile for one job, and the folder in which kernels are claimed."""

    def __init__(self, job: str, count: int) -> None:
        self._job, self._count = job, count
        self._starting = threading.Lock()
        self.folder: Path | None = None
        self.cleanup = ExitStack()

    def start(self) -> None:
        if not self._starting.acquire(blocking=False):
            return
        with suppress(OSError):
            claims = tempfile.TemporaryDirectory(prefix="echosql-", ignore_cleanup_errors=True)
            self.folder = Path(self.cleanup.enter_context(claims))
            command = [sys.executable, "-P", "-m", __name__, self._job, claims.name]
            for _ in range(self._count):
                quiet = subprocess.DEVNULL
                process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
                self.cleanup.enter_context(process)
                self.cleanup.callback(process.kill)


_current: list[_Helpers] = []


@contextmanager
def helping(job: str, budget: Budget) -> Iterator[None]:
    """While the body runs, have other processes compile the kernels of ``job``, a method's name.

    Nothing is started for a job with one thread or a memory limit, or if no kernel is missing.
    """
    count = min(budget.threads - 1, MOST_HELPERS)
    embedded = not Path(sys.executable).name.startswith("python")
    if not count or budget.memory is not None or embedded or _current:
        yield
        return
    _current.append(helpers := _Helpers(job, count))
    with helpers.cleanup:
        try:
            yield
        finally:
            _current.remove(helpers)


def missed() -> None:
    """A kernel was not in the cache."""
    for helpers in _current[:1]:
        helpers.start()


@contextmanager
def claimed(name: str) -> Iterator[None]:
    """Keep the helpers off a kernel, once any that is compiling it has finished."""
    with ExitStack() as held:
        for helpers in _current[:1]:
            if helpers.folder:
                with suppress(OSError):
                    held.enter_context(_claim(helpers.folder, name, PATIENCE))
        yield


def _claim(folder: Path, name: str, patience: float) -> AbstractContextManager[object]:
    return FileLock(folder / name, timeout=patience, poll_interval=0.02)


def _type(described: Described) -> Any:
    if isinstance(described, list):
        return types.BaseTuple.from_types([_type(member) for member in described])
    if isinstance(described, dict):
        ((name, members),) = described.items()
        return types.BaseTuple.from_types([_type(member) for member in members], resolve_name(name))
    scalar, *shape = described.split()
    kind = getattr(types, scalar)
    if not shape:
        return kind
    dimensions, layout, *readonly = shape
    return kind[:].copy(ndim=int(dimensions), layout=layout, readonly=bool(readonly))


def signatures(job: str) -> list[tuple[str, list[Described]]]:
    """Each kernel that a job calls, as "module:name", with its arguments, in order of first use."""
    return list(json.loads(resources.data("kernels.json").read_text()).get(job, []))


def compile_ahead(name: str, arguments: list[Described]) -> None:
    """Compile a kernel into the cache, unless it is there."""
    resolve_name(name).compile(tuple(map(_type, arguments)))


if __name__ == "__main__":
    for name, arguments in reversed(signatures(sys.argv[1])):
        with suppress(Exception), _claim(Path(sys.argv[2]), name.replace(":", "."), 0):
            compile_ahead(name, arguments)

"""Compiles kernels on first use, keeps them on disk where it can, and says when it is at work.

Everything here is numba's public interface. What is not, and only saves time, is in ``shortcuts``.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, overload

import numba
from numba.core import event

from echosql.notices import inform
from echosql.runtime import shortcuts

type Kernel = Callable[..., Any]
"""numba takes and returns what the function's docstring says; it checks types as it compiles."""


@cache
def _announce() -> None:
    inform("Compiling kernels for this machine. This takes some seconds, on first use only.")


class _FirstRun(event.Listener):
    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("echosql."):
            _announce()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _FirstRun())


class _Decorator:
    """Used bare, as ``@kernel``, or with numba's options, as ``@kernel(fastmath=True)``."""

    def __init__(self, *, called_from_python: bool, allocates: bool) -> None:
        self._called_from_python = called_from_python
        self._options = shortcuts.options(called_from_python, allocates)

    @overload
    def __call__(self, function: Kernel, /, **options: object) -> Kernel: ...
    @overload
    def __call__(self, /, **options: object) -> Callable[[Kernel], Kernel]: ...
    def __call__(self, function: Kernel | None = None, /, **options: object) -> Kernel:
        if function is None:
            return lambda function: self(function, **options)
        njit: Callable[..., Callable[[Kernel], Kernel]] = numba.njit
        options = {"error_model": "numpy", **self._options, **options}
        if not self._called_from_python:
            return njit(**options)(function)
        try:
            compiled = njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # No folder is writable: compile on every run.
            return njit(nogil=True, **options)(function)
        shortcuts.hasten(compiled)
        return compiled


kernel = _Decorator(called_from_python=True, allocates=True)
"""A serial kernel that releases the GIL, so that a thread pool can run it over blocks.

numba's own parallel loops survive neither forks nor two calling threads."""

helper = _Decorator(called_from_python=False, allocates=True)
"""A function that only kernels of its own file call, and that is cached as part of them."""

bare_kernel = _Decorator(called_from_python=True, allocates=False)
"""A kernel that allocates nothing, and so is spared numba's counting of references.

The counts are atomic, and land in inner loops wherever a helper takes an array."""

bare_helper = _Decorator(called_from_python=False, allocates=False)
"""A helper of a bare kernel."""

"""Compiles kernels on first use, keeps them on disk where it can, and says when it is at work."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from echosql.notices import inform

_njit: Any = numba.njit  # Its annotations lack the options that leave wrappers out.


@cache
def _announce() -> None:
    inform("Compiling kernels for this machine. This takes some seconds, on first use only.")


class _FirstRun(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("echosql."):
            _announce()

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRun())


class _Cache(caching.FunctionCache):
    """Loads a compiled kernel without first importing all that numba needs to compile one.

    That, with SciPy's linear algebra, takes a third of a second. A miss imports it as usual.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A serial kernel that releases the GIL, so that a thread pool can run it over blocks.

    numba's own parallel loops survive neither forks nor two calling threads.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    compiled = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No folder is writable: compile on every run.
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A function that only kernels of its own file call, and that is cached as part of them."""
    if function is None:
        return lambda function: helper(function, **options)
    return _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(
        function
    )


def bare_kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A kernel that allocates nothing, and so is spared numba's counting of references.

    The counts are atomic, and land in inner loops wherever a helper takes an array.
    """
    return kernel(function, _nrt=False, **options)


def bare_helper(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A helper of a bare kernel."""
    return helper(function, _nrt=False, **options)

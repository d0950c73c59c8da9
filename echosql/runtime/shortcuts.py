"""Every use of numba's private parts. They save time, and change no result.

They are taken only with the releases that they were tried on. Any other numba gets its public
interface, and starts more slowly.
"""

from typing import Any

import numba
lazy from numba.core.runtime.nrt import rtsys

from echosql.runtime import warmup

TRIED_ON = ("0.68",)
USABLE = numba.__version__.rpartition(".")[0] in TRIED_ON


def options(called_from_python: bool, allocates: bool) -> dict[str, bool]:
    """Undocumented options, which leave out wrappers and counts of references that go unused."""
    if not USABLE:
        return {}
    chosen = {"no_cfunc_wrapper": True, "no_cpython_wrapper": not called_from_python}
    return chosen if allocates else chosen | {"_nrt": False}


def hasten(kernel: Any) -> None:
    """Have a cached kernel load sooner, and share its compilation with ``warmup``'s helpers.

    numba imports all that it needs to compile a kernel before it loads one. That, with SciPy's
    linear algebra, takes a third of a second, and here waits for a miss.
    """
    if not (USABLE and hasattr(kernel, "compile")):  # Under NUMBA_DISABLE_JIT it has not.
        return
    cache, compile_plainly = kernel._cache, kernel.compile
    name = f"{kernel.__module__}.{kernel.__name__}"

    def load(signature: object, context: object) -> object:
        rtsys.initialize(context)
        try:
            with cache._guard_against_spurious_io_errors():
                if (loaded := cache._load_overload(signature, context)) is not None:
                    return loaded
        except ImportError, AttributeError:  # An older version's index names a type that is gone.
            cache.flush()
        warmup.missed()
        return None

    def compile_alone(signature: object) -> object:
        with warmup.claimed(name):
            return compile_plainly(signature)

    cache.load_overload, kernel.compile = load, compile_alone

"""Has this process's allocators hand memory back to the system. None of it changes a result."""

import ctypes
import platform

lazy import pyarrow as pa

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
"""The numbers of two of glibc's settings."""


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_little(largest: int = 4_000_000, spare: int = 16_000_000) -> None:
    """From now on, keep for reuse no freed block over ``largest`` bytes, and only ``spare`` bytes
    at the end of a heap. The defaults take up to a tenth off a large training's peak."""
    if glibc := _glibc():
        glibc.mallopt(M_MMAP_THRESHOLD, largest)
        glibc.mallopt(M_TRIM_THRESHOLD, spare)


def keep_least() -> None:
    """As ``keep_little``, for a job with a memory limit, at some cost in speed."""
    pa.set_memory_pool(pa.system_memory_pool())
    keep_little(1_000_000, 1 << 17)


def trim() -> None:
    """Hand back what is held free now, before a stage that needs room."""
    pa.default_memory_pool().release_unused()
    if glibc := _glibc():
        glibc.malloc_trim(0)

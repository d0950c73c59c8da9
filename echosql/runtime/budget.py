"""The threads and memory that a job may use. They change its speed, and never its result."""

import math
import os
import re
from dataclasses import dataclass

from echosql.errors import LimitError, SettingError
from echosql.runtime import allocators
from echosql.runtime.runner import Runner, cores

MB = 10**6
UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}

MOST = {"documents": 500_000_000, "terms": 100_000_000, "classes": 5_000_000}
MOST_THREADS = 1024

PROGRAM = 400 * MB
"""Python, the libraries and the compiled kernels."""
DUCKDB_SHARE = 0.12
DUCKDB_PER_THREAD = 48 * MB
DUCKDB_ROWS = 2048


@dataclass(frozen=True)
class Size:
    """What the memory of a job grows with."""

    documents: int
    terms: int
    entries: int
    """Distinct terms, summed over the documents."""
    classes: int = 0
    links: int = 0
    """Distinct terms times labels, summed over the documents."""

    def check(self) -> None:
        """Refuse a corpus past the stated limits."""
        for what, most in MOST.items():
            if getattr(self, what) > most:
                raise LimitError(
                    f"A model holds at most {most:,} {what}, and this one would have "
                    f"{getattr(self, what):,}. Check that the right columns were read, "
                    "or divide the corpus among several models."
                )

    @property
    def in_duckdb(self) -> int:
        """Bytes past its share that DuckDB needs for long documents, as it reads many at once."""
        at_once = min(self.entries, DUCKDB_ROWS * self.entries // max(self.documents, 1))
        return max(0, 32 * at_once - 16 * MB)

    @property
    def for_training(self) -> int:
        """Bytes of arrays at the peak of training."""
        counts = 20 * self.entries + 8 * max(self.links - self.entries, 0)
        return counts + self.in_duckdb + 500 * self.documents + 150 * (self.terms + self.classes)


@dataclass(frozen=True)
class Budget:
    """A number of threads and, if the user set one, a limit in bytes."""

    threads: int
    memory: int | None = None
    encoder: str | None = None
    """The encoder that the user named for this job. No folder is opened on a model's word."""

    @staticmethod
    def of(
        threads: int | None = None,
        memory_limit: str | int | None = None,
        encoder: str | os.PathLike[str] | None = None,
    ) -> Budget:
        """From what users give: ``memory_limit`` is bytes, or text such as ``2GB``."""
        if threads is not None and threads not in range(1, MOST_THREADS + 1):
            raise SettingError(f"Threads must be from 1 to {MOST_THREADS}, not {threads!r}.")
        budget = Budget(
            int(threads or cores()), _in_bytes(memory_limit), os.fspath(encoder or "") or None
        )
        budget.require(0, "Any job")
        if budget.memory is not None:
            allocators.keep_least()
        return budget

    @staticmethod
    def of_runner(runner: Runner) -> Budget:
        return Budget(runner.threads, runner.memory, runner.encoder)

    @property
    def runner(self) -> Runner:
        return Runner(self.threads, memory=self.memory, encoder=self.encoder)

    @property
    def for_duckdb(self) -> int | None:
        """Past this, DuckDB spills to disk."""
        if self.memory is None:
            return None
        return max(int(DUCKDB_SHARE * self.memory), DUCKDB_PER_THREAD * self.threads)

    def _needed(self, arrays: int) -> float:
        own = PROGRAM + arrays
        return max(own / (1 - DUCKDB_SHARE), own + DUCKDB_PER_THREAD * self.threads)

    def allows(self, arrays: int) -> bool:
        """Whether arrays of so many bytes fit beside the program and DuckDB."""
        return self.memory is None or self._needed(arrays) <= self.memory

    def require(self, arrays: int, job: str) -> None:
        """Refuse a job whose arrays do not fit, with the limit that would do."""
        if self.memory is not None and not self.allows(arrays):
            needed = math.ceil(self._needed(arrays) / (50 * MB)) * 50
            raise LimitError(
                f"{job} needs about {needed}MB of memory, and the limit is {self.memory // MB}MB. "
                f"Give --memory-limit {needed}MB or more."
            )


def _in_bytes(limit: str | int | None) -> int | None:
    if limit is None or isinstance(limit, int):
        return limit
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt])(i?)b?", str(limit).strip().lower())
    if not found:
        raise SettingError(f"The memory limit {limit!r} is not a size such as 2GB or 1500MiB.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** UNITS[found[2]])

"""Maps a function over blocks of work on a pool of threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from echosql.notices import progress
from echosql.types import Array, Documents


def cores() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


@dataclass(frozen=True)
class Runner:
    """Results never depend on the number of threads or the size of blocks."""

    threads: int = field(default_factory=cores)
    block_size: int = 1024
    memory: int | None = None
    """The user's limit in bytes, if any."""
    encoder: str | None = None
    """The encoder that the user named for this job, by name or folder."""

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results in order, reading only a few items ahead."""
        if self.threads == 1:
            yield from map(function, items)
            return
        pending: deque[Future[R]] = deque()
        pool = ThreadPoolExecutor(self.threads)
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def distribute[T, P, R](
        self, cut: Callable[[T], P], work: Callable[[P], R], items: Iterable[T]
    ) -> Iterator[R]:
        """``work(cut(item))`` in order. A cluster pickles ``work`` once, and each part cut."""
        return self.map(lambda item: work(cut(item)), items)

    def read[R](self, work: Callable[[Documents], R], batches: Iterable[Documents]) -> Iterator[R]:
        """``work`` on each batch, in order. A cluster pickles it, and runs it where they are."""
        if self.memory is not None:
            size = self.block_size
            batches = (one[at : at + size] for one in batches for at in range(0, len(one), size))
        return self.map(work, batches)

    def both[T, R](self, here: Callable[[], T], beside: Callable[[], R]) -> tuple[T, R]:
        """Two jobs at once. If the first fails or is interrupted, the second is not waited for."""
        if self.threads == 1:
            return here(), beside()
        pool = ThreadPoolExecutor(1)
        second = pool.submit(beside)
        pool.shutdown(wait=False)
        return here(), second.result()

    def both_if_room[T, R](self, here: Callable[[], T], beside: Callable[[], R]) -> tuple[T, R]:
        """As ``both``, for jobs that each need much memory. Under a limit, they take turns."""
        return self.both(here, beside) if self.memory is None else (here(), beside())

    def spans[R](
        self, function: Callable[[int, int], R], total: int, doing: str, size: int | None = None
    ) -> list[R]:
        """``function(start, stop)`` over spans that cover ``total`` items, with a progress bar."""
        size = size or self.block_size
        spans = [(start, min(start + size, total)) for start in range(0, max(total, 1), size)]
        results = []
        with progress(doing, total) as advance:
            done = self.map(lambda span: function(*span), spans)
            for (start, stop), result in zip(spans, done, strict=True):
                results.append(result)
                advance(stop - start)
        return results


class PerThread[T](threading.local):
    """Scratch arrays, of which each thread makes its own.

    ``make`` is kept, so it must not refer to its owner: the cycle would keep all that the owner
    holds until the next collection of garbage.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self.mine = make()


def zeros_per_thread(length: int, dtype: DTypeLike) -> PerThread[Array]:
    return PerThread(lambda: np.zeros(length, dtype))

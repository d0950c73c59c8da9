"""A Runner whose counting and leave-one-out pass go to Spark's executors."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
from pyspark import Broadcast, SparkContext, StorageLevel, TaskContext, cloudpickle

from echosql.errors import EchoError
from echosql.formats.documents import Cleaner
from echosql.formats.readers import Table
from echosql.runtime.budget import MB
from echosql.runtime.runner import Runner
from echosql.spark.frames import NAME, Batches, Rows
from echosql.types import Documents, DocumentStream

PARTS_A_TASK = 16
BYTES_A_TASK = 4 * MB
"""A task takes parts until it has so many, or so many bytes."""
MOST_TASKS = 64
"""In one job. Its input and its results pass through the driver's JVM."""
LARGE_TASK = 32 * MB
"""One large class can pass the limit on Spark's messages, so such a task is broadcast."""


class _Pickled:
    """Unpickles as the function itself. Broadcasts use plain pickle, which takes no closure."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    def __reduce__(self) -> tuple[object, ...]:
        return pickle.loads, (cloudpickle.dumps(self.function),)  # type: ignore[no-untyped-call]


@contextmanager
def _shared[T](context: SparkContext, value: T) -> Iterator[Broadcast[T]]:
    """A Python worker fetches and unpickles a broadcast once, however many tasks it runs."""
    broadcast = context.broadcast(value)
    try:
        yield broadcast
    finally:
        broadcast.destroy()


def _tasks(parts: Iterable[object]) -> Iterator[list[bytes]]:
    task: list[bytes] = []
    for part in parts:
        task.append(pickle.dumps(part, pickle.HIGHEST_PROTOCOL))
        if len(task) == PARTS_A_TASK or sum(map(len, task)) >= BYTES_A_TASK:
            yield task
            task = []
    if task:
        yield task


def _run(context: SparkContext, work: Broadcast[Any], tasks: list[list[bytes]]) -> list[Any]:
    """One job. Spark keeps each task's input, and so can run it again if its executor is lost."""
    with ExitStack() as held:
        large = {
            number: held.enter_context(_shared(context, task))
            for number, task in enumerate(tasks)
            if sum(map(len, task)) > LARGE_TASK
        }

        def run(number: int, given: Iterable[list[bytes]]) -> Iterator[Any]:
            (parts,) = given  # Spark reuses a worker only if it has read to the end of its input.
            for part in large[number].value if number in large else parts:
                yield work.value(pickle.loads(part))

        small = [[] if number in large else task for number, task in enumerate(tasks)]
        return context.parallelize(small, len(small)).mapPartitionsWithIndex(run).collect()


class Partitions(DocumentStream):
    """Documents that stay on the executors: only what is made of them reaches the driver."""

    def __init__(self, rows: Rows, unlabelled: bool) -> None:
        """``unlabelled`` allows a DataFrame without a label column."""
        self.rows, self.unlabelled = rows, unlabelled
        self.cleaner = Cleaner(rows.options, "train", False, unlabelled)
        super().__init__(iter(()), reading=self.cleaner.reading)
        self.cleaner.needed(rows.whole, NAME)  # For its notice of the columns left unused.
        list(self.cleaner.documents(Table(NAME, "a table", iter([rows.blank]))))

    def results(self, work: Broadcast[Any]) -> Iterator[Any]:
        """Of each batch, in order. They wait on the executors' disks until their turn."""
        options, unlabelled = self.rows.options, self.unlabelled

        def results(batches: Batches) -> Iterator[Any]:
            task, cleaner = TaskContext.get(), Cleaner(options, "train", False, unlabelled)
            name = f"partition {task and task.partitionId()} of {NAME}"
            try:
                yield from map(work.value, cleaner.documents(Table(name, "a table", iter(batches))))
                yield cleaner
            except EchoError as error:  # Spark would try again, then bury it in a traceback.
                yield error

        def pickled(batches: Batches) -> Batches:
            for result in results(batches):
                yield pa.record_batch({"result": [pickle.dumps(result, pickle.HIGHEST_PROTOCOL)]})

        kept = self.rows.map(pickled, "result binary").persist(StorageLevel.DISK_ONLY)
        try:
            kept.count()  # The iterator alone would compute one partition at a time.
            for row in kept.toLocalIterator(prefetchPartitions=True):
                result = pickle.loads(row.result)
                if isinstance(result, EchoError):
                    raise result
                if isinstance(result, Cleaner):
                    self.cleaner.absorb(result)
                else:
                    yield result
        finally:
            kept.unpersist()
        self.edges.extend(self.cleaner.finish())


@dataclass(frozen=True, kw_only=True)
class SparkRunner(Runner):
    """``map`` and ``spans``, whose functions share memory, stay on the driver's threads."""

    context: SparkContext

    def distribute[T, P, R](
        self, cut: Callable[[T], P], work: Callable[[P], R], items: Iterable[T]
    ) -> Iterator[R]:
        context, tasks = self.context, _tasks(map(cut, items))
        with _shared(context, _Pickled(work)) as shared:
            while some := list(islice(tasks, min(4 * context.defaultParallelism, MOST_TASKS))):
                yield from _run(context, shared, some)

    def read[R](self, work: Callable[[Documents], R], batches: Iterable[Documents]) -> Iterator[R]:
        assert isinstance(batches, Partitions)
        with _shared(self.context, _Pickled(work)) as shared:
            yield from batches.results(shared)

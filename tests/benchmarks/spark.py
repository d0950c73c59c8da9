"""What training and classifying cost on two executors, and where, on tibsid.

    python -m tests.benchmarks.spark DATA_FOLDER [--method M] [--documents N] [--fields] [--alone]

``--alone`` does the same work without Spark. Equal checksums mean equal predictions. Times are
taken once the session has started and the kernels are loaded; Spark's processes share the cores.
"""

import argparse
import resource
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import psutil
import pyarrow.parquet as pq

import echosql
from echosql.methods import DEFAULT
from tests import cluster, corpora
from tests.benchmarks.embeddings import FIELDS, with_fields
from tests.benchmarks.few import read

PARTITIONS = 4


def cpu_seconds():
    """Of this process and of each under it, by whether it is an executor's and by id."""
    found, me = {}, psutil.Process()
    with suppress(psutil.NoSuchProcess):
        theirs = {one for jvm in cluster.executors() for one in (jvm, *jvm.children(True))}
        for process in (me, *me.children(True)):
            found[process in theirs, process.pid] = sum(process.cpu_times()[:2])
    return found


@contextmanager
def measured(doing, n):
    """Looks every few seconds, since Spark ends workers that have been idle for a minute."""
    before, after, ended = cpu_seconds(), {}, threading.Event()

    def look():
        while not ended.wait(5):
            after.update(cpu_seconds())

    threading.Thread(target=look, daemon=True).start()
    start = time.perf_counter()
    yield
    wall = time.perf_counter() - start
    ended.set()
    after.update(cpu_seconds())
    driver, executors = (
        sum(seconds - before.get(key, 0) for key, seconds in after.items() if key[0] == side)
        for side in (False, True)
    )
    print(
        f"{doing} {n:,} documents: {wall:.1f} s; CPU {driver:.1f} s on the driver, "
        f"{executors:.1f} s on the executors; a billion: {1e9 / n * driver / 3600:,.0f} and "
        f"{1e9 / n * executors / 3600:,.0f} core-hours",
        flush=True,
    )


def in_parts(table, folder):
    """Spark orders files by size, but keeps the order of one file's row groups."""
    folder.mkdir()
    pq.write_table(table, folder / "rows.parquet", row_group_size=-(-len(table) // PARTITIONS))
    return folder / "rows.parquet"


def measure(train, predict, tibsid, folder, method, n, fields):
    """``train(source, path, **options)`` and ``predict(model, source)(folder)`` take files."""
    small = in_parts(corpora.topics(200), folder / "small")
    train(small, folder / "small.duckdb", method=method)
    documents, dev = ((with_fields if fields else read)(tibsid, name) for name in ("train", "dev"))
    options = {"names": tibsid / "names.tsv"} | ({"field_column": FIELDS} if fields else {})
    n = min(n, len(documents))
    source = in_parts(documents[:n], folder / "train")
    unseen = in_parts(dev, folder / "dev")
    del documents
    with measured("train", n):
        model = train(source, folder / "model.duckdb", method=method, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"peak of this process {peak:,.0f} MB; model {model.path.stat().st_size / 1e6:,.0f} MB")
    start = time.perf_counter()
    predict(model, small)(folder / "warm")
    print(f"first predictions, with loading: {time.perf_counter() - start:.1f} s")
    write = predict(model, unseen)
    with measured("classify", len(dev)):
        write(folder / "found")
    workers = [child for one in cluster.executors() for child in one.children(recursive=True)]
    if workers:
        print(f"largest Python worker {max(one.memory_info().rss for one in workers) / 1e6:.0f} MB")
    query = "SELECT count(*), sum(hash(id, predicted, ranking, scores)) FROM read_parquet(?)"
    print("rows, checksum", duckdb.execute(query, [f"{folder}/found/*.parquet"]).fetchall()[0])


def alone(*task):
    def predict(model, source):
        return lambda folder: pq.write_to_dataset(model.predict(source), folder)

    measure(echosql.train, predict, *task)


def on_spark(tibsid, folder, *task):
    from echosql import spark

    with cluster.local_cluster(folder) as session:

        def frame(source):
            size = source.stat().st_size // PARTITIONS + 1
            session.conf.set("spark.sql.files.maxPartitionBytes", size)
            return session.read.parquet(str(source))

        def train(source, path, **options):
            return spark.train(frame(source), path, **options)

        def predict(model, source):
            predictions = spark.predict(model, frame(source))
            return lambda folder: predictions.write.parquet(str(folder))

        measure(train, predict, tibsid, folder, *task)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", default=DEFAULT)
    parser.add_argument("--fields", action="store_true", help="use the records' fields too")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--documents", type=int, default=10**9, help="to train on, at most")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = alone if given.alone else on_spark
        run(given.data / "tibsid", Path(folder), given.method, given.documents, given.fields)


if __name__ == "__main__":
    main()

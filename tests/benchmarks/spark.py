"""What training and classifying cost on two executors, and where, on tibsid.

    python -m tests.benchmarks.spark DATA_FOLDER [--method NAME] [--alone]

``--alone`` does the same work without Spark. Equal checksums mean equal predictions. Times are
taken once the session has started and the kernels are loaded; Spark's processes share the cores.
"""

import argparse
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import echosql
from echosql.methods import DEFAULT
from tests import cluster, corpora

PARTITIONS = 4
REPEATS = 3
"""Of the dev file, to be classified."""


def clocks():
    """Seconds elapsed, of CPU on the driver, and of CPU on the executors."""

    def cpu(*roots):
        family = (one for root in roots for one in (root, *root.children(recursive=True)))
        return sum(sum(process.cpu_times()[:4]) for process in family)

    executors = cpu(*cluster.executors())
    return np.array([time.perf_counter(), cpu(psutil.Process()) - executors, executors])


@contextmanager
def measured(doing, n):
    before = clocks()
    yield
    wall, driver, executors = clocks() - before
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


def measure(train, predict, tibsid, folder, method):
    """``train(source, path, **options)`` and ``predict(model, source)(folder)`` take files."""
    small = in_parts(corpora.topics(200), folder / "small")
    train(small, folder / "small.duckdb", method=method)
    documents, dev = (pq.read_table(tibsid / f"{name}.parquet") for name in ("train", "dev"))
    n, source = len(documents), in_parts(documents, folder / "train")
    unseen = in_parts(pa.concat_tables([dev] * REPEATS), folder / "dev")
    del documents
    with measured("train", n):
        model = train(source, folder / "model.duckdb", method=method, names=tibsid / "names.tsv")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"peak of this process {peak:,.0f} MB; model {model.path.stat().st_size / 1e6:,.0f} MB")
    start = time.perf_counter()
    predict(model, small)(folder / "warm")
    print(f"first predictions, with loading: {time.perf_counter() - start:.1f} s")
    write = predict(model, unseen)
    with measured("classify", REPEATS * len(dev)):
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


def on_spark(tibsid, folder, method):
    from echosql import spark

    with cluster.local_cluster(folder) as session:

        def read(source):
            size = source.stat().st_size // PARTITIONS + 1
            session.conf.set("spark.sql.files.maxPartitionBytes", size)
            return session.read.parquet(str(source))

        def train(source, path, **options):
            return spark.train(read(source), path, **options)

        def predict(model, source):
            predictions = spark.predict(model, read(source))
            return lambda folder: predictions.write.parquet(str(folder))

        measure(train, predict, tibsid, folder, method)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", default=DEFAULT)
    parser.add_argument("--alone", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (alone if given.alone else on_spark)(given.data / "tibsid", Path(folder), given.method)


if __name__ == "__main__":
    main()

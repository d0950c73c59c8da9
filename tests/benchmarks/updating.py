"""What learning costs beside training, and SQL's ``classify`` beside ``predict``, on tibsid.

    python -m tests.benchmarks.updating DATA_FOLDER [--method NAME] [--only speed|accuracy]

Each time is that of one call in a process whose kernels are loaded, but for the commands', which
are the medians of whole processes.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import echosql
from echosql.methods import DEFAULT
from tests import corpora


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def warm_up(folder, method):
    documents = corpora.topics(600, most_labels=2)
    model = echosql.train(documents[:590], folder / "warm.duckdb", **corpora.options(method))
    model.learn(documents[590:])
    model.predict(documents)


def command(model, documents, folder):
    """Seconds for ``echosql learn`` to change a copy of a model."""
    pq.write_table(documents, source := folder / "learned.parquet")
    times = []
    for _ in range(3):
        copy = shutil.copy(model, folder / "changed.duckdb")
        arguments = [sys.executable, "-m", "echosql", "learn", copy, source]
        times.append(timed(subprocess.run, arguments, check=True, capture_output=True)[0])
    return statistics.median(times)


def speed(train, dev, folder, options):
    training, model = timed(echosql.train, train, folder / "whole.duckdb", **options)
    copy = echosql.load(shutil.copy(model.path, folder / "copy.duckdb"))
    learning, done = timed(copy.learn, pq.read_table(dev)[:100])
    assert (done["added"], done["refitted"]) == (100, False)
    print(f"train {training:.2f} s; learn 100 {learning:.2f} s, {learning / training:.0%} of it")
    new = command(model.path, pq.read_table(dev)[:100], folder)
    known = pq.read_table(train, columns=["id", "labels"])
    swapped = known[:100].set_column(1, "labels", known["labels"][100:200])
    corrected = command(model.path, swapped, folder)
    print(f"as a command: 100 new documents {new:.2f} s; 100 corrections {corrected:.2f} s")

    connection = duckdb.connect()
    connection.execute("CREATE TABLE dev AS FROM read_parquet(?)", [str(dev)])
    model.register(connection)
    predicting, predicted = timed(model.predict, dev)
    query = "CREATE TABLE classified AS SELECT id, unnest(classify(text)) FROM dev"
    classifying, _ = timed(connection.execute, query)
    assert connection.table("classified").to_arrow_table().to_pylist() == predicted.to_pylist()
    rates = len(predicted) / predicting, len(predicted) / classifying
    print(f"predict {rates[0]:,.0f}/s; classify {rates[1]:,.0f}/s, {rates[1] / rates[0]:.0%} of it")

    done = model.export(folder / "small.duckdb")
    print(f"export {done['bytes'] / 1e6:.0f} of {done['original_bytes'] / 1e6:.0f} MB: {done}")


def accuracy(train, dev, folder, options):
    whole = echosql.train(train, folder / "whole.duckdb", **options).evaluate(dev)["p@1"]
    documents = pq.read_table(train)
    most = len(documents) * 95 // 100
    model = echosql.train(documents[:most], folder / "most.duckdb", **options)
    before = model.evaluate(dev)["p@1"]
    assert not model.learn(documents[most:])["refitted"]
    after = model.evaluate(dev)["p@1"]
    print(f"P@1: trained on 95% {before:.2%}; the rest learned {after:.2%}; on all {whole:.2%}")


def main():
    parts = {"speed": speed, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", default=DEFAULT)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    tibsid = given.data / "tibsid"
    options = {"method": given.method, "names": tibsid / "names.tsv"}
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder), given.method)
        for part in [given.only] if given.only else parts:
            parts[part](tibsid / "train.parquet", tibsid / "dev.parquet", Path(folder), options)


if __name__ == "__main__":
    main()

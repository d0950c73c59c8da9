"""Time and peak resident memory at scale, each step a whole process.

python -m tests.benchmarks.scale DATA_FOLDER --work FOLDER PART...
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from tests.benchmarks import synthetic
from tests.benchmarks.peers import process


def echosql(work, title, *arguments):
    found = process.timed([sys.executable, "-m", "echosql", *arguments], work / "scale.log")
    print(f"{title}: {found['seconds']:.1f} s, {found['megabytes']:,.0f} MB", flush=True)
    return found


def files(name, work):
    shape = synthetic.SHAPES[name]
    train = synthetic.write(shape, shape.train, work / f"{name}-train.parquet")
    return train, synthetic.write(shape, shape.test, work / f"{name}-test.parquet", seed=1)


def challenge(name, options, method="ranked", limit=None):
    work, (train, test) = options.work, files(name, options.work)
    model, flags = work / f"{name}.duckdb", ["--memory-limit", limit] if limit else []
    title = f"{name}, {method}, limit {limit}"
    echosql(work, f"{title}, train", "train", train, "-o", model, "--method", method, *flags)
    echosql(work, f"{title}, predict", "predict", model, test, "-o", work / "out.parquet", *flags)


def pecos(name, options):
    folder, steps = options.work / f"{name}-pecos", ("train", "predict")
    found = process.run_peer("pecos", *files(name, options.work), folder, options.work, steps=steps)
    for step, cost in found.items():
        print(f"{name}, PECOS, {step}: {cost['seconds']:.1f} s, {cost['megabytes']:,.0f} MB")


def growth(options):
    folder, tenth = options.data / "yso-en", options.work / "tenth.parquet"
    whole = pq.read_table(folder / "train.parquet")
    pq.write_table(whole.take(list(range(0, len(whole), 10))), tenth)
    rest = ["-o", options.work / "yso.duckdb", "--names", folder / "names.tsv"]
    for title, file in (("a tenth", tenth), ("the whole", folder / "train.parquet")):
        echosql(options.work, f"yso-en, {title}", "train", file, *rest)


def stream(options):
    work, shape = options.work, replace(synthetic.SHAPES["dmoz"], classes=12, terms=5000, tokens=8)
    model = work / "small.duckdb"
    echosql(
        work,
        "small model",
        "train",
        synthetic.write(shape, 2000, work / "small.parquet"),
        "-o",
        model,
    )
    for n in (1_000_000, 10_000_000):
        rows = synthetic.write(shape, n, work / f"rows-{n}.parquet", seed=1)
        echosql(work, f"{n:,} rows", "predict", model, rows, "-o", work / "out.parquet")


PARTS = {
    "dmoz": lambda options: challenge("dmoz", options),
    "dmoz-2gb": lambda options: challenge("dmoz", options, limit="2GB"),
    "dmoz-classic": lambda options: challenge("dmoz", options, "classic", "2GB"),
    "dmoz-pecos": lambda options: pecos("dmoz", options),
    "wikipedia-8gb": lambda options: challenge("wikipedia", options, limit="8GB"),
    "wikipedia-pecos": lambda options: pecos("wikipedia", options),
    "growth": growth,
    "stream": stream,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    options.data, options.work = options.data.resolve(), options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()

"""Whether forecasts, thresholds and the notice of unlike inputs can be trusted.

    python -m tests.benchmarks.forecast DATA_FOLDER [--runs N] [--only PART]

``small``    models of 250 documents: does ``threshold_90`` hold on the dev file, and does the
             interval of P@1 hold the dev file's?
``copies``   training data in which every text has near copies: the forecast beside the truth
``unlike``   which inputs make ``predict`` warn
"""

import argparse
import logging
import logging.handlers
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import echosql

DOCUMENTS = 250
SMALL = {"banking77": 77, "clinc150": 30, "20ng": 20, "20ng, five groups": 5}
"""The sets, and how many of their classes are kept."""


def read(data, name, n_classes=None):
    """The training and dev files, with the documents of the first few classes."""
    folder = data / name.partition(",")[0]
    tables = [pq.read_table(folder / f"{part}.parquet") for part in ("train", "dev")]
    firsts = [[labels[0] for labels in table["labels"].to_pylist()] for table in tables]
    kept = set(sorted(set(firsts[0]))[:n_classes])
    return [
        table.select(["text", "labels"]).filter([label in kept for label in first])
        for table, first in zip(tables, firsts, strict=True)
    ]


def sample(table, n, seed):
    return table.take(np.random.default_rng(seed).permutation(len(table))[:n])


def precision(model, dev, threshold):
    predicted = model.predict(dev, threshold=threshold)["predicted"].to_pylist()
    pairs = zip(predicted, dev["labels"].to_pylist(), strict=True)
    return np.mean([label in true for labels, true in pairs for label in labels])


def small(data, path, runs):
    print("set | runs with a threshold | that held | their least precision | intervals that held")
    for name, n_classes in SMALL.items():
        train, dev = read(data, name, n_classes)
        dev, precisions, within = sample(dev, 2000, 0), [], 0
        for seed in range(runs):
            with echosql.train(sample(train, DOCUMENTS, seed), path) as model:
                forecast = model.evaluate()
                within += forecast["p@1_low"] <= model.evaluate(dev)["p@1"] <= forecast["p@1_high"]
                if "threshold_90" in forecast:
                    precisions.append(precision(model, dev, forecast["threshold_90"]))
        held, least = sum(it >= 0.9 for it in precisions), min(precisions, default=np.nan)
        print(f"{name} | {len(precisions)} of {runs} | {held} | {least:.1%} | {within} of {runs}")


def copies(data, path, runs):
    print("set | forecast | truth | repeats")
    for name in ("banking77", "20ng"):
        train, dev = read(data, name)
        rows = sample(train, 500, 0).to_pylist()
        edited = [
            row | {"text": f"{row['text']} ref{number}x{copy}"}
            for number, row in enumerate(rows)
            for copy in range(4)
        ]
        with echosql.train(pa.Table.from_pylist(edited), path) as model:
            forecast, truth = model.evaluate(), model.evaluate(dev)["p@1"]
        print(f"{name} | {forecast['p@1']:.1%} | {truth:.1%} | {forecast.get('repeats', 0)}")


def unlike(data, path, runs):
    sets = {name: read(data, name) for name in ("banking77", "clinc150", "20ng")}
    notices = logging.handlers.BufferingHandler(10**6)
    logging.getLogger("echosql").addHandler(notices)
    print("trained on | documents |", " | ".join(f"warns of {name}" for name in sets))
    for name, (train, _) in sets.items():
        for n in (DOCUMENTS, 5000):
            with echosql.train(sample(train, n, 0), path) as model:
                warned = []
                for _, dev in sets.values():
                    notices.flush()
                    for seed in range(runs):
                        model.predict(sample(dev, 100, seed))
                    warned.append(sum("much less like" in it.msg for it in notices.buffer))
            print(f"{name} | {n} |", " | ".join(f"{count} of {runs}" for count in warned))


def main():
    parts = {part.__name__: part for part in (small, copies, unlike)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    logging.getLogger("echosql").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.only] if options.only else parts:
            parts[name](options.data, Path(folder) / "model.duckdb", options.runs)


if __name__ == "__main__":
    main()

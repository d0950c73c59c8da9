"""What runs inside a system's own environment: one step, in one process.

    python -m tests.benchmarks.peers.worker SYSTEM train   MODEL_FOLDER FILE
    python -m tests.benchmarks.peers.worker SYSTEM predict MODEL_FOLDER FILE
    python -m tests.benchmarks.peers.worker SYSTEM one     MODEL_FOLDER FILE

SYSTEM is a module of this folder. ``predict`` leaves ``predictions.parquet`` in the model's folder.
Each step leaves what it measured there too, as ``STEP.json``.
"""

import argparse
import importlib
import json
import statistics
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.peers.inputs import DEPTH, read_documents

SINGLES = 300


def train(system, folder, options):
    documents, labels = read_documents(options.file, options.label_column)
    kept = [row for row, own in enumerate(labels) if own]
    classes = sorted({label for own in labels for label in own})
    numbers = {label: number for number, label in enumerate(classes)}
    targets = [[numbers[label] for label in labels[row]] for row in kept]
    (folder / "classes.json").write_text(json.dumps(classes))
    return {"vectorise": system.train([documents[row] for row in kept], targets, folder, options)}


def predict(system, folder, options):
    documents, _ = read_documents(options.file)
    classes = json.loads((folder / "classes.json").read_text())
    model = system.Model(folder)
    start = time.perf_counter()
    vectors = model.vectorise(documents)
    vectorise = time.perf_counter() - start
    rankings, scores = model.rank(vectors, DEPTH)
    labels = [[classes[number] for number in ranking] for ranking in rankings]
    pq.write_table(pa.table({"ranking": labels, "scores": scores}), folder / "predictions.parquet")
    return {"vectorise": vectorise}


def one(system, folder, options):
    model = system.Model(folder)
    documents, _ = read_documents(options.file)
    return time_singles(lambda document: model.rank(model.vectorise([document]), DEPTH), documents)


def time_singles(classify, documents):
    """The median time of a call, over documents spread through the file."""
    times = []
    for document in documents[:: max(1, len(documents) // SINGLES)]:
        start = time.perf_counter()
        classify(document)
        times.append(time.perf_counter() - start)
    return {"call": statistics.median(times)}


def main():
    steps = {"train": train, "predict": predict, "one": one}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--label-column", default="labels")
    parser.add_argument("--tokenised", action="store_true", help="only spaces separate terms")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    system = importlib.import_module(f"tests.benchmarks.peers.{options.system}")
    measured = steps[options.step](system, options.folder, options)
    (options.folder / f"{options.step}.json").write_text(json.dumps(measured))


if __name__ == "__main__":
    main()

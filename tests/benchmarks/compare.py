"""echosql beside its peers, from the same raw text on the same cores.

    python -m tests.benchmarks.compare DATA_FOLDER --work FOLDER [--sets ...] [--systems ...]

Each run replaces its rows of ``results.json``, and rewrites the tables and the chart of
``docs/benchmarks.md`` from all the rows.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from echosql.runtime.runner import cores
from tests.benchmarks import publish, scoring
from tests.benchmarks.peers import process
from tests.benchmarks.sets import FOR_TIME, SETS, data_set, tokenised

RESULTS = Path(__file__).with_name("results.json")
ECHOSQL = (sys.executable, "-m", "echosql")
TIMED = ("echosql", "pecos", "omikuji", "fasttext", "svm")
"""The other rows are there for their accuracy."""
FEW_CLASSES = ("20ng", "lshtc1")


def applies(system, files):
    if files.name in FOR_TIME:
        return system in ("echosql", "pecos")
    if system == "svm":
        return files.name in FEW_CLASSES
    if system == "pecos-tokens":
        return files.has_text
    return True


def run_echosql(files, folder, bare, timed):
    """Through the command line, with no option but the files."""
    folder.mkdir(parents=True, exist_ok=True)
    (model := folder / "model.duckdb").unlink(missing_ok=True)
    beside = {"--names": files.names, "--hierarchy": files.hierarchy}
    extras = [part for pair in beside.items() if pair[1] and not bare for part in pair]
    threads = ["--threads", os.environ["OMP_NUM_THREADS"]]
    commands = {
        "train": ["train", files.train, "-o", model, *extras],
        "predict": ["predict", model, files.dev, "-o", folder / "predictions.parquet"],
    }
    times = {
        step: process.timed([*ECHOSQL, *command, *threads], folder / f"{step}.log")
        for step, command in commands.items()
    }
    if timed and files.has_text:
        times["one"] = process.run_step(sys.executable, "product", "one", folder, files.dev)
    return times


def run_once(system, files, folder, work, timed):
    if system.startswith("echosql"):
        return run_echosql(files, folder, system == "echosql-bare", timed)
    if not timed and (folder / "predictions.parquet").exists():
        return {}
    steps, options = process.STEPS if timed and files.has_text else process.STEPS[:2], []
    if system == "pecos-tokens":
        system, files, options = "pecos", tokenised(files, folder), ["--tokenised"]
    return process.run_peer(
        system, files.train, files.dev, folder, work, steps=steps, options=options
    )


def measure(system, files, options):
    """One row of the results: accuracy, and the median of each time."""
    folder = options.work / "runs" / files.name / system
    timed = system in TIMED and not options.untimed
    rounds = options.repeat if timed else 1
    runs = [run_once(system, files, folder, options.work, timed) for _ in range(rounds)]
    predictions = pq.read_table(folder / "predictions.parquet")
    row = scoring.accuracy(predictions, files)
    if system == "echosql" and files.name not in FOR_TIME:
        forecast = subprocess.check_output([*ECHOSQL, "evaluate", folder / "model.duckdb"])
        row["forecast_p@1"] = json.loads(forecast)["p@1"]
        row["new_p@1"] = scoring.on_new_documents(predictions, files)
    if timed:
        row |= {
            f"{step}_{name}": statistics.median(run[step][name] for run in runs)
            for step, measured in runs[0].items()
            for name in measured
        }
        row["threads"] = options.threads
    return {name: float(f"{value:.5g}") for name, value in row.items()}


def compile_kernels(options):
    """A first run compiles, and no later one does."""
    for name in ("lshtc1", "banking77", "20ng"):
        run_echosql(data_set(name, options.data, options.work), options.work / "warm", False, True)


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="for the peers and the models")
    parser.add_argument("--sets", nargs="*", choices=SETS + FOR_TIME, default=SETS + FOR_TIME)
    parser.add_argument("--systems", nargs="*", choices=publish.SYSTEMS, default=publish.SYSTEMS)
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--repeat", type=int, default=1, help="times are medians of so many runs")
    parser.add_argument(
        "--untimed",
        action="store_true",
        help="record accuracy alone, and reuse the peers' rankings that the work folder has",
    )
    options = parser.parse_args()
    options.work = options.work.resolve()
    return options


def read_results():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def main():
    options = parse()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed modules are compiled ones.
    if options.sets and "echosql" in options.systems and not options.untimed:
        compile_kernels(options)
    for name in options.sets:
        files = data_set(name, options.data, options.work)
        for system in options.systems:
            if applies(system, files):
                row = measure(system, files, options)
                print(name, system, json.dumps(row), flush=True)
                results = read_results() | {f"{name} {system}": row}
                lines = (
                    f"{json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results)
                )
                RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    publish.write(read_results())


if __name__ == "__main__":
    main()

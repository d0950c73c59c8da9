"""Times every command and call, with every method, from tiny corpora to large and long ones.

    python -m tests.benchmarks.sweep --work FOLDER [--sizes ...] [--methods ...] [--steps ...]

Each figure is a whole process. The corpora are synthetic, and nothing was tuned to them. With
``--tight``, each command gets the least ``--memory-limit`` that it accepts, beside its peak. With
``--evidence``, documents have fields and vectors, a third lack labels, and classes have names.
"""

import argparse
import os
import re
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from echosql.methods import METHODS, family
from tests.benchmarks import synthetic
from tests.benchmarks.peers import process
from tests.benchmarks.synthetic import Shape

SIZES = {
    "100": (100, 30),
    "10k": (10_000, 30),
    "100k": (100_000, 30),
    "1m": (1_000_000, 30),
    "long": (200, 100_000),
}
"""Documents, and the words of each."""
KERNEL_LIMITS = {"knowsim-svm": 19_900, "indefinite-svm": 9_900}
"""The most documents that leave room to learn 100 more."""

EVIDENCE = "--field-column shelf --field-column tags --field-column year --vector-column vector"

COMMANDS = {
    "train": "train {train} -o {model} --method {method}",
    "predict": "predict {model} {test} -o {out}.parquet",
    "predict to CSV": "predict {model} {test} -o {out}.csv",
    "predict to JSON Lines": "predict {model} {test} -o {out}.jsonl",
    "predict --long": "predict {model} {test} --long -o {out}.parquet",
    "predict --text": "predict {model} --text {text}",
    "explain": "explain {model} --text {text}",
    "pick": "pick {model} {test} -o {out}.csv",
    "evaluate": "evaluate {model} {test}",
    "report": "report {model} {test} -o {out}.html",
    "evaluate, no input": "evaluate {model}",
    "audit": "audit {model} -o {out}.csv",
    "export": "export {model} -o {out}.duckdb",
    "export --parquet": "export {model} --parquet -o {out}",
    "info": "info {model}",
    "sql": "sql {model} {query}",
    "sql classify": "sql {model} {classifying}",
    "learn": "learn {copy} {few}",
    "relabel": "relabel {copy} {map}",
    "forget": "forget {copy} 1",
}
PREAMBLE = """
import sys, duckdb, echosql, pyarrow.parquet as pq
method, model, train, test = sys.argv[1:]
texts = lambda path: pq.read_table(path)["text"].to_pylist()
"""
CALLS = {
    "`predict`, a list": "echosql.load(model).predict(texts(test))",
    "`register`": "echosql.load(model).register(on := duckdb.connect());"
    "on.execute('SELECT max(classify(text).scores[1]) FROM read_parquet(?)', [test]).fetchall()",
    "`EchoClassifier`": "y = [own[0] for own in pq.read_table(train)['labels'].to_pylist()];"
    "echosql.EchoClassifier(method).fit(texts(train), y).predict(texts(test))",
}


def prepare(size, method, work, evidence=False):
    """The files for a size. HIN's methods get few classes, and no more documents than they take."""
    n, words = SIZES[size]
    n, classes = min(n, KERNEL_LIMITS.get(method, n)), min(n // 10, 5000)
    classes = classes if family(method) == "echo" else min(classes, 10)
    shape, folder = Shape(n, n, classes, 200_000, words, 1.3), work / f"{n}-{words}-{classes}"
    folder.mkdir(parents=True, exist_ok=True)
    train = synthetic.write(shape, n, folder / "train.parquet")
    test = synthetic.write(shape, n, folder / "test.parquet", seed=1)
    flags = []
    if evidence:
        train, test = synthetic.enrich(train, unlabelled=True), synthetic.enrich(test)
        flags = ["--names", synthetic.names(shape, folder / "names.tsv"), *EVIDENCE.split()]
    few = next(pq.ParquetFile(test).iter_batches(min(100, n // 20))).drop_columns("id")
    pq.write_table(pa.table(few), folder / "few.parquet")
    (folder / "map.tsv").write_text(f"{few['labels'][0][0]}\trenamed\n")
    return {
        "method": method,
        "flags": flags,
        "train": train,
        "test": test,
        "few": folder / "few.parquet",
        "map": folder / "map.tsv",
        "model": folder / f"{method}.duckdb",
        "copy": work / "copy.duckdb",
        "out": work / "out" / "result",
        "text": few["text"][0].as_py()[:100_000],
        "classifying": "SELECT max(classify(text).scores[1]) FROM documents",
        "query": "FROM classes LIMIT 10",
    }


def tightest(command, log):
    """The cost under the least limit that a command accepts, and that limit."""
    limit = "500MB"
    while True:
        try:
            return process.timed([*command, "--memory-limit", limit], log), f" of {limit}"
        except SystemExit as refusal:
            if not (asked := re.search(r"Give --memory-limit (\d+MB)", str(refusal))):
                raise
            limit = asked[1]


def measure(step, files, options):
    log, limit = options.work / "sweep.log", ""
    shutil.rmtree(files["out"].parent, ignore_errors=True)
    files["out"].parent.mkdir()
    if step in CALLS:
        named = [files[name] for name in ("method", "model", "train", "test")]
        cost = process.timed([sys.executable, "-c", PREAMBLE + CALLS[step], *named], log)
    else:
        if "{copy}" in COMMANDS[step]:
            shutil.copy(files["model"], files["copy"])
        words = (word.format(**files) for word in COMMANDS[step].split())
        command = [sys.executable, "-m", "echosql", *words]
        command += files["flags"] if step == "train" else []
        if options.tight and step != "info":
            cost, limit = tightest(command, log)
        else:
            cost = process.timed(command, log)
    return f"{cost['seconds']:.1f} s, {cost['megabytes']:,.0f} MB{limit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--steps", nargs="+", choices=COMMANDS | CALLS, default=COMMANDS | CALLS)
    parser.add_argument("--evidence", action="store_true")
    parser.add_argument("--tight", action="store_true")
    options = parser.parse_args()
    options.work = options.work.resolve()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed modules are compiled ones.
    for method in options.methods:
        for size in options.sizes:
            files = prepare(size, method, options.work, options.evidence)
            for step in options.steps:
                print(f"{method} | {size} | {step} | {measure(step, files, options)}", flush=True)


if __name__ == "__main__":
    main()

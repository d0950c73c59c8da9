"""Times what a newcomer waits for, each as a whole process.

    python -m tests.benchmarks.startup [--runs 3] [--cache FOLDER]

The first demo starts with no compiled kernels, and what it takes beyond a later one is compilation.
Every other figure is the median of the runs.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pyarrow.parquet as pq

from echosql.resources import data

SENTENCE = "a stringed instrument played with a bow"


def seconds(arguments, folder, environment):
    command = [Path(sys.executable).with_name("echosql"), *arguments]
    start = time.perf_counter()
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return time.perf_counter() - start, ended.stderr


def show(what, taken, target=None):
    print(f"| {what} | {taken:.2f} | {target or ''} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="keep compiled kernels here, for another run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cache = given.cache.resolve() if given.cache else Path(folder, "kernels")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is byte-compiled.

        def typical(*arguments):
            return median(seconds(arguments, folder, environment)[0] for _ in range(given.runs))

        print("| Command | Seconds | Target |\n|---|---|---|")
        first, notices = seconds(["demo"], folder, environment)
        demo = typical("demo")
        show("`demo`", demo, 10)
        if "Compiling" in notices:
            show("Compilation in the first `demo`", first - demo, 5)
        show("`--help`", typical("--help"), 0.3)
        show("`predict --text`", typical("predict", "wordnet.duckdb", "--text", SENTENCE), 1)
        show("`info`", typical("info", "wordnet.duckdb"))
        show("`sql`", typical("sql", "wordnet.duckdb", "FROM classes LIMIT 10"))
        classify = f"SELECT classify('{SENTENCE}')"
        show("`sql` with `classify`", typical("sql", "wordnet.duckdb", classify))

        def learning():
            shutil.copy(Path(folder, "wordnet.duckdb"), Path(folder, "copy.duckdb"))
            return seconds(["learn", "copy.duckdb", "new.parquet"], folder, environment)[0]

        new = pq.read_table(data("wordnet/held_out.parquet"))[:100]
        pq.write_table(new, Path(folder, "new.parquet"))
        learning()  # Its own kernels may have to be compiled.
        show("`learn` of 100 documents", median(learning() for _ in range(given.runs)), 1)


if __name__ == "__main__":
    main()

"""The speed and memory of the HIN methods, through the command line.

python -m tests.benchmarks.hin_speed DATA_FOLDER [--parts ...] [--methods ...]
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from threadpoolctl import threadpool_limits

from echosql import methods
from echosql.methods.hin.learners.indefinite import Problem, Spectrum, solve
from tests.benchmarks.hin_tasks import GROUPS, Method, Split, Task
from tests.benchmarks.peers.process import timed
from tests.methods.hin.dense import DenseSpectrum

METHODS = [name for name in methods.METHODS if methods.family(name) == "hin"]
ODD = {"weighting": "counts", "path_weight": 1, "paths": 0, "odd_paths": 1000, "path_documents": 1}
POSTS = "read_parquet($data || '/20ng/*.parquet')"
SIM_FIRST = (
    f"SELECT id, text, labels FROM {POSTS} ORDER BY labels[1] NOT IN {GROUPS['SIM']}, labels"
)
CORPORA = {
    "small": f"FROM {POSTS} WHERE labels[1] IN {GROUPS['SIM']} ORDER BY id LIMIT 100",
    "few-classes": f"{SIM_FIRST}, id LIMIT 3000",
    "large": f"FROM {POSTS} ORDER BY id LIMIT 10000",
}
ABSTRACTS = "read_parquet($data || '/tibsid/*.parquet')"
UNLABELLED = {
    "posts": f"SELECT text || ' copy' || range AS text, labels FROM {POSTS}, range(6)",
    "abstracts": f"SELECT text, [ddc[1][:1]] AS labels FROM {ABSTRACTS}",
}


def command(given, *arguments):
    measured = timed([sys.executable, "-m", "echosql", *arguments], given.work / "log")
    return "{seconds:.1f} s, {megabytes:,.0f} MB".format(**measured)


def written(query, given):
    path = given.work / "rows.parquet"
    duckdb.sql(query, params={"data": str(given.data)}).write_parquet(str(path))
    return path


def training(part, given):
    rows, model = written(CORPORA[part], given), given.work / "model.duckdb"
    for method in given.methods:
        trained = command(given, "train", rows, "-o", model, "--method", method)
        print(
            f"{part}, {method}: train {trained}; predict {command(given, 'predict', model, rows)}"
        )


def unlabelled(given):
    for name, query in UNLABELLED.items():
        rows = written(
            f"""SELECT text, if(row_number() OVER () <= 200, labels, []) AS labels
            FROM (FROM ({query}) ORDER BY labels[1] IS NULL, hash(text) LIMIT 100200)""",
            given,
        )
        model = given.work / "model.duckdb"
        print(
            f"100,000 unlabelled {name}:",
            command(given, "train", rows, "-o", model, "--method", "hin"),
        )


def solver(given):
    """The same solver and steps, on one decomposition and on one for every evaluation."""
    learner = Method("indefinite-svm", **ODD).kernel_learner(
        Split(Task(given.data, "SIM"), 0, without=0)
    )
    signs, settings = np.where(learner.targets[:, 0], 1.0, -1.0), learner.settings
    for kind, scheme in [(Spectrum, "fista"), (Spectrum, "nesterov"), (DenseSpectrum, "fista")]:
        with threadpool_limits(1):
            solve(Problem(Spectrum(-np.eye(2)), np.array([1.0, -1.0]), 1, 1))
            start = time.process_time()
            found = solve(Problem(kind(learner.kernel), signs, 3, settings.rho), scheme)
        seconds = time.process_time() - start
        print(
            f"{kind.__name__}, {scheme}, {len(signs):,} documents: {seconds:.2f} s of CPU, "
            f"{found.steps} steps, objective {found.point.value:.3f}"
        )


def main():
    others = {part.__name__: part for part in (unlabelled, solver)}
    parts = [*CORPORA, *others]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        given.work = Path(folder)
        for part in given.parts:
            others[part](given) if part in others else training(part, given)


if __name__ == "__main__":
    main()

"""The classic method's speed on tibsid, beside SciPy's sparse products and PECOS.

python -m tests.benchmarks.classic_speed DATA_FOLDER [train] [pecos] [score] [learn] [sql]
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.parquet as pq
from scipy.sparse import csr_array

import echosql
from echosql.corpus import blocks
from echosql.formats.documents import text_batch
from echosql.methods.echo import network
from echosql.runtime import arrays
from tests.benchmarks.peers.process import run_peer, timed
from tests.benchmarks.sets import data_set

SCORED = 4096
ROUNDS = 3
BEST = 25


def clock(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def command(work, *arguments):
    found = timed([sys.executable, "-m", "echosql", *arguments], work / "classic.log")
    print(f"echosql {arguments[0]}: {found}")


def train(files, model, work):
    command(work, "train", files.train, "-o", model, "--method", "classic")


def pecos(files, model, work):
    found = run_peer("pecos", files.train, files.dev, work / "classic-pecos", work, steps=["train"])
    print(f"PECOS train: {found['train']}")


def scipy_scorer(net):
    """Equation 9 as two products with one matrix, in single precision like the tiles."""
    postings, shape = net.connections, (len(net.term_totals), len(net.p))
    offsets = postings.offsets.astype(np.int32)
    masses = csr_array((postings.weights.copy(), postings.owners.copy(), offsets), shape)
    by_term, by_class = (1 / totals.astype("f") for totals in (net.term_totals, net.class_totals))

    def best(query):
        known = query.terms < shape[0]
        places = arrays.rows_of(query.offsets)[known], query.terms[known]
        rows = (len(query.offsets) - 1, shape[0])
        activations = query.activations[known].astype("f")
        echoes = (csr_array((activations, places), rows) @ masses).toarray()
        echoes *= (csr_array((activations * by_term[places[1]], places), rows) @ masses).toarray()
        echoes *= by_class
        return np.sort(np.partition(echoes, -BEST)[:, -BEST:])[:, ::-1]

    return best


def score(files, model, work):
    """From counted terms to the best classes, on all cores. The systems take turns."""
    classifier = echosql.load(model).classifier
    method, runner = classifier.method, classifier.runner
    texts = pq.read_table(files.dev)["text"].to_pylist()
    texts = [texts[at] for at in np.random.default_rng(0).permutation(len(texts))[:SCORED]]
    block = classifier.corpus.block(text_batch(texts))
    net, scipy = method.network, scipy_scorer(method.network)

    def over(size, best):
        def part(start, stop):
            some = blocks.cut(block, start, stop)
            return best(network.query(some, network.saturation(some, method.settings.pa)))

        return lambda: np.concatenate(runner.spans(part, len(block), "Scoring", size))

    systems = {
        "SciPy, best 25 by E": over(32, scipy),
        "classic, best 25 by E": over(512, lambda query: net.echo(query, BEST).values[..., 2]),
        "classic, best 5 by S": over(
            512, lambda query: net.echo(query, 5, calibration=method.calibration).classes
        ),
    }
    rounds = [[clock(system) for system in systems.values()] for _ in range(ROUNDS)]
    np.testing.assert_allclose(rounds[0][0][1], rounds[0][1][1], rtol=1e-5)
    seconds = np.min([[taken for taken, _ in results] for results in rounds], axis=0)
    for name, taken in zip(systems, seconds, strict=True):
        print(f"{name}: {len(block) / taken:,.0f} documents/s, {seconds[0] / taken:.1f} x SciPy")


def learn(files, model, work):
    pq.write_table(pq.read_table(files.dev)[:100], work / "hundred.parquet")
    command(work, "learn", shutil.copy(model, work / "learning.duckdb"), work / "hundred.parquet")


def sql(files, model, work):
    """On a plain connection: the median of five different values, after one to warm up."""
    connection = duckdb.connect(model, read_only=True)

    def some(query):
        values = connection.execute(query).fetchall()
        return [values[at] for at in np.linspace(0, len(values) - 1, 6).astype(int)]

    labels = some("SELECT label FROM classes ORDER BY n_documents, label")
    queries = {
        "FROM weights WHERE term = ?": some("SELECT term FROM terms ORDER BY n_documents, term"),
        "FROM weights WHERE label = ?": labels,
        "FROM distributions WHERE label = ?": labels,
        "FROM calibration(?, 0.002)": labels,
        "FROM echo(?) LIMIT 5": [
            (text,) for text in pq.read_table(files.dev)["text"][:6].to_pylist()
        ],
    }

    def milliseconds(query, values):
        runs = (
            clock(lambda: connection.sql(query, params=values).to_arrow_table()) for _ in range(5)
        )
        return 1000 * np.median([run[0] for run in runs])

    for query, values in queries.items():
        taken = [milliseconds(query, value) for value in values][1:]
        print(f"{query}: median {np.median(taken):.0f} ms, slowest {max(taken):.0f} ms")


def main():
    steps = {step.__name__: step for step in (train, pecos, score, learn, sql)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("steps", nargs="*", default=list(steps), help=", ".join(steps))
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "echosql-peers"))
    given = parser.parse_args()
    work = given.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    for step in given.steps:
        steps[step](data_set("tibsid", given.data, work), work / "classic.duckdb", work)


if __name__ == "__main__":
    main()

"""The server's speed on tibsid, beside Annif's Omikuji project and beside ``predict``.

    python -m tests.benchmarks.serving DATA_FOLDER/tibsid ANNIF_ENVIRONMENT WORK_FOLDER

Both models are trained unless the work folder has them. The servers run one after the other, on
loopback, and share the cores with the client. Annif runs under gunicorn: with one worker, as
``annif run`` has, and with one for each core.
"""

import argparse
import itertools
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import echosql
from echosql.runtime.runner import cores
from echosql.server.project import BUSY_CORRECTIONS
from tests.benchmarks import annif_project, load
from tests.server.process import Server

CLIENTS = (1, 8)
BATCH = 32


@contextmanager
def annif_server(environment, folder, workers):
    """Its port. The first request waits until it has loaded its project."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [
            *(environment / "bin" / "gunicorn", "annif:create_app()", "--preload"),
            *("--worker-class", "uvicorn.workers.UvicornWorker", "--workers", str(workers)),
            *("--bind", f"fd://{listener.fileno()}", "--log-level", "warning"),
        ]
        variables = annif_project.environment(folder)
        process = subprocess.Popen(command, env=variables, pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        process.terminate()
        process.wait()


def suggestions(name, port, project, texts, seconds):
    """The timings of ``suggest`` by number of clients, and the documents a second in batches."""
    requests = itertools.cycle([load.suggest(project, text) for text in texts])
    load.run(port, itertools.islice(requests, 100), max(CLIENTS))
    timings = {clients: load.run(port, requests, clients, seconds) for clients in CLIENTS}
    for clients, timing in timings.items():
        print(f"{name}: suggest, {clients} at a time: {timing}")
    batches = [
        load.suggest_batch(project, part) for part in itertools.batched(texts, BATCH, strict=False)
    ]
    batched = BATCH * load.run(port, itertools.cycle(batches[:-1]), 4, seconds).rate
    print(f"{name}: suggest-batch, 4 at a time: {batched:,.0f} documents a second")
    return timings, batched


def corrections(server, dev, seconds):
    """Each is timed until its answer. Then ``suggest`` is timed while they are folded in."""
    rows = dev[: max(BUSY_CORRECTIONS)].to_pylist()
    lessons = [load.learn("tibsid", row["text"], row["labels"]) for row in rows]
    timing = load.run(server.port, lessons)
    print(f"one correction: {timing}, longest {timing.latencies.max():.1f} ms")
    requests = itertools.cycle([load.suggest("tibsid", text) for text in dev["text"].to_pylist()])
    latencies = []
    while server.client.get("/health").json()["projects"]["tibsid"]["pending_corrections"]:
        latencies.extend(load.run(server.port, requests, 1, seconds / 10).latencies)
    print(
        f"suggest until they are folded in: 99th percentile {np.percentile(latencies, 99):.1f} ms, "
        f"longest {max(latencies):.0f} ms"
    )
    for row in rows:
        answer = server.client.post(
            "/v1/projects/tibsid/suggest", data={"text": row["text"], "limit": 100}
        )
        latest = [other for other in rows if other["text"] == row["text"]][-1]
        assert {result["uri"] for result in answer.json()["results"]} == set(latest["labels"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "annif", "work"):
        parser.add_argument(name, type=lambda given: Path(given).absolute())
    parser.add_argument("--seconds", type=float, default=6, help="of each measurement")
    given = parser.parse_args()
    annif_project.train(given.data, given.annif, given.work / "annif")
    if not (path := given.work / "tibsid.duckdb").exists():
        echosql.train(given.data / "train.parquet", path, names=given.data / "names.tsv").close()
    dev = pq.read_table(given.data / "dev.parquet", columns=["text", "labels"])
    texts = dev["text"].to_pylist()

    with echosql.load(path) as model:
        model.predict(texts[:1000], 10)
        start = time.perf_counter()
        model.predict(given.data / "dev.parquet", 10)
        predicted = len(texts) / (time.perf_counter() - start)
    peers = {}
    for workers in sorted({1, cores()}):
        name = f"Annif, {workers} worker(s)"
        with annif_server(given.annif, given.work / "annif", workers) as port:
            peers[name], _ = suggestions(name, port, annif_project.PROJECT, texts, given.seconds)
    with tempfile.TemporaryDirectory(dir=given.work) as folder:
        copy = shutil.copy(path, folder)
        with Server(copy, "--learn") as server:
            ours, batched = suggestions("echosql", server.port, "tibsid", texts, given.seconds)
            corrections(server, dev, given.seconds)
    for (name, theirs), clients in itertools.product(peers.items(), CLIENTS):
        high = [np.percentile(one[clients].latencies, 99) for one in (theirs, ours)]
        print(
            f"against {name}, {clients} at a time: {ours[clients].rate / theirs[clients].rate:.1f} "
            f"times the rate, and {high[0] / high[1]:.1f} times better at the 99th percentile"
        )
    print(f"suggest-batch: {batched / predicted:.0%} of predict's {predicted:,.0f} a second")


if __name__ == "__main__":
    main()

"""The server under kills, on a full disk, and over a million requests, with a small model.

    python -m tests.benchmarks.endurance kills [--times 200]
    python -m tests.benchmarks.endurance disk [--folder ON_A_SMALL_FILE_SYSTEM]
    python -m tests.benchmarks.endurance memory [--requests 1000000]

Each ends with an error if a promise is broken.
"""

import argparse
import asyncio
import itertools
import os
import random
import resource
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import echosql
from echosql.api import change
from echosql.corrections.journal import path_of
from echosql.runtime.budget import Budget
from echosql.server import project, refitting, running
from echosql.store import opening
from tests import corpora
from tests.benchmarks import load
from tests.server.process import TOKEN, Server

TEXTS = corpora.topics(2000, seed=1)["text"].to_pylist()


def lesson(number):
    """A text that no other lesson has, and its label."""
    return f"{TEXTS[number % len(TEXTS)]} case{number}", corpora.LABELS[
        number * 7 % corpora.CLASSES
    ]


def check(path, acknowledged):
    """That the model opens, and has each of these lessons once and in effect."""
    lessons = [lesson(number) for number in acknowledged]
    with echosql.load(path) as model:
        held = model.sql("SELECT text FROM corrections JOIN documents USING (id)")[
            "text"
        ].to_pylist()
        assert len(held) == len(set(held)) and {text for text, _ in lessons} <= set(held)
        predicted = model.predict([text for text, _ in lessons])["predicted"].to_pylist()
        assert predicted == [[label] for _, label in lessons]


def fork_server(path):
    """Its process id and port. A fork starts much sooner than a new process does.

    It refits all the time, and within itself, so that kills land in every step of that.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.environ["ECHOSQL_TOKEN"], refitting.correct_apart = TOKEN, change.correct
            project.WATCH_SECONDS, project.BUSY_CORRECTIONS = 0.01, (1, 1)

            def ready(address, service):
                os.write(writing, address.rpartition(":")[2].encode())

            running.serve([path], Budget(1), port=0, learn=True, ready=ready)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        return child, int(pipe.read(10))


async def load_until_killed(child, port, is_time, numbers, acknowledged):
    async def killing():
        while not is_time():
            await asyncio.sleep(0.002)
        os.kill(child, signal.SIGKILL)
        raise ConnectionAbortedError

    async def correcting():
        sent = []
        lessons = (lesson(sent.append(number) or number) for number in numbers)
        requests = (load.learn("model", text, [label]) for text, label in lessons)
        async for status, body in load.answers(port, requests):
            assert status == 204, body
            acknowledged.append(sent[-1])
            await asyncio.sleep(0.1)

    async def asking():
        requests = load.suggest("model", TEXTS[0]), load.suggest_batch("model", TEXTS[:8])
        async for status, body in load.answers(port, itertools.cycle(requests)):
            assert status == 200, body
            await asyncio.sleep(0.05)

    for ending in await asyncio.gather(
        killing(), correcting(), correcting(), asking(), return_exceptions=True
    ):
        if not isinstance(ending, ConnectionError | asyncio.IncompleteReadError):
            raise ending


def moment(path, turn, chance):
    """Says when to kill: mostly at random, and at times just as a refit replaces the model."""
    before, start, seconds = opening.identity(path), time.monotonic(), chance.uniform(0.02, 0.6)
    if turn % 10 == 5:
        return lambda: opening.identity(path) != before or time.monotonic() > start + 60
    return lambda: time.monotonic() > start + seconds


def kills(path, given):
    chance, numbers, acknowledged, folds = random.Random(0), itertools.count(), [], 0
    echosql.load(path).predict(TEXTS[:2])
    for turn in range(1, given.times + 1):
        before = opening.identity(path)
        child, port = fork_server(path)
        try:
            is_time = moment(path, turn, chance)
            asyncio.run(load_until_killed(child, port, is_time, numbers, acknowledged))
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        folds += opening.identity(path) != before
        if turn % 20 == 5 or turn == given.times:
            check(path, acknowledged)
            print(f"{turn} kills: all {len(acknowledged):,} corrections are there", flush=True)
    assert list(path.parent.iterdir()) == [path]
    print(
        f"{given.times} kills, {folds} of them as a refit replaced the model: "
        f"{len(acknowledged):,} corrections acknowledged, none lost, none twice"
    )


def disk(path, given):
    """Fills the folder's file system or, with no folder given, limits the size of files."""
    filler, acknowledged = path.with_name("filler"), []

    def learn(number):
        text, label = lesson(number)
        documents = [{"text": text, "subjects": [{"uri": label}]}]
        answer = server.client.post("/v1/projects/model/learn", json=documents)
        acknowledged.extend([number] * answer.is_success)
        return answer

    with Server(path, "--learn") as server:
        before = path.read_bytes()
        assert learn(0).is_success
        if given.folder:
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while file.write(bytes(4096)):
                    pass
        else:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (3000, 3000))
        refused = [answer for answer in map(learn, range(1, 40)) if not answer.is_success]
        assert {answer.status_code for answer in refused} == {503}
        load.run(server.port, [load.suggest("model", text) for text in TEXTS[:50]])
        assert server.stop() == 1 and path.read_bytes() == before and path_of(path).exists()
    if given.folder:
        check(path, acknowledged)
        filler.unlink()
    check(path, acknowledged)
    assert list(path.parent.iterdir()) == [path]
    print(f"{len(acknowledged)} acknowledged and kept; {len(refused)} got 503: {refused[0].text}")
    print(f"On stopping: {server.log[-1]}", end="")


def memory(path, given):
    """Every text is new. One request in a hundred is a batch, and one in 50,000 a correction."""

    def request(number):
        text, label = lesson(number)
        if number % 50_000 == 0:
            return load.learn("model", text, [label])
        return (
            load.suggest("model", text) if number % 100 else load.suggest_batch("model", [text] * 8)
        )

    with Server(path, "--learn") as server:
        process, sizes = psutil.Process(server.process.pid), []
        for numbers in itertools.batched(range(given.requests), given.requests // 10, strict=False):
            load.run(server.port, map(request, numbers), 8)
            sizes.append(process.memory_info().rss / 1e6)
            print(f"{numbers[-1] + 1:,} requests: {sizes[-1]:.1f} MB", flush=True)
    assert sizes[-1] < 1.05 * sizes[1]


def main():
    parts = {"kills": kills, "disk": disk, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--times", type=int, default=200)
    parser.add_argument("--folder", type=Path, help="on a file system that may be filled up")
    parser.add_argument("--requests", type=int, default=1_000_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        path = Path(folder, "model.duckdb")
        echosql.train(corpora.topics(240), path, names=corpora.NAMES, lemmas="none").close()
        parts[given.part](path, given)


if __name__ == "__main__":
    main()

"""How soon does the next document appear in ``echosql review``?

    python -m tests.benchmarks.reviewing MODEL PILE WORK [--documents 100] [--pause 0.3] [--refit]

A copy of the model is reviewed in chromium. Each time is taken in the page, from the key that
saves a decision to the frame that shows the next document. It includes writing to the disk. Then
a name is typed into the search, a letter at a time. With
``--refit``, so many corrections are waiting that the model is refitted and loaded meanwhile.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pyarrow.parquet as pq

from echosql.server.project import BUSY_CORRECTIONS
from echosql.store import opening
from tests.benchmarks import load
from tests.server.review.session import browser, reviewing

TIMED = """async ([key, selector]) => {
    const place = document.querySelector(selector), start = performance.now();
    const changed = new Promise((done) => new MutationObserver(done).observe(place, {childList: true}));
    if (selector === "main") {
        const ticked = document.querySelector("#choices :checked");
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: ticked ? key : "0", bubbles: true}));
    } else {
        document.querySelector("#query").value = key;
        document.querySelector("#query").dispatchEvent(new Event("input"));
    }
    await changed;
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""  # noqa: E501
TYPED = "information science"


def spread(times):
    percentiles = np.percentile(times, [50, 95, 100]).round(1).tolist()
    return dict(zip(("median", "p95", "most"), percentiles, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "pile", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--documents", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.3, help="Seconds spent on each document.")
    parser.add_argument("--refit", action="store_true")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    copy = shutil.copy(given.model, given.work / "reviewed.duckdb")
    (given.work / "reviewed.duckdb.journal").unlink(missing_ok=True)
    began = time.perf_counter()
    with reviewing(copy, given.pile) as (_, link), browser() as context:
        started, page, times = time.perf_counter() - began, context.new_page(), []
        page.goto(link)
        before = opening.identity(copy)
        if given.refit:
            rows = pq.read_table(given.pile)[-max(BUSY_CORRECTIONS) :].to_pylist()
            lessons = (load.learn(copy.stem, row["text"], row["labels"]) for row in rows)
            load.run(urlsplit(link).port, lessons)
        for _ in range(given.documents):
            page.wait_for_selector("main:not([aria-busy=true]) .card")
            time.sleep(given.pause)
            times.append(page.evaluate(TIMED, ["Enter", "main"]))
        assert not given.refit or opening.identity(copy) != before, "Review more documents."
        page.keyboard.press("/")
        page.wait_for_selector("[role=option]")
        finds = [page.evaluate(TIMED, [TYPED[: n + 1], "#found"]) for n in range(len(TYPED))]
    results = {"start_s": round(started, 1), "next_ms": spread(times), "find_ms": spread(finds)}
    print(json.dumps(results))


if __name__ == "__main__":
    main()

"""What each part of the ranked method adds on the dev files, and what it costs in prediction.

    python -m tests.benchmarks.ablation DATA_FOLDER --work FOLDER [--sets ...]

A part is taken out of a trained model, and the margins and the ranker are fitted again.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import echosql
from echosql.methods.echo.ranked import vectors
from echosql.methods.echo.ranked.margins import Scorer
from echosql.methods.echo.ranked.rehearsal import Rehearsal
from echosql.types import Ranking
from tests.benchmarks import scoring
from tests.benchmarks.sets import SETS, data_set

USUAL = ("tibsid", "rvk", "wordnet", "lshtc1")
PARTS = (
    "nothing",
    "names",
    "neighbours",
    "margins",
    "topics",
    "hierarchy",
    "pieces",
    "pairs",
    "all but echo",
)


def take_out(part, method, runner):
    method.load(runner)
    if part == "all but echo":

        def score(block, k):
            found = method.sources.echo.network.echo(method.sources.echo.query(block), k)
            decided = (found.classes[:, 0] >= 0).astype(np.int32)
            return Ranking(found.classes, found.values[:, :, 2].copy(), decided)

        method.score = score
    elif part != "nothing":
        rehearsal = method.rehearsal(runner)
        gone = {"names": {"names": None}, "neighbours": {"documents": None}}.get(part, {})
        rehearsal = replace(rehearsal, sources=replace(rehearsal.sources, **gone))
        if part == "hierarchy":
            rehearsal = replace(
                rehearsal, prior=replace(rehearsal.prior, kin=rehearsal.prior.kin[:, :0].copy())
            )
        method.judge = rehearsal.judge(rehearsal.sample())
        margins = Scorer.of(rehearsal.margins(), rehearsal.sources.space.size, runner)
        method.sources = replace(rehearsal.sources, margins=margins, topics=rehearsal.topics())


def switch(part):
    fit = Rehearsal.margins

    def no_margins(rehearsal, leaving=None):
        return fit(rehearsal, np.ones(len(rehearsal.copies.groups), bool))

    return {
        "pieces": patch.object(vectors, "PIECE_WEIGHT", 0.0),
        "pairs": patch.object(vectors, "PAIRS", 0),
        "margins": patch.object(Rehearsal, "margins", no_margins),
        "topics": patch.object(Rehearsal, "topics", lambda *_: None),
    }.get(part, patch.dict({}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=USUAL)
    options = parser.parse_args()
    for name in options.sets:
        files, path = data_set(name, options.data, options.work), options.work / "ablation.duckdb"
        echosql.train(files.train, path, names=files.names, hierarchy=files.hierarchy).close()
        given = {"names": files.names, "hierarchy": files.hierarchy}
        given |= dict.fromkeys(("pieces", "pairs"), files.has_text)
        for part in (part for part in PARTS if given.get(part, True)):
            with echosql.load(path) as model, switch(part):
                take_out(part, model.classifier.method, model.classifier.runner)
                start = time.process_time()
                predictions = model.predict(files.dev)
                cost = (time.process_time() - start) / len(predictions)
            found = scoring.accuracy(predictions, files)
            figures = f"{100 * found['p@1']:.1f} / {100 * found['ndcg@5']:.1f}"
            print(f"{name}, without {part}: {figures}, {1e6 * cost:.0f} µs a document", flush=True)


if __name__ == "__main__":
    main()

"""The HIN paper's experiments on 20 Newsgroups: prints the tables of docs/hin-results.md.

python -m tests.benchmarks.hin DATA_FOLDER [--cache FILE.json] [--folds N] [--parts ...]
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from tests.benchmarks import hin_baselines as baselines
from tests.benchmarks.hin_tasks import FOLDS, GROUPS, Method, Split, Task, classes

COUNTS = {"weighting": "counts"}
PATHS = {"weighting": "counts", "path_weight": 1.0}
WORDS = {
    "NB, words": Method("link-nb", kb="none", features="words", **COUNTS),
    "SVM, words": Method("link-svm", kb="none", features="words", **COUNTS),
    "KnowSim SVM, D-W-D": Method("knowsim-svm", kb="none", paths=0, **PATHS),
    "SVM, corpus embeddings": baselines.corpus_embeddings,
    "SVM, tf-idf": baselines.tfidf,
    "hin, no knowledge base": Method("hin", kb="none"),
    "hin, labelled rows only, no knowledge base": Method("hin", unlabelled=False, kb="none"),
}
BASES = {"WordNet": "wordnet", "Freebase": "kb-freebase"}
KNOWING = {
    "NB, + links": ("link-nb", COUNTS),
    "SVM, words + entities": ("link-svm", {"features": "entities", **COUNTS}),
    "SVM, + links": ("link-svm", COUNTS),
    "KnowSim SVM, + mirrored paths": ("knowsim-svm", PATHS),
    "Indefinite SVM, + mirrored and odd paths": ("indefinite-svm", PATHS),
    "hin": ("hin", {}),
    "hin, labelled rows only": ("hin", {"unlabelled": False}),
}
SYSTEMS = WORDS | {
    f"{name} ({base})": Method(method, kb=kb, **settings)
    for name, (method, settings) in KNOWING.items()
    for base, kb in BASES.items()
}
BARE = "hin, no knowledge base"
PAPER = {
    # Each system with the one that it is compared with, and the paper's figures for SIM and DIF.
    "NB, words": (None, ""),
    "NB, + links": ("NB, words", ""),
    "SVM, words": (None, "90.81 / 96.66"),
    "SVM, words + entities": ("SVM, words", "91.11 / 96.90"),
    "SVM, + links": ("SVM, words", "91.60 / 97.20"),
    "KnowSim SVM, D-W-D": (None, "92.32 / 97.83"),
    "KnowSim SVM, + mirrored paths": ("KnowSim SVM, D-W-D", "92.68 / 98.01"),
    "Indefinite SVM, + mirrored and odd paths": ("KnowSim SVM, D-W-D", "93.38 / 98.45"),
    "SVM, corpus embeddings": (None, "91.67 / 98.27"),
    "SVM, tf-idf": (None, ""),
    BARE: (None, ""),
    "hin": (BARE, ""),
}
DRAWS = {5: 2, 25: 2, 100: 1, None: 1}
"""For each number of labels a class, how often they are drawn in each fold. None is all of them."""
FEW_LABELS = [
    # Whether the texts are subject lines, the system, and its labels a class.
    (subjects, system, labels)
    for subjects, system, labels in product(
        (False, True), ("hin", "hin, labelled rows only"), DRAWS
    )
    if labels or system == "hin"
]


class Experiments:
    def __init__(self, data, cache, folds):
        self.data, self.cache, self.folds = data, cache, folds
        self.known = json.loads(cache.read_text()) if cache and cache.exists() else {}

    def accuracy(self, system, split):
        task = split.task
        key = str(
            (system, task.name, task.subjects, split.fold, split.without, split.labels, split.draw)
        )
        if key not in self.known:
            right = SYSTEMS[system](split) == classes(task)[split.rows()[2]]
            self.known[key] = 100 * right.mean()
            if self.cache:
                self.cache.write_text(json.dumps(self.known))
        return self.known[key]

    def pairs(self, system, name):
        """The paper's protocol: three binary tasks, on 80/20 splits."""
        splits = product([Task(self.data, name)], range(self.folds), range(3))
        return np.array([self.accuracy(system, Split(*split)) for split in splits])

    def triples(self, system, name, labels, subjects=False):
        task, runs = Task(self.data, name, subjects), product(range(FOLDS), range(DRAWS[labels]))
        splits = [Split(task, fold, None, labels, draw) for fold, draw in runs]
        return np.array([self.accuracy(system, split) for split in splits])


def difference(ours, theirs):
    """The mean paired difference with its 95% interval, in bold if that excludes 0."""
    gains = ours - theirs
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    spelled = f"{gains.mean():+.1f} ± {margin:.1f}"
    return f"**{spelled}**" if abs(gains.mean()) > margin else spelled


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def paper(run):
    def cell(system, plain, name):
        found = run.pairs(system, name)
        gain = f" ({difference(found, run.pairs(plain, name))})" if plain else ""
        return f"{found.mean():.1f}{gain}"

    rows = [
        [label, *(cell(label, plain, name) for name in GROUPS), published]
        for system, (plain, published) in PAPER.items()
        for label in ([f"{system} ({base})" for base in BASES] if plain else [system])
    ]
    table(["System", *GROUPS, "Paper"], rows)


def knowledge(run):
    rows = []
    for (subjects, system, labels), name in product(FEW_LABELS, GROUPS):
        systems = ["SVM, tf-idf", f"{system}, no knowledge base"]
        systems += [f"{system} ({base})" for base in BASES]
        svm, bare, *knowing = (run.triples(each, name, labels, subjects) for each in systems)
        means = (f"{each.mean():.1f}" for each in (svm, bare))
        gains = (difference(each, bare) for each in knowing)
        rows.append(
            ["subjects" if subjects else "posts", system, labels or "all", name, *means, *gains]
        )
    table(["Text", "System", "Labels", "Task", "SVM, tf-idf", "No base", *BASES], rows)


def main():
    parts = {part.__name__: part for part in (knowledge, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="keeps each run's accuracy, to resume from")
    parser.add_argument("--folds", type=int, default=FOLDS, help="for the paper's table")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    run = Experiments(given.data.resolve(), given.cache, given.folds)
    with threadpool_limits(1):
        for name in given.parts:
            parts[name](run)


if __name__ == "__main__":
    main()

"""The HIN paper's experiments on 20 Newsgroups: prints the tables of docs/hin-results.md.

python -m tests.benchmarks.hin DATA_FOLDER [--cache FILE.json]
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy import stats
from threadpoolctl import threadpool_limits

from tests.benchmarks import hin_baselines as baselines
from tests.benchmarks.hin_tasks import FOLDS, GROUPS, Method, Split, Task, classes

CHART = Path(__file__).parents[2] / "docs" / "hin-curve.svg"
COUNTS = {"weighting": "counts"}
PATHS = {"weighting": "counts", "path_weight": 1.0}
ODD = {**PATHS, "paths": 0, "odd_paths": 1000, "path_documents": 1}
SYSTEMS = {
    "NB, words": Method("link-nb", features="words", **COUNTS),
    "NB, words + entities": Method("link-nb", features="entities", **COUNTS),
    "NB, + links": Method("link-nb", **COUNTS),
    "SVM, words": Method("link-svm", features="words", **COUNTS),
    "SVM, words + entities": Method("link-svm", features="entities", **COUNTS),
    "SVM, + links": Method("link-svm", **COUNTS),
    "KnowSim SVM, D-W-D": Method("knowsim-svm", paths=0, **PATHS),
    "KnowSim SVM, + mirrored paths": Method("knowsim-svm", **PATHS),
    "KnowSim SVM, + odd paths too": Method("knowsim-svm", odd_paths=20, **PATHS),
    "Indefinite SVM, D-W-D": Method("indefinite-svm", paths=0, odd_paths=0, **PATHS),
    "Indefinite SVM, + mirrored and odd paths": Method("indefinite-svm", **PATHS),
    "KnowSim SVM, D-W-D + every odd path": Method("knowsim-svm", **ODD),
    "Indefinite SVM, D-W-D + every odd path": Method("indefinite-svm", **ODD),
    "SVM, pretrained embeddings": baselines.pretrained_embeddings,
    "SVM, corpus embeddings": baselines.corpus_embeddings,
    "SVM, tf-idf": baselines.tfidf,
    "hin": Method("hin"),
    "hin, no knowledge base": Method("hin", kb="none"),
    "hin, FOLDOC": Method("hin", kb="kb-foldoc"),
    "hin, labelled rows only": Method("hin", unlabelled=False),
    "hin, labelled rows only, no knowledge base": Method("hin", unlabelled=False, kb="none"),
    **{name: Method(name) for name in ("link-nb", "link-svm", "knowsim-svm", "indefinite-svm")},
}
INDEFINITE, BARE = "Indefinite SVM, + mirrored and odd paths", "hin, no knowledge base"
PAPER = {
    "SVM, words": "90.81 / 96.66",
    "SVM, words + entities": "91.11 / 96.90",
    "SVM, + links": "91.60 / 97.20",
    "KnowSim SVM, D-W-D": "92.32 / 97.83",
    "KnowSim SVM, + mirrored paths": "92.68 / 98.01",
    "Indefinite SVM, D-W-D": "92.65 / 98.13",
    INDEFINITE: "93.38 / 98.45",
    "SVM, corpus embeddings": "91.67 / 98.27",
}
CLAIMS = [
    ("SVM, + links", "SVM, words"),
    ("NB, + links", "NB, words"),
    ("NB, + links", "NB, words + entities"),
    ("KnowSim SVM, + mirrored paths", "SVM, + links"),
    ("KnowSim SVM, + mirrored paths", "KnowSim SVM, D-W-D"),
    (INDEFINITE, "KnowSim SVM, + odd paths too"),
    ("Indefinite SVM, D-W-D + every odd path", "KnowSim SVM, D-W-D + every odd path"),
    (INDEFINITE, "KnowSim SVM, + mirrored paths"),
    ("Indefinite SVM, D-W-D", "KnowSim SVM, D-W-D"),
    (INDEFINITE, "SVM, corpus embeddings"),
    (INDEFINITE, "SVM, pretrained embeddings"),
    (INDEFINITE, "SVM, tf-idf"),
    ("hin", "SVM, tf-idf"),
]
DRAWS = {5: 4, 10: 2, 25: 1, 50: 1, 100: 1, None: 1}
"""For each number of labels a class, how often they are drawn in each fold."""
CURVES = ["hin", BARE, "SVM, tf-idf", "SVM, corpus embeddings", "SVM, pretrained embeddings"]
KNOWLEDGE = [
    (False, INDEFINITE, "Indefinite SVM, D-W-D", (5, 25, 100)),
    (False, "hin", BARE, (5, 25, 100, None)),
    (False, "hin, FOLDOC", BARE, (5, 25)),
    (False, "hin, labelled rows only", "hin, labelled rows only, no knowledge base", (5, 25)),
    (True, "hin", BARE, (5, 25, None)),
    (True, "hin, FOLDOC", BARE, (5, 25, None)),
    (True, "hin", "SVM, tf-idf", (5, 25, None)),
]


class Experiments:
    def __init__(self, data, cache=None):
        self.data, self.cache = data, cache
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
        splits = product([Task(self.data, name)], range(FOLDS), range(3))
        return np.array([self.accuracy(system, Split(*split)) for split in splits])

    def triples(self, system, name, labels, subjects=False):
        task, runs = Task(self.data, name, subjects), product(range(FOLDS), range(DRAWS[labels]))
        splits = [Split(task, fold, None, labels, draw) for fold, draw in runs]
        return np.array([self.accuracy(system, split) for split in splits])

    def negative_eigenvalues(self, system, name):
        learner = SYSTEMS[system].kernel_learner(Split(Task(self.data, name), 0, without=0))
        values = np.linalg.eigvalsh(learner.kernel)
        return f"{(values < -1e-9).sum()} of {len(values):,} (least {values[0]:.2g})"


def difference(ours, theirs):
    """The mean paired difference with its 95% interval, in bold if that excludes 0."""
    gains = ours - theirs
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    spelled = f"{gains.mean():+.2f} ± {margin:.2f}"
    return f"**{spelled}**" if abs(gains.mean()) > margin else spelled


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def paper_tables(run):
    systems = [name for name in SYSTEMS if name == "hin" or name[0].isupper()]
    means = {
        system: [f"{run.pairs(system, name).mean():.2f}" for name in GROUPS] for system in systems
    }
    table(["System", *GROUPS, "Paper"], [[s, *means[s], PAPER.get(s, "")] for s in systems])
    gains = [
        [one, other, *(difference(run.pairs(one, n), run.pairs(other, n)) for n in GROUPS)]
        for one, other in CLAIMS
    ]
    table(["This", "less this", *GROUPS], gains)
    kernels = [name for name in SYSTEMS if name.startswith("KnowSim")]
    counts = [[s, *(run.negative_eigenvalues(s, name) for name in GROUPS)] for s in kernels]
    table(["Negative eigenvalues", *GROUPS], counts)


def learning_curve(run):
    sizes = [str(labels or "all") for labels in DRAWS]
    chart = Figure(figsize=(9, 3.6), layout="constrained")
    for name, axes in zip(GROUPS, chart.subplots(1, 2, sharey=True), strict=True):
        runs = {
            system: [run.triples(system, name, labels) for labels in DRAWS] for system in CURVES
        }
        rows = [[system, *(f"{each.mean():.1f}" for each in runs[system])] for system in CURVES]
        rows.append(
            [
                "hin less SVM, tf-idf",
                *map(difference, runs["hin"], runs["SVM, tf-idf"]),
            ]
        )
        table([name, *sizes], rows)
        for system, marker in zip(CURVES, "o.sv^", strict=True):
            axes.plot(sizes, [each.mean() for each in runs[system]], marker=marker, label=system)
        axes.set(title=f"20NG-{name}", xlabel="Labels a class", ylabel="Accuracy (%)")
        axes.label_outer()
        axes.grid(color="#e5e7eb")
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hin"}):
        chart.savefig(CHART, metadata={"Date": None})


def knowledge(run):
    def gain(subjects, one, other, name, labels):
        return difference(*(run.triples(system, name, labels, subjects) for system in (one, other)))

    columns = (5, 25, 100, None)
    rows = [
        [one, other, "subjects" if subjects else "posts", name]
        + [gain(subjects, one, other, name, n) if n in sizes else "" for n in columns]
        for (subjects, one, other, sizes), name in product(KNOWLEDGE, GROUPS)
    ]
    table(["This", "less this", "Text", "Task", *(n or "all" for n in columns)], rows)


def defaults(run):
    systems = [name for name in SYSTEMS if " " not in name] + ["SVM, tf-idf"]
    rows = [[s, *(f"{run.triples(s, name, None).mean():.1f}" for name in GROUPS)] for s in systems]
    table(["Default settings, all labels", *GROUPS], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="keeps each run's accuracy, to resume from")
    given = parser.parse_args()
    run = Experiments(given.data.resolve(), given.cache)
    with threadpool_limits(1):
        for part in (learning_curve, paper_tables, knowledge, defaults):
            part(run)


if __name__ == "__main__":
    main()

"""The HIN paper's two tasks from 20 Newsgroups, their folds, and one run of a system on them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from scipy.sparse import csr_array
from sklearn.model_selection import StratifiedKFold

import echosql
from echosql import methods
from echosql.methods.hin.learners.kernel import KnowSimLearner
from echosql.runtime.runner import Runner

GROUPS = {
    "SIM": ["comp.graphics", "comp.os.ms-windows.misc", "comp.sys.mac.hardware"],
    "DIF": ["comp.os.ms-windows.misc", "rec.autos", "sci.space"],
}
FOLDS = 5
SUBJECTS = """
    SELECT DISTINCT ON (lower(subject)) id, subject AS text, labels
    FROM (SELECT *, regexp_replace(split_part(text, chr(10), 1), '(?i)^(re: *)+', '') AS subject
          FROM posts)
    ORDER BY id
"""


@dataclass(frozen=True)
class Task:
    data: Path
    name: str
    subjects: bool = False
    """Whether the documents are the threads' subject lines alone."""


@cache
def documents(task):
    posts = duckdb.sql(
        "FROM read_parquet($files) WHERE list_has_any(labels, $groups) ORDER BY id",
        params={"files": str(task.data / "20ng" / "*.parquet"), "groups": GROUPS[task.name]},
    )
    return (posts.query("posts", SUBJECTS) if task.subjects else posts).to_arrow_table()


@cache
def classes(task):
    return np.unique(
        [labels[0] for labels in documents(task)["labels"].to_pylist()], return_inverse=True
    )[1]


@cache
def grounded(task, kb, semantic_filter):
    """The folds share one parse, which uses no labels."""
    kb = str(task.data / kb) if kb.startswith("kb-") else kb
    quickest = {"method": "link-nb", "features": "words", "smoothing": 1, "link_weight": 0}
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.duckdb")
        with echosql.train(
            documents(task), path, kb=kb, filter=semantic_filter, **quickest
        ) as model:
            return model.classifier.method.grounded()


@dataclass(frozen=True)
class Split:
    """One training set with its test set."""

    task: Task
    fold: int
    without: int | None = None
    """The class that a binary task leaves out."""
    labels: int | None = None
    """For each class; the other training documents are unlabelled."""
    draw: int = 0

    def rows(self):
        """The training rows, those of them that keep their labels, and the test rows."""
        truth = classes(self.task)
        splits = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(truth, truth)
        train, test = (rows[truth[rows] != self.without] for rows in list(splits)[self.fold])
        if self.labels is None:
            return train, train, test
        shuffled = np.random.default_rng([self.fold, self.draw]).permutation(train)
        drawn = [shuffled[truth[shuffled] == each][: self.labels] for each in np.unique(truth)]
        return train, np.sort(np.concatenate(drawn)), test


def with_labels(whole, rows):
    """A grounded corpus in which only some rows keep their labels."""
    shown = np.isin(np.arange(whole.counts.shape[0]), rows)
    return replace(whole, labels=csr_array(whole.labels.toarray() * shown[:, None]))


class Method:
    """One of the product's methods, which tunes itself as it does in ``echosql train``."""

    def __init__(self, name, unlabelled=True, **settings):
        kind = methods.find(name)
        self.settings = kind.settings_type(**settings)
        self.unlabelled = unlabelled and kind.uses_unlabelled

    def training_set(self, split):
        whole = grounded(split.task, self.settings.kb, self.settings.filter)
        train, labelled, _ = split.rows()
        return with_labels(whole, labelled).take(train if self.unlabelled else labelled)

    def kernel_learner(self, split):
        given = self.training_set(split)
        labels = given.labels[:, np.unique(given.labels.indices)]
        return KnowSimLearner(
            given.network, given.counts, labels, given.groups, self.settings, Runner()
        )

    def __call__(self, split):
        trained, _ = self.training_set(split).train(self.settings, Runner(1))
        counts = grounded(split.task, self.settings.kb, self.settings.filter).counts
        return trained.rank(counts[split.rows()[2]], 1).classes[:, 0]

"""How well ``audit`` finds labels of 20ng that were changed at random.

    python -m tests.benchmarks.audit DATA_FOLDER [--method NAME] [--seeds N]

The rival is a linear SVM under five-fold cross-validation, which suspects the documents whose
label lies furthest below their best class.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

import echosql
from echosql.methods import DEFAULT

SHARE, FIRST = 0.05, 300


def with_noise(true, seed):
    """Class numbers of which a share is replaced, each by any other class."""
    draw, given, n_classes = np.random.default_rng(seed), true.copy(), true.max() + 1
    rows = draw.choice(len(true), round(SHARE * len(true)), replace=False)
    given[rows] = (true[rows] + draw.integers(1, n_classes, len(rows))) % n_classes
    return given


def by_audit(texts, given, method):
    table = pa.table({"id": np.arange(len(given)), "text": texts, "label": given.astype(str)})
    with (
        tempfile.TemporaryDirectory() as folder,
        echosql.train(table, Path(folder) / "model.duckdb", method=method) as model,
    ):
        first = model.audit()[:FIRST]
    return (first[name].cast(pa.int64()).to_numpy() for name in ("id", "suggested"))


def by_svm(vectors, given):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    svm = LinearSVC(random_state=0)
    margins = cross_val_predict(svm, vectors, given, cv=folds, method="decision_function")
    first = np.argsort(margins[np.arange(len(given)), given] - margins.max(axis=1))[:FIRST]
    return first, margins[first].argmax(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", default=DEFAULT)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    table = pq.read_table(options.data / "20ng" / "train.parquet")
    true = np.unique([own[0] for own in table["labels"].to_pylist()], return_inverse=True)[1]
    vectors = TfidfVectorizer(sublinear_tf=True).fit_transform(table["text"].to_pylist())
    print(f"Of the first {FIRST} suspects: changed / changed, with the original label suggested")
    for seed in range(options.seeds):
        given = with_noise(true, seed)
        found = {"audit": by_audit(table["text"], given, options.method)}
        found["SVM"] = by_svm(vectors, given)
        for name, (rows, suggested) in found.items():
            changed, restored = given[rows] != true[rows], suggested == true[rows]
            print(
                f"seed {seed}, {name}: {changed.sum() / FIRST:.1%} / {restored.sum() / FIRST:.1%}"
            )


if __name__ == "__main__":
    main()

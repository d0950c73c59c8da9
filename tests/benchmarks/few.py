"""Small training sets, drawn from the benchmark's files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def read(folder, part="train"):
    return pq.read_table(folder / f"{part}.parquet", columns=["id", "text", "labels"])


def shots(rows, size, seed):
    """So many rows of each class, and all the others, both in a random order."""
    rows = rows.take(np.random.default_rng(seed).permutation(len(rows)))
    seen, chosen = {}, []
    for label in pc.list_element(rows["labels"], 0).to_pylist():
        seen[label] = seen.get(label, 0) + 1
        chosen.append(seen[label] <= size)
    return rows.filter(chosen), rows.filter(pc.invert(chosen))


def label_names(rows):
    """A vocabulary in which each label's own words are its name."""
    labels = pc.unique(pc.list_flatten(rows["labels"])).to_pylist()
    return {label: label.replace("_", " ").replace(".", " ") for label in labels}


def with_unlabelled(labelled, others):
    """Some labelled rows, and then others without their labels."""
    blank = pa.array([[]] * len(others), labelled["labels"].type)
    return pa.concat_tables([labelled, others.set_column(2, labelled.field(2), blank)])


def svm(rows):
    """A linear SVM on sublinear tf-idf of words, word pairs and character 2- to 5-grams.

    Returns a function from texts to their five best labels.
    """
    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    letters = TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 5), analyzer="char_wb")
    model = make_pipeline(make_union(words, letters), LinearSVC(random_state=0))
    model.fit(rows["text"].to_pylist(), pc.list_element(rows["labels"], 0).to_pylist())
    return lambda texts: model.classes_[np.argsort(-model.decision_function(texts))[:, :5]].tolist()

"""Linear SVMs on tf-idf and on word embeddings. Each takes a split and predicts its test rows.

Their statistics come from all the training text, labelled or not, as those of ``hin`` do.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.sparse import coo_array, csr_array
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

from tests.benchmarks.hin_tasks import Split, classes, documents

WINDOW, DIMENSIONS, LEAST_DOCUMENTS = 5, 100, 3


def _tuned_svm(vectors, split):
    _, labelled, test = split.rows()
    search = GridSearchCV(LinearSVC(tol=0.01, random_state=0), {"C": [1, 0.3, 3, 10]}, cv=5)
    return search.fit(vectors[labelled], classes(split.task)[labelled]).predict(vectors[test])


def _weighted(counts, train, least=1):
    """Sublinear tf-idf on the columns that enough training rows have, and those columns."""
    known = np.flatnonzero((counts[train] > 0).sum(axis=0) >= least)
    counts = counts[:, known]
    return TfidfTransformer(sublinear_tf=True).fit(counts[train]).transform(counts), known


@cache
def _words(task):
    """Each document's counts of words, and its sequence of them."""
    texts, counter = documents(task)["text"].to_pylist(), CountVectorizer(stop_words="english")
    counts, split = csr_array(counter.fit_transform(texts)), counter.build_analyzer()
    return counts, [[counter.vocabulary_[word] for word in split(text)] for text in texts]


def tfidf(split):
    return _tuned_svm(_weighted(_words(split.task)[0], split.rows()[0])[0], split)


@lru_cache(10)
def _corpus_vectors(task, fold):
    """Word vectors factorise the positive mutual information of nearby words."""
    (counts, sequences), train = _words(task), Split(task, fold).rows()[0]
    weights, known = _weighted(counts, train, LEAST_DOCUMENTS)
    words = np.concatenate([sequences[row] for row in train]).astype(int)
    owners = np.repeat(train, [len(sequences[row]) for row in train])
    pairs = np.hstack(
        [
            np.stack([words[:-gap], words[gap:]])[:, owners[:-gap] == owners[gap:]]
            for gap in range(1, WINDOW + 1)
        ]
    )
    near = csr_array((np.ones(pairs.shape[1]), pairs), shape=(counts.shape[1],) * 2)
    near = coo_array((near + near.T)[known][:, known])
    totals = near.sum(axis=1)
    contexts = totals**0.75 / (totals**0.75).sum()
    near.data = np.log(near.data / totals[near.row] / contexts[near.col]).clip(0)
    axes, singular, _ = randomized_svd(near.tocsr(), DIMENSIONS, n_iter=3, random_state=0)
    return _means(weights, normalize(axes * np.sqrt(singular)), train)


def _means(weights, vectors, train):
    means = normalize(weights @ vectors)
    return normalize(means - means[train].mean(axis=0))


def corpus_embeddings(split):
    return _tuned_svm(_corpus_vectors(split.task, split.fold), split)

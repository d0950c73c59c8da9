"""The linear SVMs against liblinear's."""

import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.svm import LinearSVC

from echosql.learning import svm
from echosql.runtime.runner import Runner

COSTS = np.tile([0.7, 0.2, 2.0], 50)


def train(values, rows, targets, shares, bias_share, threads):
    costs = np.bincount(rows, COSTS[rows], len(targets))
    matrix = values.indptr, values.indices, values.data
    return svm.linear_svms(
        matrix, 40, targets, costs, bias_share, 0, Runner(threads), shares=shares
    )


def problem(n_classes):
    random = np.random.default_rng(n_classes)
    values = random_array((150, 40), density=0.2, format="csr", rng=random)
    scores = values @ random.normal(size=(40, n_classes)) + random.normal(size=(150, n_classes))
    shares = random.random(40) * (np.arange(40) != 3)
    return values, np.flatnonzero(random.random(150) < 0.8), scores > 0.5, shares


@pytest.mark.parametrize("n_classes", [1, 8, 19])
def test_each_machine_is_the_optimum(n_classes, monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", 1e-8)
    values, rows, targets, shares = problem(n_classes)
    weights, biases = train(values, rows, targets, shares, 0.25, 2)
    scaled = values[rows].toarray() * np.sqrt(shares)
    for column, members in enumerate(targets[rows].T):
        peer = LinearSVC(C=1, intercept_scaling=0.5, tol=1e-10).fit(scaled, members, COSTS[rows])
        assert weights[:, column] == pytest.approx(peer.coef_[0] * np.sqrt(shares), abs=1e-5)
        assert biases[column] == pytest.approx(peer.intercept_[0], abs=1e-5)


def test_threads_change_nothing_and_a_class_of_all_or_none_is_a_bias():
    values, rows, targets, shares = problem(19)
    targets[rows, 4], targets[rows, 9] = True, False
    one, three = (train(values, rows, targets, shares, 1.0, n) for n in (1, 3))
    assert all(map(np.array_equal, one, three))
    assert one[1][[4, 9]].tolist() == [1, -1] and not one[0][:, [4, 9]].any()

"""Binary machines, and one against the rest for any number of classes and labels."""

from collections.abc import Callable

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from echosql.learning.svm import Machines, by_groups
from echosql.types import Array

type Machine = tuple[Array, float]
"""Weights and a bias."""
type Trainer = Callable[[Array], Machine]
"""From each document's sign, +1 for a member and -1 for any other, to a machine."""


def one_against_rest(train: Trainer, targets: Array, n_weights: int, threads: int) -> Machines:
    """A machine for each column of ``targets``."""

    def machine(signs: Array) -> Machines:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            weights, bias = train(signs[:, 0].astype(np.float64))
        return weights[:, None], np.array([bias])

    if targets.shape[1] == 2 and (targets[:, 0] != targets[:, 1]).all():
        weights, biases = by_groups(machine, targets[:, :1], np.zeros((n_weights, 1)), 1, threads)
        return np.hstack([weights, -weights]), np.append(biases, -biases)
    return by_groups(machine, targets, np.zeros((n_weights, targets.shape[1])), 1, threads)


def kernel_svm(kernel: Array, cost: float) -> Trainer:
    """Trains SVMs on a documents × documents kernel. Each has a weight for each document."""

    def train(signs: Array) -> Machine:
        # The cache, of 200 MB a thread by default, would only repeat the kernel.
        machine = SVC(C=cost, kernel="precomputed", cache_size=10, random_state=0)
        machine.fit(kernel, signs)
        coefficients = np.zeros(len(signs))
        coefficients[machine.support_] = machine.dual_coef_[0]
        return coefficients, machine.intercept_[0]

    return train

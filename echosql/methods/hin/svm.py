"""Binary machines, and one against the rest for any number of classes and labels."""

import threading
import warnings
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from echosql.methods.hin import tables
from echosql.notices import progress
from echosql.types import Array

Machine = tuple[Array, float]
"""Weights and a bias."""
Trainer = Callable[[Array], Machine]
"""From each document's sign, +1 for a member and -1 for any other, to a machine."""

_liblinear = threading.Lock()
"""liblinear shuffles by one generator for the whole process."""


def one_against_rest(
    train: Trainer, targets: Array, n_weights: int, threads: int = 1
) -> tuple[Array, Array]:
    """A column of weights and a bias for each column of ``targets``."""
    n_classes = targets.shape[1]
    opposed = n_classes == 2 and (targets[:, 0] != targets[:, 1]).all()

    def machine(column: int) -> Machine:
        signs = np.where(targets[:, column], 1.0, -1.0)
        if signs.min() == signs.max() or not n_weights:
            return np.zeros(n_weights), signs.mean()
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return train(signs)

    weights, biases = np.zeros((n_weights, n_classes)), np.zeros(n_classes)
    # Unlike a Runner, this pool abandons its threads on Ctrl-C: one machine may take long.
    with progress("Training classes", n_classes) as advance, ThreadPool(threads) as pool:
        for column, found in enumerate(pool.imap(machine, range(n_classes - opposed))):
            weights[:, column], biases[column] = found
            advance(1)
    if opposed:
        weights[:, 1], biases[1] = -weights[:, 0], -biases[0]
    return weights, biases


def scaled_linear_svms(
    values: csr_array, scales: Array, targets: Array, settings: Any, bias_scale: float = 1.0
) -> tuple[Array, Array]:
    """Linear SVMs on columns that are first scaled, as weights on the unscaled ones, and biases.

    The smaller ``bias_scale`` is, the more documents it takes to move a bias from 0.
    """
    used = np.flatnonzero(scales * tables.frequencies(values))
    values = tables.scale_columns(values, scales)[:, used]

    def train(signs: Array) -> Machine:
        machine = LinearSVC(
            C=settings.cost,
            dual=True,
            tol=0.05,
            max_iter=300,
            intercept_scaling=bias_scale,
            random_state=settings.seed,
        )
        quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with _liblinear, quietly:
            machine.fit(values, signs)
        return machine.coef_[0] * scales[used], machine.intercept_[0]

    weights = np.zeros((len(scales), targets.shape[1]))
    weights[used], biases = one_against_rest(train, targets, len(used))
    return weights, biases


def kernel_svm(kernel: Array, cost: float) -> Trainer:
    def train(signs: Array) -> Machine:
        # The cache, of 200 MB a thread by default, would only repeat the kernel.
        machine = SVC(C=cost, kernel="precomputed", cache_size=10, random_state=0)
        machine.fit(kernel, signs)
        coefficients = np.zeros(len(signs))
        coefficients[machine.support_] = machine.dual_coef_[0]
        return coefficients, machine.intercept_[0]

    return train

"""Binary machines, and one against the rest for any number of classes and labels."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.svm import SVC

from echosql.kernels import linear_svms as kernels
from echosql.kernels.simd import LANES
from echosql.methods.hin import tables
from echosql.notices import progress
from echosql.types import Array

type Machine = tuple[Array, float]
"""Weights and a bias."""
type Machines = tuple[Array, Array]
"""A column of weights and a bias for each class."""
type Trainer = Callable[[Array], Machine]
"""From each document's sign, +1 for a member and -1 for any other, to a machine."""

TOLERANCE = 0.05
"""The range of the projected gradients at which a linear SVM has converged."""
MOST_PASSES = 300


class SvmSettings(Protocol):
    """What a linear SVM reads of a method's settings."""

    @property
    def cost(self) -> float | None: ...
    @property
    def seed(self) -> int: ...


def _by_groups(
    train: Callable[[Array], Machines], targets: Array, used: Array, width: int, threads: int
) -> Machines:
    """Train ``width`` classes at a time, on documents × classes signs, for the ``used`` weights.

    A class that has all the documents or none needs no machine: its bias is 1 or -1.
    """
    weights, biases = np.zeros((len(used), targets.shape[1])), 2 * targets.mean(axis=0) - 1
    mixed, rows = np.flatnonzero((abs(biases) < 1) & used.any()), np.flatnonzero(used)
    groups = np.array_split(mixed, -(-len(mixed) // width)) if len(mixed) else []
    # Unlike a Runner, this pool abandons its threads on Ctrl-C: one group may take long.
    with progress("Training classes", len(mixed)) as advance, ThreadPool(threads) as pool:
        found = pool.imap(lambda group: train(2 * targets[:, group].astype(np.int8) - 1), groups)
        for group, machines in zip(groups, found, strict=True):
            weights[np.ix_(rows, group)], biases[group] = machines
            advance(len(group))
    return weights, biases


def one_against_rest(train: Trainer, targets: Array, n_weights: int, threads: int) -> Machines:
    """A machine for each column of ``targets``."""

    def machine(signs: Array) -> Machines:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            weights, bias = train(signs[:, 0].astype(np.float64))
        return weights[:, None], np.array([bias])

    used = np.ones(n_weights, bool)
    if targets.shape[1] == 2 and (targets[:, 0] != targets[:, 1]).all():
        weights, biases = _by_groups(machine, targets[:, :1], used, 1, threads)
        return np.hstack([weights, -weights]), np.append(biases, -biases)
    return _by_groups(machine, targets, used, 1, threads)


def linear_svms(
    values: csr_array,
    rows: Array,
    targets: Array,
    shares: Array,
    bias_share: float,
    settings: SvmSettings,
    threads: int,
) -> Machines:
    """A linear SVM for each class, with the kernel ``bias_share`` + Σ share · x x'.

    ``values`` is documents × features and ``targets`` documents × classes (bool); only ``rows``
    are trained on. ``shares`` has a weight for each feature.
    The smaller ``bias_share`` is, the more documents it takes to move a bias from 0.
    """
    used = shares * tables.frequencies(values) > 0
    matrix = (values.indptr.astype(np.int64), values.indices, values.data)
    problem = (matrix, shares, bias_share, 0.5 / (settings.cost or 1))

    def train(given: Array) -> Machines:
        n_machines, random = given.shape[1], np.random.default_rng(settings.seed)
        signs = np.zeros((values.shape[0], LANES), np.int8)
        signs[rows, :n_machines] = given
        alphas, weights = np.zeros(signs.shape), np.zeros((len(shares) + 1, LANES))
        sums = np.empty((kernels.CHAINS, LANES))
        for _ in range(MOST_PASSES):
            order, bounds = random.permutation(rows), np.zeros((2, LANES))
            kernels.descend(*problem, order, signs, alphas, weights, bounds, sums)
            if (bounds[1] - bounds[0]).max() <= TOLERANCE:
                break
        return weights[:-1][used, :n_machines], weights[-1, :n_machines]

    return _by_groups(train, targets[rows], used, LANES, threads)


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

"""One binary machine for each class, and linear SVMs that are trained sixteen in a pass."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool

import numpy as np

from echosql.kernels import linear_svms as kernels
from echosql.kernels.simd import LANES, aligned
from echosql.learning.unlabelled import Rows
from echosql.notices import progress
from echosql.runtime.runner import Runner
from echosql.types import Array

type Machines = tuple[Array, Array]
"""Weights, with a column for each class, and a bias for each class."""

TOLERANCE = 0.05
"""The range of the projected gradients at which a linear SVM has converged."""
MOST_PASSES = 300


def by_groups(
    train: Callable[[Array], Machines], targets: Array, weights: Array, width: int, threads: int
) -> Machines:
    """Fill the zero ``weights`` (anything × classes), ``width`` classes at a time.

    ``targets`` is documents × classes (bool), and ``train`` takes some of its columns as int8
    signs. A class that has all the documents or none needs no machine: its bias is 1 or -1.
    """
    biases = 2 * targets.mean(axis=0) - 1
    mixed = np.flatnonzero((abs(biases) < 1) & (len(weights) > 0))
    groups = np.array_split(mixed, -(-len(mixed) // width)) if len(mixed) else []
    # Unlike a Runner, this pool abandons its threads on Ctrl-C: one group may take long.
    with progress("Training classes", len(mixed)) as advance, ThreadPool(threads) as pool:
        found = pool.imap(lambda group: train(2 * targets[:, group].astype(np.int8) - 1), groups)
        for group, machines in zip(groups, found, strict=True):
            weights[:, group], biases[group] = machines
            advance(len(group))
    return weights, biases


def linear_svms(
    rows: Rows,
    n_features: int,
    targets: Array,
    costs: Array,
    bias_share: float,
    seed: int,
    runner: Runner,
    most_passes: int = MOST_PASSES,
    shares: Array | None = None,
) -> Machines:
    """A linear SVM for each class, with the kernel ``bias_share`` + Σ share · x x'.

    ``targets`` is documents × classes (bool). ``costs`` has each document's C, and 0 leaves it
    out. ``shares`` has a weight for each feature, by default 1. The smaller ``bias_share`` is, the
    more documents it takes to move a bias from 0. The weights are float32.
    """
    matrix = (rows[0].astype(np.int64, copy=False), rows[1], rows[2])
    used = np.flatnonzero(costs > 0)
    ridges = 0.5 / np.maximum(costs, 1e-12, dtype=np.float64)
    problem = (matrix, shares, float(bias_share), ridges, np.zeros(len(costs)))

    def train(given: Array) -> Machines:
        n_machines, random = given.shape[1], np.random.default_rng(seed)
        signs = np.zeros((len(costs), LANES), np.int8)
        signs[used, :n_machines] = given
        alphas, weights = np.zeros(signs.shape), aligned(n_features + 1, LANES)
        sums = aligned(1, LANES)
        for _ in range(most_passes):
            order, bounds = random.permutation(used), np.zeros((2, LANES))
            kernels.descend(*problem, order, signs, alphas, weights, bounds, sums)
            if (bounds[1] - bounds[0]).max() <= TOLERANCE:
                break
        return weights[:-1, :n_machines], weights[-1, :n_machines]

    weights = np.zeros((n_features, targets.shape[1]), np.float32)
    return by_groups(train, targets[used], weights, LANES, runner.threads)

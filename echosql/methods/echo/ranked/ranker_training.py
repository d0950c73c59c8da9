"""Fits the ranker: from the sources' priors, which give way as the examples grow in number.

With no examples it is the prior. With few, its linear layer moves as far as they justify. With
many, the hidden layers are trained too.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echosql.kernels import ranker as kernels
from echosql.learning.logistic import maximum_a_posteriori
from echosql.methods.echo.ranked.ranker import NARROW, WIDE, Layers, Ranker
from echosql.methods.echo.ranked.shortlist import Candidates, Layout
from echosql.methods.echo.ranked.source import Source
from echosql.types import Array

STEP = np.float32(2**-10)
"""A sample keeps its evidence as 16-bit multiples of this, in half the memory."""
BIAS = (-1.7, -5.7)
"""The prior weight of the constant: with one label a document, and with several."""
SOURCE_SPREAD, COLUMN_SPREAD, BIAS_SPREAD = 0.4, 0.15, 1.5
"""The prior's standard deviations: of the factor on a source's whole prior, of one standardised
column's weight, and of the bias."""
LEAST_OF_PRIOR = 0.25
LINEAR_ROWS = 2000
LEAST_FOR_HIDDEN, MOST_FOR_LINEAR = 3000, 4000
"""The hidden layers are trained from so many labels; past so many rows, from the faded prior."""
FADED = 0.15
"""The whole prior would take many steps to unlearn."""
BATCH, EPOCHS, MOST_STEPS = 32, 5, 6000
RATE, DECAY = 0.01, 600
"""The weights decay by DECAY over the number of rows, so less as examples grow."""


class Sample(NamedTuple):
    """Held-out documents with their candidates and evidence: the ranker's examples."""

    numbers: Array
    classes: Array
    evidence: Array
    """int16 (documents, gathered rows, candidates), in units of ``STEP``."""
    height: int
    """The rows of the whole layout."""
    truth: Array
    """bool, beside ``classes``."""
    n_labels: Array
    weights: Array
    class_sizes: Array
    """The distinct documents of each one's largest class."""

    def take(self, rows: Array) -> Candidates:
        """The candidates and evidence of some rows."""
        x = np.empty((len(rows), self.height, self.classes.shape[1]), np.float32)
        kernels.widen(self.evidence, rows.astype(np.int64, copy=False), STEP, x)
        return Candidates(self.classes[rows], x)


def prior(layout: Layout, sources: Sequence[Source], single_label: bool) -> Ranker:
    """The ranker that has seen no example: a linear layer of the sources' own weights.

    A logarithm is measured from its floor, so that no evidence weighs as much as no source.
    """
    _, layers = Layers.zeros(len(layout))
    linear, one = layers.linear[0], layout.rows["one"]
    linear[one] = BIAS[not single_label]
    for source in sources:
        share = math.prod(1 - source.subsumed_by(other) for other in sources)
        for name, pair in source.prior.items():
            linear[layout.rows[name]] += (weight := share * pair[not single_label])
            linear[one] -= weight * math.log(source.constants.get(f"{name}_floor", 1))
    return Ranker(layout, layers, single_label)


def fit(
    start: Ranker, sample: Sample, rows: Array, seed: int, plain: bool, effort: int = 1
) -> Ranker:
    """The ranker for some rows of a sample.

    A ``plain`` one only rescales each source's prior, so no evidence can count against a class.
    ``effort`` multiplies the steps that train the hidden layers.
    """
    if not len(rows):
        return start
    standard = _standardiser(start.layout, sample.take(rows[:256]))
    n_labels = sample.n_labels[rows].sum()
    if plain or len(rows) < MOST_FOR_LINEAR:
        start = _fit_linear(start, sample, rows[:LINEAR_ROWS], standard, plain)
    else:
        start = replace(start, layers=start.layers._replace(linear=start.layers.linear * FADED))
    if plain or n_labels < LEAST_FOR_HIDDEN:
        return start
    return _fit_hidden(start, sample, rows, standard, seed, effort)


def _standardiser(layout: Layout, found: Candidates) -> Array:
    """The matrix that gives each row of evidence mean 0 and a spread near 1, or 0 if flat."""
    one, matrix = layout.rows["one"], np.eye(len(layout), dtype=np.float32)
    values = found.evidence.transpose(0, 2, 1)[found.classes >= 0][:, :one].astype(np.float64)
    if len(values):
        spreads = values.std(axis=0)
        scales = (spreads > 1e-3) / (spreads + 0.1)
        matrix[:one, :one], matrix[:one, one] = np.diag(scales), -values.mean(axis=0) * scales
    matrix[layout.gathered :] *= 4
    return matrix


def _fit_linear(start: Ranker, sample: Sample, rows: Array, standard: Array, plain: bool) -> Ranker:
    """The most probable linear layer, under a normal prior around that of ``start``."""
    layout, weights = start.layout, start.layers.linear[0]
    one, owners = layout.rows["one"], np.array(list(layout.owners.values()))
    means = -standard[:one, one] / np.maximum(standard.diagonal()[:one], 1e-9)
    by_source = np.array([weights * (owners == name) for name in dict.fromkeys(owners[:one])])
    by_source[:, one] = -by_source[:, :one] @ means
    directions = np.vstack(
        [
            SOURCE_SPREAD * by_source,
            BIAS_SPREAD * standard[one],
            COLUMN_SPREAD * standard[: one * (not plain)],
        ]
    )
    least = np.full(len(directions), -np.inf)
    least[: len(by_source)] = (LEAST_OF_PRIOR - 1) / SOURCE_SPREAD
    classes, x = sample.take(rows)
    x = x.transpose(0, 2, 1)
    logits = np.where(classes >= 0, x @ weights, -np.inf)
    problem = x @ directions.T, logits, sample.truth[rows], sample.weights[rows]
    moves = maximum_a_posteriori(*problem, start.single_label, least)
    _, layers = Layers.zeros(len(layout))
    layers.linear[:] = weights + np.einsum("d,dr->r", moves, directions)
    return Ranker(layout, layers, start.single_label)


def _fit_hidden(
    start: Ranker, sample: Sample, rows: Array, standard: Array, seed: int, effort: int
) -> Ranker:
    """All the layers, by Adam on standardised inputs. The linear one starts from ``start``."""
    random, layout = np.random.default_rng(seed), start.layout
    (theta, free), (weights, layers), (slope, slopes) = (
        Layers.zeros(len(layout), WIDE, NARROW) for _ in range(3)
    )
    for layer, gain in ((free.first, 1), (free.second, 1), (free.context, 0.3)):
        layer.T[:] = random.standard_normal(layer.T.shape) * gain / np.sqrt(len(layer))
    fitted = Ranker(layout, layers, start.single_label)

    def publish() -> None:
        weights[:] = theta
        layers.linear[:] = start.layers.linear + free.linear @ standard
        layers.first[:] = standard.T @ free.first

    publish()
    steps = effort * min(EPOCHS * len(rows) // BATCH, MOST_STEPS)
    order = np.concatenate([random.permutation(rows) for _ in range(effort * EPOCHS)])
    mean, square, decay = np.zeros_like(theta), np.zeros_like(theta), min(DECAY / len(rows), 0.5)
    for step in range(steps):
        batch = order[step * BATCH : (step + 1) * BATCH]
        truth = sample.truth[batch].astype(np.float32)
        slope.fill(0)
        fitted.gradient(sample.take(batch), truth, sample.weights[batch], slopes)
        slopes.linear[:, layout.gathered :] = 0
        slopes.linear[:], slopes.first[:] = slopes.linear @ standard.T, standard @ slopes.first
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope * slope - square)
        spread = np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-3
        theta -= RATE * min((step + 1) / 50, 1 - step / steps) * (mean / spread + decay * theta)
        publish()
    return fitted

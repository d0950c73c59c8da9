"""A small neural network that turns each candidate's evidence into a probability.

A linear layer gives a first belief in each candidate. Two more layers then judge it beside its
relatives' beliefs and a summary of all the candidates. Every product is one small matrix for each
document, so that a result depends neither on the batch nor on the BLAS library's threads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.errors import damaged
from echosql.kernels import ranker as kernels
from echosql.methods.echo.ranked.evidence import HEIGHT, ROW, ROWS
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread
from echosql.store.steps import Store
from echosql.types import Array

ZERO = np.zeros((), np.float32)
WIDE, NARROW = 48, 24
BATCH, EPOCHS, MOST_STEPS = 32, 5, 6000
RATE, DECAY = 0.01, 0.02
PRIOR = {"echo": 0.5, "votes": 0.2, "margin": 2.0, "name_match": 1.5, "one": 1.0}
"""Where the linear layer starts, and nearly stays when there are few documents to learn from."""
LEAST_OF_PRIOR = 0.25


class Layers(NamedTuple):
    linear: Array
    first: Array
    second: Array
    context: Array
    bias: Array
    last: Array

    @staticmethod
    def shapes() -> list[tuple[int, int]]:
        inputs = HEIGHT
        return [
            (1, inputs),
            (WIDE, inputs),
            (NARROW, WIDE),
            (NARROW, WIDE),
            (NARROW, 1),
            (1, NARROW),
        ]

    @staticmethod
    def over(weights: Array) -> Layers:
        """Views of one flat array."""
        shapes = Layers.shapes()
        parts = np.split(weights, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
        return Layers(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))


class Pass(NamedTuple):
    """What one pass through the layers leaves."""

    beliefs: Array
    hidden: Array
    summary: Array
    joined: Array
    probabilities: Array


@dataclass(frozen=True, eq=False)
class Ranker:
    weights: Array
    kin: Array
    single_label: bool

    @cached_property
    def layers(self) -> Layers:
        return Layers.over(self.weights)

    @cached_property
    def _sums(self) -> PerThread[Array]:
        return PerThread(lambda: np.zeros(self.kin.max(initial=0) + 1, np.float32))

    def forward(self, x: Array, candidates: Array) -> Pass:
        """Fills the spare rows of ``x``."""
        w, shape = self.layers, candidates.shape
        beliefs, probabilities = np.empty(shape, x.dtype), np.empty(shape, x.dtype)
        linear = w.linear @ x  # Its weights for the spare rows are 0.
        kernels.believe(linear, candidates, self.kin, self._sums.mine, beliefs, x, len(ROWS))
        hidden = w.first @ x
        np.maximum(hidden, ZERO, out=hidden)
        summary = hidden @ beliefs[:, :, None]
        joined = w.second @ hidden
        joined += w.context @ summary + w.bias
        np.maximum(joined, ZERO, out=joined)
        kernels.conclude(w.last @ joined + linear, candidates, self.single_label, probabilities)
        return Pass(beliefs, hidden, summary, joined, probabilities)

    def probabilities(self, x: Array, candidates: Array) -> Array:
        return self.forward(x, candidates).probabilities

    def _gradient(self, x: Array, candidates: Array, truth: Array) -> Layers:
        """Of the log loss of the probabilities, plus that of the first beliefs."""
        w, found = self.layers, self.forward(x, candidates)
        error = (found.probabilities - truth)[:, None]
        joined = (w.last.T * error) * (found.joined > 0)
        shared = joined.sum(axis=2, keepdims=True)
        hidden = w.second.T @ joined
        hidden += (w.context.T @ shared) * found.beliefs[:, None]
        hidden *= found.hidden > 0
        first_error = (found.beliefs * truth.sum(axis=1, keepdims=True) - truth)[:, None]
        pairs = (
            (error + first_error, x),
            (hidden, x),
            (joined, found.hidden),
            (shared, found.summary),
            (shared, x[:, ROW["one"], None, :1]),
            (error, found.joined),
        )
        return Layers(*((out @ into.transpose(0, 2, 1)).sum(axis=0) for out, into in pairs))

    def fit(
        self,
        take: Callable[[Array], tuple[Array, Array, Array]],
        rows: Array,
        seed: int,
        plain: bool = False,
    ) -> Ranker:
        """Trained by Adam on some rows, whose evidence, candidates and truth ``take`` gives.

        A plain ranker only reweighs the prior's evidence, none of which can count against a class.
        """
        rng = np.random.default_rng(seed)
        fitted = Ranker(np.zeros_like(self.weights), self.kin, self.single_label)
        standard = _standardiser(*take(rows[:256])[:2])
        theta = np.zeros_like(self.weights)
        free = Layers.over(theta)
        for layer, gain in ((free.first, 1), (free.second, 1), (free.context, 0.3)):
            layer[:] = rng.standard_normal(layer.shape) * gain / np.sqrt(layer.shape[1])

        bounds = _plain_bounds(standard, theta) if plain else None

        def publish() -> None:
            if bounds:
                theta.clip(*bounds, out=theta)
            fitted.weights[:] = theta
            fitted.layers.linear[:] = self.layers.linear + free.linear @ standard
            fitted.layers.first[:] = free.first @ standard

        publish()
        steps = min(EPOCHS * len(rows) // BATCH, MOST_STEPS)
        order = np.concatenate([rng.permutation(rows) for _ in range(EPOCHS)])
        mean, square = np.zeros_like(theta), np.zeros_like(theta)
        for step in range(steps):
            batch = order[step * BATCH : (step + 1) * BATCH]
            linear, first, *rest = fitted._gradient(*take(batch))
            linear[:, len(ROWS) :] = 0
            slope = np.concatenate([linear @ standard.T, first @ standard.T, *rest], axis=None)
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            spread = np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-3
            theta -= RATE * min((step + 1) / 50, 1 - step / steps) * (mean / spread + DECAY * theta)
            publish()
        return fitted

    @staticmethod
    def prior(kin: Array, single_label: bool) -> Ranker:
        size = sum(rows * columns for rows, columns in Layers.shapes())
        ranker = Ranker(np.zeros(size, np.float32), kin, single_label)
        for name, weight in PRIOR.items():
            ranker.layers.linear[0, ROW[name]] = weight
        return ranker

    def store(self, store: Store) -> None:
        offsets = arrays.offsets_of(np.array([layer.size for layer in self.layers]))
        layers, weights = arrays.strings(Layers._fields), arrays.arrow_lists(offsets, self.weights)
        store.insert("stored_ranker", layer=layers, weights=weights)

    def load(self, store: Store) -> Ranker:
        """With the stored weights in place of its own."""
        _, weights = arrays.lists(store.select("FROM stored_ranker")["weights"], np.float32)
        if weights.shape != self.weights.shape or not (np.abs(weights) < 1e6).all():
            raise damaged("its ranker is not whole")
        return Ranker(weights.copy(), self.kin, self.single_label)


def _plain_bounds(standard: Array, like: Array) -> tuple[Array, Array]:
    """How far each standardised weight of a plain ranker may move from the prior."""
    low, high = np.zeros_like(like), np.zeros_like(like)
    for name, weight in PRIOR.items():
        row = ROW[name]
        least = (LEAST_OF_PRIOR - 1) * weight / standard[row, row]
        Layers.over(low).linear[0, row] = -np.inf if name == "one" else least
        Layers.over(high).linear[0, row] = np.inf
    return low, high


def _standardiser(x: Array, candidates: Array) -> Array:
    """The matrix that gives each row of evidence mean 0 and a spread near 1."""
    matrix = np.eye(x.shape[1], dtype=np.float32)
    values = x.transpose(0, 2, 1)[candidates >= 0].astype(np.float64)
    if len(values):
        for row in range(ROW["one"]):
            matrix[row, row] = 1 / (values[:, row].std() + 0.1)
            matrix[row, ROW["one"]] = -values[:, row].mean() * matrix[row, row]
    matrix[len(ROWS) :] *= 4
    return matrix

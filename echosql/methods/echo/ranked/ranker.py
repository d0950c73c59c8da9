"""A small neural network that turns each candidate's evidence into a probability.

A linear layer gives a first belief in each candidate. Two more layers then judge it beside its
relatives' beliefs and a summary of all the candidates. Every product is one small matrix for each
document, so that a result depends neither on the batch nor on the BLAS library's threads.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.errors import damaged
from echosql.kernels import ranker as kernels
from echosql.methods.echo.ranked.shortlist import RANKER, Candidates, Layout
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array

ZERO = np.zeros((), np.float32)
WIDE, NARROW = 48, 24
"""The sizes of the hidden layers."""


class Layers(NamedTuple):
    """The weights, as float32 matrices of (outputs, inputs)."""

    linear: Array
    """(1, rows): the logit of the first belief, which is also added to the last layer's."""
    first: Array
    """(wide, rows)"""
    second: Array
    """(narrow, wide)"""
    context: Array
    """(narrow, wide): from the first hidden layer of all candidates, averaged by belief."""
    bias: Array
    """(narrow, 1)"""
    last: Array
    """(1, narrow)"""

    @staticmethod
    def zeros(rows: int, wide: int = 0, narrow: int = 0) -> tuple[Array, Layers]:
        """A flat array of zeros, and layers that are views of it."""
        shapes = [(1, rows), (wide, rows), (narrow, wide), (narrow, wide), (narrow, 1), (1, narrow)]
        ends = np.cumsum([outputs * inputs for outputs, inputs in shapes])
        parts = np.split(flat := np.zeros(ends[-1], np.float32), ends[:-1])
        return flat, Layers(*(part.reshape(it) for part, it in zip(parts, shapes, strict=True)))


class Pass(NamedTuple):
    """What one pass through the layers leaves, with an axis for documents first."""

    beliefs: Array
    hidden: Array
    summary: Array
    joined: Array
    logits: Array
    probabilities: Array


@dataclass(frozen=True, eq=False)
class Ranker:
    """With ``single_label``, a document's probabilities add up to at most 1."""

    layout: Layout
    layers: Layers
    single_label: bool

    @cached_property
    def _late(self) -> list[int]:
        return [self.layout.starts[source.name] for source in self.layout.late]

    def forward(self, found: Candidates) -> Pass:
        """Also fills the rows of the evidence that come after the gathered ones."""
        (classes, x), w = found, self.layers
        beliefs, probabilities = np.empty(classes.shape, x.dtype), np.empty(classes.shape, x.dtype)
        linear = w.linear @ x  # Its weights for those rows are 0.
        kernels.believe(linear, classes, beliefs, x, self.layout.gathered)
        for source, row in zip(self.layout.late, self._late, strict=True):
            source.reconsider(beliefs, classes, x, row)
        hidden = w.first @ x
        np.maximum(hidden, ZERO, out=hidden)
        summary = hidden @ beliefs[:, :, None]
        joined = w.second @ hidden
        joined += w.context @ summary + w.bias
        np.maximum(joined, ZERO, out=joined)
        logits = w.last @ joined + linear
        kernels.conclude(logits, classes, self.single_label, probabilities)
        return Pass(beliefs, hidden, summary, joined, logits[:, 0], probabilities)

    def gradient(self, found: Candidates, truth: Array, weights: Array) -> Layers:
        """Of the log loss of the probabilities plus that of the first beliefs, over documents.

        ``truth`` is float32 (documents, candidates), and ``weights`` has one for each document.
        No gradient flows back through the beliefs into the hidden layers' inputs.
        """
        w, x, passed = self.layers, found.evidence, self.forward(found)
        weights = weights[:, None, None]
        error = (passed.probabilities - truth)[:, None] * weights
        joined = (w.last.T * error) * (passed.joined > 0)
        shared = joined.sum(axis=2, keepdims=True)
        hidden = w.second.T @ joined
        hidden += (w.context.T @ shared) * passed.beliefs[:, None]
        hidden *= passed.hidden > 0
        first_error = (passed.beliefs * truth.sum(axis=1, keepdims=True) - truth)[:, None] * weights
        pairs = (
            (error + first_error, x),
            (hidden, x),
            (joined, passed.hidden),
            (shared, passed.summary),
            (shared, x[:, self.layout.rows["one"], None, :1]),
            (error, passed.joined),
        )
        return Layers(*((out @ into.transpose(0, 2, 1)).sum(axis=0) for out, into in pairs))

    def store(self, store: Store) -> None:
        """Write a row for each input of each layer. Those of the evidence go by name."""
        owners, inputs, layers = [], [], []
        for name, layer in self.layers._asdict().items():
            by_name = name in ("linear", "first")
            inputs += list(self.layout.owners if by_name else map(str, range(layer.shape[1])))
            owners += list(self.layout.owners.values()) if by_name else [RANKER] * layer.shape[1]
            layers += [name] * layer.shape[1]
        sizes = np.concatenate([np.full(layer.shape[1], len(layer)) for layer in self.layers])
        weights = np.concatenate([layer.T for layer in self.layers], axis=None)
        store.insert(
            "stored_ranker",
            layer=arrays.strings(layers),
            source=arrays.strings(owners),
            input=arrays.strings(inputs),
            weights=arrays.arrow_lists(arrays.offsets_of(sizes), weights),
        )

    @staticmethod
    def load(store: Store, layout: Layout, single_label: bool) -> Ranker:
        """A column that a source has gained since the model was made gets no weight."""
        rows = store.select("SELECT layer, input, weights FROM stored_ranker").to_pylist()
        sizes = {row["layer"]: len(row["weights"] or ()) for row in rows}
        wide, narrow = (min(sizes.get(layer, 0), 1024) for layer in ("first", "bias"))
        flat, layers = Layers.zeros(len(layout), wide, narrow)
        try:
            for layer, name, weights in map(dict.values, rows):
                column = layout.rows[name] if layer in ("linear", "first") else int(name)
                layers._asdict()[layer][:, column] = np.array(weights, np.float32)
        except KeyError, IndexError, TypeError, ValueError:
            raise damaged("its ranker is not whole") from None
        if not ("linear" in sizes and (np.abs(flat) < 1e6).all()):
            raise damaged("its ranker is not whole")
        return Ranker(layout, layers, single_label)

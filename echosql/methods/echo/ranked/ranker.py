"""A small neural network that turns each candidate's evidence into a probability.

A linear layer gives a first belief in each candidate. Two more layers then judge it beside its
relatives' beliefs and a summary of all the candidates.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.errors import damaged
from echosql.kernels import ranker as kernels
from echosql.kernels.simd import TILE_COLUMNS
from echosql.methods.echo.ranked.shortlist import RANKER, Candidates, Layout
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread
from echosql.store.steps import Store
from echosql.types import Array

WIDE, NARROW = 48, 24
"""The sizes of the hidden layers: multiples of ``TILE_COLUMNS``."""


class Layers(NamedTuple):
    """The weights, as float32 matrices of (inputs, outputs). A layer of one output is a row."""

    linear: Array
    """(1, rows): the logit of the first belief, which is also added to the last layer's."""
    first: Array
    """(rows, wide)"""
    second: Array
    """(wide, narrow)"""
    context: Array
    """(wide, narrow): from the first hidden layer of all candidates, averaged by belief."""
    bias: Array
    """(1, narrow)"""
    last: Array
    """(1, narrow)"""

    def by_input(self) -> dict[str, Array]:
        """Views of the layers, with a row for each input."""
        return self._asdict() | {"linear": self.linear.T, "last": self.last.T}

    @staticmethod
    def zeros(rows: int, wide: int = 0, narrow: int = 0) -> tuple[Array, Layers]:
        """A flat array of zeros, and layers that are views of it."""
        shapes = [(1, rows), (rows, wide), (wide, narrow), (wide, narrow), (1, narrow), (1, narrow)]
        ends = np.cumsum([height * width for height, width in shapes])
        parts = np.split(flat := np.zeros(ends[-1], np.float32), ends[:-1])
        return flat, Layers(*(part.reshape(it) for part, it in zip(parts, shapes, strict=True)))


class Pass(NamedTuple):
    """What one pass through the layers leaves, each as (documents, candidates)."""

    beliefs: Array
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

    @cached_property
    def _work(self) -> PerThread[dict[int, tuple[Array, ...]]]:
        """The kernel's scratch for each width of shortlist."""
        return PerThread(dict)

    def _pass(self, found: Candidates, lesson: tuple[Array, ...], slopes: Layers) -> Pass:
        (classes, x), (wide, narrow) = found, self.layers.second.shape
        beliefs, logits, probabilities = np.empty((3, *classes.shape), x.dtype)
        kernels.believe(self.layers.linear, classes, x, self.layout.gathered, logits, beliefs)
        for source, row in zip(self.layout.late, self._late, strict=True):
            source.reconsider(beliefs, classes, x, row)
        if (work := self._work.mine.get(n := classes.shape[1])) is None:
            shapes = [(n, wide), (n, narrow), (1, wide), (1, narrow)]
            shapes += [*shapes[:3], (1, n), (1, max(wide, narrow)), (1, n)]
            work = self._work.mine[n] = tuple(np.zeros(shape, x.dtype) for shape in shapes)
            work[-3].fill(1)
        passed = beliefs, logits, probabilities
        kernels.judge(self.layers[:], found[:], self.single_label, passed, work, lesson, slopes[:])
        return Pass(*passed)

    def forward(self, found: Candidates) -> Pass:
        """Also fills the rows of the evidence that come after the gathered ones."""
        return self._pass(found, (self.layers.linear[:0],) * 4, self.layers)

    def gradient(self, found: Candidates, truth: Array, weights: Array, into: Layers) -> None:
        """Add that of the log loss of the probabilities and of the first beliefs, over documents.

        ``truth`` is float32 (documents, candidates), and ``weights`` has one for each document.
        No gradient flows back through the beliefs into the hidden layers' inputs.
        """
        backwards = self.layers.second.T.copy(), self.layers.context.T.copy()
        self._pass(found, (truth, weights[None], *backwards), into)

    def store(self, store: Store) -> None:
        """Write a row for each input of each layer. Those of the evidence go by name."""
        owners, inputs, layers, matrices = [], [], [], self.layers.by_input()
        for name, layer in matrices.items():
            by_name = name in ("linear", "first")
            inputs += list(self.layout.owners if by_name else map(str, range(len(layer))))
            owners += list(self.layout.owners.values()) if by_name else [RANKER] * len(layer)
            layers += [name] * len(layer)
        sizes = np.concatenate([np.full(*layer.shape) for layer in matrices.values()])
        weights = np.concatenate(list(matrices.values()), axis=None)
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
        matrices = layers.by_input()
        try:
            for layer, name, weights in map(dict.values, rows):
                column = layout.rows[name] if layer in ("linear", "first") else int(name)
                matrices[layer][column] = np.array(weights, np.float32)
        except KeyError, IndexError, TypeError, ValueError:
            raise damaged("its ranker is not whole") from None
        tiled = wide % TILE_COLUMNS == narrow % TILE_COLUMNS == 0
        if not (tiled and "linear" in sizes and (np.abs(flat) < 1e6).all()):
            raise damaged("its ranker is not whole")
        return Ranker(layout, layers, single_label)

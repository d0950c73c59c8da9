"""A linear margin for each class, learned against the non-members that echo it most."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from echosql.kernels import margins as kernels
from echosql.methods.echo import postings
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.postings import Postings
from echosql.methods.echo.ranked import tables
from echosql.methods.echo.ranked.vectors import Space, Vectors
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread, Runner
from echosql.store.steps import Store
from echosql.types import Array

COST = 1.0
EPOCHS = 4
SLIGHT = 1.4
"""Weights under SLIGHT / sqrt(features a document) are dropped, since each costs time in scoring.
With fewer than MANY_CLASSES, the bound falls in proportion."""
MANY_CLASSES = 5000
RARE = 6.0
"""A feature less rare than this has small values, and needs a larger weight to be kept."""
RIVALS, RIVALS_A_MEMBER = 40, 20
WORK_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Margins:
    """A row of weights for each class."""

    rows: Vectors
    biases: Array

    @staticmethod
    def fit(
        vectors: Vectors, space: Space, scores: Distributions, usable: Array, runner: Runner
    ) -> Margins:
        """From the entries of the distributions that are ``usable``."""
        n_classes, lengths = len(scores.offsets) - 1, np.diff(vectors.offsets)
        least = SLIGHT / np.sqrt(lengths.mean() + 1) * min(1.0, n_classes / MANY_CLASSES)
        steps = np.arange(0, len(usable), 1 + WORK_AT_ONCE // int(lengths.mean() + 1))
        cuts = np.unique(np.r_[0, np.searchsorted(scores.offsets, steps), n_classes])
        biases = np.empty(n_classes, np.float32)
        marks = PerThread(
            lambda: (np.zeros(space.size, np.uint32), np.zeros(space.size // 64 + 1, np.uint64))
        )

        def part(span: tuple[Any, Any]) -> Vectors:
            examples = _examples(scores, usable, *span)
            work, out = _room(lengths, *examples)
            its_biases = biases[span[0] : span[1]]
            kernels.fit(
                vectors[:], *examples, COST, EPOCHS, least, *marks.mine, *work, its_biases, out
            )
            ends, features, weights = out[0], out[1][: out[0][-1]], out[2][: out[0][-1]]
            kept = np.abs(weights) * space.rarities(features) >= RARE * least
            advance(len(its_biases))
            return Vectors(arrays.offsets_of(kept)[ends], features[kept], weights[kept])

        room = lengths[scores.documents[scores.members & usable]].sum()
        with progress("Fitting margins", n_classes) as advance:
            return Margins(Vectors.join(runner.map(part, pairwise(cuts)), room), biases)

    def store(self, store: Store, classes: Array | None = None) -> None:
        """Write all the rows, or only those of some classes."""
        offsets, features, weights = self.rows
        columns = {
            "bias": arrays.arrow(self.biases),
            "features": arrays.arrow_lists(offsets, features),
            "weights": arrays.arrow_lists(offsets, weights),
        }
        if classes is None:
            store.insert_later("stored_margins", class_id=np.arange(len(self.biases)), **columns)
        else:
            columns = {name: column.take(arrays.arrow(classes)) for name, column in columns.items()}
            tables.replace_classes(store, "stored_margins", classes, **columns)


def _examples(scores: Distributions, usable: Array, first: int, last: int) -> tuple[Array, ...]:
    """For some classes: offsets, documents and membership of all members and the best rivals."""
    span = slice(scores.offsets[first], scores.offsets[last])
    offsets = scores.offsets[first : last + 1] - span.start
    members, owners = scores.members[span] & usable[span], arrays.rows_of(offsets)
    rivals = usable[span] & ~members
    wanted = RIVALS + RIVALS_A_MEMBER * np.diff(arrays.offsets_of(members)[offsets])
    before = arrays.offsets_of(rivals)
    chosen = members | (rivals & (before[:-1] >= (before[offsets[1:]] - wanted)[owners]))
    return arrays.offsets_of(chosen)[offsets], scores.documents[span][chosen], members[chosen]


def _room(lengths: Array, offsets: Array, examples: Array, members: Array) -> tuple[Any, Any]:
    """The kernel's arrays for the largest of some classes, and for the weights of them all."""
    sizes = lengths[examples]
    rows, room = int(np.diff(offsets).max()) + 1, int(sizes[members].sum()) + 1
    cells = int(np.diff(arrays.offsets_of(sizes)[offsets]).max()) + 1
    matrix = np.zeros(rows, np.int64), np.empty(cells, np.uint32), np.empty(cells, np.float32)
    by_row = np.empty(rows, np.float32), np.empty(rows, np.int32), *np.empty((2, rows))
    by_feature = np.empty(room, np.int32), np.empty(room, np.float32)
    out = np.zeros(len(offsets), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    return (matrix, by_row, by_feature), out


class Scorer:
    """The margins by feature."""

    def __init__(self, postings: Postings, biases: Array) -> None:
        self.postings, self.biases = postings[:], biases
        self._sums = PerThread(lambda: np.zeros(len(biases) + 1, np.float32))

    @staticmethod
    def of(margins: Margins, n_features: int, runner: Runner) -> Scorer:
        return Scorer(margins.rows.by_feature(n_features, runner), margins.biases)

    @staticmethod
    def load(store: Store, n_classes: int, n_features: int, runner: Runner) -> Scorer:
        rows = store.select("FROM stored_margins")
        classes = arrays.flat(rows["class_id"], np.int32)
        arrays.within(classes, n_classes, "the margins' classes")
        offsets, features, weights = tables.weighted_lists(rows, "features", "weights", n_features)
        biases = np.full(n_classes, -1, np.float32)
        biases[classes] = arrays.flat(rows["bias"], np.float32)
        runs = offsets[:-1], offsets[1:], classes
        return Scorer(postings.from_runs(*runs, features, weights, n_features, runner), biases)

    def score(self, vectors: Vectors, candidates: Array, out: Array, row: int) -> None:
        """Write the candidates' margins into a row of the evidence."""
        sums = self._sums.mine
        kernels.score(self.postings, self.biases, vectors[:], candidates, sums, out, row)

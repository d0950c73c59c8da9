"""A linear margin for each class, learned against the non-members that echo it most."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from echosql.kernels import margins as kernels
from echosql.methods.echo import postings
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.ranked import tables
from echosql.methods.echo.ranked.vectors import Space, Vectors
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread, Runner
from echosql.store.steps import Store
from echosql.types import Array

COST = 1.0
EPOCHS = 4
LEAST_WEIGHT = 0.25
"""Smaller weights are dropped where there are many classes, since each costs time in scoring."""
MANY_CLASSES = 5000
RARE = 6.0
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
    ) -> "Margins":
        """From the entries of the distributions that are ``usable``."""
        n_classes, n_features = len(scores.offsets) - 1, space.size
        least = LEAST_WEIGHT * min(1.0, n_classes / MANY_CLASSES)
        lengths = np.diff(vectors.offsets)
        cuts = np.searchsorted(
            scores.offsets,
            np.arange(0, len(usable), max(1, int(WORK_AT_ONCE / (lengths.mean() + 1)))),
        )
        cuts = np.unique(np.r_[0, cuts, n_classes])
        marks = PerThread(
            lambda: (np.zeros(n_features, np.uint32), np.zeros(n_features // 64 + 1, np.uint64))
        )

        def part(span: tuple[Any, Any]) -> Margins:
            offsets, examples, members = _examples(scores, usable, *span)
            sizes = lengths[examples]
            rows = int(np.diff(offsets).max()) + 1
            cells = int(np.diff(arrays.offsets_of(sizes)[offsets]).max()) + 1
            room = int(sizes[members].sum()) + 1
            matrix = (
                np.zeros(rows, np.int64),
                np.empty(cells, np.uint32),
                np.empty(cells, np.float32),
            )
            by_row = np.empty(rows, np.float32), np.empty(rows, np.int32), *np.empty((2, rows))
            width = min(room, n_features + 1)
            by_feature = np.empty(width, np.int32), np.empty(width, np.float32)
            biases = np.empty(len(offsets) - 1, np.float32)
            out = (
                np.zeros(len(offsets), np.int64),
                np.empty(room, np.int32),
                np.empty(room, np.float32),
            )
            kernels.fit(
                tuple(vectors), offsets, examples, members, COST, EPOCHS, least, *marks.mine,
                matrix, by_row, by_feature, biases, out,
            )  # fmt: skip
            ends, features, weights = out[0], out[1][: out[0][-1]], out[2][: out[0][-1]]
            # A common feature has small values, so the same weight adds less to a margin.
            kept = np.abs(weights) * space.rarities[features] >= RARE * least
            return Margins(
                Vectors(arrays.offsets_of(kept)[ends], features[kept], weights[kept]), biases
            )

        parts = []
        with progress("Fitting margins", n_classes) as advance:
            for done in runner.map(part, pairwise(cuts)):
                parts.append(done)
                advance(len(done.biases))
        rows = Vectors.join([done.rows for done in parts])
        return Margins(rows, np.concatenate([done.biases for done in parts]))

    def store(self, store: Store, classes: Array | None = None) -> None:
        """Write all the rows, or only those of some classes."""
        offsets, features, weights = self.rows
        columns = {
            "class_id": arrays.arrow(np.arange(len(self.biases))),
            "bias": arrays.arrow(self.biases),
            "features": arrays.arrow_lists(offsets, features),
            "weights": arrays.arrow_lists(offsets, weights),
        }
        if classes is not None:
            columns = {name: column.take(arrays.arrow(classes)) for name, column in columns.items()}
            store.execute(
                "DELETE FROM stored_margins WHERE class_id IN $some", some=classes.tolist()
            )
        store.insert_later("stored_margins", **columns)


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


class Scorer:
    """The margins by feature."""

    def __init__(self, postings: tuple[Array, Array], biases: Array) -> None:
        self.postings, self.biases = postings, biases
        self._sums = PerThread(lambda: np.zeros(len(biases) + 1, np.float32))

    @staticmethod
    def of(margins: Margins, n_features: int, runner: Runner) -> "Scorer":
        return Scorer(tuple(margins.rows.by_feature(n_features, runner)), margins.biases)

    @staticmethod
    def load(store: Store, n_classes: int, n_features: int, runner: Runner) -> "Scorer":
        rows = store.select("FROM stored_margins")
        classes = arrays.flat(rows["class_id"], np.int32)
        arrays.within(classes, n_classes, "the margins' classes")
        offsets, *lists = tables.weighted_lists(rows, "features", "weights", n_features)
        biases = np.full(n_classes, -1, np.float32)
        biases[classes] = arrays.flat(rows["bias"], np.float32)
        found = postings.from_runs(offsets[:-1], offsets[1:], classes, *lists, n_features, runner)
        return Scorer(tuple(found), biases)

    def score(self, vectors: Vectors, candidates: Array, out: Array, row: int) -> None:
        """Write the candidates' margins into a row of the evidence."""
        sums = self._sums.mine
        kernels.score(self.postings, self.biases, tuple(vectors), candidates, sums, out, row)

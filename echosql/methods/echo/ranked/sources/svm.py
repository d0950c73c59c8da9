"""A linear SVM for each class, trained against its hard negatives: the non-members that echo it."""

from collections.abc import Mapping
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np

from echosql.kernels import svm as kernels
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.runtime.runner import PerThread, zeros_per_thread
from echosql.types import Array, Change

COST = 1.0
EPOCHS = 4
SLIGHT = 1.4
"""Weights under SLIGHT / sqrt(features a document) are dropped, since each costs time in scoring.
With fewer than MANY_CLASSES, the bound falls in proportion."""
MANY_CLASSES = 5000
RARE = 6.0
"""A feature less rare than this has small values, and needs a larger weight to be kept."""
NEGATIVES, NEGATIVES_A_MEMBER = 40, 20
WORK_AT_ONCE = 1 << 21

type Triple = tuple[Array, Array, Array]


class Svm(Source):
    """Each SVM has weights only for the features of its own members, so all fit in memory."""

    name = "svm"
    columns = frozendict(margin=Column(gap=True))
    prior = frozendict(margin_gap=(0.7, 0.3))

    @classmethod
    def memory(cls, size: Size) -> int:
        return 4 * max(size.links - size.entries, 0)

    def applies(self) -> bool:
        return self.corpus.size.links > 0

    def trained_on(self, usable: Array) -> Self:
        fitted = copy(self)
        fitted._use(*self._train(usable[self.inputs.distributions.documents]))
        return fitted

    def _train(self, usable: Array) -> tuple[Vectors, Array]:
        """A row of weights and a bias for each class, from a mask of the distributions' entries."""
        inputs, n_classes = self.inputs, self.n_classes
        vectors, space, scores = inputs.vectors, inputs.space, inputs.distributions
        lengths, costs = (
            np.diff(vectors.offsets),
            COST * inputs.weights / inputs.weights.mean() + 1e-9,
        )
        usual = lengths.sum() / max(inputs.n_labelled, 1) + 1
        least = SLIGHT / np.sqrt(usual) * min(1.0, n_classes / MANY_CLASSES)
        steps = np.arange(0, len(usable), 1 + WORK_AT_ONCE // int(usual))
        cuts = np.unique(np.r_[0, np.searchsorted(scores.offsets, steps), n_classes]).tolist()
        biases = np.empty(n_classes, np.float32)
        marks = PerThread(
            lambda: (np.zeros(space.size, np.uint32), np.zeros(space.size // 64 + 1, np.uint64))
        )

        def part(span: tuple[int, int]) -> Vectors:
            examples = _examples(scores, usable, *span)
            work, out = _room(lengths, *examples)
            its_biases = biases[span[0] : span[1]]
            kernels.fit(
                vectors[:], *examples, costs, EPOCHS, least, *marks.mine, *work, its_biases, out
            )
            ends, features, weights = out[0], out[1][: out[0][-1]], out[2][: out[0][-1]]
            kept = np.abs(weights) * space.rarities(features) >= RARE * least
            advance(len(its_biases))
            return Vectors(arrays.offsets_of(kept)[ends], features[kept], weights[kept])

        room = lengths[scores.documents[scores.members & usable]].sum()
        with progress("Fitting SVMs", n_classes) as advance:
            return Vectors.join(inputs.runner.map(part, pairwise(cuts)), room), biases

    def _use(self, rows: Vectors, biases: Array) -> None:
        self.rows, self.biases = rows, biases
        self._postings: tuple[Array, ...] | None = None
        self._sums = zeros_per_thread(self.n_classes + 1, np.float32)

    def ready(self) -> None:
        """Arrange the weights by feature, and let go of them by class."""
        if self._postings is None:
            self._postings = self.rows.by_feature(self.inputs.space.size, self.inputs.runner)[:]
            del self.rows

    def save(self) -> Arrays:
        rows = self.rows._asdict() | {"weights": self.rows.weights.astype(np.float16)}
        return rows | {"biases": self.biases}

    def load(self, saved: Saved) -> None:
        features = saved.array("features", np.int32, below=self.inputs.space.size)
        offsets = saved.offsets("offsets", len(features), self.n_classes)
        rows = Vectors(offsets, features, saved.array("weights", np.float32, (len(features),)))
        self._use(rows, saved.by_class("biases", self.n_classes, fill=-1))

    def update(self, saved: Saved, change: Change) -> Arrays:
        """Only the classes concerned are trained again."""
        self.load(saved)
        changed = np.zeros(self.n_classes, bool)
        changed[change.added.classes] = changed[change.removed.classes] = True
        rows, biases = self._train(changed[arrays.rows_of(self.inputs.distributions.offsets)])
        both = Vectors.join([self.rows, rows], len(self.rows.features) + len(rows.features))
        chosen = np.arange(self.n_classes) + self.n_classes * changed
        self._use(both.take(chosen), np.where(changed, biases, self.biases))
        return self.save()

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        weights = self._postings, self.biases
        kernels.score(*weights, batch.vectors[:], shortlist.classes, self._sums.mine, out, row)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        if "margin" not in values:
            return Account("")
        margin = values["margin"]
        side = "on its" if margin > 0 else "near its" if margin > -0.6 else "on the other"
        sentence = f"The words that tell it from similar classes put the text {side} side"
        return Account(sentence, {"margin": margin})


def _examples(scores: Distributions, usable: Array, first: int, last: int) -> tuple[Array, ...]:
    """Offsets by class, documents and membership of the members and the hardest negatives."""
    span = slice(scores.offsets[first], scores.offsets[last])
    offsets = scores.offsets[first : last + 1] - span.start
    members, owners = scores.members[span] & usable[span], arrays.rows_of(offsets)
    negatives = usable[span] & ~members
    wanted = NEGATIVES + NEGATIVES_A_MEMBER * np.diff(arrays.offsets_of(members)[offsets])
    before = arrays.offsets_of(negatives)
    chosen = members | (negatives & (before[:-1] >= (before[offsets[1:]] - wanted)[owners]))
    return arrays.offsets_of(chosen)[offsets], scores.documents[span][chosen], members[chosen]


def _room(
    lengths: Array, offsets: Array, examples: Array, members: Array
) -> tuple[tuple[tuple[Array, ...], ...], Triple]:
    """The kernel's arrays for the largest of some classes, and for the weights of them all."""
    sizes = lengths[examples]
    rows, room = int(np.diff(offsets).max()) + 1, int(sizes[members].sum()) + 1
    cells = int(np.diff(arrays.offsets_of(sizes)[offsets]).max()) + 1
    matrix = np.zeros(rows, np.int64), np.empty(cells, np.uint32), np.empty(cells, np.float32)
    by_row = np.empty(rows, np.float32), np.empty(rows, np.int32), *np.empty((3, rows))
    by_feature = np.empty(room, np.int32), np.empty(room, np.float32)
    out = np.zeros(len(offsets), np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    return (matrix, by_row, by_feature), out

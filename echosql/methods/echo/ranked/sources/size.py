"""How many training documents a class has, and how long the document is."""

from collections.abc import Mapping

import numpy as np

from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.types import Array, Change


class Sizes(Source):
    """A length outside the usual range counts as its end, since the ranker has seen no other.

    ``ceiling`` is the log of a bound from Bayes' rule: a class is no likelier than its share of the
    documents over the share of them that have the text's words. So "the" says next to nothing.
    """

    name = "size"
    columns = frozendict(size=Column(1), length=Column(1), ceiling=Column())
    prior = frozendict(size=(0.0, 0.05))

    defaults = frozendict(ceiling=1)
    """0 turns the ceiling off."""

    def applies(self) -> bool:
        return True

    def fit(self) -> None:
        if (self.inputs.weights != 1).any():  # The bound counts every document alike.
            self.constants["ceiling"] = 0
        lengths = self.corpus.documents.lengths[self.inputs.is_labelled]
        self.usual = np.quantile(lengths, (0.002, 0.998)) if len(lengths) else np.zeros(2)

    def save(self) -> Arrays:
        return {"lengths": self.usual}

    def load(self, saved: Saved) -> None:
        self.usual = np.abs(saved.array("lengths", np.float64, (2,)))

    def ready(self) -> None:
        surprises = np.log(max(self.corpus.n_documents, 1) / self.corpus.term_documents.clip(1e-9))
        # Whole multiples of a power of two add up exactly, whatever else is in the batch.
        self._surprises, self._n = (
            np.rint(64 * np.append(surprises, 30)) / 64,
            self.inputs.n_labelled + 1,
        )

    def update(self, saved: Saved, change: Change) -> Arrays:
        return {}

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        out[:, row] = shortlist.sizes
        out[:, row + 1] = np.minimum(np.maximum(batch.block.lengths, self.usual[0]), self.usual[1])[
            :, None
        ]

        if self.corpus.has_text and self.constants["ceiling"]:
            sums = np.cumulative_sum(
                self._surprises.take(batch.block.terms, mode="clip"), include_initial=True
            )
            surprise = sums[batch.block.offsets[1:]] - sums[batch.block.offsets[:-1]]
            shares = np.log((shortlist.sizes + 1) / self._n)
            np.minimum(shares + surprise[:, None], 0, out=out[:, row + 2])

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        n = int(self.corpus.class_sizes[target])
        return Account(f"It has {n or 'no'} training document{'s' * (n != 1)}")

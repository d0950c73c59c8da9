"""What the copies of a training document say of its labels.

Copies are held out together, so held-out scores tell how new text will fare, and nothing of text
that comes again. For that, the other copies' labels are the evidence.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from echosql.analysis.outcome import Outcome
from echosql.types import Array

QUORUM = 2
"""So many other copies with a label show that it is no slip."""


@dataclass(frozen=True)
class Repeats:
    """The groups of copies and near copies among the documents of an outcome."""

    outcome: Outcome
    groups: Array
    """Each document's group, numbered from 0."""
    voters: Array
    """Whether each document's labels count as a vote for those of its copies."""

    @cached_property
    def _members(self) -> csr_array:
        """Groups by documents: 1 for each voter."""
        cells = self.voters.astype(np.int32), (self.groups, np.arange(len(self.groups)))
        return csr_array(cells)

    @cached_property
    def _votes(self) -> csr_array:
        """Groups by classes: the voters that have each class."""
        return self._members @ self.outcome.truth

    @cached_property
    def others(self) -> Array:
        """How many other voters each document's group has."""
        return np.asarray(self._members.sum(axis=1)[self.groups] - self.voters)

    @cached_property
    def agreeing(self) -> Array:
        """For each true label, in the order of ``truth.indices``: the other voters that have it."""
        owners = self.outcome.owners
        votes = self._votes[self.groups[owners], self.outcome.truth.indices]
        return np.asarray(votes - self.voters[owners])

    @cached_property
    def lacked(self) -> tuple[Array, Array, Array]:
        """Documents, classes and votes: what a document lacks and most of its copies have."""
        usual, sizes = self._votes.tocoo(copy=True), self._members.sum(axis=1)
        usual.data[2 * usual.data <= sizes[usual.coords[0]]] = 0
        usual.eliminate_zeros()
        expected = usual.tocsr()[self.groups]
        lacked = (expected - expected * self.outcome.truth).tocoo()
        documents, classes = lacked.coords
        return documents, classes, lacked.data

    def measures(self) -> dict[str, float]:
        """The number of repeats, and how often a copy has a label that most other copies have."""
        repeated = self.others > 0
        if not repeated.any():
            return {}
        usual = 2 * self.agreeing > self.others[self.outcome.owners]
        agrees = np.logical_or.reduceat(usual, self.outcome.truth.indptr[:-1])
        return {
            "repeats": len(self.groups) - len(np.unique(self.groups)),
            "repeat_agreement": float(agrees[repeated].mean()),
        }

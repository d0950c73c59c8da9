"""Which stored documents are left out together, and in what order they are sampled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from echosql.kernels import vectors as kernels
from echosql.runtime import arrays
from echosql.types import Array, Block

FOLDS = 5
SMALL_CLASS = 3
"""A class of so few distinct documents looks quite unlike itself without one of them."""


def scramble(numbers: Array, seed: int) -> Array:
    """Numbers in an order that looks random, and that is the same on every machine."""
    keys = (numbers.astype(np.uint64) + np.uint64(2 * seed + 1)) * kernels.MULTIPLIER
    return (keys ^ (keys >> np.uint64(31))) * kernels.MULTIPLIER


@dataclass(frozen=True)
class Copies:
    """Documents with the same terms and counts form a group, and never vouch for each other.

    Groups are numbered at random, so that the first few are a fair sample.
    """

    groups: Array
    """Each document's group."""
    leaders: Array
    """Each group's first document."""
    class_offsets: Array
    classes: Array
    """Each group's classes, ascending."""
    times: Array
    """How many of the group's documents have that class."""

    @staticmethod
    def of(documents: Block, seed: int) -> "Copies":
        keys = np.zeros(len(documents), np.uint64)
        bits = documents.counts.view(np.uint32)
        kernels.fingerprint(documents.offsets, documents.terms, bits, documents.heads, keys)
        _, leaders, groups = np.unique(scramble(keys, seed), True, True)
        owners = groups[arrays.rows_of(documents.class_offsets)]
        pairs, times = np.unique((owners << 32) | documents.classes, return_counts=True)
        offsets = arrays.offsets_of(np.bincount(pairs >> 32, minlength=len(leaders)))
        numbered = (groups, leaders, pairs, times)
        of_documents, firsts, classes, counts = (column.astype(np.int32) for column in numbered)
        return Copies(of_documents, firsts, offsets, classes, counts)

    def own(self, numbers: Array) -> tuple[Array, Array, Array]:
        """The offsets, classes and times that leave out each of some documents."""
        offsets, places = arrays.gather(self.class_offsets, self.groups[numbers])
        return offsets, self.classes[places], self.times[places]

    def folds(self, numbers: Array) -> Iterator[tuple[Array, Array]]:
        """Some documents in parts of at most a fifth of the corpus.

        Yields a part's places among ``numbers``, and which stored documents leave with it.
        """
        groups = self.groups[numbers]
        folds = groups.astype(np.int64) * FOLDS // len(self.leaders)
        for fold in np.unique(folds):
            places, leaving = np.flatnonzero(folds == fold), np.zeros(len(self.leaders), bool)
            leaving[groups[places]] = True
            yield places, leaving[self.groups]


def times_in(lists: tuple[Array, Array, Array], classes: Array) -> Array:
    """For a matrix of classes, the value of each in its row's ascending list, or 0."""
    offsets, listed, values = lists
    keys = (arrays.rows_of(offsets).astype(np.int64) << 32) + listed
    wanted = (np.arange(len(classes))[:, None] << 32) + classes
    places = np.searchsorted(keys, wanted)
    found = np.append(keys, -2)[places] == wanted
    return np.where(found, np.append(values, 0)[places], 0).astype(np.int32)


def hits(block: Block, classes: Array) -> Array:
    """Whether each class in a matrix is one of its row's document's."""
    return times_in((block.class_offsets, block.classes, np.ones_like(block.classes)), classes) > 0

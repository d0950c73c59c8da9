"""Which stored documents are left out together, and in what order they are sampled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from echosql.corpus.blocks import take_lists
from echosql.kernels import vectors as kernels
from echosql.runtime import arrays
from echosql.types import Array, Block, Labelled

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
    def of(parts: Iterable[Block], seed: int) -> Copies:
        """Of documents that come a few at a time."""
        keys, sizes, labels = map(np.concatenate, zip(*map(_fingerprints, parts), strict=True))
        _, leaders, groups = np.unique(scramble(keys, seed), True, True)
        pairs, times = np.unique((groups.repeat(sizes) << 32) | labels, return_counts=True)
        offsets = arrays.offsets_of(np.bincount(pairs >> 32, minlength=len(leaders)))
        numbered = (groups, leaders, pairs, times)
        of_documents, firsts, classes, counts = (column.astype(np.int32) for column in numbered)
        return Copies(of_documents, firsts, offsets, classes, counts)

    def own(self, numbers: Array) -> tuple[Array, ...]:
        """The offsets, classes and times that leave out each of some documents."""
        return take_lists(self.groups[numbers], self.class_offsets, self.classes, self.times)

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


def _fingerprints(documents: Block) -> tuple[Array, Array, Array]:
    """Each document's hash and number of classes, and all their classes."""
    keys, bits = np.zeros(len(documents), np.uint64), documents.counts.view(np.uint32)
    kernels.fingerprint(documents.offsets, documents.terms, bits, documents.heads, keys)
    return keys, np.diff(documents.class_offsets), documents.classes


def times_in(lists: tuple[Array, Array, Array], classes: Array) -> Array:
    """For a matrix of classes, the value of each in its row's ascending list, or 0."""
    offsets, listed, values = lists
    keys = (arrays.rows_of(offsets).astype(np.int64) << 32) + listed
    wanted = (np.arange(len(classes))[:, None] << 32) + classes
    places = np.searchsorted(keys, wanted)
    found = np.append(keys, -2)[places] == wanted
    return np.where(found, np.append(values, 0)[places], 0).astype(np.int32)


def hits(labelled: Labelled, classes: Array) -> Array:
    """Whether each class in a matrix is one of its row's document's."""
    offsets, own = labelled
    return times_in((offsets, own, np.ones_like(own)), classes) > 0

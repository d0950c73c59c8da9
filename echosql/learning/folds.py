"""Which stored documents are held out together, in what order, and in which fold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from echosql.corpus.blocks import frequencies, take_lists
from echosql.kernels import duplicates as kernels
from echosql.runtime import arrays
from echosql.types import Array, Block, Labelled

FOLDS = 5
NEAR = 0.7
"""Documents are near copies from this Jaccard index of their sets of terms, less the terms that
most documents have, such as those of a footer."""
LARGE_GROUP, AGREEMENT = 8, 0.75
"""So many near copies, of which fewer than this share have any one class, only share a form. Just
the exact copies among them stay together."""
SHORT = range(3, 13)
"""The numbers of terms at which one reference number could keep two copies apart."""


def scramble(numbers: Array, seed: int) -> Array:
    """A uint64 hash of each number, to put them in a random order that no machine changes."""
    keys = (numbers.astype(np.uint64) + np.uint64(2 * seed + 1)) * kernels.MULTIPLIER
    mixed: Array = (keys ^ (keys >> np.uint64(31))) * kernels.MULTIPLIER
    return mixed


@dataclass(frozen=True)
class Groups:
    """Labelled documents that are copies or near copies of each other, and so leave together.

    A document without a copy is a group of one. Groups are numbered at random, so that the first
    few are a fair sample; each unlabelled document has a number of its own, after them all.
    """

    numbers: Array
    """int32: each document's group."""
    leaders: Array
    """int32: each labelled group's first document."""
    class_offsets: Array
    classes: Array
    """Each labelled group's classes, ascending."""
    times: Array
    """Beside ``classes``: how many of the group's documents have that class."""

    @staticmethod
    def of(documents: Block, seed: int) -> Groups:
        """The groups among some documents."""
        firsts, hashes = _near_copies(documents)
        sizes = np.diff(documents.class_offsets)
        roots = np.flatnonzero(firsts == np.arange(len(documents)))
        keys = scramble(hashes[roots], seed) >> np.uint64(1)
        keys[sizes[roots] == 0] |= np.uint64(1 << 63)
        roots, ranks = roots[np.argsort(keys, kind="stable")], np.empty(len(documents), np.int64)
        ranks[roots] = np.arange(len(roots))
        numbers, leaders = ranks[firsts], roots[: np.count_nonzero(sizes[roots])]
        pairs, times = np.unique(
            numbers.repeat(sizes) << 32 | documents.classes, False, False, True
        )
        offsets = arrays.offsets_of(np.bincount(pairs >> 32, minlength=len(leaders)))
        groups, first, classes, counts = (
            column.astype(np.int32) for column in (numbers, leaders, pairs, times)
        )
        return Groups(groups, first, offsets, classes, counts)

    def own(self, documents: Array) -> tuple[Array, ...]:
        """The classes of each labelled document's group, as offsets, classes and times."""
        return take_lists(self.numbers[documents], self.class_offsets, self.classes, self.times)

    def folds(self, documents: Array) -> Iterator[tuple[Array, Array]]:
        """Some labelled documents, in parts that each hold at most a fifth of all the groups.

        Yields a part's places among ``documents``, and a mask of the stored documents that may be
        trained on without it.
        """
        groups = self.numbers[documents]
        folds = groups.astype(np.int64) * FOLDS // max(len(self.leaders), 1)
        for fold in np.unique(folds):
            places, usable = np.flatnonzero(folds == fold), np.ones(len(self.numbers), bool)
            usable[groups[places]] = False
            yield places, usable[self.numbers]


def _references(documents: Block, spread: Array) -> Array:
    """Each term that is a short document's only one of its own, as a ticket's number would be."""
    short = np.flatnonzero(np.isin(np.diff(documents.offsets), SHORT))
    offsets, terms = take_lists(short, documents.offsets, documents.terms)
    own = spread[terms] == 1
    alone = np.diff(arrays.offsets_of(own)[offsets]) == 1
    references: Array = terms[own & alone.repeat(np.diff(offsets))]
    return references


def _near_copies(documents: Block) -> tuple[Array, Array]:
    """For each document, the first of its group, and a hash of its terms and counts."""
    lists, n = (documents.offsets, documents.terms), len(documents)
    spread = frequencies(documents.terms, documents.terms.max(initial=0) + 1)
    common = spread > max(n / 2, LARGE_GROUP)
    common[_references(documents, spread)] = True
    multipliers = (scramble(np.arange(kernels.HASHES), 0) >> np.uint64(32)).astype(np.uint32) | 1
    signatures, counts = (
        np.empty((n, 1 + kernels.BANDS), np.uint32),
        documents.counts.view(np.uint32),
    )
    kernels.sign((*lists, counts), common, multipliers, np.empty_like(multipliers), signatures)
    rows = np.flatnonzero(np.diff(documents.offsets) * np.diff(documents.class_offsets))
    scratch = np.empty(2 << n.bit_length(), np.int32), np.full(len(common), -1, np.int32)
    whole, exact = signatures[:, 0].copy(), np.arange(n)
    kernels.link(lists, np.zeros_like(common), rows, whole, 1.0, scratch, exact)
    near = exact.copy()
    for band in signatures.T[1:]:
        kernels.link(lists, common, rows, band.copy(), NEAR, scratch, near)
    owners = near.repeat(np.diff(documents.class_offsets))
    pairs, times = np.unique(owners << 32 | documents.classes, return_counts=True)
    sizes, agreeing = np.bincount(near, minlength=n), np.zeros(n, np.int64)
    np.maximum.at(agreeing, pairs >> 32, times)
    mixed = (sizes >= LARGE_GROUP) & (agreeing < AGREEMENT * sizes)
    # Documents without terms are no copies of each other, and must not sort together.
    hashes = np.where(np.diff(documents.offsets) > 0, whole, np.arange(n))
    return np.where(mixed[near], exact, near), hashes


def times_in(lists: tuple[Array, ...], classes: Array) -> Array:
    """For a matrix of classes, each one's value in its row's list, or 0 if it is not there.

    ``lists`` are offsets, ascending classes and values, as ``Groups.own`` gives them.
    """
    offsets, listed, values = lists
    keys = (arrays.rows_of(offsets).astype(np.int64) << 32) + listed
    wanted = (np.arange(len(classes))[:, None] << 32) + classes
    places = np.searchsorted(keys, wanted)
    found = np.append(keys, -2)[places] == wanted
    return np.where(found, np.append(values, 0)[places], 0).astype(np.int32)


def hits(labelled: Labelled, classes: Array) -> Array:
    """For a matrix of classes with a row for each document: which are that document's own."""
    offsets, own = labelled
    return times_in((offsets, own, np.ones_like(own)), classes) > 0


def ndcg(labelled: Labelled, ranked: Array) -> Array:
    """Each labelled document's nDCG, given its row of classes, best first."""
    discounts = 1 / np.log2(np.arange(ranked.shape[1]) + 2)
    ideal = np.cumsum(discounts)[np.minimum(np.diff(labelled[0]), len(discounts)) - 1]
    gains: Array = (hits(labelled, ranked) * discounts).sum(axis=1) / ideal
    return gains

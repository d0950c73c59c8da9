"""Gathers the candidates and their evidence, alike for fitting, predicting and explaining."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.kernels import evidence as kernels
from echosql.kernels import shortlist
from echosql.kernels.echo import Calibration, Entries, Query
from echosql.methods.echo import distributions
from echosql.methods.echo.ranked import sampling
from echosql.methods.echo.ranked.margins import Scorer
from echosql.methods.echo.ranked.names import Names
from echosql.methods.echo.ranked.neighbours import NO_GROUPS, Index
from echosql.methods.echo.ranked.spreading import Spreading
from echosql.methods.echo.ranked.vectors import Space, Vectors
from echosql.runtime.runner import PerThread
from echosql.types import Array, Block

CANDIDATES = 64
OFFERS = (48, 32, 16)
"""Classes offered by the echo, by the neighbours' votes and by the names."""
NEIGHBOURS = 48
NEIGHBOUR_BUDGET = 8000

_SCALED = ("top_down", "bottom_up", "echo", "nearest", "votes")
_COUNTED = ("neighbours", "near_votes", "shared_votes", "size", "nb", "length")
_NAMED = ("early", "match", "exact", "stem", "tail", "head", "often", "late", "adjacent", "whole")
_OF_NAME = ("rarity", "rarest", "words", "synonym")
ROWS = (
    *_SCALED,
    *_COUNTED,
    *(f"best_{name}" for name in _SCALED),
    "f",
    "members_below",
    "margin_gap",
    "name_gap",
    "margin",
    *(f"name_{name}" for name in (*_NAMED, *_OF_NAME)),
    "one",
)
"""Scaled rows are logarithms of their share of the document's best; counts are log(1 + n)."""
ROW = {name: row for row, name in enumerate(ROWS)}
SCALED, COUNTED, BEST = slice(0, 5), slice(5, 11), slice(11, 16)
LEAST_SHARE = np.array([1e-2, 1e-2, 1e-4, 1e-1, 3e-3], np.float32)[:, None]
HEIGHT = len(ROWS) + 6
"""The rows after ``ROWS`` are for the ranker's own use."""


class LeftOut(NamedTuple):
    """What keeps stored documents from being evidence for themselves."""

    query: Query
    entries: Entries
    groups: Array
    own_groups: Array
    shrinks: Array
    """Whether each class may be seen one document smaller."""


class Case(NamedTuple):
    """Documents with their candidates, padded with -1."""

    candidates: Array
    evidence: Array
    """float32 (documents, rows, candidates)"""
    vectors: Vectors
    neighbours: Array
    similarities: Array


@dataclass(frozen=True, eq=False)
class Sources:
    """All that has a say. A part that is None adds nothing."""

    echo: Spreading
    calibration: Calibration
    class_sizes: Array
    space: Space
    margins: Scorer | None
    names: Names | None
    documents: Index | None
    labelled: tuple[Array, Array]
    """The classes of the indexed documents."""

    @cached_property
    def width(self) -> int:
        return min(CANDIDATES, len(self.class_sizes))

    @cached_property
    def _order(self) -> Array:
        """The offers of the three sources, interleaved in proportion."""
        turns = [(np.arange(n) + 0.5) / n for n in OFFERS]
        return np.argsort(np.concatenate(turns), kind="stable")

    @cached_property
    def _scratch(self) -> PerThread[tuple[Array, ...]]:
        n = len(self.class_sizes) + 1
        return PerThread(
            lambda: (
                np.zeros(n, np.float32),
                np.empty(OFFERS[1], np.float32),
                np.zeros(n, bool),
                np.full(n, -1, np.int32),
            )
        )

    def gather(self, block: Block, left_out: LeftOut | None = None) -> Case:
        n, (votes, best, taken, slots) = len(block), self._scratch.mine
        unknown = self.space.pieces(block.unknown)
        vectors = self.space.vectors(block, unknown)

        voted = np.full((n, OFFERS[1]), -1, np.int32)
        neighbours, similarities = voted[:, :0], votes[:0]
        if self.documents:
            groups = left_out[2:4] if left_out else (NO_GROUPS, NO_GROUPS)
            neighbours, similarities = self.documents.nearest(vectors, NEIGHBOURS, *groups)
            self.documents.rescore(vectors, neighbours, similarities)
            shortlist.vote(neighbours, similarities, self.labelled, votes, best, voted)
        others = [
            voted,
            self.names.offer(vectors, OFFERS[2])
            if self.names
            else np.full((n, OFFERS[2]), -1, np.int32),
        ]
        asked = np.maximum(np.concatenate(others, axis=1), 0)
        wanted = np.arange(0, asked.size + 1, asked.shape[1]), asked.ravel()
        query = left_out.query if left_out else self.echo.query(block)
        echoes = self.echo.network.echo(query, OFFERS[0], wanted)
        offered = np.concatenate([echoes.classes, *others], axis=1)
        values = np.concatenate([echoes.values, echoes.wanted.reshape(n, -1, 4)], axis=1)
        if left_out:
            own = query.class_offsets, query.classes, query.copies
            emptied = sampling.times_in(own, offered) == self.class_sizes[offered]
            offered[emptied & ~left_out.shrinks[offered]] = -1

        candidates = np.full((n, self.width), -1, np.int32)
        x = np.zeros((n, HEIGHT, self.width), np.float32)
        shortlist.merge(offered, values, self._order, taken, candidates, x)
        classes = np.maximum(candidates, 0)
        sizes = self.class_sizes[classes]
        if left_out:
            sizes -= sampling.times_in(own, candidates) * left_out.shrinks[classes]
        self._calibrate(classes, sizes, x, left_out.entries if left_out else None)
        x[:, ROW["size"]], x[:, ROW["length"]] = sizes, block.lengths[:, None]
        x[:, ROW["one"]] = 1
        if self.documents:
            found = neighbours, similarities, self.labelled
            kernels.neighbourhood(candidates, *found, slots, x, ROW["nearest"])
        if self.margins:
            self.margins.score(vectors, candidates, x, ROW["margin"])
        if self.names:
            self.names.match(block, unknown, candidates, x, ROW["name_early"])
        _compare(x)
        return Case(candidates, x, vectors, neighbours, similarities)

    def _calibrate(self, classes: Array, sizes: Array, x: Array, entries: Entries | None) -> None:
        offsets = np.arange(0, classes.size + 1, self.width)
        echoes = x[:, ROW["echo"]].astype(np.float64).ravel()
        found = distributions.calibrate(self.calibration, offsets, classes.ravel(), echoes, entries)
        # A class whose only document is left out must look like one that never had any.
        nb, bs, bl, f = (found.reshape(*classes.shape, 4) * (sizes > 0)[:, :, None]).transpose(
            2, 0, 1
        )
        x[:, ROW["nb"]], x[:, ROW["f"]] = nb, f
        x[:, ROW["members_below"]] = bs / np.maximum(bs + bl, 1)


def _compare(x: Array) -> None:
    """Put the evidence on the scales of ``ROWS``."""
    scaled, counted = x[:, SCALED], x[:, COUNTED]
    best = scaled.max(axis=2, keepdims=True, initial=1e-9)
    scaled /= best
    scaled += LEAST_SHARE
    counted += 1
    x[:, BEST] = best
    logged = x[:, : BEST.stop]
    np.log(logged, out=logged)
    plain = x[:, ROW["margin"] : ROW["margin"] + 2]
    x[:, ROW["margin_gap"] : ROW["margin"]] = plain - plain.max(axis=2, keepdims=True)


def shrinks(class_sizes: Array, seed: int) -> Array:
    """Which classes may be seen without the document that is left out.

    Where all classes have ten documents, one of nine would give the answer away. So a size is
    lowered only about as often as there really are classes of the size below.
    """
    having = np.bincount(class_sizes)
    draws = sampling.scramble(np.arange(len(class_sizes)), seed) / 2.0**64
    return (class_sizes == 0) | (draws * having[class_sizes] < 4 * having[class_sizes - 1])

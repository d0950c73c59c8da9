"""Gathers the candidates and their evidence, alike for fitting, predicting and explaining."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from echosql.kernels import evidence as kernels
from echosql.kernels import shortlist
from echosql.kernels.neighbours import vote
from echosql.kernels.wiring import Query
from echosql.methods.echo.ranked import sampling
from echosql.methods.echo.ranked.margins import Scorer
from echosql.methods.echo.ranked.names import Names
from echosql.methods.echo.ranked.neighbours import NO_GROUPS, Index
from echosql.methods.echo.ranked.spreading import Spreading
from echosql.methods.echo.ranked.topics import NO_TIMES, Topics
from echosql.methods.echo.ranked.vectors import Space
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread
from echosql.types import Array, Block, Labelled

CANDIDATES = 64
BY_NAME, BY_VOTE, BY_ECHO = 12, 28, 48
"""The classes that each source offers, in the order in which the offers are taken."""
NEIGHBOURS = 48


_SCALED = {"top_down": 1e-2, "bottom_up": 1e-2, "echo": 1e-4, "nearest": 0.1, "votes": 3e-3}
_COUNTED = {
    "most_covered": 0.5,
    "neighbours": 1,
    "near_votes": 0.25,
    "shared_votes": 0.25,
    "covered_votes": 0.02,
    "covering_votes": 0.02,
    "vote_share": 0.02,
    "size": 1,
    "length": 1,
}
"""Rows that become logarithms, each with what is added first."""
_GAPS = ("margin_gap", "topic_gap", "name_gap")
_NAMED = ("early", "match", "exact", "stem", "tail", "head", "often", "late", "adjacent", "whole")
_OF_NAME = ("rarity", "rarest", "words", "synonym")
ROWS = (
    *_SCALED,
    *_COUNTED,
    *(f"best_{name}" for name in _SCALED),
    *_GAPS,
    "margin",
    "topic",
    *(f"name_{name}" for name in (*_NAMED, *_OF_NAME)),
    "name_alone",
    "one",
)
"""Scaled rows are logarithms of their share of the document's best. ``name_alone`` is the match of
a class without examples: left to find those by their size, a ranker often fails to."""
ROW = {name: row for row, name in enumerate(ROWS)}
LEAST = np.array([*_SCALED.values(), *_COUNTED.values()], np.float32)
HEIGHT = len(ROWS) + 6
"""The rows after ``ROWS`` are for the ranker's own use."""


class LeftOut(NamedTuple):
    """What keeps stored documents from being evidence for themselves."""

    query: Query
    groups: Array
    own_groups: Array
    shrinks: Array
    """Whether each class may be seen one document smaller."""


class Case(NamedTuple):
    """Documents with their candidates, padded with -1."""

    candidates: Array
    evidence: Array
    """float32 (documents, rows, candidates)"""
    neighbours: Array
    similarities: Array


@dataclass(frozen=True, eq=False)
class Sources:
    """All that has a say. A part that is None adds nothing."""

    echo: Spreading
    margins: Scorer | None
    topics: Topics | None
    names: Names | None
    documents: Index | None
    labelled: Labelled
    """The classes of the indexed documents."""
    space: Space
    class_sizes: Array

    @cached_property
    def width(self) -> int:
        return min(CANDIDATES, len(self.class_sizes))

    @cached_property
    def _scratch(self) -> PerThread[tuple[Any, ...]]:
        n = len(self.class_sizes) + 1
        return PerThread(
            lambda: (
                (np.zeros(n, np.float32), np.empty(n, np.int32), np.empty(n, np.int32)),
                np.zeros(n, bool),
                np.zeros(n, np.uint8),
                np.zeros((CANDIDATES + 1) * kernels.VOTES, np.float32),
            )
        )

    def gather(self, block: Block, left_out: LeftOut | None = None) -> Case:
        """For new documents, or for stored ones that are left out."""
        n, (ballots, taken, *tallies) = len(block), self._scratch.mine
        unknown = self.space.pieces(block.unknown)
        vectors = self.space.vectors(block, unknown)
        offers = [self.names.offer(vectors, BY_NAME)] if self.names else []
        neighbours = similarities = NO_GROUPS
        if self.documents:
            groups = (left_out.groups, left_out.own_groups) if left_out else ()
            neighbours = self.documents.nearest(vectors, NEIGHBOURS, *groups)
            similarities, covers = self.documents.rescore(vectors, neighbours)
            offers.append(np.empty((n, BY_VOTE), np.int32))
            vote(neighbours, similarities, self.labelled, ballots, offers[-1])
        asked = np.concatenate(offers, axis=1) if offers else np.empty((n, 0), np.int32)

        query = left_out.query if left_out else self.echo.query(block)
        wanted = _even_offsets(*asked.shape), asked.ravel()
        echoes = self.echo.network.echo(query, BY_ECHO if self.documents else CANDIDATES, wanted)
        if left_out:
            own = query.class_offsets, query.classes, query.copies
            emptied = sampling.times_in(own, asked) == self.class_sizes[asked]
            asked[emptied & ~left_out.shrinks[asked]] = -1
        candidates = np.empty((n, self.width), np.int32)
        x = np.zeros((n, HEIGHT, self.width), np.float32)
        values = echoes.wanted.reshape(*asked.shape, 4), echoes.values
        shortlist.merge((asked, echoes.classes), values, taken, candidates, x)

        sizes, times = self.class_sizes.take(candidates), NO_TIMES
        if left_out:
            times, shrinking = sampling.times_in(own, candidates), left_out.shrinks[candidates]
            sizes -= times * shrinking
            self._keep_totals(query, candidates, times * ~shrinking, x)
        if self.documents:
            found = neighbours, similarities, covers
            kernels.neighbourhood(candidates, found, self.labelled, *tallies, x, ROW["nearest"])
        if self.margins:
            self.margins.score(vectors, candidates, x, ROW["margin"])
        if self.topics:
            self.topics.score(vectors, candidates, times, x, ROW["topic"])
        if self.names:
            self.names.match(block, unknown, candidates, x, ROW["name_early"])
            x[:, ROW["name_alone"]] = x[:, ROW["name_match"]] * (sizes == 0)
        kernels.compare(x, sizes, block.lengths, LEAST, len(_SCALED), len(_GAPS), ROW["one"])
        np.log(logged := x[:, : ROW[_GAPS[0]]], out=logged)
        return Case(candidates, x, neighbours, similarities)

    def _keep_totals(self, query: Query, candidates: Array, times: Array, x: Array) -> None:
        """Divide by the whole total of a class whose size may not shrink, or it would tell."""
        net = self.echo.network
        masses = np.diff(arrays.offsets_of(query.memberships)[query.offsets])[:, None]
        kept = (
            np.maximum(1 - times * masses / net.wiring.class_totals[candidates], 0) ** net.damping
        )
        x[:, ROW["top_down"]] *= kept
        x[:, ROW["echo"]] *= kept ** net.p[candidates]


@lru_cache(maxsize=4)
def _even_offsets(n: int, size: int) -> Array:
    return np.arange(n + 1) * size


def shrinks(class_sizes: Array, seed: int) -> Array:
    """Which classes may be seen without the document that is left out.

    Where all classes have ten documents, one of nine would give the answer away. So a size is
    lowered only about as often as there really are classes of the size below.
    """
    having = np.bincount(class_sizes)
    draws = sampling.scramble(np.arange(len(class_sizes)), seed) / 2.0**64
    return (class_sizes == 0) | (draws * having[class_sizes] < 4 * having[class_sizes - 1])

"""Scores stored documents as if they were new: to fit the ranker, and to forecast its accuracy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.errors import damaged
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.ranked import decide, evidence, sampling
from echosql.methods.echo.ranked.evidence import Case, LeftOut, Sources
from echosql.methods.echo.ranked.kin import kin
from echosql.methods.echo.ranked.margins import Margins, Scorer
from echosql.methods.echo.ranked.ranker import Ranker
from echosql.methods.echo.ranked.sampling import SMALL_CLASS, Copies
from echosql.methods.echo.ranked.topics import Topics
from echosql.methods.echo.ranked.unseen import Unseen
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.types import Array, Ranking

LEAST_SAMPLE, MOST_SAMPLE, SAMPLED = 10_000, 48_000, 5
"""The ranker learns from one document in SAMPLED, within these bounds."""
AT_ONCE = 128
STEP = np.float32(2**-10)
"""A sample keeps its evidence as 16-bit multiples of this, in half the memory."""


def sample_size(n_documents: int) -> int:
    return min(max(LEAST_SAMPLE, n_documents // SAMPLED), MOST_SAMPLE)


class Sample(NamedTuple):
    """Left-out documents with their evidence."""

    numbers: Array
    candidates: Array
    evidence: Array
    truth: Array
    n_labels: Array
    class_sizes: Array
    """The distinct documents of each one's largest class."""

    def take(self, rows: Array) -> tuple[Array, Array, Array]:
        """The evidence, candidates and truth of some rows."""
        x = self.evidence[rows].astype(np.float32)
        x *= STEP
        return x, self.candidates[rows], self.truth[rows].astype(np.float32)


class Judge(NamedTuple):
    """A ranker, and the threshold that goes with it."""

    ranker: Ranker
    threshold: float
    unseen: Unseen | None = None

    def probabilities(self, x: Array, candidates: Array) -> Array:
        found = self.ranker.probabilities(x, candidates)
        return found if self.unseen is None else self.unseen.favour(x, candidates, found)

    def rank(self, x: Array, candidates: Array, k: int) -> Ranking:
        return decide.rank(candidates, self.probabilities(x, candidates), self.threshold, k)


@dataclass(frozen=True, eq=False)
class Rehearsal:
    corpus: Corpus
    sources: Sources
    vectors: Vectors
    scores: Distributions
    copies: Copies
    prior: Ranker
    seed: int
    threshold: float | None
    """The user's, if any."""
    runner: Runner

    @staticmethod
    def of(
        corpus: Corpus,
        sources: Sources,
        scores: Distributions,
        copies: Copies,
        threshold: float | None,
        runner: Runner,
    ) -> Rehearsal:
        if not sources.documents:
            raise damaged("it lacks documents")
        arrays.within(scores.documents, corpus.size.documents, "the distributions' documents")
        settings, rows = sources.echo.settings, sources.documents.rows
        prior = Ranker.prior(kin(corpus), settings.single_label)
        return Rehearsal(
            corpus, sources, rows, scores, copies, prior, settings.seed, threshold, runner
        )

    def margins(self, leaving: Array | None = None) -> Margins:
        """Fitted on all documents, or without some."""
        documents = self.scores.documents
        usable = np.ones(len(documents), bool) if leaving is None else ~leaving[documents]
        return Margins.fit(self.vectors, self.sources.space, self.scores, usable, self.runner)

    def topics(self, leaving: Array | None = None) -> Topics:
        """In dimensions found from all documents, or without some."""
        usable = np.ones(len(self.copies.groups), bool) if leaving is None else ~leaving
        shape = len(self.corpus.labels), self.sources.space.size
        return Topics.fit(
            self.vectors, self.sources.labelled, usable, shape, self.seed, self.runner
        )

    @cached_property
    def _shrinks(self) -> Array:
        return evidence.shrinks(self.corpus.class_sizes, self.seed)

    def _map[R](self, use: Callable[[Array, Case], R], numbers: Array) -> Iterator[R]:
        """``use(places, case)`` for each few of some documents, refitting fold by fold."""
        for fold, leaving in self.copies.folds(numbers):
            scorer = Scorer.of(self.margins(leaving), self.sources.space.size, self.runner)
            sources = replace(self.sources, margins=scorer, topics=self.topics(leaving))
            yield from self._map_fold(use, numbers, fold, sources)

    def _map_fold[R](
        self, use: Callable[[Array, Case], R], numbers: Array, fold: Array, sources: Sources
    ) -> list[R]:
        copies, shrinks, documents = self.copies, self._shrinks, self.corpus.take(numbers[fold])

        def part(start: int, stop: int) -> R:
            some, block = numbers[fold[start:stop]], blocks.cut(documents, start, stop)
            query = sources.echo.left_out(block, some, copies)
            left_out = LeftOut(query, copies.groups, copies.groups[some], shrinks)
            return use(fold[start:stop], sources.gather(block, left_out))

        return self.runner.spans(part, len(fold), "Gathering evidence", AT_ONCE)

    def sample(self) -> Sample:
        """The evidence for the first few groups of documents."""
        numbers = self.copies.leaders[: sample_size(len(self.copies.leaders))]
        candidates = np.empty((len(numbers), self.sources.width), np.int32)
        x = np.empty((len(numbers), evidence.HEIGHT, self.sources.width), np.int16)

        def keep(places: Array, case: Case) -> None:
            steps = np.rint(case.evidence / STEP)
            candidates[places], x[places] = case.candidates, steps.clip(-32767, 32767, out=steps)

        list(self._map(keep, numbers))
        offsets, classes = blocks.take_lists(numbers, *self.sources.labelled)
        truth = sampling.hits((offsets, classes), candidates)
        sizes = np.zeros(len(numbers), np.int64)
        np.maximum.at(sizes, arrays.rows_of(offsets), np.bincount(self.copies.classes)[classes])
        return Sample(numbers, candidates, x, truth, np.diff(offsets), sizes)

    def _misleads(self, sample: Sample, rows: Array) -> bool:
        """Whether a ranker could learn from these rows that strong evidence marks a wrong class.

        So it is where most classes are tiny, or where the evidence does no better than chance.
        """
        if 2 * np.count_nonzero(sample.class_sizes[rows] <= SMALL_CLASS) >= len(rows):
            return True
        x, candidates, truth = sample.take(rows[:512])
        beliefs = self.prior.probabilities(x, candidates)
        chance = self.corpus.class_sizes[candidates] / self.corpus.n_documents
        spread = np.sqrt((beliefs**2 * chance * (1 - chance)).sum())
        return (beliefs * (truth - chance)).sum() <= 2 * spread

    def judge(self, sample: Sample, rows: Array | None = None) -> Judge:
        """Fitted on a sample, or on some of its rows."""
        rows = np.arange(len(sample.numbers)) if rows is None else rows
        if plain := self._misleads(sample, rows):
            rows = rows[sample.class_sizes[rows] > 1]  # The others took their classes with them.
        ranker = self.prior.fit(sample.take, rows, self.seed, plain)
        if self.threshold is not None:
            return Judge(ranker, self.threshold)
        if ranker.single_label or not len(rows):
            return Judge(ranker, 1.0)
        rows = rows[:4096]
        parts = np.array_split(rows, 1 + len(rows) // AT_ONCE)
        found = np.concatenate([ranker.probabilities(*sample.take(part)[:2]) for part in parts])
        return Judge(
            ranker, decide.threshold(found, sample.truth[rows], sample.n_labels[rows].sum())
        )

    def cross_ranked(self, sample: Sample, k: int) -> Ranking:
        """The sample in two halves, each ranked by a judge that was fitted on the other."""
        halves = np.array_split(np.arange(len(sample.numbers)), 2)

        def rank(half: int) -> list[Ranking]:
            judge = self.judge(sample, halves[1 - half])
            parts = np.array_split(halves[half], 1 + len(halves[half]) // AT_ONCE)
            return [judge.rank(*sample.take(rows)[:2], k) for rows in parts]

        return Ranking.join([part for half in self.runner.map(rank, (0, 1)) for part in half])

    def held_out(self, k: int) -> Ranking:
        """Every stored document, by a judge that saw neither it nor a copy of it."""
        sample = self.sample()
        parts, rest = [self.cross_ranked(sample, k)], self.copies.leaders[len(sample.numbers) :]
        if len(rest):
            judge = self.judge(sample)
            parts += self._map(lambda _, case: judge.rank(case.evidence, case.candidates, k), rest)
        by_group, groups = Ranking.join(parts), self.copies.groups
        return Ranking(by_group.classes[groups], by_group.scores[groups], by_group.decided[groups])

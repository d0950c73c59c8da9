"""Scores stored documents as if they were new: to fit the ranker, and to forecast its accuracy."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from echosql.corpus import blocks
from echosql.learning import folds
from echosql.methods.echo.ranked import ranker_training
from echosql.methods.echo.ranked.decide import Decider
from echosql.methods.echo.ranked.inputs import LEAST_SAMPLE, Batch, HeldOut, is_thorough
from echosql.methods.echo.ranked.ranker_training import STEP, Sample
from echosql.methods.echo.ranked.shortlist import USUAL_WIDTH, Candidates, Ensemble
from echosql.methods.echo.ranked.unseen import SMALL_CLASS
from echosql.runtime import arrays
from echosql.types import Array, Ranking


def _shrinks(class_sizes: Array, seed: int) -> Array:
    """Which classes may be seen without the document that is held out.

    Where all classes have ten documents, one of nine would give the answer away. So a size is
    lowered only about as often as there really are classes of the size below.
    """
    having = np.bincount(class_sizes)
    draws = folds.scramble(np.arange(len(class_sizes)), seed) / 2.0**64
    allowed: Array = (class_sizes == 0) | (
        draws * having[class_sizes] < 4 * having[class_sizes - 1]
    )
    return allowed


def gathered[R](
    ensemble: Ensemble, numbers: Array, use: Callable[[Array, Candidates], R]
) -> Iterator[R]:
    """``use(places, candidates)`` for each few of some labelled documents, fold by fold."""
    for places, usable in ensemble.inputs.groups.folds(numbers):
        yield from _gather_fold(ensemble.trained_on(usable), numbers, places, use)


def _gather_fold[R](
    trained: Ensemble, numbers: Array, places: Array, use: Callable[[Array, Candidates], R]
) -> list[R]:
    inputs = trained.inputs
    with_tokens = any(source.needs_tokens for source in trained.sources)
    documents = (inputs.with_tokens if with_tokens else inputs.corpus.take)(numbers[places])
    shrinks = _shrinks(inputs.corpus.class_sizes, inputs.settings.seed)
    inputs.make_room()

    def part(start: int, stop: int) -> R:
        some, block = numbers[places[start:stop]], blocks.cut(documents, start, stop)
        held_out = HeldOut(some, block, inputs.groups.own(some), shrinks)
        return use(places[start:stop], trained.gather(Batch(inputs, block, held_out)))

    return inputs.runner.spans(part, len(places), "Gathering evidence", trained.at_once)


def sample(ensemble: Ensemble) -> Sample:
    """The evidence for one document of each of the first few groups."""
    inputs, groups, width = ensemble.inputs, ensemble.inputs.groups, ensemble.width
    numbers = inputs.sample[: 1 + max(len(inputs.sample), LEAST_SAMPLE) * USUAL_WIDTH // width]
    classes = np.empty((len(numbers), width), np.int32)
    x = np.empty((len(numbers), ensemble.layout.gathered, width), np.int16)

    def keep(places: Array, found: Candidates) -> None:
        steps = np.rint(found.evidence[:, : x.shape[1]] / STEP)
        classes[places], x[places] = found.classes, steps.clip(-32767, 32767, out=steps)

    list(gathered(ensemble, numbers, keep))
    offsets, own = blocks.take_lists(numbers, *inputs.corpus.labelled)
    sizes, weights = np.zeros(len(numbers), np.int64), inputs.weights[numbers]
    np.maximum.at(sizes, arrays.rows_of(offsets), np.bincount(groups.classes)[own])
    weights = weights * np.float32(len(weights) / max(weights.sum(dtype=np.float64), 1e-9))
    truth = folds.hits((offsets, own), classes)
    return Sample(
        numbers, classes, x, len(ensemble.layout), truth, np.diff(offsets), weights, sizes
    )


def decider(
    ensemble: Ensemble, examples: Sample, threshold: float | None, rows: Array | None = None
) -> Decider:
    """Fitted on a sample, or on some of its rows. ``threshold`` is the user's, if any."""
    inputs = ensemble.inputs
    rows = np.arange(len(examples.numbers)) if rows is None else rows
    start = ranker_training.prior(ensemble.layout, ensemble.sources, inputs.settings.single_label)
    sizes, unseen = inputs.corpus.class_sizes, inputs.corpus.class_sizes == 0
    # A plain ranker is for held-out documents that mislead. Those of tiny classes do, unless most
    # classes have no example anyway.
    plain = 2 * np.count_nonzero(examples.class_sizes[rows] <= SMALL_CLASS) >= len(rows)
    if plain := plain and np.count_nonzero(unseen) < np.count_nonzero(sizes):
        rows = rows[examples.class_sizes[rows] > 1]
    if len(rows) and not plain:  # So do any for which the prior is no better than chance.
        found, truth = examples.take(rows[:512]), examples.truth[rows[:512]]
        beliefs, chance = (
            start.forward(found).probabilities,
            sizes[found.classes] / inputs.n_labelled,
        )
        spread = np.sqrt((beliefs**2 * chance * (1 - chance)).sum())
        plain = (beliefs * (truth - chance)).sum() <= 2 * spread
    effort = 2 if is_thorough(len(sizes), inputs.settings) else 1
    ranker = ranker_training.fit(start, examples, rows, inputs.settings.seed, bool(plain), effort)
    return Decider.fit(ensemble, ranker, examples, rows, threshold)


def cross_ranked(
    ensemble: Ensemble, examples: Sample, threshold: float | None, k: int
) -> tuple[Ranking, list[Decider]]:
    """The sample in two halves, each ranked by a decider fitted on the other; and those two."""
    halves = np.array_split(np.arange(len(examples.numbers)), 2)

    def rank(half: int) -> tuple[list[Ranking], Decider]:
        fitted = decider(ensemble, examples, threshold, halves[1 - half])
        parts = np.array_split(halves[half], 1 + len(halves[half]) // ensemble.at_once)
        return [fitted.rank(examples.take(rows), k) for rows in parts], fitted

    (first, for_first), (second, for_second) = ensemble.inputs.runner.map(rank, (0, 1))
    return Ranking.join(first + second), [for_first, for_second]


def held_out(ensemble: Ensemble, threshold: float | None, k: int) -> Ranking:
    """A row for every stored document, by parts that saw neither it nor a near copy of it.

    The row of an unlabelled document is empty.
    """
    inputs, examples = ensemble.inputs, sample(ensemble)
    ranking, deciders = cross_ranked(ensemble, examples, threshold, k)
    rest = np.setdiff1d(np.flatnonzero(inputs.is_labelled), examples.numbers)
    n = len(examples.numbers)
    which = np.searchsorted([(n + 1) // 2, n], inputs.groups.numbers[rest], "right")
    if (which == 2).any():
        deciders.append(decider(ensemble, examples, threshold))

    def rank(places: Array, found: Candidates) -> list[tuple[Array, Ranking]]:
        masks = {at: which[places] == at for at in np.unique(which[places]).tolist()}
        return [
            (rest[places[mask]], deciders[at].rank(Candidates(*(it[mask] for it in found)), k))
            for at, mask in masks.items()
        ]

    nothing = Ranking(np.full((1, 1), -1, np.int32), np.zeros((1, 1)), np.zeros(1, np.int32))
    parts = [
        (examples.numbers, ranking),
        *(it for some in gathered(ensemble, rest, rank) for it in some),
    ]
    numbers, whole = (
        np.concatenate([it for it, _ in parts]),
        Ranking.join([*(it for _, it in parts), nothing]),
    )
    rows = np.full(len(inputs.is_labelled), -1)
    rows[numbers] = np.arange(len(numbers))
    return replace(
        whole, classes=whole.classes[rows], scores=whole.scores[rows], decided=whole.decided[rows]
    )

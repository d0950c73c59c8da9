"""Chooses the echo's settings by leave-one-out, in a fixed number of trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus, blocks
from echosql.methods.echo import connections, distributions, network
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.network import Network
from echosql.methods.echo.ranked import sampling
from echosql.methods.echo.ranked.sampling import Copies
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.spreading import Spreading, pruned, shaped, term_weights
from echosql.methods.echo.ranked.vectors import PAIRS
from echosql.runtime.runner import Runner
from echosql.types import Array, Block

Ladders = Mapping[str, tuple[float, Sequence[float]]]
"""For each setting, where the search starts and the values that it may reach."""

MEMBERSHIP: Ladders = {"head_boost": (3, (0, 3, 8)), "pm": (40, (5, 15, 40, 120))}
SPREADING: Ladders = {
    "common": (0.15, (0.02, 0.06, 0.15, 0.4, 1.0, 3.0)),
    "damping": (0.55, (0.25, 0.4, 0.55, 0.7, 0.85, 1)),
    "p": (1.1, (0.8, 1.1, 1.4, 1.7)),
    "rarity": (0.6, (0.2, 0.6, 1.2, 2)),
    "pa": (20, (5, 20, 60)),
}
CALIBRATION: Ladders = {"cn": (0.5, (0.03, 0.125, 0.5, 2, 8)), "cl": (0.2, (0.05, 0.2, 1))}

TRIAL_DOCUMENTS = 1024
SMALL_CORPUS = 2048
"""Memberships change the network, so they are tried on a small one, of whole classes."""
USUAL_TERMS, FEWEST = 300, 64
"""Of documents with more terms than this, trials take fewer."""
MOST_TRIALS = 14
DEPTH = 16
LEAST_GAIN = 0.003


def starting(corpus: Corpus, given: RankedSettings) -> RankedSettings:
    """The given settings, those that follow from the corpus, and where each search starts."""
    documents, ladders = corpus.documents, {**MEMBERSHIP, **SPREADING, **CALIBRATION}
    starts: dict[str, Any] = {name: float(start) for name, (start, _) in ladders.items()}
    # A term that marks the largest class must not count as common.
    largest = corpus.class_sizes.max() / len(documents)
    starts["common"] = max(
        [starts["common"], *(v for v in ladders["common"][1] if v < 5 * largest)]
    )
    if not documents.heads.any():
        starts["head_boost"] = 0.0
    # Short documents can afford more connections for each term, and a small corpus more features.
    starts["strongest"] = min(max(2400 * len(documents) // (len(documents.terms) + 1), 100), 400)
    sizes = 2 * np.diff(documents.offsets)
    fitting = (n for n in (2000, 256, 128, 96, 64) if np.minimum(sizes, n).sum() <= 24_000_000)
    starts["features"] = next(fitting, 40)
    n_pairs = int(np.minimum(np.diff(documents.offsets), PAIRS).sum()) * corpus.has_text
    starts["pair_bits"] = min((n_pairs // 2).bit_length(), 21)
    starts["single_label"] = len(documents.classes) == len(documents)
    return replace(given, **{name: v for name, v in starts.items() if getattr(given, name) is None})


def _climb(
    measure: Callable[[RankedSettings], float],
    settings: RankedSettings,
    given: RankedSettings,
    ladders: Ladders,
) -> RankedSettings:
    """Move one setting at a time, for as long as each step is a clear gain."""
    measure = cache(measure)
    for name, (_, values) in ladders.items():
        if getattr(given, name) is not None:
            continue
        start = values.index(getattr(settings, name))
        for steps in (values[start + 1 :], values[:start][::-1]):
            for value in steps:
                trial = replace(settings, **{name: float(value)})  # type: ignore[arg-type]
                spent = measure.cache_info().misses >= MOST_TRIALS
                if spent or measure(trial) < measure(settings) + LEAST_GAIN:
                    break
                settings = trial
            if getattr(settings, name) != values[start]:
                break
    return settings


def _affordable(most: int, corpus: Corpus) -> int:
    size = corpus.size
    return min(max(most * USUAL_TERMS * size.documents // size.entries, FEWEST), most)


def _gain(block: Block, ranked: Array) -> Array:
    """Each document's nDCG."""
    discounts = 1 / np.log2(np.arange(ranked.shape[1]) + 2)
    ideal = np.cumsum(discounts)[np.minimum(np.diff(block.class_offsets), len(discounts)) - 1]
    return (sampling.hits(block.labelled, ranked) * discounts).sum(axis=1) / ideal


def _measure(
    echo: Spreading, block: Block, numbers: Array, copies: Copies, runner: Runner
) -> float:
    step = 1 + len(block) // 4

    def part(start: int) -> Array:
        stop = min(start + step, len(block))
        some = blocks.cut(block, start, stop)
        query = echo.left_out(some, numbers[start:stop], copies)
        return _gain(some, echo.network.echo(query, DEPTH).classes)

    return float(np.concatenate(list(runner.map(part, range(0, len(block), step)))).mean())


def membership(
    corpus: Corpus, copies: Copies, settings: RankedSettings, given: RankedSettings, runner: Runner
) -> RankedSettings:
    """With ``pm`` and ``head_boost`` tuned."""
    # The sums are too small to be worth sending to another machine.
    documents, runner = corpus.documents, Runner(runner.threads)
    first = documents.classes[documents.class_offsets[copies.leaders]]
    keys = sampling.scramble(first, settings.seed)
    order = np.argsort(keys, kind="stable")
    within_class = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    size = _affordable(SMALL_CORPUS, corpus)
    most = max(min(32, size // 4), size // len(np.unique(first)))
    small = blocks.take(documents, copies.leaders[order[within_class < most][:size]])
    numbers = np.arange(0, len(small), 1 + (len(small) - 1) // TRIAL_DOCUMENTS)
    block, small_copies = blocks.take(small, numbers), Copies.of([small], settings.seed)
    weights = term_weights(corpus, settings)

    def measure(trial: Any) -> float:
        memberships = network.memberships(small, trial.pm, trial.head_boost)
        rows = pa.concat_tables(connections.summed(small, memberships, runner))
        whole = Network.of(corpus, rows, runner)
        echo = Spreading(shaped(pruned(whole, trial.strongest), trial), weights, trial)
        return _measure(echo, block, numbers, small_copies, runner)

    ladders = {name: MEMBERSHIP[name] for name in MEMBERSHIP if name == "pm" or small.heads.any()}
    return _climb(measure, settings, given, ladders)


def spreading(
    corpus: Corpus,
    strong: Network,
    copies: Copies,
    settings: RankedSettings,
    given: RankedSettings,
    runner: Runner,
) -> RankedSettings:
    """With the settings tuned that leave the network as it is."""
    numbers = copies.leaders[-_affordable(TRIAL_DOCUMENTS, corpus) :]
    block = corpus.take(numbers)

    def measure(trial: RankedSettings) -> float:
        return _measure(Spreading.of(strong, corpus, trial), block, numbers, copies, runner)

    return _climb(measure, settings, given, SPREADING)


def calibration(
    corpus: Corpus, echo: Spreading, scores: Distributions, copies: Copies, given: RankedSettings
) -> RankedSettings:
    """With ``cn`` and ``cl`` tuned."""
    numbers = copies.leaders[-_affordable(TRIAL_DOCUMENTS, corpus) :]
    block, entries = corpus.take(numbers), scores.by_document(numbers)(numbers)
    found = echo.network.echo(echo.left_out(block, numbers, copies), DEPTH)
    offsets, classes = DEPTH * np.arange(len(block) + 1), np.maximum(found.classes, 0).ravel()
    echoes = found.values[:, :, 2]

    def measure(trial: Any) -> float:
        counted = scores.calibration(trial.cn, trial.cl)
        f = distributions.calibrate(counted, offsets, classes, echoes.ravel(), entries)[:, 3]
        order = np.argsort(-echoes * f.reshape(echoes.shape), axis=1, kind="stable")
        return float(_gain(block, np.take_along_axis(found.classes, order, axis=1)).mean())

    return _climb(measure, echo.settings, given, CALIBRATION)

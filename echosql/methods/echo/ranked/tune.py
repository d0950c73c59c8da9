"""Chooses the settings: some follow from the corpus, and the echo's are found by leave-one-out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.learning import folds
from echosql.learning.folds import Groups
from echosql.learning.search import climb
from echosql.methods.echo.network import Network
from echosql.methods.echo.ranked.inputs import Inputs, is_thorough
from echosql.methods.echo.ranked.settings import MOST_CANDIDATES, RankedSettings
from echosql.methods.echo.ranked.shortlist import USUAL_WIDTH
from echosql.methods.echo.ranked.tuned_network import (
    TunedNetwork,
    connect,
    term_weights,
)
from echosql.methods.echo.ranked.vectors import CONSTANTS
from echosql.runtime.runner import Runner
from echosql.types import Array, Block

type Ladders = Mapping[str, Sequence[float]]

STARTS = frozendict(head_boost=3.0, pm=40.0, common=0.15, damping=0.55, p=1.1, rarity=0.6, pa=20.0)
MEMBERSHIP: Ladders = {"head_boost": (0.0, 3.0, 8.0), "pm": (5.0, 15.0, 40.0, 120.0)}
SPREADING: Ladders = {
    "common": (0.02, 0.06, 0.15, 0.4, 1.0, 3.0),
    "damping": (0.25, 0.4, 0.55, 0.7, 0.85, 1.0),
    "p": (0.8, 1.1, 1.4, 1.7),
    "rarity": (0.2, 0.6, 1.2, 2.0),
    "pa": (5.0, 20.0, 60.0),
}
TRIAL_DOCUMENTS = 1024
SMALL_CORPUS = 2048
"""Memberships change the network, so they are tried on a small one, of whole classes."""
USUAL_TERMS, FEWEST = 300, 64
"""Of documents with more terms than this, trials take fewer."""
MOST_TRIALS = 14
DEPTH = 16
LEAST_GAIN = 0.003
"""In nDCG, on a full trial. A smaller trial must show more, in step with its error."""
THOROUGH_WIDTH = 80
SINGLE_LABEL_CLASSES = 500
"""Until a document is labelled, a vocabulary of at most so many is taken for exclusive classes."""


def starting(corpus: Corpus, given: RankedSettings) -> RankedSettings:
    """The given settings, those that follow from the corpus, and where each search starts."""
    documents, starts = corpus.documents, dict[str, object](STARTS)
    n_terms, n_labels = np.diff(documents.offsets), np.diff(documents.class_offsets)
    n_labels = n_labels[n_labels > 0]
    # A term that marks the largest class must not count as common.
    largest = corpus.class_sizes.max() / max(len(n_labels), 1)
    starts["common"] = max([STARTS["common"], *(v for v in SPREADING["common"] if v < 5 * largest)])
    if not documents.heads.any():
        starts["head_boost"] = 0.0
    # Short documents can afford more connections for each term, and a small corpus more features.
    starts["strongest"] = min(max(2400 * len(documents) // (len(documents.terms) + 1), 100), 400)
    fitting = (n for n in (2000, 256, 128, 96, 64) if np.minimum(2 * n_terms, n).sum() <= 24e6)
    starts["features"] = next(fitting, 40)
    n_pairs = int(np.minimum(n_terms, CONSTANTS["pairs"]).sum()) * corpus.has_text
    starts["pair_bits"] = min(max(n_pairs // 2, 1024 * corpus.has_text).bit_length(), 21)
    exclusive = (
        (n_labels == 1).all() if len(n_labels) else len(corpus.labels) <= SINGLE_LABEL_CLASSES
    )
    starts["single_label"] = bool(exclusive)
    usual = int(np.quantile(n_labels, 0.95, method="lower")) if len(n_labels) else 0
    width = THOROUGH_WIDTH if is_thorough(len(corpus.labels), given) else USUAL_WIDTH
    starts["shortlist"] = min(max(width, 3 * usual), MOST_CANDIDATES)
    starts["lemmas"] = ""
    return given.with_values({name: v for name, v in starts.items() if vars(given)[name] is None})


def _climb(
    inputs: Inputs, measure: Callable[[RankedSettings], float], ladders: Ladders, n: int
) -> RankedSettings:
    """The settings after a search along those of the ladders that the user left open."""
    settings, least = inputs.settings, LEAST_GAIN * max(TRIAL_DOCUMENTS / n, 1) ** 0.5
    ladders = {name: ladder for name, ladder in ladders.items() if name in inputs.open_settings}
    start = {name: vars(settings)[name] for name in ladders}
    found = climb(lambda it: measure(settings.with_values(it)), start, ladders, least, MOST_TRIALS)
    return settings.with_values(found)


def _affordable(most: int, corpus: Corpus) -> int:
    size = corpus.size
    return min(max(most * USUAL_TERMS * size.documents // max(size.entries, 1), FEWEST), most)


def _measure(
    tuned: TunedNetwork, block: Block, numbers: Array, groups: Groups, runner: Runner
) -> float:
    """The mean nDCG of the echo for some stored documents, each left out with its group."""
    step = 1 + len(block) // 4

    def part(start: int) -> Array:
        stop = min(start + step, len(block))
        some = blocks.cut(block, start, stop)
        query = tuned.left_out(some, numbers[start:stop], groups)
        return folds.ndcg(some.labelled, tuned.network.echo(query, DEPTH).classes)

    return float(np.concatenate(list(runner.map(part, range(0, len(block), step)))).mean())


def whole_classes(inputs: Inputs, size: int) -> Block:
    """A small corpus of distinct documents, drawn class by class so that each has classmates."""
    documents, leaders = inputs.corpus.documents, inputs.groups.leaders
    first = documents.classes[documents.class_offsets[leaders]]
    keys = folds.scramble(first, inputs.settings.seed)
    order = np.argsort(keys, kind="stable")
    within_class = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    most = max(min(32, size // 4), size // len(np.unique(first)))
    return blocks.take(documents, leaders[order[within_class < most][:size]])


def membership(inputs: Inputs) -> RankedSettings:
    """The settings with ``pm`` and ``head_boost`` tuned."""
    corpus, runner = inputs.corpus, inputs.runner
    small = whole_classes(inputs, _affordable(SMALL_CORPUS, corpus))
    terms, renumbered = np.unique(small.terms, return_inverse=True)
    small = replace(small, terms=renumbered.astype(np.int32))
    numbers = np.arange(0, len(small), 1 + (len(small) - 1) // TRIAL_DOCUMENTS)
    block, groups = blocks.take(small, numbers), Groups.of(small, inputs.settings.seed)
    weights = term_weights(corpus, inputs.settings)[np.append(terms, -1)]

    def measure(trial: RankedSettings) -> float:
        strong = connect(small, len(terms), corpus.label_order, trial, runner)
        return _measure(
            TunedNetwork.of(strong, corpus, trial, weights), block, numbers, groups, runner
        )

    ladders = {name: MEMBERSHIP[name] for name in MEMBERSHIP if name == "pm" or small.heads.any()}
    return _climb(inputs, measure, ladders, len(block))


def spreading(inputs: Inputs, strong: Network) -> RankedSettings:
    """The settings with those tuned that leave the network as it is."""
    corpus, groups = inputs.corpus, inputs.groups
    alone = np.bincount(groups.numbers)[: len(groups.leaders)] == 1  # These are left out exactly.
    leaders = groups.leaders[np.argsort(alone, kind="stable")]
    block = corpus.take(numbers := leaders[-_affordable(TRIAL_DOCUMENTS, corpus) :])

    def measure(trial: RankedSettings) -> float:
        return _measure(
            TunedNetwork.of(strong, corpus, trial), block, numbers, groups, inputs.runner
        )

    return _climb(inputs, measure, SPREADING, len(block))

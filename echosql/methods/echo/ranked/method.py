"""The ranked method, as the layers above see it.

A score is made in these steps:

1. ``Ensemble.batch`` takes a text that repeats itself once, and lets sources focus on a passage.
2. ``Ensemble.gather`` asks the sources for candidates, and for their columns.
3. ``Ranker.forward`` gives each candidate a probability.
4. ``Decider.probabilities`` caps the best of a text that is untypical or says little, and applies
   the rule for classes that have only a name.
5. ``Decider.rank`` orders the candidates, and chooses the labels.

Equation 6's F is shown by ``explain``, but is no part of the score.
"""

from collections.abc import Sequence

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.errors import damaged
from echosql.methods.echo.ranked import out_of_fold, sources, state, training
from echosql.methods.echo.ranked.decide import Decider
from echosql.methods.echo.ranked.explain import explain
from echosql.methods.echo.ranked.inputs import Batch, sample_size
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.protocol import Method
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.types import Array, Block, Change, Evidence, Ranking


class Ranked(Method):
    """Sources of evidence offer a shortlist of classes, and a ranker gives each a probability."""

    settings_type = RankedSettings
    settings: RankedSettings
    uses_unlabelled = learns_from_names = probabilistic = True

    previous: Store | None = None

    def prepare(self, previous: Store | None = None) -> None:
        self.previous = previous

    def memory(self, size: Size) -> int:
        """The documents with the network or, later, the sources and the ranker's sample."""
        sample = 9000 * sample_size(size.documents, size.classes, self.settings)
        evidence = sample + sum(kind.memory(size) for kind in sources.kinds().values())
        held = 300 * (size.documents + size.terms) + 1500 * size.classes + size.in_duckdb
        return held + max(10 * size.entries + 4 * size.links, evidence)

    def loaded_memory(self) -> int:
        """The stored arrays, as read and as rearranged, and what is built from the documents."""
        size, [stored] = self.corpus.size, self.store.query("echo/values").to_pylist()
        built = sum(kind.memory(size) for kind in sources.kinds().values() if kind.needs_documents)
        tables = size.in_duckdb + 50 * size.documents + 200 * (size.terms + size.classes)
        return int(3 * stored["array_bytes"] + 8 * stored["connections"]) + built + tables

    def fit(self, runner: Runner) -> None:
        self.settings = training.fit(self.corpus, self.settings, runner, self.previous)

    def update(self, change: Change, runner: Runner) -> bool:
        several = np.diff(change.added.class_offsets).max(initial=0) > 1
        if several and self.settings.single_label:
            return False
        training.update(self.corpus, self._whole_settings, change, runner)
        return True

    @property
    def _whole_settings(self) -> RankedSettings:
        if None in vars(self.settings).values():
            raise damaged("a setting is missing")
        return self.settings

    def load(self, runner: Runner) -> None:
        constants = state.read_constants(self.store)
        self.ensemble = training.load(self.corpus, self._whole_settings, runner, constants)
        self.decider = Decider.load(self.ensemble, constants)
        self.typical_score = self.decider.typical_score or None

    def score(self, block: Block, k: int) -> Ranking:
        ensemble = self.ensemble
        if len(block) > ensemble.at_once:
            parts = blocks.pieces([block], ensemble.at_once)
            return Ranking.join([self.score(part, k) for part in parts])
        batch, k = ensemble.batch(block), min(k, len(self.corpus.labels))
        ranking = self.decider.rank(ensemble.gather(batch), k)
        return ranking if k <= ensemble.width else self._lengthened(ranking, batch, k)

    def _lengthened(self, ranking: Ranking, batch: Batch, k: int) -> Ranking:
        """With classes from beyond the shortlist, at scores that fall away below its lowest."""
        tails = [source.tail(batch, k) for source in reversed(self.ensemble.sources)]
        offers = np.hstack([ranking.classes, *(tail for tail in tails if tail is not None)])
        classes, ranked = self.ensemble.distinct(offers, k), ranking.classes >= 0
        lowest = np.where(ranked, ranking.scores, 1e-3).min(axis=1)
        if self.settings.single_label:  # The series below adds up to less than 1.
            lowest = np.minimum(lowest, (1 - ranking.scores.sum(axis=1)).clip(1e-30))
        beyond = np.arange(k) - ranked.sum(axis=1)[:, None]
        scores = np.pad(ranking.scores, ((0, 0), (0, k - ranked.shape[1])))
        falling = lowest[:, None] / (beyond.clip(0) + 2) ** 2 * (classes >= 0)
        return Ranking(classes, np.where(beyond < 0, scores, falling), ranking.decided)

    @property
    def _given_threshold(self) -> float | None:
        given = "FROM stored_settings WHERE name = 'threshold' AND source = 'given'"
        return self.settings.threshold if len(self.store.select(given)) else None

    def held_out(self, k: int, runner: Runner) -> Ranking:
        return out_of_fold.held_out(self.ensemble, self._given_threshold, k)

    def groups(self, runner: Runner) -> Array:
        return self.ensemble.inputs.groups.numbers

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        return explain(self.ensemble, self.decider, block, classes)

    def export(self, target: Corpus, runner: Runner) -> tuple[Ranking, Ranking, Array] | None:
        return training.export(self.ensemble, target, self._given_threshold)

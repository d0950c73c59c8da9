"""The ranked method, as the layers above see it."""

from collections.abc import Sequence
from typing import Any

from echosql.corpus import Corpus, blocks
from echosql.errors import damaged
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.ranked import training
from echosql.methods.echo.ranked.assembly import assemble
from echosql.methods.echo.ranked.explain import explain
from echosql.methods.echo.ranked.kin import kin
from echosql.methods.echo.ranked.ranker import Ranker
from echosql.methods.echo.ranked.rehearsal import AT_ONCE, Judge, Rehearsal, sample_size
from echosql.methods.echo.ranked.sampling import Copies
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.unseen import Unseen
from echosql.methods.protocol import Method
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.types import Block, Change, Evidence, Ranking


def _features(size: Size) -> int:
    """About how many the documents' vectors have in all."""
    return min(5 * size.entries // 2, max(20_000_000, 48 * size.documents))


class Ranked(Method):
    """Ranks a shortlist of classes by probability."""

    settings_type = RankedSettings
    settings: Any
    probabilistic = True

    def memory(self, size: Size) -> int:
        """The documents and the whole network, or later the vectors, their index and the sample."""
        sample = 6300 * min(sample_size(size.documents), size.documents)
        evidence = 16 * _features(size) + sample + 4 * max(size.links - size.entries, 0)
        held = 300 * (size.documents + size.terms) + 1500 * size.classes + size.in_duckdb
        return held + max(8 * size.entries + 7 * size.links, evidence)

    def loaded_memory(self) -> int:
        """The vectors with their index, and the tables: once in Arrow, and once rearranged."""
        n, size = self.store.query("echo/values").to_pylist()[0], self.corpus.size
        values = 16 * (_features(size) + n["strong"] + n["margins"]) + 8 * n["topics"]
        return values + size.in_duckdb + 50 * size.documents + 200 * (size.terms + size.classes)

    def fit(self, runner: Runner) -> None:
        self.settings = training.fit(self.corpus, self.settings, runner)

    def update(self, change: Change, runner: Runner) -> bool:
        if self.settings.single_label and len(change.added.classes) > len(change.added):
            return False
        training.update(self.corpus, self._whole_settings, change, runner)
        return True

    @property
    def _whole_settings(self) -> Any:
        if None in vars(self.settings).values():
            raise damaged("a setting is missing")
        return self.settings

    def load(self, runner: Runner) -> None:
        settings = self._whole_settings
        self.sources = assemble(self.corpus, settings, runner)
        ranker = Ranker.prior(kin(self.corpus), settings.single_label).load(self.store)
        unseen = Unseen.of(self.corpus, self.sources.names, settings.single_label)
        self.judge = Judge(ranker, settings.threshold, unseen)

    def score(self, block: Block, k: int) -> Ranking:
        if len(block) > AT_ONCE:
            return Ranking.join([self.score(part, k) for part in blocks.pieces([block], AT_ONCE)])
        case = self.sources.gather(block)
        return self.judge.rank(case.evidence, case.candidates, k)

    def rehearsal(self, runner: Runner) -> Rehearsal:
        """Of the loaded model."""
        copies = Copies.of(self.corpus.parts(runner), self.settings.seed)
        given = "FROM stored_settings WHERE name = 'threshold' AND source = 'given'"
        threshold = self.settings.threshold if len(self.store.select(given)) else None
        scores = Distributions.load(self.corpus)
        return Rehearsal.of(self.corpus, self.sources, scores, copies, threshold, runner)

    def held_out(self, k: int, runner: Runner) -> Ranking:
        return self.rehearsal(runner).held_out(k)

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        scores = Distributions.load(self.corpus, classes)
        calibration = scores.calibration(self.settings.cn, self.settings.cl)
        return explain(self.corpus, self.sources, calibration, self.judge, block, classes)

    def export(self, target: Corpus, runner: Runner) -> tuple[Ranking, Ranking, Any] | None:
        return training.export(self.rehearsal(runner), target.store)

"""ECHO exactly as the paper has it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echosql import blocks
from echosql.corpus import Corpus
from echosql.kernels.echo import Entries, Query
from echosql.methods.echo import distributions, network
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.explain import explain, similar_documents
from echosql.methods.echo.network import Network
from echosql.methods.protocol import Method
from echosql.runtime.runner import Runner
from echosql.settings import Settings, setting
from echosql.types import Array, Block, Evidence, Ranking


@dataclass(frozen=True)
class ClassicSettings(Settings):
    """The paper's symbols and its defaults."""

    pm: float = setting(60.0, above=0)
    pa: float = setting(20.0, above=0)
    p: float = setting(1.0, least=0, most=2)
    cn: float = setting(2.0, above=0)
    cl: float = setting(0.2, least=0)
    best_n: int = setting(25, least=1)
    calibration: bool = True


class Classic(Method):
    """Ranks classes by S = E * F."""

    settings_type = ClassicSettings
    settings: ClassicSettings

    def _left_out(self, block: Block, numbers: Array) -> Query:
        activations = network.saturation(block, self.settings.pa)
        return network.query(block, activations, network.memberships(block, self.settings.pm))

    def fit(self, runner: Runner) -> None:
        documents = self.corpus.documents
        membership = network.memberships(documents, self.settings.pm)
        connections = network.sum_connections(documents, membership, runner)
        network.store_connections(self.store, connections)
        net = Network.of(self.corpus, connections, runner).with_p(self.settings.p)
        network.store_exponents(self.store, net.p)
        numbers = np.arange(len(documents), dtype=np.int32)
        entries = distributions.leave_one_out(
            net, documents, numbers, self._left_out, self.settings.best_n, runner
        )
        distributions.store(self.store, entries)

    def load(self, runner: Runner) -> None:
        self.network = Network.load(self.corpus, runner).with_p(self.settings.p)
        self.distributions = Distributions.load(self.corpus)
        self.calibration = network.UNCALIBRATED
        if self.settings.calibration:
            self.calibration = self.distributions.calibration(self.settings.cn, self.settings.cl)

    def _rank(self, query: Query, k: int, entries: Entries | None = None) -> Ranking:
        k = min(k, len(self.network.p))
        found = self.network.echo(query, k, calibration=self.calibration, entries=entries)
        decided = (found.classes[:, 0] >= 0).astype(np.int32)
        return Ranking(found.classes, np.ascontiguousarray(found.values[:, :, 3]), decided)

    def score(self, block: Block, k: int) -> Ranking:
        return self._rank(network.query(block, network.saturation(block, self.settings.pa)), k)

    def held_out(self, k: int, runner: Runner) -> Ranking:
        documents = self.corpus.documents

        def rank(start: int, stop: int) -> Ranking:
            numbers = np.arange(start, stop, dtype=np.int32)
            query = self._left_out(blocks.cut(documents, start, stop), numbers)
            return self._rank(query, k, self.distributions.entries(numbers))

        return Ranking.join(runner.spans(rank, len(documents), "Leaving each document out"))

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        query = network.query(block, network.saturation(block, self.settings.pa))
        found = explain(self.corpus, self.network, query, self.calibration, classes)
        for evidence in found:
            similar = similar_documents(self.corpus, block, evidence.class_id)
            evidence.tables["similar_documents"] = similar
        return found

    def export(self, target: Corpus, runner: Runner) -> tuple[Ranking, Ranking, Any] | None:
        raise NotImplementedError

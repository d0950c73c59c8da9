"""ECHO exactly as the paper has it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echosql.corpus import Corpus, blocks
from echosql.errors import damaged
from echosql.kernels.bundles import Entries, Query
from echosql.methods.echo import connections, distributions, network, tiles, vary_p
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.explain import explain, reasons, similar_documents
from echosql.methods.echo.network import Network
from echosql.methods.echo.tune import PAPER, Trials
from echosql.methods.protocol import Method
from echosql.notices import inform
from echosql.runtime.budget import Size
from echosql.runtime.runner import Runner
from echosql.settings import Settings, setting
from echosql.types import Array, Block, Change, Evidence, Ranking


@dataclass(frozen=True)
class ClassicSettings(Settings):
    """The paper's symbols. One that is not given takes the paper's value, unless it is tuned."""

    pm: float = setting(None, above=0)
    pa: float = setting(None, above=0)
    p: float = setting(None, least=0, most=2)
    cn: float = setting(None, above=0)
    cl: float = setting(None, least=0)
    best_n: int = setting(25, least=1)
    calibration: bool = True
    vary_p: bool = False
    tune: bool = False

    def __post_init__(self) -> None:
        tuned = {"pm", "pa", "p"} if self.tune else {"p"} if self.vary_p else set()
        if self.tune and self.calibration:
            tuned |= {"cn", "cl"}
        for name in PAPER.keys() - tuned - self.fixed.keys():
            object.__setattr__(self, name, PAPER[name])

    @property
    def fixed(self) -> dict[str, float]:
        """Those of the five that have a value."""
        return {name: value for name in PAPER if (value := getattr(self, name)) is not None}


class Classic(Method):
    """Ranks classes by S = E * F."""

    settings_type = ClassicSettings
    settings: ClassicSettings

    def memory(self, size: Size) -> int:
        """The documents and one copy of the postings, then the tiles, then the entries."""
        counts = 12 * size.entries + 8 * max(size.links - size.entries, 0)
        dense = min(8 * size.links, 4 * tiles.MOST_CELLS)
        entries = 20 * min(self.settings.best_n, size.documents) * size.documents
        return counts + size.in_duckdb + dense + entries + 150 * (size.terms + size.classes)

    def loaded_memory(self) -> int:
        n, size = self.store.query("echo/values").to_pylist()[0], self.corpus.size
        dense: int = min(64 * n["connections"], 4 * tiles.MOST_CELLS)
        values: int = 8 * n["connections"] + 40 * n["distributions"]
        return values + size.in_duckdb + dense + 150 * (size.terms + size.classes)

    def _memberships(self, block: Block) -> Array:
        return network.memberships(block, self.settings.pm)

    def _query(self, block: Block) -> Query:
        return network.query(block, network.saturation(block, self.settings.pa))

    @property
    def _left_out(self) -> distributions.Ask:
        pm, pa = self.settings.pm, self.settings.pa
        return lambda block, numbers: network.left_out(block, pm, pa)

    def _choose(self, runner: Runner) -> Array:
        """Settle the settings left open, and return each class's p."""
        settings, exponents = self.settings, None
        if settings.vary_p or settings.fixed.keys() != PAPER.keys():
            best_n = settings.best_n if settings.calibration else None
            trials = Trials(self.corpus, settings.fixed, best_n, settings.seed, runner)
            hits, values = trials.climb()
            if settings.vary_p:
                values, exponents = trials.vary(hits, values)
                if exponents is None:
                    inform(f"Varying p gains nothing here: every class has p = {values['p']:g}.")
            self.settings = settings.with_values(values)
        return np.full(len(self.corpus.labels), self.settings.p) if exponents is None else exponents

    def _enter(self, p: Array, documents: Block, numbers: Array | None, runner: Runner) -> None:
        """Store the exponents, and put all documents, or those numbered, in the distributions."""
        network.store_exponents(self.store, p, vary_p.subsets(self.corpus, p))
        whole = Network.load(self.corpus, runner)
        whole.store_totals(self.store)
        entries = distributions.leave_one_out(
            whole.with_p(p).tiled(),
            documents,
            np.arange(len(documents), dtype=np.int32) if numbers is None else numbers,
            self._left_out,
            self.settings.best_n,
            runner,
        )
        distributions.store(self.store, entries, numbers)

    def fit(self, runner: Runner) -> None:
        p, documents = self._choose(runner), self.corpus.documents
        connections.store(
            self.store, connections.summed(documents, self._memberships(documents), runner)
        )
        self._enter(p, documents, None, runner)

    def update(self, change: Change, runner: Runner) -> bool:
        """The weights become exact. The other documents keep their scores in the distributions."""
        connections.revise(self.store, change, self._memberships, runner)
        p = vary_p.extended(self.corpus, network.load_exponents(self.store))
        self._enter(p, change.added, change.document_ids, runner)
        return True

    def load(self, runner: Runner) -> None:
        p = network.load_exponents(self.store)
        if len(p) != len(self.corpus.labels) or self.settings.fixed.keys() != PAPER.keys():
            raise damaged("a setting is missing")
        self.network = Network.load(self.corpus, runner).with_p(p).tiled()
        self.distributions, self.calibration = None, network.UNCALIBRATED
        if self.settings.calibration:
            self.distributions = Distributions.load(self.corpus)
            self.calibration = self.distributions.calibration(self.settings.cn, self.settings.cl)

    def _rank(self, query: Query, k: int, entries: Entries | None = None) -> Ranking:
        k = min(k, len(self.network.p))
        found = self.network.echo(query, k, calibration=self.calibration, entries=entries)
        decided = (found.classes[:, 0] >= 0).astype(np.int32)
        return Ranking(found.classes, np.ascontiguousarray(found.values[:, :, 3]), decided)

    def score(self, block: Block, k: int) -> Ranking:
        return self._rank(self._query(block), k)

    def held_out(self, k: int, runner: Runner) -> Ranking:
        documents, scores = self.corpus.documents, self.distributions
        entries = scores.by_document() if scores else None

        def rank(start: int, stop: int) -> Ranking:
            numbers = np.arange(start, stop, dtype=np.int32)
            query = self._left_out(blocks.cut(documents, start, stop), numbers)
            return self._rank(query, k, entries(numbers) if entries else None)

        return Ranking.join(runner.spans(rank, len(documents), "Leaving each document out"))

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        found = explain(self.corpus, self.network, self._query(block), self.calibration, classes)
        for evidence in found:
            similar = similar_documents(self.corpus, block, evidence.class_id)
            evidence.tables["similar_documents"] = similar
            evidence.reasons.extend(reasons(evidence))
        return found

    def export(self, target: Corpus, runner: Runner) -> None:
        """The method drops no connection, so the exported model predicts the same."""
        connections.store(target.store, connections.stored(self.corpus))
        target.store.copy_from(
            self.store, "stored_exponents", "stored_term_totals", "stored_class_totals"
        )
        distributions.export(self.store, target.store)

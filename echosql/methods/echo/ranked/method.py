"""The ranked method's recipe: what is fitted in what order, stored, and loaded."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from echosql import blocks
from echosql.corpus import Corpus
from echosql.methods.echo import connections, distributions, network
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.network import Network
from echosql.methods.echo.ranked import evidence, names, tables, tune, vectors
from echosql.methods.echo.ranked.evidence import Sources
from echosql.methods.echo.ranked.explain import explain
from echosql.methods.echo.ranked.kin import kin
from echosql.methods.echo.ranked.margins import Margins, Scorer
from echosql.methods.echo.ranked.neighbours import Index
from echosql.methods.echo.ranked.ranker import Ranker
from echosql.methods.echo.ranked.rehearsal import AT_ONCE, Judge, Rehearsal
from echosql.methods.echo.ranked.sampling import Copies
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.spreading import Spreading, pruned
from echosql.methods.protocol import Method
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import columns_of
from echosql.types import Block, Change, Evidence, Ranking

BEST_N = 16


class Ranked(Method):
    """Ranks a shortlist of classes by probability."""

    settings_type = RankedSettings
    settings: Any
    probabilistic = True

    def fit(self, runner: Runner) -> None:
        corpus, store, given = self.corpus, self.store, self.settings
        documents = corpus.documents
        copies = Copies.of(documents, given.seed)
        settings = tune.membership(corpus, copies, tune.starting(corpus, given), given, runner)
        strong = self._connect(settings, runner)
        settings = tune.spreading(corpus, strong, copies, settings, given, runner)
        echo = Spreading.of(strong, corpus, settings)
        echo.store(store)

        numbers, ask = (
            np.arange(len(documents), dtype=np.int32),
            partial(echo.left_out, copies=copies),
        )
        entries = distributions.leave_one_out(echo.network, documents, numbers, ask, BEST_N, runner)
        distributions.store(store, entries)
        del entries
        scores = Distributions.load(corpus)
        self.settings = tune.calibration(corpus, echo, scores, copies, given)
        if given.single_label is None:
            single = len(documents.classes) == len(documents)
            self.settings = replace(self.settings, single_label=single)

        store.set_facts(pair_buckets=vectors.buckets(documents))
        sources = self._sources(echo, runner)
        rehearsal = self._rehearsal(sources, scores, copies, given.threshold, runner)
        sample = rehearsal.sample()
        with ThreadPoolExecutor(1) as beside:
            judging = beside.submit(rehearsal.judge, sample, np.arange(len(sample.numbers)))
            rehearsal.margins().store(store)
            store.run("echo/totals")
        judging.result().ranker.store(store)
        self.settings = replace(self.settings, threshold=judging.result().threshold)

    def _connect(self, settings: Any, runner: Runner) -> Network:
        documents = self.corpus.documents
        membership = network.memberships(documents, settings.pm, settings.head_boost)
        rows = pa.concat_tables(connections.summed(documents, membership, runner))
        self.store.insert_later("stored_connections", **columns_of(rows))
        return pruned(Network.of(self.corpus, rows, runner), settings.strongest)

    def _rehearsal(
        self,
        sources: Sources,
        scores: Distributions,
        copies: Copies,
        threshold: float | None,
        runner: Runner,
    ) -> Rehearsal:
        assert sources.documents
        rows, prior, seed = sources.documents.rows, self._prior(), self.settings.seed
        return Rehearsal(self.corpus, sources, rows, scores, copies, prior, seed, threshold, runner)

    def _rehearsal_of_loaded(self, runner: Runner) -> Rehearsal:
        copies = Copies.of(self.corpus.documents, self.settings.seed)
        given = self.store.select(
            "FROM stored_settings WHERE name = 'threshold' AND source = 'given'"
        )
        threshold = self.settings.threshold if len(given) else None
        return self._rehearsal(self.sources, self.scores, copies, threshold, runner)

    def _prior(self) -> Ranker:
        return Ranker.prior(kin(self.corpus), self.settings.single_label)

    def _sources(self, echo: Spreading, runner: Runner) -> Sources:
        """All but the margins."""
        corpus, spelled = self.corpus, names.spell(self.corpus)
        documents, n_classes = corpus.documents, len(corpus.labels)
        space = vectors.Space(corpus, spelled[0].unknown, self.store.count("pair_buckets"))
        index = None
        if len(documents):
            index = Index(
                space.stored(documents, runner), space.size, evidence.NEIGHBOUR_BUDGET, runner
            )
        return Sources(
            echo,
            corpus.class_sizes,
            space,
            None,
            names.Names(spelled, n_classes, space, runner) if len(spelled[0]) else None,
            index,
            (documents.class_offsets, documents.classes),
        )

    def load(self, runner: Runner) -> None:
        if None in vars(self.settings).values():
            raise tables.damaged("a setting is missing")
        corpus = self.corpus
        sources = self._sources(Spreading.load(corpus, self.settings), runner)
        margins = Scorer.load(self.store, len(corpus.labels), sources.space.size, runner)
        self.sources = replace(sources, margins=margins)
        self.judge = Judge(self._prior().load(self.store), self.settings.threshold)

    @cached_property
    def scores(self) -> Distributions:
        """Prediction does without them."""
        return Distributions.load(self.corpus)

    def score(self, block: Block, k: int) -> Ranking:
        if len(block) > AT_ONCE:
            starts = range(0, len(block), AT_ONCE)
            parts = (blocks.cut(block, at, min(at + AT_ONCE, len(block))) for at in starts)
            return Ranking.join([self.score(part, k) for part in parts])
        case = self.sources.gather(block)
        return self.judge.rank(case.candidates, case.evidence, k)

    def held_out(self, k: int, runner: Runner) -> Ranking:
        return self._rehearsal_of_loaded(runner).held_out(k)

    def explain(self, block: Block, classes: Sequence[int]) -> list[Evidence]:
        calibration = self.scores.calibration(self.settings.cn, self.settings.cl)
        return explain(self.corpus, self.sources, calibration, self.judge, block, classes)

    def export(self, target: Corpus, runner: Runner) -> tuple[Ranking, Ranking, Any] | None:
        """Without documents there are no neighbours, so the ranker is fitted again."""
        whole = self._rehearsal_of_loaded(runner)
        before = whole.cross_ranked(whole.sample(), 1)
        alone = replace(whole, sources=replace(whole.sources, documents=None))
        sample = alone.sample()
        judge = alone.judge(sample, np.arange(len(sample.numbers)))
        judge.ranker.store(target.store)
        target.store.execute(
            "UPDATE stored_settings SET value = $value WHERE name = 'threshold'",
            value=str(judge.threshold),
        )
        self.sources.echo.store(target.store)
        target.store.copy_from(
            self.store, "stored_margins", "stored_term_totals", "stored_class_totals"
        )
        target.store.insert("stored_connections", **columns_of(self.store.query("echo/strong")))
        distributions.export(self.store, target.store)
        return before, alone.cross_ranked(sample, 1), sample.numbers

    def update(self, change: Change, runner: Runner) -> bool:
        """The network becomes exact, and the margins of the classes concerned are fitted again."""
        corpus, store, settings, added = self.corpus, self.store, self.settings, change.added
        if settings.single_label and len(added.classes) > len(added):
            return False
        documents, changed = corpus.documents, np.union1d(added.classes, change.removed.classes)
        membership = partial(network.memberships, pm=settings.pm, head_boost=settings.head_boost)
        connections.revise(store, change, membership, runner)
        echo = Spreading.of(
            pruned(Network.load(corpus, runner), settings.strongest), corpus, settings
        )
        echo.store(store)
        ask = partial(echo.left_out, copies=Copies.of(documents, settings.seed))
        entries = distributions.leave_one_out(
            echo.network, added, change.document_ids, ask, BEST_N, runner
        )
        distributions.store(store, entries, change.document_ids)
        scores = Distributions.load(corpus)
        space = vectors.Space(corpus, Block.unknown, store.count("pair_buckets"))
        usable = np.isin(arrays.rows_of(scores.offsets), changed)
        Margins.fit(space.stored(documents, runner), space, scores, usable, runner).store(
            store, changed
        )
        return True

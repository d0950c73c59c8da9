"""Fits the ranked method's tables: from nothing, after a change, and for an exported model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus
from echosql.methods.echo import connections, distributions, network
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.network import Network
from echosql.methods.echo.ranked import sampling, tune
from echosql.methods.echo.ranked.assembly import assemble
from echosql.methods.echo.ranked.margins import Margins
from echosql.methods.echo.ranked.rehearsal import Rehearsal
from echosql.methods.echo.ranked.sampling import Copies
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.spreading import Spreading, pruned
from echosql.methods.echo.ranked.topics import Topics
from echosql.methods.echo.ranked.vectors import Space, Vectors
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, as_table, columns_of
from echosql.types import Array, Block, Change, Ranking

BEST_N = 16
HELD_WHOLE = 30_000_000
"""Past so many terms times labels, or under a memory limit, connections go through the file."""
MOST_RESCORED = 2048


def fit(corpus: Corpus, given: RankedSettings, runner: Runner) -> RankedSettings:
    """Returns the settings, with the tuned values."""
    store, copies = corpus.store, Copies.of([corpus.documents], given.seed)
    settings = tune.membership(corpus, copies, tune.starting(corpus, given), given, runner)
    strong = pruned(_connect(corpus, settings, runner), settings.strongest)
    settings = tune.spreading(corpus, strong, copies, settings, given, runner)
    echo = Spreading.of(strong, corpus, settings)
    echo.store(store)
    numbers = np.arange(len(copies.groups), dtype=np.int32)
    distributions.store(store, _entries(echo, corpus.documents, numbers, copies, runner))

    scores = Distributions.load(corpus)
    # On a copy, so that the counts which tuning makes are let go before memory peaks.
    settings = tune.calibration(corpus, echo, replace(scores), copies, given)
    if runner.memory is not None:
        corpus.release()
    sources = assemble(corpus, settings, runner, echo)
    rehearsal = Rehearsal.of(corpus, sources, scores, copies, given.threshold, runner)
    sample = rehearsal.sample()
    rehearsal = replace(rehearsal, sources=replace(sources, documents=None))
    del sources  # The index of the neighbours makes room for the margins.

    def finish() -> None:
        rehearsal.topics().store(store)
        rehearsal.margins().store(store)
        if _held_whole(corpus, runner):  # Left until now, when a core is free.
            store.run("echo/totals")

    _, judge = runner.both(finish, lambda: rehearsal.judge(sample))
    judge.ranker.store(store)
    return replace(settings, threshold=judge.threshold)


def _held_whole(corpus: Corpus, runner: Runner) -> bool:
    return runner.memory is None and corpus.size.links <= HELD_WHOLE


def _connect(corpus: Corpus, settings: Any, runner: Runner) -> Network:
    documents = corpus.documents
    parts = connections.summed(documents, _memberships(documents, settings), runner)
    if not _held_whole(corpus, runner):
        connections.store(corpus.store, parts)
        return Network.load(corpus, runner)
    rows = pa.concat_tables(parts)
    corpus.store.insert_later("stored_connections", **columns_of(rows))
    return Network.of(corpus, rows, runner)


def _memberships(documents: Block, settings: Any) -> Array:
    return network.memberships(documents, settings.pm, settings.head_boost)


def _entries(
    echo: Spreading, documents: Block, numbers: Array, copies: Copies, runner: Runner
) -> pa.Table:
    ask = partial(echo.left_out, copies=copies)
    return distributions.leave_one_out(echo.network, documents, numbers, ask, BEST_N, runner)


def update(corpus: Corpus, settings: Any, change: Change, runner: Runner) -> None:
    """The network becomes exact, and the classes concerned get new margins and topic sums."""
    store, n_classes = corpus.store, len(corpus.labels)
    changed = np.union1d(change.added.classes, change.removed.classes)

    def connect() -> Spreading:
        connections.revise(store, change, partial(_memberships, settings=settings), runner)
        strong = pruned(Network.load(corpus, runner), settings.strongest)
        return Spreading.of(strong, corpus, settings)

    def weigh() -> tuple[Space, Vectors, Copies]:
        space, documents = Space(corpus, Block.unknown, settings), corpus.documents
        vectors, topics = space.stored(corpus, runner), Topics.load(store, n_classes, space.size)
        topics.revise(store, vectors, corpus.labelled, changed, runner)
        return space, vectors, Copies.of([documents], settings.seed)

    echo, weighed = runner.both(connect, weigh)
    space, vectors, copies = weighed
    echo.store(store)
    numbers = change.document_ids
    entries = _entries(echo, change.added, numbers, copies, runner)
    if len(older := _likely_rivals(corpus, change, entries)):
        more = _entries(echo, corpus.take(older), older, copies, runner)
        entries, numbers = pa.concat_tables([entries, more]), np.append(numbers, older)
    distributions.store(store, entries, numbers)
    scores = Distributions.load(corpus)
    arrays.within(scores.documents, len(corpus.documents), "the distributions' documents")
    usable = np.isin(arrays.rows_of(scores.offsets), changed)
    Margins.fit(vectors, space, scores, usable, runner).store(store, changed)


def _likely_rivals(corpus: Corpus, change: Change, entries: pa.Table) -> Array:
    """Older documents to score again, for classes with fewer non-members than members.

    A new class has none, and a margin fitted on members alone favours it for every document.
    They come from the classes that the new members echo.
    """
    added, documents = change.added, corpus.documents
    counted = corpus.store.query("echo/rivals", wanted=as_table(class_id=added.classes))
    rivals = np.zeros(len(corpus.labels), np.int64)
    rivals[arrays.flat(counted["class_id"], np.int32)] = arrays.flat(counted["n"], np.int64)
    lacking = (rivals < corpus.class_sizes)[added.classes]
    members = change.document_ids[arrays.rows_of(added.class_offsets)[lacking]]
    theirs = np.isin(arrays.flat(entries["document_id"], np.int32), members)
    echoed = np.isin(documents.classes, arrays.flat(entries["class_id"], np.int32)[theirs])
    older = np.setdiff1d(arrays.rows_of(documents.class_offsets)[echoed], change.document_ids)
    return older[np.argsort(sampling.scramble(older, 0))[: min(32 * len(members), MOST_RESCORED)]]


def export(whole: Rehearsal, target: Store) -> tuple[Ranking, Ranking, Array]:
    """Without documents there are no neighbours, so the ranker is fitted again."""
    store, before = whole.corpus.store, whole.cross_ranked(whole.sample(), 1)
    alone = replace(whole, sources=replace(whole.sources, documents=None))
    sample = alone.sample()
    judge = alone.judge(sample)
    judge.ranker.store(target)
    threshold = str(judge.threshold)
    target.execute(
        "UPDATE stored_settings SET value = $new WHERE name = 'threshold'", new=threshold
    )
    whole.sources.echo.store(target)
    target.copy_from(store, "stored_topics", "stored_class_topics")
    target.copy_from(store, "stored_margins", "stored_term_totals", "stored_class_totals")
    target.insert("stored_connections", **columns_of(store.query("echo/strong")))
    distributions.export(store, target)
    return before, alone.cross_ranked(sample, 1), sample.numbers

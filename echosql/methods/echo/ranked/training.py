"""Fits, opens, updates and exports the whole list of sources, with the ranker on top."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from echosql.corpus import Corpus
from echosql.errors import ModelError, SettingError, damaged
from echosql.methods.echo.ranked import lemmatising, out_of_fold, sources, state, tune
from echosql.methods.echo.ranked.inputs import Inputs
from echosql.methods.echo.ranked.settings import RankedSettings
from echosql.methods.echo.ranked.shortlist import RANKER, Ensemble
from echosql.methods.echo.ranked.source import Source
from echosql.methods.echo.ranked.state import Saved
from echosql.methods.echo.ranked.vectors import CONSTANTS
from echosql.runtime.runner import Runner
from echosql.store.steps import Store
from echosql.types import Array, Change, Ranking

VECTORS = "vectors"
"""The owner of the constants of the tf-idf vectors."""


def fit(
    corpus: Corpus, given: RankedSettings, runner: Runner, previous: Store | None
) -> RankedSettings:
    """Fill the method's empty tables, and return the settings with their tuned values."""
    optional = sorted(sources.kinds().keys() - {"size"})
    for name in set(given.left_out).difference(optional):
        raise SettingError(f"'without' takes any of {', '.join(optional)}; and not {name!r}.")
    store, inputs = corpus.store, Inputs(corpus, tune.starting(corpus, given), runner)
    inputs.open_settings = frozenset(name for name, value in vars(given).items() if value is None)
    inputs.previous, inputs.fitting = previous, True
    lemmatising.choose(inputs)
    kinds = [kind for kind in sources.kinds().values() if kind.name not in given.left_out]
    chosen = [source for kind in kinds if (source := kind(inputs)).applies()]
    for source in reversed(chosen):  # The echo comes first, before the vectors take their memory.
        source.fit()
    if runner.memory is not None:
        corpus.release()
    inputs.make_room()
    examples = out_of_fold.sample(Ensemble(inputs, chosen))
    state.write_constants(store, {it.name: it.constants for it in chosen} | {VECTORS: CONSTANTS})
    lemmatising.store(inputs)
    # The ranker needs the sources' declarations, but not their indexes, which make room.
    declared = Ensemble(inputs, [it if it.uses_beliefs else type(it)(inputs) for it in chosen])
    chosen.sort(key=lambda source: source.needs_documents)
    del source
    inputs.make_room()

    def finish() -> None:
        everything = np.ones(corpus.size.documents, bool)
        while chosen:
            state.write_arrays(store, chosen[-1].name, chosen.pop().trained_on(everything).save())

    _, decider = runner.both_if_room(
        finish, lambda: out_of_fold.decider(declared, examples, given.threshold)
    )
    decider.store(store)
    return replace(inputs.settings, threshold=decider.threshold)


def _stored(
    corpus: Corpus,
    settings: RankedSettings,
    runner: Runner,
    constants: Mapping[str, Mapping[str, float]],
) -> tuple[Inputs, list[Source]]:
    """The model's own sources, with their constants but not yet their arrays."""
    names = set(corpus.store.select("SELECT DISTINCT source FROM stored_ranker")[0].to_pylist())
    kinds = sources.kinds()
    if unknown := names - kinds.keys() - {RANKER}:
        raise ModelError(
            f"The model uses the evidence {str(unknown.pop())[:40]!r}, which this echosql lacks. "
            "Upgrade echosql."
        )
    if names <= {RANKER}:
        raise damaged("it has no source of evidence")
    inputs = Inputs(corpus, settings, runner, constants.get(VECTORS, {}))
    inputs.lemmas = lemmatising.load(inputs)
    return inputs, [
        kind(inputs, constants.get(name, {})) for name, kind in kinds.items() if name in names
    ]


def load(
    corpus: Corpus,
    settings: RankedSettings,
    runner: Runner,
    constants: Mapping[str, Mapping[str, float]],
) -> Ensemble:
    """The stored sources, ready to score."""
    inputs, stored = _stored(corpus, settings, runner, constants)

    def restore(source: Source) -> None:
        source.load(Saved(corpus.store, source.name))
        source.ready()

    *others, last = stored  # The echo offers last. It needs no vectors, so it loads beside them.
    runner.both(lambda: inputs.space, lambda: restore(last))
    list(runner.map(restore, sorted(others, key=lambda source: not source.needs_documents)))
    return Ensemble(inputs, stored)


def update(corpus: Corpus, settings: RankedSettings, change: Change, runner: Runner) -> None:
    """Bring each source in line with a change. The ranker and the settings stay."""
    inputs, stored = _stored(corpus, settings, runner, state.read_constants(corpus.store))

    def revise(source: Source) -> None:
        changed = source.update(Saved(corpus.store, source.name), change)
        state.write_arrays(corpus.store, source.name, changed)

    corpus.documents  # noqa: B018 - read once, before two threads want it.
    lemmatising.store(inputs)
    *others, last = stored  # The echo goes first, as the SVMs read its distributions.
    runner.both(lambda: (inputs.groups, inputs.vectors), lambda: revise(last))
    list(runner.map(revise, others))


def export(
    whole: Ensemble, target: Corpus, threshold: float | None
) -> tuple[Ranking, Ranking, Array] | None:
    """Store the sources that need no documents, and a ranker fitted for them alone.

    Returns the held-out rankings with all the sources and with those, and their documents.
    """
    inputs, store = whole.inputs, target.store
    alone = Ensemble(inputs, [source for source in whole.sources if not source.needs_documents])
    before, _ = out_of_fold.cross_ranked(whole, out_of_fold.sample(whole), threshold, 1)
    examples = out_of_fold.sample(alone)
    decider = out_of_fold.decider(alone, examples, threshold)
    decider.store(store)
    store.run("echo/threshold", threshold=str(decider.threshold))
    for source in alone.sources:
        source.export(Inputs(target, inputs.settings, inputs.runner))
    owners = [VECTORS, lemmatising.OWNER, *(source.name for source in alone.sources)]
    state.copy(inputs.corpus.store, store, owners)
    if not len(examples.numbers):
        return None
    return before, out_of_fold.cross_ranked(alone, examples, threshold, 1)[0], examples.numbers

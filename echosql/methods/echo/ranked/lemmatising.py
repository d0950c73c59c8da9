"""Decides whether words stand for their lemmas, and in which language; and stores the lemmas."""

from dataclasses import replace

import numpy as np

from echosql.corpus import blocks
from echosql.corpus.tokens import take_words
from echosql.errors import SettingError, damaged
from echosql.learning import folds, lemmas
from echosql.learning.lemmas import Lemmas
from echosql.methods.echo.ranked import state, tune
from echosql.methods.echo.ranked.index import Index
from echosql.methods.echo.ranked.inputs import Inputs
from echosql.methods.echo.ranked.vectors import CONSTANTS, Space
from echosql.notices import inform
from echosql.runtime import arrays
from echosql.types import Array

OWNER, NONE = "lemmas", "none"
LEAST_FOR_TRIAL = 4000
"""With fewer labelled documents, a trial is too rough to trust, and lemmas cost little."""
TRIAL_DOCUMENTS, TRIAL_TERMS = 1500, 40
INFLECTED, PAYS = 1.05, 1.02
"""Lemmas are tried only where the pieces of words raise the trial's measure by the first factor,
since a dictionary takes seconds to load; and used where they then raise it by the second."""
SHOWN = 40
"""The texts that the language is told from."""


def choose(inputs: Inputs) -> None:
    """Settle the setting ``lemmas``, and give the inputs the lemmas of all their words."""
    language = inputs.settings.lemmas
    if "lemmas" in inputs.open_settings:
        language = _worthwhile(inputs) or NONE
    elif language != NONE and not (language := lemmas.dictionary_for(language) or ""):
        raise SettingError(
            f"There are no lemmas for {inputs.settings.lemmas!r}. Give a code, or '{NONE}'."
        )
    inputs.settings = replace(inputs.settings, lemmas=language)
    if language != NONE and inputs.corpus.has_text:
        inputs.lemmas = _extended(Lemmas.empty(language, inputs.runner.memory is not None), inputs)


def _extended(known: Lemmas, inputs: Inputs) -> Lemmas:
    return known.including(arrays.utf8(inputs.corpus.terms)).including(inputs.class_texts.unknown)


def _language(inputs: Inputs) -> str | None:
    """The dictionary for the language given, or else that of the documents, or of the names."""
    corpus, names = inputs.corpus, inputs.class_texts.names.spelled
    if inputs.settings.language:
        if not (found := lemmas.dictionary_for(inputs.settings.language)):
            inform(f"There are no lemmas for the language {inputs.settings.language!r}.")
        return found
    rows = np.unique(np.linspace(0, corpus.size.documents, SHOWN, endpoint=False, dtype=np.int32))
    shown = corpus.take(rows[rows < corpus.size.documents])
    words = corpus.terms.take(
        arrays.arrow(
            shown.terms[
                np.arange(len(shown.terms)) - shown.offsets[arrays.rows_of(shown.offsets)] < 30
            ]
        )
    )
    texts = words.to_pylist()
    if len(texts) < 100:
        texts += names[:: 1 + len(names) // 300].to_pylist()
    return lemmas.dictionary_for(lemmas.language_of([" ".join(texts)])) if texts else None


def _worthwhile(inputs: Inputs) -> str | None:
    """The language whose lemmas to use, if any."""
    if not inputs.corpus.has_text:
        return None
    if inputs.n_labelled < LEAST_FOR_TRIAL:
        return _language(inputs)
    corpus = inputs.corpus
    whole = tune.whole_classes(inputs, TRIAL_DOCUMENTS)
    early = np.arange(len(whole.terms)) - whole.offsets[arrays.rows_of(whole.offsets)] < TRIAL_TERMS
    used, terms = np.unique(whole.terms[early], return_inverse=True)
    offsets, heads = arrays.offsets_of(early)[whole.offsets], whole.heads.clip(0, TRIAL_TERMS)
    block = replace(
        whole,
        offsets=offsets,
        terms=terms.astype(np.int32),
        counts=whole.counts[early],
        heads=heads,
    )
    words = (
        take_words(arrays.utf8(corpus.terms), used),
        corpus.term_documents[used],
        corpus.n_documents,
    )
    settings, own = replace(inputs.settings, pair_bits=0), np.arange(len(block), dtype=np.int32)

    def measure(piece: int, forms: Lemmas | None) -> float:
        """How often a document's nearest neighbours share a class with it, the nearest most."""
        constants = CONSTANTS | {"piece": piece, "pairs": 0}
        space = Space(*words, block.unknown, settings, constants, forms)
        index = Index(vectors := space.vectors(block), space.size, 2000, inputs.runner)
        rows = index.ranked(vectors, 5, own, own)
        return float((_share_a_class(block.labelled, rows) / np.arange(1, 6)).sum()) + 1

    with_pieces = measure(int(CONSTANTS["piece"]), None)
    if with_pieces < INFLECTED * measure(0, None) or not (language := _language(inputs)):
        return None
    pays = (
        measure(int(CONSTANTS["piece"]), Lemmas.empty(language, inputs.runner.memory is not None))
        >= PAYS * with_pieces
    )
    return language if pays else None


def _share_a_class(labelled: tuple[Array, ...], rows: Array) -> Array:
    """For a matrix of documents: which have a class in common with their row's document."""
    offsets, classes = blocks.take_lists(rows.ravel().clip(0), *labelled)
    cells = arrays.rows_of(offsets)
    owners = blocks.take_lists(cells // rows.shape[1], *labelled)
    met = np.bincount(cells, folds.hits(owners, classes[:, None])[:, 0], rows.size)
    shared: Array = (met.reshape(rows.shape) > 0) & (rows >= 0)
    return shared


def store(inputs: Inputs) -> None:
    """Write the lemmas of every term and every word of a name, so that loading needs no look-up."""
    if inputs.lemmas:
        found = inputs.lemmas = _extended(inputs.lemmas, inputs)
        saved = {
            "words": found.known.keys,
            "offsets": found.spelled[0],
            "letters": found.spelled[1],
        }
        state.write_arrays(inputs.corpus.store, OWNER, saved)


def load(inputs: Inputs) -> Lemmas | None:
    """The stored lemmas, if the model uses any."""
    if inputs.settings.lemmas == NONE or not inputs.corpus.has_text:
        return None
    if lemmas.dictionary_for(inputs.settings.lemmas) != inputs.settings.lemmas:
        raise damaged("it has the lemmas of an unknown language")
    saved = state.Saved(inputs.corpus.store, OWNER)
    words, letters = saved.array("words", np.uint64), saved.array("letters", np.uint8)
    return Lemmas(
        inputs.settings.lemmas,
        words,
        (saved.offsets("offsets", len(letters), len(words)), letters),
        inputs.runner.memory is not None,
    )

"""Decides how much of each text a pretrained encoder reads."""

import numpy as np
import pyarrow as pa

from echosql.corpus import blocks
from echosql.corpus.encoder import LETTERS, Encoder, unit
from echosql.corpus.revision import essence
from echosql.learning import folds
from echosql.methods.echo.ranked.inputs import Inputs
from echosql.runtime import arrays
from echosql.types import Array

WHOLE, SPREAD = 512, 256
"""In tokens: the longest reading, and the shortest whose passages are spread through a text."""
READINGS = (32, 64, 128, SPREAD, WHOLE)
AFFORDABLE = 3_500_000
"""Tokens in all: a few minutes for a small encoder on a laptop."""
NEGLIGIBLE = 1.25
"""A reading is affordable too if it costs no more than so many times the shortest."""
TRIAL, LEAST_TRIAL = 300, 100
"""Texts."""
ERRORS = 2
"""A loss within so many standard errors is taken for chance."""


def tokens_to_read(inputs: Inputs, encoder: Encoder, names: pa.Array, named: Array) -> int:
    """As many as are affordable. Where that leaves only a text's start, it is tried on labelled
    texts, and lengthened until it finds their classes as well as the longest reading does.

    ``names`` are texts that stand for classes, and ``named`` has the class of each.
    """
    needed = inputs.corpus.documents.lengths * 6 / LETTERS  # A word and its space are six letters.
    costs = {tokens: needed.clip(0, tokens).sum() for tokens in READINGS}
    budget = max(AFFORDABLE, NEGLIGIBLE * costs[READINGS[0]])
    affordable = max(tokens for tokens, cost in costs.items() if cost <= budget)
    if affordable >= SPREAD:
        return affordable
    rows = _classmates(inputs, needed > affordable)
    if len(rows) < LEAST_TRIAL:
        return SPREAD
    texts = [essence(text or "") for text in inputs.corpus.texts(rows).to_pylist()]
    offsets, classes = blocks.take_lists(rows, *inputs.corpus.labelled)
    met, threads = np.unique(classes), inputs.runner.threads
    own = np.zeros((len(rows), len(met)), np.float32)
    own[arrays.rows_of(offsets), met.searchsorted(classes)] = 1
    some = np.flatnonzero(np.isin(named, met))[: 4 * TRIAL]
    spelled = encoder.encode(names.take(arrays.arrow(some)).to_pylist(), READINGS[0], threads)

    def skill(tokens: int) -> Array:
        """Each text's reciprocal rank of a classmate, plus that of a name of its classes."""
        points = _centred(encoder.encode(texts, tokens, threads))
        found = _reciprocal_ranks(points @ points.T - 3 * np.eye(len(rows)), own @ own.T)
        if len(some):
            theirs = own[:, met.searchsorted(named[some])]
            found += _reciprocal_ranks(points @ _centred(spelled).T, theirs)
        return found

    whole = skill(WHOLE)
    for tokens in READINGS[READINGS.index(affordable) : READINGS.index(SPREAD)]:
        losses = whole - skill(tokens)
        if losses.mean() <= ERRORS * losses.std() / np.sqrt(len(losses)):
            return tokens
    return SPREAD


def _centred(vectors: Array) -> Array:
    return unit(vectors - vectors.mean(axis=0))


def _reciprocal_ranks(cosines: Array, right: Array) -> Array:
    """For each row, 1 over the place of its first right column, nearest first; or 0."""
    hits = np.take_along_axis(right > 0, np.argsort(-cosines, axis=1), axis=1)
    ranks: Array = hits.any(axis=1) / (1 + hits.argmax(axis=1))
    return ranks


def _classmates(inputs: Inputs, usable: Array) -> Array:
    """Up to TRIAL of the usable labelled documents, none a copy, and a few to a class."""
    (offsets, classes), leaders = inputs.corpus.labelled, inputs.groups.leaders
    leaders = leaders[usable[leaders]]
    keys = folds.scramble(classes[offsets[leaders]], inputs.settings.seed)
    keys, leaders = np.sort(keys), leaders[np.argsort(keys, stable=True)]
    first, last = (keys.searchsorted(keys, side) for side in ("left", "right"))
    most = max(3, TRIAL // max(len(np.unique(keys)), 1))
    chosen: Array = leaders[(last - first > 1) & (np.arange(len(keys)) - first < most)][:TRIAL]
    return chosen

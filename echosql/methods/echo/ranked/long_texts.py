"""Decides how much of each text a pretrained encoder reads."""

import numpy as np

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


def tokens_to_read(inputs: Inputs, encoder: Encoder) -> int:
    """As many as are affordable. Where that leaves only a text's start, it is tried on labelled
    texts, and lengthened until it finds their classmates as well as the longest reading does."""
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
    own = np.zeros((len(rows), len(np.unique(classes))), np.float32)
    own[arrays.rows_of(offsets), np.unique(classes, return_inverse=True)[1]] = 1

    def skill(tokens: int) -> Array:
        return _reciprocal_ranks(encoder.encode(texts, tokens, inputs.runner.threads), own)

    whole = skill(WHOLE)
    for tokens in READINGS[READINGS.index(affordable) : READINGS.index(SPREAD)]:
        losses = whole - skill(tokens)
        if losses.mean() <= ERRORS * losses.std() / np.sqrt(len(losses)):
            return tokens
    return SPREAD


def _reciprocal_ranks(vectors: Array, own: Array) -> Array:
    """For each text, 1 over the place of its first classmate among the others, nearest first.

    ``own`` is (texts, classes), with 1 for a label.
    """
    points = unit(vectors - vectors.mean(axis=0))
    nearest = np.argsort(3 * np.eye(len(points)) - points @ points.T, axis=1)
    alike = np.take_along_axis(own @ own.T > 0, nearest, axis=1)
    ranks: Array = 1 / (1 + alike.argmax(axis=1))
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

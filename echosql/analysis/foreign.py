"""Predictions that come as a table of labels, such as another tool's."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.analysis.outcome import Classes, Lists, Outcome
from echosql.errors import InputError, LimitError
from echosql.formats.cells import list_items, plain
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.types import Array, Ranking

MOST_CELLS = 200_000_000


def aligned(predictions: pa.Table, ids: arrays.Column) -> pa.Table:
    """A row for each document: by id where both sides have ids, and otherwise by position."""
    if "id" not in predictions.column_names or predictions["id"].null_count or ids.null_count:
        return _by_position(predictions, len(ids))
    given, wanted = (plain(arrays.whole(own)) for own in (predictions["id"], ids))
    if given.equals(wanted):
        return predictions
    if len(pc.unique(given)) < len(given):
        raise InputError("The predictions repeat an id. Give one row for each document.")
    places = pc.index_in(wanted, given)
    if len(wanted) and places.null_count == len(wanted):
        raise InputError(
            f"No prediction has the id of a document, such as {wanted[0].as_py()!r}. "
            "Give both the same ids, or drop the predictions' ids to match them by position."
        )
    if places.null_count:
        warn(f"Documents with no prediction, which count as wrong: {places.null_count:,}.")
    return predictions.take(places)


def _by_position(predictions: pa.Table, n_documents: int) -> pa.Table:
    if len(predictions) != n_documents:
        raise InputError(
            f"There are {len(predictions):,} predictions for {n_documents:,} documents. "
            "Give one for each document, in the same order, or give both an id column."
        )
    return predictions


def outcome_of(predictions: pa.Table, truth: arrays.Column, classes: Classes, k: int) -> Outcome:
    """From ``ranking`` or ``predicted`` or both, and ``scores`` if any, a row for each document.

    Without ``predicted``, the best-ranked label is the prediction. Without ``ranking``, the
    predicted labels are ranked by score or as they stand.
    Scores from 0 to 1 are taken for probabilities.
    """
    columns = {name: predictions[name] for name in predictions.column_names}
    listed = [columns[name] for name in ("ranking", "predicted") if name in columns]
    if not listed:
        raise InputError("The predictions have no labels. Name a column 'ranking' or 'predicted'.")
    classes = classes.including(truth, *listed)
    ranked = classes.number(listed[0])
    scores = _scores(columns["scores"], ranked[0]) if "scores" in columns else None
    if scores is not None and "ranking" not in columns:
        order = np.lexsort((-scores, arrays.rows_of(ranked[0])))
        ranked, scores = (ranked[0], ranked[1][order]), scores[order]
    ranking = _padded(ranked, np.zeros(len(ranked[1])) if scores is None else scores, k)
    predicted = classes.number(columns["predicted"]) if "predicted" in columns else None
    probabilistic = scores is not None and bool(np.all((scores >= 0) & (scores <= 1)))
    outcome = Outcome.of(ranking, classes.number(truth), classes, probabilistic, predicted)
    return replace(outcome, scores=None) if scores is None else outcome


def _scores(column: arrays.Column, offsets: Array) -> Array:
    own, items = list_items(arrays.whole(column))
    scores: Array = items.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if not (np.array_equal(own, offsets) and np.isfinite(scores).all()):
        raise InputError(
            "The predictions lack a finite score for some ranked label. "
            "Give one score for each label, or drop the 'scores' column."
        )
    return scores


def _padded(lists: Lists, scores: Array, k: int) -> Ranking:
    """The first k distinct classes of each list: a label that is repeated is one hit."""
    offsets, classes = lists
    n, rows = len(offsets) - 1, arrays.rows_of(offsets)
    keys = rows.astype(np.int64) << 32 | classes
    kept = np.sort(np.unique(keys, return_index=True)[1])
    places = np.arange(len(kept)) - np.searchsorted(rows[kept], rows[kept])
    kept, places = kept[places < k], places[places < k]
    shape = (n, places.max(initial=0) + 1)
    if shape[0] * shape[1] > MOST_CELLS:
        raise LimitError(f"{n:,} rankings of {shape[1]:,} are too many to hold. Give a smaller k.")
    ranking = Ranking(np.full(shape, -1, np.int32), np.zeros(shape), np.ones(n, np.int32))
    ranking.classes[rows[kept], places] = classes[kept]
    ranking.scores[rows[kept], places] = scores[kept]
    return ranking

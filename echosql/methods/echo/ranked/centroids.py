"""Compares a document's point in a dense space with the sum of each class's points there."""

import numpy as np

from echosql.kernels import topics as kernels
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Shortlist
from echosql.runtime import arrays
from echosql.types import Array, Labelled

NO_TIMES = np.zeros((0, 0), np.float32)


def add(points: Array, labelled: Labelled, weights: Array, sums: Array) -> None:
    """Add each float32 point, times its weight, to the rows of ``sums`` for its classes.

    The offsets of ``labelled`` may start anywhere; there is one more of them than of points.
    """
    offsets, classes = labelled
    lists = (
        offsets - offsets[0],
        classes[offsets[0] : offsets[-1]],
        weights.repeat(np.diff(offsets)),
    )
    kernels.spread(lists, np.arange(len(sums), dtype=np.int32), points, sums)


def cosines(
    points: Array, sums: Array, batch: Batch, shortlist: Shortlist, out: Array, row: int
) -> None:
    """Write the cosine of each unit point with each candidate's sum into a row of the evidence.

    A held-out document is first taken out of its classes' sums, once for each of its group.
    """
    times = NO_TIMES
    if batch.held_out and shortlist.times is not None:
        weights = batch.held_out.stored.weights
        times = (shortlist.times * (1 if weights is None else weights[:, None])).astype(np.float32)
    kernels.cosines(points, sums, shortlist.classes, times, out, row)


def compact(sums: Array) -> Array:
    """The sums in eight bits, each at its own scale: a new document needs only their directions."""
    greatest = np.abs(sums).max(axis=1, initial=0, keepdims=True)
    directions: Array = np.rint(sums * (127 / np.maximum(greatest, 1e-3) * (greatest > 1e-3)))
    return directions.astype(np.int8)


def members_of(classes: Array, labelled: Labelled) -> Array:
    """The stored documents that have any of these classes, ascending."""
    return np.unique(arrays.rows_of(labelled[0])[np.isin(labelled[1], classes)])

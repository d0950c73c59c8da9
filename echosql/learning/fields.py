"""Turns the values of fields into categories, and counts the classes that go with each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus.blocks import take_lists
from echosql.corpus.tokens import word_keys
from echosql.formats.cells import matching, null_where
from echosql.formats.documents.spelling import NUMBER
from echosql.learning.folds import scramble
from echosql.runtime import arrays
from echosql.types import Array, Labelled

DATE = r"^\d{4}-\d\d-\d\d"
FARTHEST = 1e17
RANGES = (64, 16, 4)
"""Into how many equally full ranges a field's numbers or dates may be cut."""
LEAST_IN_RANGE = 5
STRENGTHS = 4.0 ** np.arange(10, -2, -1)
"""How many documents' worth of the classes' overall shares may be added to each value's counts."""
MARGIN = 2.0
"""In nats: what a more trusting choice must gain in the likelihood of left-out labels."""
MOST_PAIRS = 20_000
"""The labels on which that likelihood is measured."""


class Entries(NamedTuple):
    """One for each value of each field of some documents, in the documents' order."""

    documents: Array
    fields: Array
    """The field's place among those that the model reads."""
    values: pa.Array

    @staticmethod
    def of(column: arrays.Column, names: pa.Array) -> Entries:
        """From a column of type ``FIELDS``. Fields that are not among ``names`` are left out."""
        whole = arrays.whole(column)
        given, values = whole.flatten().flatten()
        places = pc.index_in(given, names)
        documents = arrays.flat(pc.list_parent_indices(whole), np.int64)
        if places.null_count:
            known = places.is_valid()
            documents, values = documents[arrays.flat(known, bool)], values.filter(known)
        return Entries(documents, arrays.flat(places.drop_null(), np.int32), values)

    def only(self, mask: Array) -> Entries:
        return Entries(
            self.documents[mask], self.fields[mask], self.values.filter(arrays.arrow(mask))
        )

    def keys(self, edges: Sequence[Array]) -> Array:
        """A uint64 for each entry's category: its field with its value, in whatever case.

        A number or date stands for its range, in a field that has ``edges`` between ranges.
        """
        keys = word_keys(arrays.utf8(pc.utf8_lower(self.values)))
        ranged = np.array([len(it) > 0 for it in edges])[self.fields]
        if len(rows := np.flatnonzero(ranged)):
            found = magnitudes(self.values.take(arrays.arrow(rows)))
            for field in np.unique(self.fields[rows]):
                own = (self.fields[rows] == field) & ~np.isnan(found)
                keys[rows[own]] = np.searchsorted(edges[field], found[own])
        mixed: Array = keys ^ scramble(self.fields, 0)
        return mixed


def magnitudes(values: pa.Array) -> Array:
    """float64: each number, or each ISO date in seconds since 1970; NaN for any other value."""
    found, numbers = np.full(len(values), np.nan), matching(values, NUMBER)
    found[numbers] = arrays.flat(values.filter(arrays.arrow(numbers)).cast(pa.float64()), float)
    if (dates := matching(values, DATE)).any():
        days = pc.utf8_slice_codeunits(null_where(values, ~dates), 0, 10)
        times = pc.strptime(days, "%Y-%m-%d", "s", error_is_null=True)
        found[arrays.flat(times.is_valid(), bool)] = arrays.flat(
            times.drop_null().cast(pa.int64()), float
        )
    return found.clip(-FARTHEST, FARTHEST)


class Counts(NamedTuple):
    """A row for each category: the weight of its documents in each class."""

    offsets: Array
    classes: Array
    """int32, ascending in each row."""
    counts: Array
    """float32"""
    totals: Array
    """float32: the weight of each row's documents."""

    @staticmethod
    def of(rows: Array, documents: Array, labelled: Labelled, weights: Array) -> Counts:
        """From entries, given as their rows, which are numbered from 0, and their documents."""
        offsets, classes = take_lists(documents, *labelled)
        owners, weights = arrays.rows_of(offsets), weights[documents]
        pairs, places = np.unique(rows[owners].astype(np.int64) << 32 | classes, False, True)
        totals = np.bincount(rows, weights).astype(np.float32)
        return Counts(
            arrays.offsets_of(np.bincount(pairs >> 32, minlength=len(totals))),
            pairs.astype(np.int32),
            np.bincount(places, weights[owners]).astype(np.float32),
            totals,
        )

    def take(self, rows: Array) -> Counts:
        offsets, classes, counts = take_lists(rows, *self[:3])
        return Counts(offsets, classes, counts, self.totals[rows])

    def commonest(self, n: int) -> Array:
        """int32 (rows, n): each row's classes with the greatest counts, padded with -1."""
        rows = arrays.rows_of(self.offsets)
        order = np.argsort(rows.astype(np.int64) << 32 | ~self.counts.view(np.uint32), stable=True)
        places, best = np.arange(len(rows)) - self.offsets[rows], np.full((len(self.totals), n), -1)
        best[rows[places < n], places[places < n]] = self.classes[order[places < n]]
        return best.astype(np.int32)


class Reading(NamedTuple):
    """How one field is best read."""

    edges: Array
    """float64, between the ranges of its numbers or dates; empty if each value stands alone."""
    strength: float
    """One of ``STRENGTHS``: the greater, the less its values say."""
    gain: float
    """In nats: the likelihood of left-out labels, over that without the field."""
    certainty: float
    """Of the way from a label's overall share to 1, how far its share among the other documents
    with the value goes, on average. 0 unless most documents share their value with another."""


def best_reading(entries: Entries, labelled: Labelled) -> Reading:
    """For the entries of one field, all of labelled documents: the one that predicts best."""
    entries, best = entries._replace(fields=np.zeros_like(entries.fields)), None
    distinct = pc.dictionary_encode(entries.values)
    numbers = magnitudes(distinct.dictionary)[arrays.flat(distinct.indices, np.int32)]
    numbers = np.sort(numbers[~np.isnan(numbers)])
    steps = np.unique(numbers)
    choices = [np.zeros(0)]
    for n in RANGES if 2 * len(numbers) > len(entries.fields) and len(steps) > 2 else ():
        n = min(n, len(numbers) // LEAST_IN_RANGE)  # noqa: PLW2901
        above = np.unique(steps.searchsorted(numbers[np.arange(1, n) * len(numbers) // max(n, 1)]))
        # Halfway, so that an edge is no document's own value.
        choices.append((steps[above[above > 0]] + steps[above[above > 0] - 1]) / 2)
    for edges in reversed(choices):  # Coarsest first.
        reading = _tried(entries, edges, labelled)
        if best is None or reading.gain > best.gain + MARGIN:
            best = reading
    assert best is not None
    return best


def _tried(entries: Entries, edges: Array, labelled: Labelled) -> Reading:
    """Measure a reading by leaving out each document in turn."""
    _, rows, totals = np.unique(entries.keys([edges]), False, True, True)
    offsets, classes = take_lists(entries.documents, *labelled)
    rows = rows[arrays.rows_of(offsets)]
    _, pairs, counts = np.unique(rows << 32 | classes, False, True, True)
    some = slice(None, None, 1 + len(rows) // MOST_PAIRS)
    together, others = counts[pairs[some]] - 1, totals[rows[some]] - 1
    usual = (np.bincount(labelled[1])[classes[some]] - 0.5) / np.count_nonzero(np.diff(labelled[0]))
    strengths = STRENGTHS[:, None]
    gains = np.log((together / usual + strengths) / (others + strengths)).sum(axis=1)
    at, met = int(np.argmax(gains >= gains.max() - MARGIN)), others > 0
    certainty = 0.0
    if 2 * met.sum() > len(met):
        certainty = 1 - (1 - together[met] / others[met]).sum() / (1 - usual[met]).sum()
    return Reading(edges, STRENGTHS[at], gains[at], certainty)

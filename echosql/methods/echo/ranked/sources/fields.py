"""What a document's fields say: how often each of their values went with a class."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.errors import damaged
from echosql.formats.options import listed
from echosql.kernels.fields import add_counts, compare, gather
from echosql.learning.fields import Counts, Entries, Reading, best_reading
from echosql.methods.echo.ranked.inputs import Batch, Inputs
from echosql.methods.echo.ranked.points import SHARED, withheld
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.types import Array, Change

MOST_APART = 12
"""Fields past so many share their columns."""
OFFERS_A_VALUE, LEAST_OFFERED = 6, 0.1
"""A value offers its commonest classes, if they have this share of its documents."""
GIVES_AWAY, ENOUGH_TO_TELL = 0.9, 20


class _Stored(NamedTuple):
    """The fields of the labelled documents, by category."""

    keys: Array
    """uint64, ascending: the categories."""
    counts: Counts
    commonest: Array
    n_groups: Array
    """For each category: how many groups of copies have it."""
    entries: tuple[Array, Array, Array]
    """The offsets of each document's entries, their fields, and their categories."""
    own: Counts
    """As ``counts``, for each category within each group."""
    own_rows: Array
    """Each entry's row of ``own``."""


class _Met(NamedTuple):
    """The entries of a batch whose category this source has counted."""

    places: Array
    """Among all the batch's entries."""
    documents: Array
    fields: Array
    rows: Array
    totals: Array
    """float32: the weight of the documents that have the value, less any held out."""
    own_rows: Array | None


class Fields(Source):
    """Values that several documents share. The ranker weighs each field apart.

    A class's share is of the documents that have the value. Its lift is the log of that share,
    smoothed, over its share of all documents. Its excess is the log of its count with the value
    over the count expected, each plus 1. Both are 0 for a missing or unseen value.
    """

    name = "fields"
    prior = frozendict(fields_lift=(0.9, 0.6))
    share, turn, beyond_words = 4, 42, True
    apart = MOST_APART

    def __init__(self, inputs: Inputs, stored: Mapping[str, float] | None = None) -> None:
        self.names = listed(inputs.corpus.reading.get("field_column"))
        self._names, self._slots = arrays.strings(self.names), min(len(self.names), self.apart)
        columns = {f"{self.name}_lift": Column(), f"{self.name}_share": Column(0.01)}
        for slot in range(1, self._slots + 1):
            columns |= {f"field_{slot}_lift": Column(), f"field_{slot}_excess": Column()}
        self.columns = columns
        super().__init__(inputs, stored)

    def applies(self) -> bool:
        return bool(self.names and self.inputs.n_labelled)

    def _counted(self, n_groups: Array) -> Array:
        """Whether values that so many groups have are this source's."""
        return n_groups >= SHARED

    def _entries(self) -> Entries:
        """Those of the labelled documents."""

        def read() -> Entries:
            entries = Entries.of(self.corpus.fields(), self._names)
            return entries.only(self.inputs.is_labelled[entries.documents])

        return self.inputs.once("field entries", read)

    def _choose(self) -> list[Reading]:
        entries, readings = self._entries(), []
        for field, name in enumerate(self.names):
            own = entries.only(entries.fields == field)
            readings.append(reading := best_reading(own, self.corpus.labelled))
            if reading.certainty >= GIVES_AWAY and len(own.fields) >= ENOUGH_TO_TELL:
                warn(
                    f"The field {name!r} all but gives the label away. If it is filled in only "
                    "once a document has been classified, train without it."
                )
        return readings

    @cached_property
    def _weights(self) -> Array:
        weights = self.inputs.weights
        scaled: Array = weights / weights[self.inputs.is_labelled].mean()
        return scaled

    @cached_property
    def _stored(self) -> _Stored:
        def count() -> _Stored:
            entries, labelled = self._entries(), self.corpus.labelled
            documents, groups = entries.documents, self.inputs.groups.numbers
            keys, rows = np.unique(entries.keys(self.edges), return_inverse=True)
            pairs, own_rows = np.unique(rows << 32 | groups[documents], return_inverse=True)
            offsets = arrays.offsets_of(np.bincount(documents, minlength=len(groups)))
            return _Stored(
                keys,
                counts := Counts.of(rows, documents, labelled, self._weights),
                counts.commonest(OFFERS_A_VALUE),
                np.bincount(pairs >> 32),
                (offsets, entries.fields, rows),
                Counts.of(own_rows, documents, labelled, self._weights),
                own_rows,
            )

        return self.inputs.once("field counts", count)

    def fit(self) -> None:
        readings = self.inputs.once("field readings", self._choose)
        self.edges = [reading.edges for reading in readings]
        self.strengths = np.array([reading.strength for reading in readings], np.float32)
        self._count()

    def _count(self) -> None:
        stored, (offsets, classes) = self._stored, self.corpus.labelled
        rows = np.flatnonzero(self._counted(stored.n_groups))
        self.keys, self.counts = stored.keys[rows], stored.counts.take(rows)
        sizes = np.bincount(classes, self._weights.repeat(np.diff(offsets)), self.n_classes)
        self.sizes = sizes.astype(np.float32)

    def save(self) -> Arrays:
        return {
            "edges": np.concatenate(self.edges),
            "edge_offsets": arrays.offsets_of(np.array([len(it) for it in self.edges])),
            "strengths": self.strengths,
            "keys": self.keys,
            "sizes": self.sizes,
            **self.counts._asdict(),
        }

    def load(self, saved: Saved) -> None:
        n, edges = len(self.names), saved.array("edges", np.float64)
        self.edges = np.split(edges, saved.offsets("edge_offsets", len(edges), n)[1:-1])
        self.strengths = saved.array("strengths", np.float32, (n,))
        self.keys, self.sizes = (
            saved.array("keys", np.uint64),
            saved.by_class("sizes", self.n_classes),
        )
        classes = saved.array("classes", np.int32, below=self.n_classes)
        self.counts = Counts(
            saved.offsets("offsets", len(classes), len(self.keys)),
            classes,
            saved.array("counts", np.float32, (len(classes),)),
            saved.array("totals", np.float32, (len(self.keys),)),
        )
        if (self.strengths <= 0).any() or (self.sizes < 0).any():
            raise damaged("its fields' counts are out of range")

    def update(self, saved: Saved, change: Change) -> Arrays:
        """The ranges and the smoothing stay, and the values are counted again."""
        self.load(saved)
        self._count()
        return self.save()

    @cached_property
    def _commonest(self) -> Array:
        return self.counts.commonest(OFFERS_A_VALUE)

    def _meet(self, batch: Batch) -> tuple[_Met, Counts]:
        """A batch's entries, and the counts that their rows refer to."""
        if batch.held_out:
            stored = self._stored
            offsets, places = arrays.gather(stored.entries[0], batch.held_out.numbers)
            kept = self._counted(stored.n_groups[stored.entries[2][places]] - 1)
            kept &= ~withheld(batch.held_out.numbers, self.inputs).repeat(np.diff(offsets))
            places = places[kept]
            fields, rows, own = (it[places] for it in (*stored.entries[1:], stored.own_rows))
            totals = stored.counts.totals[rows] - stored.own.totals[own]
            met = _Met(places, arrays.rows_of(offsets)[kept], fields, rows, totals, own)
            return met, stored.counts
        if batch.block.fields is None or not len(self.keys):
            none = np.zeros(0, np.int64)
            return _Met(none, none, none, none, none, None), self.counts
        if "field keys" not in batch.notes:
            entries = Entries.of(batch.block.fields, self._names)
            batch.notes["field keys"] = entries.documents, entries.fields, entries.keys(self.edges)
        documents, fields, keys = batch.notes["field keys"]
        rows = self.keys.searchsorted(keys) % len(self.keys)
        rows = rows[places := np.flatnonzero(self.keys[rows] == keys)]
        totals = self.counts.totals[rows]
        return _Met(places, documents[places], fields[places], rows, totals, None), self.counts

    def _together(self, met: _Met, counts: Counts, lists: Array, classes: Array) -> Array:
        """float32 (entries, candidates): each value's count of the classes ``classes[lists]``."""
        found, lists = np.zeros((len(met.rows), classes.shape[1]), np.float32), lists.astype(int)
        add_counts(counts[:3], met.rows, lists, classes, 1.0, found)
        if met.own_rows is not None:
            add_counts(self._stored.own[:3], met.own_rows, lists, classes, -1.0, found)
        return found.clip(0, out=found)

    def offer(self, batch: Batch, n: int, earlier: Array) -> Array:
        """The classes with the greatest shares of any one value."""
        (met, counts), offers = self._meet(batch), np.full((len(batch), n), -1, np.int32)
        classes = (self._stored.commonest if batch.held_out else self._commonest)[met.rows]
        together = self._together(met, counts, np.arange(len(classes)), classes)
        shares = together / (met.totals + self.strengths[met.fields].clip(None, 2))[:, None]
        entries, places = np.nonzero(shares >= LEAST_OFFERED)
        # The class breaks ties, since its place among the commonest tells of held-out labels.
        found, documents = classes[entries, places], met.documents[entries]
        order = np.lexsort((found, -shares[entries, places], documents))
        ranks = np.arange(len(order)) - documents.searchsorted(documents)
        offers[documents[ranks < n], ranks[ranks < n]] = found[order[ranks < n]]
        return offers

    def _usual(self, sizes: Array) -> Array:
        """The shares of all the documents that classes of these sizes have."""
        result: Array = (sizes.clip(0) + 0.5) / np.float32(self.inputs.n_labelled + 1)
        return result

    def _ratios(self, met: _Met, together: Array, usual: Array) -> Array:
        """float32 (2, entries, candidates): the lifts, and the excesses, before their logs."""
        ratios = np.empty((2, *together.shape), np.float32)
        strengths, documents = self.strengths[met.fields], met.documents.astype(int)
        compare(together, met.totals, strengths, documents, usual, ratios)
        return ratios

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        met, counts = self._meet(batch)
        if not len(met.rows):
            return
        sizes = self.sizes[shortlist.classes]
        if batch.held_out and shortlist.times is not None:
            sizes -= shortlist.times * self._weights[batch.held_out.numbers, None]
        together = self._together(met, counts, met.documents, shortlist.classes)
        logs = np.log(self._ratios(met, together, self._usual(sizes)))
        # The values of one field tend to say the same, so n of them count as the root of n.
        lists = met.documents * len(self.names) + met.fields
        logs /= np.sqrt(np.bincount(lists)[lists, None], dtype=np.float32)
        slots = np.minimum(met.fields, self._slots - 1)
        shares = together / (met.totals[:, None] + 1)
        gather(met.documents.astype(int), slots, shares, logs, out, row)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        met, counts = self._meet(batch)
        if not len(met.rows):
            return Account("")
        together = self._together(met, counts, met.documents, np.array([[target]], np.int32))
        lifts = np.log(self._ratios(met, together, self._usual(self.sizes[[[target]]]))[0, :, 0])
        spelled = Entries.of(batch.block.fields, self._names).values
        rows: list[dict[str, object]] = [
            {
                "field": self.names[met.fields[at]],
                "value": spelled[met.places[at]].as_py(),
                "documents": round(float(met.totals[at]), 2),
                "in_class": round(float(together[at, 0]), 2),
                "lift": float(np.exp(lifts[at])),
            }
            for at in np.argsort(-lifts if lifts.sum() >= 0 else lifts, stable=True)
        ]
        first = rows[0]
        about = "is about" if len(self.edges[self.names.index(str(first["field"]))]) else "is"
        sentence = (
            f"It labels {first['in_class']:,g} of the {first['documents']:,g} training documents "
            f"whose {first['field']} {about} {first['value']!r}"
        )
        return Account(sentence, tables={self.name: rows})


class RareFields(Fields):
    """Values that one or two documents have, such as an author's name. No export holds them."""

    name = "rare_fields"
    prior = frozendict(rare_fields_lift=(0.9, 0.6))
    share, turn, needs_documents = 3, 43, True
    apart = 0

    def _counted(self, n_groups: Array) -> Array:
        return (n_groups > 0) & (n_groups < SHARED)

"""What a classifier said of some documents, beside what is true of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from echosql.analysis.ancestry import Ancestry, ancestry
from echosql.errors import InputError
from echosql.formats.cells import list_items
from echosql.runtime import arrays
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import NO_CLASS, Array, Ranking

type Lists = tuple[Array, ...]
"""Each document's classes, as offsets and values."""


@dataclass(frozen=True)
class Classes:
    """The classes as training saw them, by number."""

    labels: pa.Array
    sizes: Array
    """Training documents of each class."""
    n_training: int
    """Labelled training documents."""
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    names: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def spelled(self) -> list[str]:
        """The labels as Python strings."""
        return list(self.labels.to_pylist())

    @cached_property
    def no_class(self) -> int:
        """The number of the label for documents that belong to no class, or -1."""
        return int(pc.index(self.labels, NO_CLASS).as_py())

    @cached_property
    def order(self) -> Array:
        """Each class's place among the sorted labels."""
        return arrays.flat(pc.rank(self.labels), np.int32)

    def including(self, *columns: arrays.Column) -> Classes:
        """With any further labels in these lists, as classes without training documents."""
        return self.with_labels(*(pc.list_flatten(arrays.whole(lists)) for lists in columns))

    def with_labels(self, *more: pa.Array) -> Classes:
        """As ``including``, for flat arrays of labels."""
        parts = [part.cast(pa.large_string()) for part in (self.labels, *more)]
        labels = pc.unique(pa.concat_arrays(parts))
        return replace(self, labels=labels, sizes=np.pad(self.sizes, (0, len(labels) - len(self))))

    def number(self, column: arrays.Column) -> Lists:
        """Lists of labels, all of which must be among the classes, as lists of numbers."""
        offsets, labels = list_items(arrays.whole(column))
        places = pc.index_in(labels.cast(self.labels.type), self.labels)
        return offsets, arrays.flat(places, np.int32)

    def lists(self, sets: csr_array) -> pa.Array:
        """The labels in each row of a matrix of documents by classes."""
        return arrays.arrow_lists(sets.indptr, self.labels.take(arrays.arrow(sets.indices)))

    def columns(
        self, numbers: Array, label: str = "label", name: str = "name"
    ) -> dict[str, pa.Array]:
        """Table columns with the labels of some classes and, if any have one, their names.

        The number -1 gives nulls.
        """
        places = pa.array(numbers, mask=numbers < 0)
        columns = {label: self.labels.take(places).cast(pa.string())}
        if self.names:
            columns[name] = self._shown.take(places)
        return columns

    @cached_property
    def _shown(self) -> pa.Array:
        return pa.array([self.names.get(label) for label in self.spelled], pa.string())


@dataclass(frozen=True)
class Outcome:
    """Only labelled documents are here. The sets are 0/1 matrices of documents by classes."""

    classes: Classes
    ranked: Array
    """(documents, width), best first, padded with -1."""
    scores: Array | None
    probabilistic: bool
    truth: csr_array
    predicted: csr_array
    rows: Array
    """Each document's place among all those given."""

    @staticmethod
    def of(
        ranking: Ranking,
        truth: Lists,
        classes: Classes,
        probabilistic: bool = False,
        predicted: Lists | None = None,
    ) -> Outcome:
        """From a ranking and the true classes of every document, labelled or not.

        ``predicted`` is for sets that are not the leading classes of the ranking. Where some
        document belongs to no class, an empty prediction counts as predicting that.
        """
        rows = np.flatnonzero(np.diff(truth[0]))
        if not len(rows):
            raise nothing_labelled(len(truth[0]) - 1)
        ranked, scores = ranking.classes, ranking.scores
        if not ranked.shape[1]:
            ranked, scores = np.full((len(ranked), 1), -1, np.int32), np.zeros((len(ranked), 1))
        if predicted is None:
            chosen = (np.arange(ranked.shape[1]) < ranking.decided[:, None]) & (ranked >= 0)
            predicted = arrays.offsets_of(chosen.sum(axis=1)), ranked[chosen]
        true_sets, predicted_sets = (_sets(own, len(classes))[rows] for own in (truth, predicted))
        if classes.no_class in true_sets.indices:
            empty = np.diff(predicted_sets.indptr) == 0
            none = arrays.offsets_of(empty), np.full(empty.sum(), classes.no_class)
            predicted_sets += _sets(none, len(classes))
        if len(rows) < len(ranked):
            ranked, scores = ranked[rows], scores[rows]
        return Outcome(classes, ranked, scores, probabilistic, true_sets, predicted_sets, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Array) -> Outcome:
        """Some of the documents, in the order given."""
        return replace(
            self,
            ranked=self.ranked[places],
            scores=None if self.scores is None else self.scores[places],
            truth=self.truth[places],
            predicted=self.predicted[places],
            rows=self.rows[places],
        )

    @cached_property
    def has_class(self) -> Array:
        """Whether each document belongs to some class."""
        classed = self.truth.indices != self.classes.no_class
        return np.logical_or.reduceat(classed, self.truth.indptr[:-1])

    @cached_property
    def _classed(self) -> Outcome:
        part = self.take(np.flatnonzero(self.has_class))
        part.predicted.data[part.predicted.indices == self.classes.no_class] = 0
        part.predicted.eliminate_zeros()
        return part

    @property
    def classed(self) -> Outcome:
        """Only the documents that belong to some class, for the measures that need one."""
        return self if self.has_class.all() else self._classed

    def renumbered(self, classes: Classes) -> Outcome:
        """With the numbers of other classes, which include these."""
        places = pc.index_in(self.classes.labels.cast(classes.labels.type), classes.labels)
        numbers = np.append(arrays.flat(places, np.int32), np.int32(-1))
        truth, predicted = (
            _sets((sets.indptr, numbers[sets.indices]), len(classes))
            for sets in (self.truth, self.predicted)
        )
        ranked = numbers[self.ranked]
        return replace(self, classes=classes, ranked=ranked, truth=truth, predicted=predicted)

    def merged(self, ids: pa.Array) -> Outcome:
        """Rows that share an id and an answer, as one document with the labels of them all.

        ``ids`` are those of all the documents given. A row with no answer joins any other.
        """
        encoded = ids.take(arrays.arrow(self.rows)).dictionary_encode()
        if encoded.null_count or len(encoded.dictionary) == len(self):
            return self
        groups, blank = arrays.flat(encoded.indices, np.int32), self.ranked[:, 0] < 0
        order, everyone = np.lexsort((blank, groups)), np.arange(len(self))
        first = order[np.flatnonzero(np.diff(groups[order], prepend=-1))][groups]
        answers = self.ranked if self.scores is None else np.hstack([self.ranked, self.scores])
        into = np.where(blank | (answers == answers[first]).all(axis=1), first, everyone)
        kept = np.flatnonzero(into == everyone)
        joining = csr_array((np.ones(len(self), np.int32), (into, everyone)), (len(self),) * 2)
        truth = joining[kept] @ self.truth
        joined = _sets((truth.indptr, truth.indices), len(self.classes))
        return replace(self.take(kept), truth=joined)

    @cached_property
    def hits(self) -> Array:
        """Whether each ranked class is a true one."""
        true_keys = self._keys(self.owners, self.truth.indices)
        columns = (self._keys(np.arange(len(self)), column) for column in self.ranked.T)
        found = [true_keys[np.searchsorted(true_keys[:-1], keys)] == keys for keys in columns]
        return np.stack(found, axis=1)

    def _keys(self, documents: Array, classes: Array) -> Array:
        # One more than the classes, so that the padding matches nothing.
        return documents.astype(np.int64) * (len(self.classes) + 1) + classes

    @cached_property
    def owners(self) -> Array:
        """The document of each true label, in the order of ``truth.indices``."""
        return arrays.rows_of(self.truth.indptr)

    @cached_property
    def true_places(self) -> Array:
        """Each true label's place in its document's ranking, from 0; -1 if it is absent."""
        documents, places = np.nonzero(self.hits)
        keys = self._keys(documents, self.ranked[documents, places])
        found = np.full(self.truth.nnz, -1)
        found[np.searchsorted(self._keys(self.owners, self.truth.indices), keys)] = places
        return found

    @cached_property
    def correct(self) -> csr_array:
        """The classes that are both true and predicted."""
        return self.truth * self.predicted

    @cached_property
    def ancestry(self) -> Ancestry | None:
        """Of the classes that are true, predicted or ranked first."""
        best = self.ranked[:, 0]
        used = np.concatenate([self.truth.indices, self.predicted.indices, best[best >= 0]])
        uses = np.bincount(used, minlength=len(self.classes))
        return ancestry(self.classes.hierarchy, self.classes.spelled, uses)


def nothing_labelled(n_rows: int) -> InputError:
    """The error for an input in which no row has a label."""
    return InputError(
        f"No labelled row was read, of {n_rows:,} rows in all, so there is nothing to measure. "
        "Check that the input has labels, and name their column with --label-column."
    )


def _sets(lists: Lists, n_classes: int) -> csr_array:
    """Lists of classes as a 0/1 matrix of documents by classes."""
    offsets, values = lists
    shape = (len(offsets) - 1, n_classes)
    matrix = csr_array((np.ones(len(values), np.int32), values, offsets), shape, copy=True)
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix

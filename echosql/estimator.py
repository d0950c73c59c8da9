"""A model as a scikit-learn classifier."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from echosql import methods
from echosql.api import export, upgrade
from echosql.api.keywords import Names
from echosql.api.model import Model, train
from echosql.errors import InputError
from echosql.formats.cells import spelled
from echosql.formats.documents import clean_label
from echosql.formats.options import DEFAULTS
from echosql.formats.readers.memory import read_memory
from echosql.formats.readers.request import Request
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.store import schema, temporary
from echosql.types import NO_CLASS, Array

type Data = Any
"""Whatever scikit-learn passes: a list, an array, a sparse matrix, a series or a data frame."""

SCORED = 100
"""The best classes of a document, which get scores of their own."""
NAMED_SETTINGS = ("pm", "pa", "p", "cn", "cl", "best_n", "kb", "language", "seed", "encoder")
COLUMNS = ("text_column", "field_column", "vector_column", "weight_column")
LABELS = "labels given as y"
"""The column that ``fit`` adds to a table."""


def _probabilistic(estimator: EchoClassifier) -> bool:
    return methods.find(estimator.method).probabilistic


class EchoClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts, or rows of non-negative counts, into one class or several.

    The parameters are those of ``echosql.train``; a setting left at None is the method's to
    choose. Once a column is named, as by ``field_column``, ``X`` is a data frame. ``y`` holds a
    label for each document, or is a matrix of documents by classes, of 1 and 0 or of +1 and -1.

    After ``fit``, ``model_`` is the ``Model``, in a temporary file. A pickle takes that along,
    without the documents' text.

    >>> texts, labels = ["ripe apple", "sweet pear", "fast car", "slow car"], [0, 0, 1, 1]
    >>> EchoClassifier("classic").fit(texts, labels).predict(["a red car"])
    array([1])
    """

    def __init__(
        self,
        method: str = methods.DEFAULT,
        *,
        hierarchy: object = None,
        names: object = None,
        pm: float | None = None,
        pa: float | None = None,
        p: float | None = None,
        cn: float | None = None,
        cl: float | None = None,
        best_n: int | None = None,
        kb: object = None,
        language: str | None = None,
        seed: int | None = None,
        text_column: Names = None,
        field_column: Names = None,
        vector_column: str | None = None,
        weight_column: str | None = None,
        encoder: str | None = None,
        settings: Mapping[str, object] | None = None,
        threads: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.method, self.hierarchy, self.names = method, hierarchy, names
        self.pm, self.pa, self.p, self.cn, self.cl, self.best_n = pm, pa, p, cn, cl, best_n
        self.kb, self.language, self.seed, self.settings = kb, language, seed, settings
        self.text_column, self.field_column, self.encoder = text_column, field_column, encoder
        self.vector_column, self.weight_column = vector_column, weight_column
        self.threads, self.memory_limit = threads, memory_limit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.poor_score = True  # On points in a plane, which are not documents.
        return tags

    def fit(self, X: Data, y: Data) -> Self:
        """Train on texts, a matrix of counts or a data frame."""
        if y is None:
            raise InputError("EchoClassifier requires y to be passed, but the target y is None.")
        documents = self._documents(X, reset=True)
        check_consistent_length(documents, y)
        labels, options = self._label_lists(y), self._given(NAMED_SETTINGS)
        source: object = documents, labels
        if columns := self._given(COLUMNS):
            source = documents.append_column(LABELS, labels)
            options |= columns | {"label_column": LABELS, "id_column": "none"}
        self.model_ = _temporary(
            lambda path: train(
                source,
                path,
                method=self.method,
                hierarchy=self.hierarchy,
                names=self.names,
                settings=self.settings,
                threads=self.threads,
                memory_limit=self.memory_limit,
                **options,
            )
        )
        return self

    def _given(self, parameters: tuple[str, ...]) -> dict[str, Any]:
        values = self.get_params(deep=False)
        return {name: values[name] for name in parameters if values[name] is not None}

    def _documents(self, X: Data, reset: bool) -> Data:
        """An Arrow table, an array of texts, or a checked matrix of counts."""
        if (documents := _table(X) if self._given(COLUMNS) else _texts(X)) is not None:
            if reset:
                for stale in ("n_features_in_", "feature_names_in_"):
                    self.__dict__.pop(stale, None)
            return documents
        counts = validate_data(self, X, accept_sparse="csr", reset=reset)
        check_non_negative(counts, "EchoClassifier")
        return counts

    def _label_lists(self, y: Data) -> pa.Array:
        """Each document's labels, as the model is to know them. Sets ``classes_``."""
        y = y if issparse(y) else np.asarray(y)
        self._indicators = y.dtype if is_multilabel(y) else None
        if self._indicators is not None:
            self.classes_, members = np.arange(y.shape[1]), _members(y)
        else:
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
            self.classes_, numbers = np.unique(y, return_inverse=True)
            members = csr_array((np.ones(len(y), bool), numbers, np.arange(len(y) + 1)))
        self._priors = members.sum(axis=0) / max(members.nnz, 1)
        labels = [clean_label(spelled(label)) for label in self.classes_.tolist()]
        if len(set(labels) - {"", NO_CLASS}) < len(labels):  # Reading would not keep them apart.
            labels = [str(number) for number in range(len(labels))]
        self._labels = arrays.strings(labels).cast(pa.string())
        # A row without any class says that its document has none, not that nobody has looked.
        members = hstack([members, csr_array(np.diff(members.indptr)[:, None] == 0)], "csr")
        return arrays.arrow_lists(
            members.indptr, arrays.strings([*labels, NO_CLASS]).take(members.indices)
        )

    def _predictions(self, X: Data, k: int) -> pa.Table:
        check_is_fitted(self)
        documents = self._documents(X, reset=False)
        if isinstance(documents, pa.Table):
            return self.model_.predict(documents, k, id_column="none")
        return self.model_.predict((documents, None), k)

    def _cells(self, lists: pa.ChunkedArray) -> tuple[Array, Array, Array]:
        """The rows and classes of listed labels, and which were among ``classes_``."""
        found = pc.index_in(pc.list_flatten(lists), self._labels)
        known = arrays.flat(found.is_valid(), bool)
        rows = arrays.rows_of(arrays.list_offsets(lists))[known]
        return rows, arrays.flat(found.drop_null(), np.int32), known

    def predict(self, X: Data) -> Array:
        """Each document's class (the commonest if nothing speaks for any), or the matrix."""
        found = self._predictions(X, k=5)
        if self._indicators is not None:
            matrix = np.zeros((len(found), len(self.classes_)), self._indicators)
            matrix[self._cells(found["predicted"])[:2]] = 1
            return matrix
        rows, classes, _ = self._cells(found["ranking"])
        rows, first = np.unique(rows, return_index=True)
        best = np.full(len(found), self._priors.argmax())
        best[rows] = classes[first]
        return np.asarray(self.classes_[best])

    def _scores(self, X: Data) -> Array:
        """Documents by classes. A class outside a ranking scores no more than any within it."""
        found = self._predictions(X, SCORED)
        rows, classes, known = self._cells(found["ranking"])
        values = arrays.lists(found["scores"], np.float64)[1][known]
        floors = np.zeros(len(found))
        np.minimum.at(floors, rows, values)
        scores = np.repeat(floors[:, None], len(self.classes_), axis=1)
        scores[rows, classes] = values
        if self._indicators is None:
            scores[np.bincount(rows, minlength=len(found)) == 0] = self._priors
        return scores

    @available_if(_probabilistic)
    def predict_proba(self, X: Data) -> Array:
        """Documents by classes. With one label a document, each row sums to 1."""
        scores = self._scores(X)
        if self._indicators is not None:
            return scores
        scores += np.maximum(1 - scores.sum(axis=1, keepdims=True), 0) / scores.shape[1]
        return scores / scores.sum(axis=1, keepdims=True)

    @available_if(lambda estimator: not _probabilistic(estimator))
    def decision_function(self, X: Data) -> Array:
        """Documents by classes; with two classes, the second's score less the first's."""
        scores = self._scores(X)
        binary = self._indicators is None and len(self.classes_) == 2
        return scores[:, 1] - scores[:, 0] if binary else scores

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The share of documents whose class, or whole set of classes, is predicted."""
        check_is_fitted(self)
        if self._indicators is not None:
            y = _members(y if issparse(y) else np.asarray(y))
        return float(super().score(X, y, sample_weight))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "model_" in state:
            with temporary.Folder() as folder:
                export.without_text(self.model_.classifier, copy := folder.path / "model.duckdb")
                state["model_"] = copy.read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(dict.fromkeys([*COLUMNS, "encoder"]) | state)  # Older ones lack these.

        def restore(path: Path) -> Model:
            path.write_bytes(state["model_"])
            budget = Budget.of(self.threads, self.memory_limit, self.encoder)
            if upgrade.in_place(path, budget) < schema.FORMAT:
                warn("This estimator's model had an older format. Pickle it again to keep the new.")
            return Model(path, budget)

        if "model_" in state:
            self.model_ = _temporary(restore)


def _members(matrix: Data) -> csr_array:
    """Where a label matrix says yes: the greater of its two values, if that is positive."""
    least = matrix.min()
    return csr_array(matrix > (least if 0 < least < matrix.max() else 0))


def _table(X: Data) -> pa.Table:
    return pa.Table.from_batches(read_memory(X, Request(DEFAULTS, ())).batches)


def _texts(X: Data) -> Array | None:
    """Strings, from a list, a series or a table of one column; None if X is anything else."""
    if isinstance(X, str):
        raise InputError("Give a list of texts, not one string.")
    if issparse(X) or getattr(getattr(X, "dtype", None), "kind", "O") in "biufc":
        return None
    cells = np.asarray(X, dtype=object)
    if cells.ndim not in (1, 2) or cells.size != len(cells):
        return None
    cells = cells.ravel()
    written = np.array([isinstance(cell, str) for cell in cells], bool)
    if not written.any() and any(cell is not None for cell in cells):
        return None
    return cells


def _temporary(make: Callable[[Path], Model]) -> Model:
    """A model in a folder that lasts as long as the model does."""
    with temporary.Folder() as folder:
        model = make(folder.path / "model.duckdb")
        folder.keep_for(model)
    return model

"""A model as a scikit-learn classifier."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from echosql import methods
from echosql.api.model import Model, load, train
from echosql.errors import InputError
from echosql.formats.cells import spelled
from echosql.formats.labels import clean_label
from echosql.runtime import arrays
from echosql.types import Array

SCORED = 100
"""The best classes of a document, which get scores of their own."""
NAMED_SETTINGS = ("pm", "pa", "p", "cn", "cl", "best_n", "kb", "language", "seed")


def _probabilistic(estimator: EchoClassifier) -> bool:
    return methods.find(estimator.method).probabilistic


class EchoClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts, or rows of non-negative counts, into one class or several.

    The parameters are those of ``echosql.train``; a setting left at None is the method's to
    choose. ``y`` holds a label for each document, or is a matrix of ones and zeros. After
    ``fit``, ``model_`` is the ``Model``, in a temporary file that a pickle takes with it.

    >>> texts, labels = ["ripe apple", "sweet pear", "fast car", "slow car"], [0, 0, 1, 1]
    >>> EchoClassifier("classic").fit(texts, labels).predict(["a red car"])
    array([1])
    """

    def __init__(
        self,
        method: str = methods.DEFAULT,
        *,
        hierarchy: Any = None,
        names: Any = None,
        pm: float | None = None,
        pa: float | None = None,
        p: float | None = None,
        cn: float | None = None,
        cl: float | None = None,
        best_n: int | None = None,
        kb: Any = None,
        language: str | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        threads: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.method, self.hierarchy, self.names = method, hierarchy, names
        self.pm, self.pa, self.p, self.cn, self.cl, self.best_n = pm, pa, p, cn, cl, best_n
        self.kb, self.language, self.seed, self.settings = kb, language, seed, settings
        self.threads, self.memory_limit = threads, memory_limit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.poor_score = True  # On points in a plane, which are not documents.
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train on texts, or on a matrix of counts."""
        if y is None:
            raise InputError("EchoClassifier requires y to be passed, but the target y is None.")
        documents = self._documents(X, reset=True)
        check_consistent_length(documents, y)
        members = self._members(y)
        self._priors = members.sum(axis=0) / max(members.nnz, 1)
        labels = [clean_label(spelled(label)) for label in self.classes_.tolist()]
        if len(set(labels) - {""}) < len(labels):  # They differ only in what reading cleans away.
            labels = [str(number) for number in range(len(labels))]
        self._labels = arrays.strings(labels).cast(pa.string())
        lists = arrays.arrow_lists(members.indptr, self._labels.take(members.indices))
        given = {name: getattr(self, name) for name in NAMED_SETTINGS}
        settings = {name: value for name, value in given.items() if value is not None}
        self.model_ = _temporary(
            lambda path: train(
                (documents, lists),
                path,
                method=self.method,
                hierarchy=self.hierarchy,
                names=self.names,
                settings={**(self.settings or {}), **settings},
                threads=self.threads,
                memory_limit=self.memory_limit,
            )
        )
        return self

    def _documents(self, X: Any, reset: bool) -> Any:
        if (texts := _texts(X)) is not None:
            if reset:
                for stale in ("n_features_in_", "feature_names_in_"):
                    self.__dict__.pop(stale, None)
            return texts
        counts = validate_data(self, X, accept_sparse="csr", reset=reset)
        check_non_negative(counts, "EchoClassifier")
        return counts

    def _members(self, y: Any) -> csr_array:
        """Documents by classes. Sets ``classes_``."""
        y = y if issparse(y) else np.asarray(y)
        self._indicators = y.dtype if is_multilabel(y) else None
        if self._indicators is not None:
            self.classes_ = np.arange(y.shape[1])
            return csr_array(y > 0)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        return csr_array((np.ones(len(y), bool), numbers, np.arange(len(y) + 1)))

    def _predictions(self, X: Any, k: int) -> pa.Table:
        check_is_fitted(self)
        return self.model_.predict((self._documents(X, reset=False), None), k)

    def _cells(self, lists: pa.ChunkedArray) -> tuple[Array, Array, Array]:
        """The rows and classes of listed labels, and which were among ``classes_``."""
        found = pc.index_in(pc.list_flatten(lists), self._labels)
        known = arrays.flat(found.is_valid(), bool)
        rows = arrays.rows_of(arrays.list_offsets(lists))[known]
        return rows, arrays.flat(found.drop_null(), np.int32), known

    def predict(self, X: Any) -> Array:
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
        return self.classes_[best]

    def _scores(self, X: Any) -> Array:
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
    def predict_proba(self, X: Any) -> Array:
        """Documents by classes. With one label a document, each row sums to 1."""
        scores = self._scores(X)
        if self._indicators is not None:
            return scores
        scores += np.maximum(1 - scores.sum(axis=1, keepdims=True), 0) / scores.shape[1]
        return scores / scores.sum(axis=1, keepdims=True)

    @available_if(lambda estimator: not _probabilistic(estimator))
    def decision_function(self, X: Any) -> Array:
        """Documents by classes; with two classes, the second's score less the first's."""
        scores = self._scores(X)
        binary = self._indicators is None and len(self.classes_) == 2
        return scores[:, 1] - scores[:, 0] if binary else scores

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = self.model_.path.read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)

        def restore(path: Path) -> Model:
            path.write_bytes(state["model_"])
            return load(path, threads=self.threads, memory_limit=self.memory_limit)

        if "model_" in state:
            self.model_ = _temporary(restore)


def _texts(X: Any) -> Array | None:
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
    folder = tempfile.mkdtemp(prefix="echosql-")
    try:
        model = make(Path(folder, "model.duckdb"))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(model, _remove, folder, os.getpid())
    return model


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves it to the parent.
        shutil.rmtree(folder, ignore_errors=True)

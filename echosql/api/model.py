"""The model, as Python programs see it. Each command's module is imported when it is first used."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import pyarrow as pa

from echosql import methods
from echosql.api import query as queries
from echosql.api.results import Summary, show_tables_in_notebooks
from echosql.errors import ModelError
from echosql.runtime.budget import Budget
from echosql.store import opening
from echosql.store.steps import Store

if TYPE_CHECKING:
    from echosql.api.classifier import Classifier
    from echosql.api.explain import Explanation
    from echosql.api.predict import Predictor

PathLike = str | os.PathLike[str]


def train(
    source: Any,
    path: PathLike,
    *,
    method: str = methods.DEFAULT,
    hierarchy: Any = None,
    names: Any = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    **options: Any,
) -> Model:
    """Train a model on labelled documents, and write it to ``path``.

    ``source`` is one path or several, a table or data frame, a DuckDB relation, or a pair
    ``(texts, labels)``. Other keywords are reading options, such as ``text_column``, or settings
    of the method, such as ``seed``.
    """
    from echosql.api import build

    budget, target = Budget.of(threads, memory_limit), opening.locate(path)
    build.train(source, target, method, hierarchy, names, {**(settings or {}), **options}, budget)
    return Model(target, budget)


def load(
    path: PathLike, *, threads: int | None = None, memory_limit: str | int | None = None
) -> Model:
    """Open a model. None of the SQL stored in it is run, and no other file is read."""
    model = Model(opening.locate(path), Budget.of(threads, memory_limit))
    if model.path.name and os.path.lexists(opening.lock_of(model.path)):
        import_module("echosql.store.file").sweep(model.path)
    model._version()
    return model


def _command(module: str) -> Any:
    return import_module(f"echosql.api.{module}")


class _Version:
    """One file as it was when opened, and all that has been read from it."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.classifier: Classifier | None = None
        self.predictor: tuple[tuple, Predictor] | None = None


class Model:
    """A trained model, made by ``train`` or ``load``. Safe across threads and forks.

    Once open, it keeps that version of the file even if another process replaces it. Its own
    ``learn``, ``relabel`` and ``forget`` change the latest version, which it then becomes.
    """

    def __init__(self, path: Path, budget: Budget) -> None:
        self.path, self.budget = path, budget
        self._opened: _Version | None = None
        self._closed = False
        show_tables_in_notebooks()

    def _need_open(self) -> None:
        if self._closed:
            raise ModelError("The model is closed. Load it again.")

    def _version(self) -> _Version:
        version = self._opened
        if version is None:
            self._need_open()
            store = opening.reading(self.path, self.budget)
            version = self._opened = _Version(store)
        return version

    def _classifier(self, version: _Version) -> Classifier:
        from echosql.api.classifier import Classifier

        with version.store.turn:
            if version.classifier is None:
                version.classifier = Classifier(version.store, self.path, self.budget)
            return version.classifier

    @property
    def classifier(self) -> Classifier:
        """The corpus and the method of the open version."""
        return self._classifier(self._version())

    def _predictor(self, *asked: Any) -> Predictor:
        version = self._version()
        last = version.predictor
        if last is None or last[0] != asked:
            from echosql.api.predict import Predictor, Request

            last = version.predictor = asked, Predictor(self._classifier(version), Request(*asked))
        return last[1]

    def predict(
        self,
        source: Any,
        k: int = 5,
        *,
        threshold: float | None = None,
        long: bool = False,
        back_off: float | None = None,
        **reading: Any,
    ) -> pa.Table:
        """A row for each document, in order: id, predicted, ranking, scores and names.

        ``source`` is a list of texts, or anything that ``train`` reads; a lone string is a path.
        ``threshold`` predicts every label with at least that score. ``long`` gives a row for each
        suggestion, to be reviewed and learned. ``back_off`` predicts the deepest node of the
        hierarchy with at least that probability. ``keep_column`` copies columns of the input.
        """
        return self._predictor(k, threshold, long, back_off).table(source, **reading)

    def predict_batches(
        self,
        source: Any,
        k: int = 5,
        *,
        threshold: float | None = None,
        long: bool = False,
        back_off: float | None = None,
        **reading: Any,
    ) -> Iterator[pa.RecordBatch]:
        """As ``predict``, in batches and in flat memory. There is always at least one."""
        return self._predictor(k, threshold, long, back_off).batches(source, **reading)

    def explain(
        self, text: Any, label: str | Sequence[str] | None = None, k: int = 3
    ) -> Explanation:
        """Why the best k classes won or, given labels, how those fared beside the best."""
        from echosql.api.explain import explain

        return explain(self.classifier, text, label, k)

    def register(
        self,
        connection: duckdb.DuckDBPyConnection,
        name: str = "classify",
        k: int = 5,
        threshold: float | None = None,
    ) -> None:
        """Add ``classify(text)`` to a DuckDB connection. It gives ``predict``'s row as a struct."""
        from echosql.api.udf import register

        register(connection, name, self._predictor(k, threshold, False, None))

    def learn(
        self,
        source: Any = None,
        *,
        hierarchy: Any = None,
        names: Any = None,
        refresh: bool = False,
        **reading: Any,
    ) -> Summary:
        """Add documents, or correct those whose ids are known. ``refresh`` fits afresh."""
        return self._change("learn", source, hierarchy, names, refresh, **reading)

    def relabel(self, mapping: Any, *, encoding: str | None = None) -> Summary:
        """Rename, merge and retire classes, by a file or by ``{old: new}``; None retires."""
        return self._change("relabel", mapping, encoding)

    def forget(self, ids: str | int | Iterable[Any]) -> Summary:
        """Remove documents, and every trace of them, from the file."""
        return self._change("forget", ids)

    def _change(self, command: str, *arguments: Any, **options: Any) -> Summary:
        self._need_open()
        change = getattr(_command("change"), command)
        done = change(self.path, self.budget, *arguments, **options)
        self._opened = None  # Calls under way on other threads finish on the version they have.
        return done

    def export(self, path: PathLike, *, parquet: bool = False) -> Summary:
        """Write a smaller model for prediction only, or the public tables to a folder."""
        if parquet:
            return _command("tables").write(self._version().store, opening.locate(path))
        return _command("export").model(self.classifier, opening.locate(path))

    def evaluate(self, source: Any = None, k: int = 5, **options: Any) -> Any:
        """The measures on labelled documents or, with none, on the training set held out.

        ``per_class=True`` gives a table of classes instead. ``predictions`` is another tool's
        output, to be measured in place of the model's. ``hierarchy`` replaces the model's for the
        measures, and ``propensity`` is the pair (A, B) of PSP@k.
        """
        return _command("assess").evaluate(self.classifier, source, k, **options)

    def audit(self, *, confusions: bool = False) -> pa.Table:
        """Training labels that are probably wrong or missing, or the classes most confused."""
        return _command("assess").audit(self.classifier, confusions=confusions)

    def report(self, source: Any = None, path: PathLike | None = None, **options: Any) -> Any:
        """One self-contained page, written to ``path`` if given. ``.charts`` are its figures.

        ``label`` chooses the classes whose score distributions are drawn. ``predictions`` and
        ``hierarchy`` are as for ``evaluate``.
        """
        return _command("report").report(self.classifier, source, path, **options)

    def info(self) -> Summary:
        """The method, the size of the corpus, the settings, and how much is stale."""
        return queries.info(self._version().store, self.path)

    def sql(self, query: str, /, **arguments: Any) -> pa.Table:
        """The result of one read-only query. A keyword is a ``$parameter``, or a table to join."""
        return pa.Table.from_batches(self.sql_batches(query, **arguments))

    def sql_batches(self, query: str, /, **arguments: Any) -> Iterator[pa.RecordBatch]:
        """As ``sql``, in batches. There is always at least one."""
        return queries.batches(self._version().store, query, arguments)

    def close(self) -> None:
        """Let go of the file and of the memory."""
        version, self._opened, self._closed = self._opened, None, True
        if version is not None:
            version.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple:
        """A pickle holds the path alone, so that other processes can open the same file."""
        return Model, (self.path, self.budget)

    def __repr__(self) -> str:
        return f"echosql.load({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return self.info()._repr_html_()

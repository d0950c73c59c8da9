"""The model, as Python programs see it. Each command's module is imported when it is first used."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self, Unpack

import duckdb
import pyarrow as pa

from echosql import methods
from echosql.api import pending, upgrade
from echosql.api import query as queries
from echosql.api.keywords import Names, PathLike, Reading
from echosql.api.results import Summary, show_tables_in_notebooks
from echosql.errors import ModelError, SettingError
from echosql.runtime.budget import Budget
from echosql.store import opening
from echosql.store.steps import Store
lazy from echosql.api import assess, build, change, explain, export, pick, report, tables, udf
lazy from echosql.api.classifier import Classifier
lazy from echosql.api.explain import Explanation
lazy from echosql.api.predict import Predictor, Request
lazy from echosql.display.report import Report
lazy from echosql.formats.options import listed
lazy from echosql.server import running
lazy from echosql.server.review import app as review_app
lazy from echosql.store import file


def train(
    source: object = None,
    path: PathLike | None = None,
    *,
    method: str | None = None,
    hierarchy: object = None,
    names: object = None,
    settings: Mapping[str, object] | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    **options: object,
) -> Model:
    """Train a model, and write it to ``path``.

    ``source`` is one path or several, a table or data frame, a DuckDB relation, or a pair
    ``(texts, labels)``. With ``names``, it may be unlabelled or left out. Other keywords are
    reading options, such as ``text_column``, or settings of the method, such as ``seed``. A model
    at ``path`` that holds corrections which ``source`` lacks is replaced only with ``overwrite``.
    The method is ``ranked`` by default, and ``hin`` with a knowledge base, ``kb``.
    """
    if path is None:
        raise SettingError("The model needs a file to be written to. Give its path.")
    given = {**(settings or {}), **options}
    method = method or ("hin" if given.get("kb") is not None else methods.DEFAULT)
    encoder = None if given.get("encoder") is None else str(given["encoder"])
    budget, target = Budget.of(threads, memory_limit, encoder), opening.locate(path)
    build.train(source, target, method, hierarchy, names, given, budget, overwrite)
    return Model(target, budget)


def load(
    path: PathLike,
    *,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    encoder: PathLike | None = None,
) -> Model:
    """Open a model. None of the SQL stored in it is run, and nothing is downloaded.

    ``encoder`` is the folder of the encoder that it was trained with, if that was a folder.
    """
    model = Model(opening.locate(path), Budget.of(threads, memory_limit, encoder))
    if model.path.name and os.path.lexists(opening.lock_of(model.path)):
        file.sweep(model.path)
    model._version()
    return model


class _Version:
    """One file as it was when opened, and all that has been read from it."""

    def __init__(self, store: Store, path: Path, budget: Budget) -> None:
        self.store, self._path, self._budget = store, path, budget
        self._classifier: Classifier | None = None
        self._predictor: Predictor | None = None

    def classifier(self) -> Classifier:
        with self.store.turn:
            if self._classifier is None:
                self._classifier = Classifier(self.store, self._path, self._budget)
            return self._classifier

    def predictor(self, request: Request) -> Predictor:
        """The last one is kept, since programs ask the same of one text after another."""
        last = self._predictor
        if last is None or last.request != request:
            last = self._predictor = Predictor(self.classifier(), request)
        return last


class Model:
    """A trained model, made by ``train`` or ``load``. Safe across threads and forks.

    Once open, it keeps that version of the file even if another process replaces it. Its own
    changes, such as ``learn``, apply to the latest version, which it then becomes.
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
            store = pending.reading(self.path, self.budget)
            version = self._opened = _Version(store, self.path, self.budget)
        return version

    def _changing(self) -> tuple[Path, Budget]:
        """What every change takes. Calls under way on other threads finish on their version."""
        self._need_open()
        self._opened = None
        return self.path, self.budget

    def _changed(self, done: Summary) -> Summary:
        self._opened = None  # Another thread may have opened the old file again meanwhile.
        return done

    @property
    def classifier(self) -> Classifier:
        """The corpus and the method of the open version."""
        return self._version().classifier()

    def predict(
        self,
        source: object,
        k: int = 5,
        *,
        threshold: float | None = None,
        long: bool = False,
        back_off: float | None = None,
        language: str | None = None,
        **reading: Unpack[Reading],
    ) -> pa.Table:
        """A row for each document, in order: id, predicted, ranking, scores and names.

        ``source`` is a list of texts, or anything that ``train`` reads; a lone string is a path.
        ``threshold`` predicts every label with at least that score. ``long`` gives a row for each
        suggestion, to be reviewed and learned. ``back_off`` predicts the deepest node of the
        hierarchy with at least that probability. ``language`` is that of the names shown.
        ``keep_column`` copies columns of the input.
        """
        request = Request(k, threshold, long, back_off, language)
        return self._version().predictor(request).table(source, **reading)

    def predict_batches(
        self,
        source: object,
        k: int = 5,
        *,
        threshold: float | None = None,
        long: bool = False,
        back_off: float | None = None,
        language: str | None = None,
        **reading: Unpack[Reading],
    ) -> Iterator[pa.RecordBatch]:
        """As ``predict``, in batches and in flat memory. There is always at least one."""
        request = Request(k, threshold, long, back_off, language)
        return self._version().predictor(request).batches(source, **reading)

    def explain(
        self,
        text: object,
        label: str | Sequence[str] | None = None,
        k: int = 3,
        *,
        figures: bool = False,
        **reading: Unpack[Reading],
    ) -> Explanation:
        """Why the best k classes won or, given labels or names, how those fared beside the best.

        ``text`` is a string, or an input of one row, which may have fields or a vector.
        The result holds the method's figures, and shows them if ``figures`` is true.
        """
        found = explain.explain(self.classifier, text, label, k, quote=True, **reading)
        found.figures = figures
        return found

    def register(
        self,
        connection: duckdb.DuckDBPyConnection,
        name: str = "classify",
        k: int = 5,
        threshold: float | None = None,
    ) -> None:
        """Add ``classify(text)`` to a DuckDB connection. It gives ``predict``'s row as a struct."""
        udf.register(connection, name, self._version().predictor(Request(k, threshold)))

    def learn(
        self,
        source: object = None,
        *,
        hierarchy: object = None,
        names: object = None,
        refresh: bool = False,
        replace: bool = False,
        **reading: Unpack[Reading],
    ) -> Summary:
        """Add documents, or correct those whose ids are known.

        ``replace`` lets a known id take another text. ``refresh`` fits afresh.
        """
        done = change.learn(
            *self._changing(), source, hierarchy, names, refresh, replace, **reading
        )
        return self._changed(done)

    def undo(self, ids: str | int | Iterable[object] | None = None) -> Summary:
        """Take back the last correction, or the last of each of these documents."""
        return self._changed(change.undo(*self._changing(), ids))

    def relabel(self, mapping: object, *, encoding: str | None = None) -> Summary:
        """Rename, merge and retire classes, by a file or by ``{old: new}``; None retires."""
        return self._changed(change.relabel(*self._changing(), mapping, encoding))

    def forget(self, ids: str | int | Iterable[object]) -> Summary:
        """Remove documents, and every trace of them, from the file."""
        return self._changed(change.forget(*self._changing(), ids))

    def upgrade(self) -> Summary:
        """Rewrite the file in the current format, unless it has that already."""
        return self._changed(upgrade.upgrade(*self._changing()))

    def export(self, path: PathLike, *, parquet: bool = False, overwrite: bool = False) -> Summary:
        """Write a smaller model for prediction only, or the public tables to a folder.

            A full model at ``path`` is replaced only with ``overwrite``.
        The method is ``ranked`` by default, and ``hin`` with a knowledge base, ``kb``.
        """
        if parquet:
            return tables.write(self._version().store, opening.locate(path), overwrite)
        return export.model(self.classifier, opening.locate(path), overwrite)

    def evaluate(
        self,
        source: object = None,
        k: int = 5,
        *,
        per_class: bool = False,
        against: Model | PathLike | None = None,
        by: str | None = None,
        predictions: object = None,
        hierarchy: object = None,
        propensity: tuple[float, float] | None = None,
        **reading: Unpack[Reading],
    ) -> Summary | pa.Table:
        """The measures on labelled documents or, with none, on the training set held out.

        ``per_class`` gives a table of classes instead, and ``by`` one of the segments that a
        column's values make. ``against`` compares another model on the same documents.
        ``predictions`` is another tool's output, to be measured in place of the model's.
        ``hierarchy`` replaces the model's for the measures, and ``propensity`` is the pair (A, B)
        of PSP@k.
        """
        other = self._other(against)
        question = assess.Question(
            source, reading, k, predictions, hierarchy, other, by, propensity
        )
        return assess.evaluate(self.classifier, question, per_class)

    def audit(self, *, confusions: bool = False) -> pa.Table:
        """Training labels that are probably wrong or missing, or the classes most confused."""
        return assess.audit(self.classifier, confusions=confusions)

    def report(
        self,
        source: object = None,
        path: PathLike | None = None,
        *,
        label: str | Sequence[str] | None = None,
        against: Model | PathLike | None = None,
        by: str | None = None,
        predictions: object = None,
        hierarchy: object = None,
        **reading: Unpack[Reading],
    ) -> Report:
        """One self-contained page, written to ``path`` if given. ``.charts`` are its figures.

        ``label`` chooses the classes whose score distributions are drawn. The other keywords are
        as for ``evaluate``.
        """
        other = self._other(against)
        question = assess.Question(source, reading, 5, predictions, hierarchy, other, by)
        return report.report(self.classifier, question, path, label)

    def _other(self, model: Model | PathLike | None) -> Classifier | None:
        if isinstance(model, str | os.PathLike):
            model = Model(opening.locate(model), self.budget)
        return None if model is None else model.classifier

    def pick(
        self,
        source: object = None,
        n: int = 100,
        k: int = 5,
        *,
        language: str | None = None,
        seed: int = 0,
        **reading: Unpack[Reading],
    ) -> pa.Table:
        """The n documents most worth labelling next, as a review sheet of k suggestions each.

        With no ``source``, they are among the model's own unlabelled rows.
        """
        return pick.pick(self.classifier, source, n, k, language=language, seed=seed, **reading)

    def review(
        self,
        source: object = None,
        *,
        order: Literal["pick", "file"] = "pick",
        host: str = "127.0.0.1",
        port: int = 5050,
        allow_origin: Names = None,
        **reading: Unpack[Reading],
    ) -> None:
        """Serve the app for labelling and correcting, until SIGTERM or Ctrl-C."""
        path, budget = self._changing()
        origins = listed(allow_origin)
        review_app.review(
            path, budget, source, order=order, host=host, port=port, origins=origins, **reading
        )

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 5000,
        learn: bool = False,
        allow_origin: Names = None,
    ) -> None:
        """Answer Annif's REST API until SIGTERM or Ctrl-C. ``learn`` allows corrections."""
        path, budget = self._changing()
        origins = listed(allow_origin)
        running.serve([path], budget, host=host, port=port, learn=learn, origins=origins)

    def info(self) -> Summary:
        """The method, the size of the corpus, the settings, and how much is stale."""
        return queries.info(self._version().store, self.path)

    def sql(self, query: str, /, **arguments: object) -> pa.Table:
        """The result of one read-only query. A keyword is a ``$parameter``, or a table to join."""
        return pa.Table.from_batches(self.sql_batches(query, **arguments))

    def sql_batches(self, query: str, /, **arguments: object) -> Iterator[pa.RecordBatch]:
        """As ``sql``, in batches. There is always at least one."""
        version = self._version()
        return queries.batches(
            version.store, query, arguments, lambda: version.predictor(Request())
        )

    def close(self) -> None:
        """Let go of the file and of the memory."""
        version, self._opened, self._closed = self._opened, None, True
        if version is not None:
            version.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Model], tuple[Path, Budget]]:
        """A pickle holds the path alone, so that other processes can open the same file."""
        return Model, (self.path, self.budget)

    def __repr__(self) -> str:
        return f"echosql.load({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return self.info()._repr_html_()

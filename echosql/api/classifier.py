"""One version of a model, with its corpus and its method."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from echosql import methods
from echosql.corpus import Corpus
from echosql.errors import ModelError, SettingError
from echosql.methods.protocol import Method
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.settings import resolve
from echosql.store.steps import Store
from echosql.types import Documents, DocumentStream, Ranking


def make_method(name: str, corpus: Corpus, values: Mapping[str, Any]) -> Method:
    """A method with these settings, neither fitted nor loaded."""
    kind = methods.find(name)
    return kind(corpus, resolve(kind.settings_type, values, name))


def record_settings(method: Method, given: Mapping[str, Any], before: Mapping[str, Any]) -> None:
    """Store the settings after a fit. A value that was not given, and has changed, was tuned."""
    values = asdict(method.settings)
    sources = [
        "given" if name in given else "default" if value == before[name] else "tuned"
        for name, value in values.items()
    ]
    spelled = [None if value is None else str(value) for value in values.values()]
    method.store.execute(
        "INSERT INTO stored_settings SELECT unnest($names), unnest($values), unnest($sources)",
        names=list(values),
        values=spelled,
        sources=sources,
    )


class Classifier:
    """Reads what it needs on first use. The file may be replaced meanwhile: it keeps the old."""

    def __init__(self, store: Store, path: Path, budget: Budget) -> None:
        self.store, self.path, self.budget = store, path, budget
        self.runner = budget.runner
        self.corpus = Corpus(store)
        self.name = store.fact("method") or ""
        if self.name not in methods.METHODS or methods.family(self.name) != store.fact("family"):
            raise ModelError(f"{path} uses a method that this echosql lacks. Upgrade echosql.")
        self._loaded: Method | None = None
        self._loading: dict[int, threading.Lock] = {}

    def settings(self, *sources: str) -> dict[str, str | None]:
        """The stored settings: all, or those from some sources."""
        rows = self.store.select("FROM stored_settings").to_pylist()
        return {
            row["name"]: row["value"] for row in rows if row["source"] in sources or not sources
        }

    def unloaded(self, corpus: Corpus | None = None) -> Method:
        """The method with its stored settings, on this corpus or on that of a copy."""
        try:
            return make_method(self.name, corpus or self.corpus, self.settings())
        except SettingError as error:
            raise ModelError(f"{self.path} cannot be used. {error} Train it again.") from error

    @property
    def method(self) -> Method:
        """The method, ready to score."""
        if self._loaded is None:
            # A lock for each process, since a fork may copy one that is held.
            with self._loading.setdefault(os.getpid(), threading.Lock()):
                self._loaded = self._loaded or self._load()
        return self._loaded

    def _load(self) -> Method:
        method, corpus = self.unloaded(), self.corpus
        self.budget.require(self.loaded_memory, "This model")
        method.load(self.runner)
        for part in ("tokeniser", "vocabulary", "has_text", "shown_names"):
            getattr(corpus, part)
        return method

    @cached_property
    def loaded_memory(self) -> int:
        """Bytes that the method takes when loaded. Without a limit, they are not counted."""
        return 0 if self.budget.memory is None else self.unloaded().loaded_memory()

    def require_memory(self, job: str, beside: int) -> None:
        """Refuse a job that needs the memory of fitting, and so many bytes more."""
        if self.budget.memory is not None:
            self.budget.require(self.unloaded().memory(self.corpus.size) + beside, job)

    @cached_property
    def names(self) -> dict[str, str]:
        """The name shown for each label that has one."""
        labels, names = (arrays.whole(column).to_pylist() for column in self.corpus.names.columns)
        return dict(zip(labels[::-1], names[::-1], strict=True))

    @cached_property
    def n_labelled(self) -> int:
        return self.store.count("labelled_documents")

    @cached_property
    def is_exported(self) -> bool:
        return self.store.fact("exported") is not None

    def need_documents(self, command: str) -> None:
        """Refuse to work on the documents of a model that has none."""
        if self.is_exported:
            raise ModelError(
                f"{self.path} was exported for prediction only, and '{command}' needs its "
                "training documents. Use the model that it was exported from."
            )

    def score(self, batch: Documents, k: int) -> Ranking:
        """The ranking of some documents, on the calling thread."""
        method = self.method
        return method.score(self.corpus.block(batch, method.annotate), k)

    def map[R](
        self, function: Callable[[Documents], R], stream: DocumentStream, size: int = 512
    ) -> Iterator[R]:
        """A function of each few documents, on all threads and in order, with a progress bar."""
        parts = (batch[at : at + size] for batch in stream for at in range(0, len(batch), size))
        with progress("Classifying", stream.total) as advance:
            for n, result in self.runner.map(lambda part: (len(part), function(part)), parts):
                advance(n)
                yield result

    def rank(self, stream: DocumentStream, k: int) -> Iterator[tuple[Documents, Ranking]]:
        """Each few documents with their ranking."""
        return self.map(lambda batch: (batch, self.score(batch, k)), stream)

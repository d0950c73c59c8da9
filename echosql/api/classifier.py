"""One version of a model, with its corpus and its method."""

import os
import threading
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql import methods
from echosql.api import inputs, rankings
from echosql.api.keywords import Reading
from echosql.corpus import Corpus
from echosql.corrections.overlay import Overlay
from echosql.errors import LimitError, ModelError, SettingError
from echosql.formats.options import Purpose, listed
from echosql.methods.protocol import Method
from echosql.notices import progress, warn
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.settings import resolve
from echosql.store.steps import Store
from echosql.types import NO_CLASS, Block, Documents, DocumentStream, Ranking

MOST_RANKED = 1000
"""The greatest k."""
TEXTS_AT_ONCE = 20_000


def make_method(name: str, corpus: Corpus, values: Mapping[str, object]) -> Method:
    """A method with these settings, neither fitted nor loaded."""
    kind = methods.find(name)
    return kind(corpus, resolve(kind.settings_type, values, name))


def record_settings(
    method: Method, given: Mapping[str, object], before: Mapping[str, object]
) -> None:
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
        self._no_class: tuple[pa.Array | None, int] = None, -1
        self._noticed: dict[str, object] = {}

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
        # These are read now, so that scoring runs no query.
        _ = corpus.tokeniser, corpus.vocabulary, corpus.has_text, corpus.reading, corpus.shown_names
        _ = self.n_labelled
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
        """The name shown for each label that has one, whether or not it is a class."""
        labels = pc.unique(self.corpus.names["label"])
        pairs = zip(labels.to_pylist(), self.corpus.names_of(labels).to_pylist(), strict=True)
        return {label: name for label, name in pairs if name}

    @cached_property
    def n_labelled(self) -> int:
        """The labelled documents that the model was trained on."""
        return self.store.count("labelled_documents")

    @cached_property
    def is_exported(self) -> bool:
        """Whether the model was exported for prediction, and so has no documents."""
        return self.store.fact("exported") is not None

    def need_documents(self, command: str) -> None:
        """Refuse to work on the documents of a model that has none."""
        if self.is_exported:
            raise ModelError(
                f"{self.path} was exported for prediction only, and '{command}' needs its "
                "training documents. Use the model that it was exported from."
            )

    @cached_property
    def overlay(self) -> Overlay:
        """The corrections that count at once. The papers' methods stay as they are defined."""
        return Overlay.of(self.corpus) if self.name == methods.DEFAULT else Overlay(self.corpus)

    @property
    def labels(self) -> pa.Array:
        """The label of each class that a ranking may hold."""
        return self.overlay.labels

    @property
    def no_class(self) -> int:
        """The number of the class that stands for none, or -1."""
        labels, number = self._no_class
        if labels is not self.labels:  # A server's copy takes new overlays.
            none = arrays.strings([NO_CLASS]).cast(self.labels.type)[0]
            _, number = self._no_class = self.labels, pc.index(self.labels, none).as_py()
        return number

    @cached_property
    def fields(self) -> list[str]:
        """The names of the fields that the model takes as evidence."""
        return listed(self.corpus.reading.get("field_column"))

    @cached_property
    def novelty(self) -> float:
        """The share of a new document's terms that training is expected to lack (Good-Turing)."""
        frequencies = self.corpus.term_documents
        return float(np.count_nonzero(frequencies == 1) / max(frequencies.sum(), 1))

    def excerpts(self, ids: arrays.Column, most: int, *, as_terms: bool = False) -> pa.Array:
        """The first so many characters of some stored documents' text, or else of their terms."""
        corpus, parts = self.corpus, [arrays.strings([])]
        rows = arrays.flat(pc.index_in(ids, corpus.ids), np.int64)
        for start in range(0, len(rows), TEXTS_AT_ONCE):
            some = rows[start : start + TEXTS_AT_ONCE]
            texts = pa.nulls(len(some), pa.large_string()) if as_terms else corpus.texts(some)
            if texts.null_count:
                block = corpus.take(some)
                terms = corpus.terms.take(arrays.arrow(block.terms)).cast(texts.type)
                words = arrays.arrow_lists(block.offsets, terms)
                texts = pc.coalesce(texts, pc.binary_join(words, arrays.strings([" "])[0]))
            parts.append(pc.utf8_slice_codeunits(texts, 0, most))
        return pa.concat_arrays(parts)

    def width(self, k: object) -> int:
        """How many classes to rank, for the k that a user gave."""
        width = max(min(inputs.check_k(k), len(self.labels)), 1)
        if width > MOST_RANKED:
            raise LimitError(
                f"A ranking holds at most {MOST_RANKED:,} classes, and k is {k}. "
                "Give a smaller k, or a threshold."
            )
        return width

    def read(self, source: object, purpose: Purpose, reading: Reading) -> DocumentStream:
        """Documents in the columns that the model was trained on, unless others are named."""
        return inputs.documents(source, purpose, remembered=self.corpus.reading, **reading)

    def block(self, batch: Documents) -> Block:
        """New documents in the model's terms."""
        self._notice_missing(batch.schema.names if len(batch) else None)
        return self.corpus.block(batch)

    def block_of(self, text: bytes) -> Block:
        """As ``block``, for one text in UTF-8, at the least cost."""
        self._notice_missing(())
        return self.corpus.block_of(text)

    @cached_property
    def _besides_text(self) -> dict[str, list[str]]:
        """The batches' columns that the model takes as evidence, with the input's behind each."""
        columns = {
            "fields": self.fields,
            "vector": listed(self.corpus.reading.get("vector_column")),
        }
        return {column: names for column, names in columns.items() if names}

    def _notice_missing(self, columns: Container[str] | None) -> None:
        """Say once, of all threads, that documents come without their fields or vectors."""
        if columns is None or not self._besides_text or self._noticed:
            return
        missing = [
            n for it, names in self._besides_text.items() if it not in columns for n in names
        ]
        if missing and self._noticed.setdefault("missing", missing) is missing:
            warn(
                f"The model also reads {', '.join(map(repr, missing))}, which these documents "
                "lack. They count as missing, which may cost accuracy."
            )

    def score(self, block: Block, k: int) -> Ranking:
        """The best k classes of new documents, with "no class" ranked like any other."""
        return self.overlay.apply(block, self.method.score(block, k))

    def rank(
        self, block: Block, k: int, threshold: float | None = None, floor: float | None = None
    ) -> Ranking:
        """What users are told: at least the best k classes, and none that stands for no class.

        With a ``threshold``, every class that reaches it is decided on, in place of the method's
        choice. Every class that reaches the ``floor``, by default that threshold, is ranked.
        """
        no_class, floor = self.no_class, threshold if floor is None else floor
        k += no_class >= 0
        if floor is None:
            ranking = self.score(block, k)
        else:
            ranking = rankings.down_to(self.score, block, k, floor, len(self.labels))
        if threshold is not None:
            ranking = rankings.deciding_from(ranking, threshold)
        return ranking if no_class < 0 else rankings.without(ranking, no_class)

    def map[R](
        self, function: Callable[[Documents], R], stream: DocumentStream, size: int = 512
    ) -> Iterator[R]:
        """A function of each few documents, on all threads and in order, with a progress bar."""
        parts = (batch[at : at + size] for batch in stream for at in range(0, len(batch), size))
        with progress("Classifying", stream.total) as advance:
            for n, result in self.runner.map(lambda part: (len(part), function(part)), parts):
                advance(n)
                yield result

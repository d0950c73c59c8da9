"""One state of a served model: the file as it was loaded, and the corrections made since."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, Self, TypedDict, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from simplemma.strategies.dictionaries import dictionary_factory

from echosql import methods
from echosql.api import upgrade
from echosql.api.classifier import MOST_RANKED, Classifier
from echosql.api.explain import Explanation, explain
from echosql.corrections.journal import Correction, Journal
from echosql.corrections.overlay import beliefs
from echosql.corrections.vectors import text_digest
from echosql.errors import InputError, ModelError
from echosql.formats.documents import clean_label, text_batch
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.taxonomy.editing import successors
from echosql.taxonomy.names import primary
from echosql.types import NO_CLASS, VECTOR, Block, Documents

UNKNOWN_LANGUAGE = "und"
SHORT_TEXT = 20_000
WARM_UP = "warm up zqxjkvw"
"""Only a word that the model lacks is looked up in the dictionary."""
LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Document:
    """A text to classify or, with ``labels``, to correct."""

    text: str | None
    """A correction of a known ``id`` needs none."""
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each field's values. Those that the model was not trained on are ignored."""
    id: str | None = None
    labels: Sequence[str] = ()
    """With none, a correction says that the text belongs to no class."""
    random: bool | None = None
    """As in ``Correction``."""
    vector: Sequence[float] | None = None
    """The embedding, for a model that was trained with ``--vector-column``."""


class Suggestion(TypedDict):
    """One class for a document, in Annif's terms: ``uri`` is the label, and ``label`` its name."""

    uri: str
    label: str
    notation: str | None
    score: float


class Prediction(NamedTuple):
    """The labels that the model decides on, and its best classes."""

    predicted: list[str]
    results: list[Suggestion]


class Version:
    """Never changed once made, so that a request sees one state from its start to its end."""

    def __init__(self, path: Path, budget: Budget) -> None:
        """Load a model, and all that ``predict`` needs, so that it never reads the file again."""
        store = upgrade.reading(path, budget)
        self.classifier = Classifier(store, path, budget)
        self.journal = Journal(path, store.fact("model_id"))
        self.pending: Sequence[Correction] = ()
        """The journal's corrections, which the file lacks."""
        corpus = self.classifier.corpus
        if not corpus.has_text:
            raise ModelError(f"{path} was trained on numbered features, and a server takes text.")
        self.modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        tag = corpus.language or (corpus.languages and corpus.taxonomy.names[0].language)
        self.language = primary(tag or UNKNOWN_LANGUAGE)
        """That of the names shown by default."""
        self.languages = sorted({self.language, *corpus.languages})
        self._labels: list[str] = corpus.labels.to_pylist()
        labels, notations = (column.to_pylist()[::-1] for column in corpus.notations.columns)
        self._notations = list(map(dict(zip(labels, notations, strict=True)).get, self._labels))
        self._retired = successors(corpus.retired)
        self._names: dict[str, list[str | None]] = {self.language: corpus.shown_names.to_pylist()}
        self._derived: dict[object, object] = {}
        self._vector_length = int(str(corpus.reading.get("vector_length", 0)))
        self._warm_up()

    def _warm_up(self) -> None:
        """Load the kernels and any dictionary of lemmas now, and not in the first request."""
        fields = dict.fromkeys(self.classifier.fields, ("0",))
        examples = [Document(WARM_UP, fields, vector=[1] * self._vector_length or None)] * 2
        self.extended(self.corrections(examples[:1])).predict(examples, 1)

    def derived[T](self, make: Callable[[Version], T]) -> T:
        """What ``make`` gives for this file, made once. It must not depend on ``pending``."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(T, self._derived[make])

    def extended(self, corrections: Sequence[Correction]) -> Self:
        """With later corrections too. The papers' methods heed them only once they are refitted."""
        version = copy.copy(self)
        version.pending = [*self.pending, *corrections]
        if self.classifier.name == methods.DEFAULT:
            version.classifier = copy.copy(self.classifier)
            version.classifier.overlay = self.classifier.overlay.extended(corrections)
            added = version.classifier.labels[len(self._labels) :].to_pylist()
            version._labels = self._labels + added if added else self._labels
        return version

    @property
    def size(self) -> int:
        """The number of classes."""
        return len(self._labels) - (self.classifier.no_class >= 0)

    def _language(self, asked: str | None) -> str:
        """The vocabulary's language that a request means. ``en`` covers ``en-GB``."""
        if not asked:
            return self.language
        if (code := primary(asked)) in self.languages:
            return code
        if self.language == UNKNOWN_LANGUAGE and code in dictionary_factory.SUPPORTED_LANGUAGES:
            return self.language  # Names that state no language may be in any.
        raise InputError(f'language "{asked[:50]}" not supported by vocabulary')

    def _names_in(self, language: str) -> list[str | None]:
        if language not in self._names:
            self._names[language] = self.classifier.corpus.shown_names_in(language).to_pylist()
        return self._names[language]

    def is_quick(self, documents: Sequence[Document], language: str | None) -> bool:
        """Whether ``predict`` would take about as little time as handing it to a thread."""
        short = len(documents) == 1 and len(documents[0].text or "") <= SHORT_TEXT
        return short and self._language(language) in self._names

    def batch(self, documents: Sequence[Document]) -> Documents:
        """Documents as the rest of the package takes them."""
        names = self.classifier.fields
        fields = [
            {it: list(one.fields[it]) for it in names if it in one.fields} for one in documents
        ]
        batch = text_batch([document.text for document in documents], fields)
        vectors = [document.vector for document in documents]
        if not self._vector_length or all(vector is None for vector in vectors):
            return batch
        for row, vector in enumerate(vectors, 1):
            if vector is not None and (
                len(vector) != self._vector_length or not (np.abs(vector) < LARGEST).all()
            ):
                raise InputError(
                    f"The vector of document {row} must be {self._vector_length} finite numbers."
                )
        return batch.append_column("vector", pa.array(vectors, VECTOR))

    def _block(self, documents: Sequence[Document]) -> Block:
        if len(documents) == 1 and not (self.classifier.fields or self._vector_length):
            text = documents[0].text or ""
            if len(text) <= SHORT_TEXT:
                return self.classifier.block_of(text.encode())
        return self.classifier.block(self.batch(documents))

    def predict(
        self, documents: Sequence[Document], k: int, language: str | None = None
    ) -> list[Prediction]:
        """What ``Model.predict`` gives. A k past its limit counts as that limit."""
        names = self._names_in(self._language(language))
        labels, notations = self._labels, self._notations
        if not documents:
            return []
        k, named = min(k, MOST_RANKED), len(names)
        ranking = self.classifier.rank(self._block(documents), self.classifier.width(max(k, 1)))
        width = max(k, int(ranking.decided.max()))
        rows = ranking.classes[:, :width].tolist(), ranking.scores[:, :k].tolist()
        return [
            Prediction(
                [labels[number] for number in classes[:decided]],
                [
                    {
                        "uri": (label := labels[number]),
                        "label": (number < named and names[number]) or label,
                        "notation": notations[number] if number < named else None,
                        "score": score,
                    }
                    for number, score in zip(classes, scores, strict=False)
                    if number >= 0
                ],
            )
            for classes, scores, decided in zip(*rows, ranking.decided.tolist(), strict=True)
        ]

    def explain(self, document: Document, labels: Sequence[str], k: int) -> Explanation:
        """What ``Model.explain`` gives, which quotes training documents."""
        return explain(self.classifier, self.batch([document]), labels or None, k, quote=True)

    def corrections(self, documents: Sequence[Document]) -> list[Correction]:
        """The journal's entries for some labelled documents, with what the model makes of each.

        Whatever would keep one from being folded in is refused here, before it is acknowledged.
        """
        texts, given = self._texts(documents), [self._cleaned(one.labels) for one in documents]
        whole = [replace(one, text=text) for text, one in zip(texts, documents, strict=True)]
        block, labels = self._block(whole), self.classifier.labels
        believed = beliefs(self.classifier.score(block, 10), labels, given)
        fields, vectors = (
            [None] * len(block) if column is None else column.to_pylist()
            for column in (block.fields, block.vectors)
        )
        tick, now = timedelta(microseconds=1), datetime.now(UTC).replace(tzinfo=None)
        first = max(now, self.pending[-1].time + tick) if self.pending else now
        return [
            Correction(
                first + n * tick,
                one.text,
                given[n],
                *belief,
                id=one.id,
                fields=_by_name(fields[n] or ()),
                random=one.random,
                vector=vectors[n],
            )
            for n, (one, belief) in enumerate(zip(whole, believed, strict=True))
        ]

    def _cleaned(self, labels: Sequence[str]) -> list[str]:
        """As ``learn`` would read them, with retired classes replaced."""
        cleaned = [clean_label(label) for label in labels]
        if not all(cleaned):
            raise InputError("A label is blank. To say that no class fits, give no labels.")
        living = [self._retired.get(label, label) for label in cleaned if label != NO_CLASS]
        if living and not any(living):
            raise InputError(f"The class {cleaned[0]!r} is retired. Give another label.")
        return list(dict.fromkeys(filter(None, living))) or [NO_CLASS]

    def _texts(self, documents: Sequence[Document]) -> list[str | None]:
        """Each one's text, which for a known id must be the one that the model holds."""
        held = self._held([one.id for one in documents if one.id is not None])
        texts = []
        for one in documents:
            given = one.text if one.text and not one.text.isspace() else None
            if given is None and one.id not in held:
                raise InputError("A correction needs a text, or the id of a known document.")
            text = given if one.id is None else held.setdefault(one.id, given)
            if given and text and text_digest(given) != text_digest(text):
                raise InputError(
                    f"The model holds another text under the id {one.id!r}. Give no id, or "
                    "replace the document with 'echosql learn --replace'."
                )
            texts.append(text or given)
        return texts

    def _held(self, ids: Sequence[str]) -> dict[str, str | None]:
        """The texts of those of the ids that are known."""
        if not ids:
            return {}
        corpus, wanted = self.classifier.corpus, set(ids)
        found = pc.is_in(corpus.ids, arrays.strings(ids).cast(corpus.ids.type))
        rows = arrays.flat(pc.indices_nonzero(found), np.int64)
        texts = corpus.texts(rows).to_pylist() if len(rows) else []
        stored = dict(zip(corpus.ids.filter(found).to_pylist(), texts, strict=True))
        return {one.id: one.text for one in self.pending if one.id in wanted} | stored


def _by_name(entries: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for entry in entries:
        fields.setdefault(entry["name"], []).append(entry["value"])
    return fields

"""What flows between the layers: documents in, blocks through, rankings out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

type Array = NDArray[Any]

type Labelled = tuple[Array, ...]
"""Each document's classes, as offsets and numbers."""

type Documents = pa.RecordBatch
"""A batch of documents, in which every format ends. Its columns:

``id``       the user's id in the input's own type; null where the user gave none
``labels``   list<string>: trimmed, composed (NFC), without repeats; empty, never null
``text``     large_string, exactly as read; null where the row has none
``indices``  large_list<int64> and ``values`` large_list<float32>, in place of ``text``, for
             numbered features: indices distinct in a row, values finite and positive

A batch of corrections has neither text nor features. These columns are optional:

``weight``    float32, finite and positive: how much the document counts; null means 1
``fields``    ``FIELDS``: an entry for each value of each field, numbers and ISO dates as text
``vector``    ``VECTOR``: the document's embedding; null where it is missing
``reviewed``  bool: a marked row of a review sheet, which changes a known id's labels only

Columns to keep follow, as ``keep:NAME``.
"""

FIELDS = pa.large_list(pa.struct([("name", pa.large_string()), ("value", pa.large_string())]))
VECTOR = pa.large_list(pa.float32())

NO_CLASS = "(none)"
"""The reserved label of documents that belong to no class. It is trained like any other."""

type NameKind = Literal["preferred", "alternative", "hidden"]


class Name(NamedTuple):
    """One name of a class. Hidden names, such as misspellings, are matched but never shown."""

    label: str
    name: str
    language: str = ""
    """A tag such as ``en-GB``; empty where the file gives none."""
    kind: NameKind = "preferred"


class Description(NamedTuple):
    """A definition or scope note of a class."""

    label: str
    description: str
    language: str = ""


@dataclass(frozen=True)
class Taxonomy:
    """What is known of the classes apart from their documents."""

    edges: Sequence[tuple[str, str]] = ()
    """(parent, child)"""
    names: Sequence[Name] = ()
    """In every language. In each, a label's first preferred name is the one shown."""
    retired: Sequence[tuple[str, str | None]] = ()
    """(label, the label that replaces it, if any)"""
    implied: frozenset[str] = frozenset()
    """The children whose edges came from documents, by their folders or path labels."""
    descriptions: Sequence[Description] = ()
    notations: Sequence[tuple[str, str]] = ()
    """(label, notation), such as a class number."""
    related: Sequence[tuple[str, str]] = ()
    """(label, other): a thesaurus's links across the hierarchy, in either direction."""


@dataclass
class DocumentStream:
    """Batches of documents, to be read once."""

    batches: Iterator[Documents]
    total: int | None = None
    """The number of documents, where it is known in advance."""
    paths: Sequence[Path] = ()
    """The files read, which no output may overwrite."""
    edges: list[tuple[str, str]] = field(default_factory=list)
    """The hierarchy that folders or path labels imply; whole once the batches are read."""
    reading: dict[str, str | list[str]] = field(default_factory=dict)
    """What a model trained on this stream remembers: the reading options that give columns their
    roles, and the separators. Whole once the batches are read."""

    def __iter__(self) -> Iterator[Documents]:
        return self.batches


@dataclass(frozen=True)
class Block:
    """Documents as flat arrays, in Arrow's list layout.

    A document's terms are distinct and stand in order of first appearance.
    """

    offsets: Array
    """int64: document i has ``terms[offsets[i]:offsets[i + 1]]``."""
    terms: Array
    """int32. With n terms in the model, n + j stands for ``unknown[j]``."""
    counts: Array
    """float32"""
    lengths: Array
    """float64: all of a document's tokens, known to the model or not."""
    heads: Array
    """int32: how many of the terms are in the first line; 0 if there is no second line."""
    class_offsets: Array
    """int64: document i has ``classes[class_offsets[i]:class_offsets[i + 1]]``."""
    classes: Array
    """int32, ascending in each document."""
    unknown: tuple[Array, Array] = (np.zeros(1, np.int64), np.zeros(0, np.uint8))
    """The words that the model lacks: offsets and UTF-8 bytes."""
    texts: pa.Array | None = None
    """large_string, exactly as read; null where not known. None for stored documents."""
    fields: pa.Array | None = None
    """``FIELDS``. None for stored documents, and where the input has none."""
    vectors: pa.Array | None = None
    """``VECTOR``, null where missing. None for stored documents, and where the input has none."""
    weights: Array | None = None
    """float32: how much each document counts. None where all count once."""
    tokens: tuple[Array, Array] | None = None
    """Every token in order, as int64 offsets and int32 numbers like those of ``terms``. None for
    stored documents and for numbered features."""

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def labelled(self) -> Labelled:
        return self.class_offsets, self.classes

    @property
    def n_links(self) -> int:
        """Terms times classes, summed over the documents."""
        return int(np.diff(self.offsets) @ np.diff(self.class_offsets))


@dataclass(frozen=True)
class Ranking:
    """Each document's classes, best first."""

    classes: Array
    """int32 (documents, width), padded with -1."""
    scores: Array
    """float64 (documents, width), padded with 0."""
    decided: Array
    """int32: how many of the leading classes make up the predicted set."""

    @staticmethod
    def join(parts: Sequence[Ranking]) -> Ranking:
        """Rankings end to end, padded to the width of the widest."""
        width = max(part.classes.shape[1] for part in parts)

        def padded(values: Array, filler: int) -> Array:
            lacking = width - values.shape[1]
            return (
                np.pad(values, ((0, 0), (0, lacking)), constant_values=filler)
                if lacking
                else values
            )

        return Ranking(
            np.concatenate([padded(part.classes, -1) for part in parts]),
            np.concatenate([padded(part.scores, 0) for part in parts]),
            np.concatenate([part.decided for part in parts]),
        )


@dataclass(frozen=True)
class Evidence:
    """Why one class got its score for one document. Every value is plain JSON."""

    class_id: int
    score: float
    rank: int | None
    """From 1; None where the class was not among those ranked."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Single figures, by name."""
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Lists of like rows, by name, most telling row first."""
    highlights: dict[str, float] = field(default_factory=dict)
    """Each of the document's terms that spoke for the class, with its share, from 0 to 1."""
    reasons: list[str] = field(default_factory=list)
    """A plain sentence for each source of evidence that mattered."""


@dataclass(frozen=True)
class Change:
    """What ``learn`` did to the stored documents."""

    removed: Block
    """The earlier versions of the documents that were replaced."""
    added: Block
    """The new documents, and the new versions of those replaced."""
    document_ids: Array
    """int32: the numbers of ``added``."""

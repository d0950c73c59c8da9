"""Why a document got its classes: the method's evidence, by labels and by places in the text."""

import difflib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.api import inputs
from echosql.api.classifier import Classifier
from echosql.api.keywords import Reading
from echosql.corpus import Corpus, blocks
from echosql.corpus.labelling import examples
from echosql.corpus.tokens import Tokeniser
from echosql.display import explanation as display
from echosql.display.explanation import Span
from echosql.errors import InputError
from echosql.formats.cells import compose, spelled
from echosql.formats.documents import text_batch
from echosql.runtime import arrays
from echosql.types import Documents, DocumentStream, Evidence

MOST_UNKNOWN = 50
CORRECTED_WIDTH = 64
"""The classes ranked where a correction has changed the method's ranking."""
EXCERPT = 300
"""The characters shown of each similar training document."""


class Explanation(dict[str, Any]):
    """Plain JSON values. It prints as text, and in a notebook shows the document highlighted."""

    figures = False
    """Whether the method's figures are shown beside the sentences."""

    def __str__(self) -> str:
        return display.as_text(self, self.figures)

    def _repr_html_(self) -> str:
        return display.as_html(self, self.figures)


def explain(
    classifier: Classifier,
    document: object,
    labels: object,
    k: int,
    *,
    quote: bool = False,
    **reading: Unpack[Reading],
) -> Explanation:
    """The evidence for the best k classes or, given ``labels``, for those and the best.

    With ``quote``, the similar training documents come with their text and labels.
    """
    corpus, method, names = classifier.corpus, classifier.method, classifier.corpus.shown_names
    k, batch = classifier.width(k), _one(classifier, document, reading)
    asked = _numbers(classifier, labels)
    block = classifier.block(batch)
    correction = classifier.overlay.reason(block, method.score(block, k))
    ranking = classifier.rank(block, max(k, CORRECTED_WIDTH) if correction else k)
    ranked = [number for number in ranking.classes[0].tolist() if number >= 0]
    predicted = ranked[: ranking.decided[0]]
    chosen = list(dict.fromkeys([*ranked[: 1 if asked else k], *asked]))
    text = corpus.tokeniser.compose(batch["text"][0].as_py() or "") if corpus.has_text else None
    tokens = _tokens(corpus.tokeniser, text or "")
    # A class that only a correction has is not the method's.
    known = [
        number for number in (*chosen, classifier.no_class) if 0 <= number < len(corpus.labels)
    ]
    explained = method.explain(block, list(dict.fromkeys(known))) if chosen and known else []
    found = {evidence.class_id: evidence for evidence in explained}
    # Users' ranks do not count the class that stands for none.
    passed = found[classifier.no_class].rank if classifier.no_class in found else None

    def entry(number: int) -> dict[str, object]:
        evidence = found.get(number, Evidence(number, 0.0, None))
        label, rank, score = classifier.labels[number].as_py(), evidence.rank, evidence.score
        if number in ranked:
            rank, score = ranked.index(number) + 1, float(ranking.scores[0, ranked.index(number)])
        elif correction:
            rank, score = None, 0.0
        elif rank and passed:
            rank -= rank > passed
        tables = dict(evidence.tables)
        if quote and tables.get("similar_documents"):
            tables["similar_documents"] = _quoted(classifier, tables["similar_documents"])
        return {
            "label": label,
            "name": names[number].as_py() if number < len(names) else classifier.names.get(label),
            "rank": rank,
            "score": score,
            "predicted": number in predicted,
            "reasons": evidence.reasons,
            "facts": evidence.facts,
            "tables": tables,
            "highlights": evidence.highlights,
            "spans": _spans(tokens, evidence.highlights),
        }

    return Explanation(
        text=text,
        method=classifier.name,
        probabilistic=method.probabilistic,
        predicted=[classifier.labels[number].as_py() for number in predicted],
        correction=correction,
        unknown_terms=arrays.arrow_strings(*block.unknown)[:MOST_UNKNOWN].to_pylist(),
        classes=list(map(entry, chosen)),
    )


def _quoted(classifier: Classifier, rows: list[dict[str, object]]) -> list[dict[str, object]]:
    """Rows that name stored documents by ``id``, with each one's ``labels`` and ``text``."""
    corpus = classifier.corpus
    ids = arrays.strings([str(row["id"]) for row in rows]).cast(corpus.ids.type)
    numbers = arrays.flat(pc.index_in(ids, corpus.ids), np.int64)
    offsets, classes = blocks.take_lists(numbers, *corpus.labelled)
    labels = arrays.arrow_lists(offsets, corpus.labels.take(arrays.arrow(classes))).to_pylist()
    texts = classifier.excerpts(ids, EXCERPT).to_pylist()
    return [row | {"labels": labels[at], "text": texts[at]} for at, row in enumerate(rows)]


def _one(classifier: Classifier, document: object, reading: Reading) -> Documents:
    if isinstance(document, pa.RecordBatch) and document.schema.names[:2] == ["id", "labels"]:
        document = DocumentStream(iter([document]))
    if (document is None and not reading.get("query")) or isinstance(document, str):
        return text_batch([document])
    source = (texts, None) if (texts := inputs.texts(document)) else document
    batches = list(islice(filter(len, classifier.read(source, "predict", reading)), 2))
    if sum(map(len, batches)) != 1:
        raise InputError("Explaining takes one document: a string, or an input of one row.")
    return batches[0]


def _numbers(classifier: Classifier, labels: object) -> list[int]:
    """The classes with these labels or, failing that, with these names."""
    if labels is None:
        return []
    several = labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    known = {label: number for number, label in enumerate(classifier.labels.to_pylist())}
    numbers = []
    for label in several:
        label = compose(spelled(label) or "").strip()
        if label not in known:
            label = _named(classifier.corpus, label, known)
        numbers.append(known[label])
    return numbers


def _named(corpus: Corpus, name: str, known: Iterable[str]) -> str:
    found = corpus.find_classes(name)
    if len(found) > 1:
        raise InputError(f"Several classes are named {name!r}: {examples(found)}. Give a label.")
    if not found:
        near = difflib.get_close_matches(name, known)
        hint = f"Did you mean {examples(near)}?" if near else "The view 'classes' lists them."
        raise InputError(f"The model has no class {name!r}. {hint}")
    return found[0]


def _tokens(tokeniser: Tokeniser, text: str) -> list[tuple[int, int, str]]:
    """Each token's span, in characters, and its term."""
    column: pa.Array = arrays.strings([text])
    found, data = tokeniser.tokens(column), arrays.utf8(column)[1]
    characters = arrays.offsets_of(data & 0xC0 != np.uint8(0x80))
    terms = arrays.arrow_strings(*found.spellings).take(arrays.arrow(found.words)).to_pylist()
    starts, ends = characters[found.starts].tolist(), characters[found.ends].tolist()
    return sorted(zip(starts, ends, terms, strict=True))


def _spans(tokens: list[tuple[int, int, str]], shares: Mapping[str, float]) -> list[Span]:
    """Start, end and share. The overlapping tokens of an unspaced script make one span."""
    spans: list[Span] = []
    for start, end, term in tokens:
        if term not in shares:
            continue
        if spans and start < spans[-1][1]:
            spans[-1][1:] = max(end, spans[-1][1]), max(shares[term], spans[-1][2])
        else:
            spans.append([start, end, shares[term]])
    return spans

"""Why a document got its classes: the method's evidence, by labels and by places in the text."""

import difflib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from echosql.api import inputs
from echosql.api.classifier import Classifier
from echosql.corpus import Corpus
from echosql.corpus.labelling import examples
from echosql.corpus.tokens import Tokeniser
from echosql.display import explanation as display
from echosql.errors import InputError
from echosql.formats.cells import compose, spelled
from echosql.formats.source import text_batch
from echosql.runtime import arrays
from echosql.types import Documents

MOST_UNKNOWN = 50


class Explanation(dict[str, Any]):
    """Plain JSON values. It prints as text, and in a notebook shows the document highlighted."""

    def __str__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def explain(classifier: Classifier, document: Any, labels: Any, k: int) -> Explanation:
    corpus, method = classifier.corpus, classifier.method
    k, batch = min(inputs.check_k(k), len(corpus.labels)), _one(document)
    asked = _numbers(corpus, labels)
    block = corpus.block(batch, method.annotate)
    ranking = method.score(block, k)
    ranked = [number for number in ranking.classes[0].tolist() if number >= 0]
    predicted = ranked[: ranking.decided[0]]
    chosen = list(dict.fromkeys([*ranked[: 1 if asked else k], *asked]))
    text = (batch["text"][0].as_py() or "") if corpus.has_text else None
    tokens = _tokens(corpus.tokeniser, text or "")
    return Explanation(
        text=text,
        method=classifier.name,
        probabilistic=method.probabilistic,
        predicted=[corpus.labels[number].as_py() for number in predicted],
        unknown_terms=arrays.arrow_strings(*block.unknown)[:MOST_UNKNOWN].to_pylist(),
        classes=[
            {
                "label": corpus.labels[evidence.class_id].as_py(),
                "name": corpus.shown_names[evidence.class_id].as_py(),
                "rank": evidence.rank,
                "score": evidence.score,
                "predicted": evidence.class_id in predicted,
                "facts": evidence.facts,
                "tables": evidence.tables,
                "highlights": evidence.highlights,
                "spans": _spans(tokens, evidence.highlights),
            }
            for evidence in (method.explain(block, chosen) if chosen else ())
        ],
    )


def _one(document: Any) -> Documents:
    if document is None or isinstance(document, str):
        return text_batch([document])
    source = (texts, None) if (texts := inputs.texts(document)) else document
    batches = list(islice(filter(len, inputs.documents(source, "predict")), 2))
    if sum(map(len, batches)) != 1:
        raise InputError("Explaining takes one document: a string, or one row of features.")
    return batches[0]


def _numbers(corpus: Corpus, labels: Any) -> list[int]:
    """The classes with these labels or, failing that, with these names."""
    if labels is None:
        return []
    several = isinstance(labels, Iterable) and not isinstance(labels, str)
    known = {label: number for number, label in enumerate(corpus.labels.to_pylist())}
    numbers = []
    for label in labels if several else [labels]:
        label = compose(spelled(label) or "").strip()
        if label not in known:
            label = _named(corpus, label, known)
        numbers.append(known[label])
    return numbers


def _named(corpus: Corpus, name: str, known: Iterable[str]) -> str:
    found = list(dict.fromkeys(label for label, its in corpus.taxonomy.names if its == name))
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


def _spans(tokens: list[tuple[int, int, str]], shares: Mapping[str, float]) -> list[list]:
    """Start, end and share. The overlapping tokens of an unspaced script make one span."""
    spans: list[list] = []
    for start, end, term in tokens:
        if term not in shares:
            continue
        if spans and start < spans[-1][1]:
            spans[-1][1:] = max(end, spans[-1][1]), max(shares[term], spans[-1][2])
        else:
            spans.append([start, end, shares[term]])
    return spans

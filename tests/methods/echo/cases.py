"""Seeded random corpora with every awkward kind of document."""

import numpy as np
import pyarrow as pa

import echosql
from echosql.formats.documents import text_batch


def texts(n, seed, vocabulary=40, longest=30):
    """Lists of words, Zipfian, the first of them empty."""
    random = np.random.default_rng(seed)
    odds = 1 / np.arange(1, vocabulary + 1)
    sizes = [0, *random.integers(1, longest, n - 1)]
    return [
        [f"w{w}" for w in random.choice(vocabulary, size, p=odds / odds.sum())] for size in sizes
    ]


def awkward(seed, n=30, classes=9):
    """Several labels, classes of one document, empty documents, a duplicate and twin classes."""
    random = np.random.default_rng(seed)
    labels = [
        {f"c{c}" for c in random.integers(classes, size=random.integers(1, 4))} for _ in range(n)
    ]
    documents = list(zip(texts(n, seed), labels, strict=True))
    lone = texts(4, seed + 100)
    return [
        *documents,
        documents[3],
        (lone[0], {"hollow"}),
        (lone[1], {"alone"}),
        ([*lone[2], "hapax"], {"twin-b", "twin-a"}),
        (["private", "words"], {"apart"}),
    ]


def table(documents):
    """Each document's id is its number."""
    return pa.table(
        {
            "id": [str(number) for number in range(len(documents))],
            "text": [" ".join(words) for words, _ in documents],
            "labels": [sorted(labels) for _, labels in documents],
        }
    )


def train(documents, path, **settings):
    return echosql.train(table(documents), path, method="classic", **settings)


def block_of(model, documents):
    """Lists of words, in the model's terms."""
    batch = text_batch([" ".join(words) for words in documents])
    return model.classifier.corpus.block(batch)


def rows(model, query, **arguments):
    return [tuple(row.values()) for row in model.sql(query, **arguments).to_pylist()]

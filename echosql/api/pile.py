"""Unlabelled documents, and how to recognise one that a model already holds."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from echosql.api.classifier import Classifier
from echosql.corpus import Corpus, blocks
from echosql.corpus.tokens import word_keys
from echosql.corrections.vectors import word_hashes
from echosql.formats.cells import TEXT, truths
from echosql.formats.documents import text_batch
from echosql.runtime import arrays
from echosql.types import Array, Block, Documents

NO_KEY = 0
AT_ONCE = 4096


def mixed(values: Array) -> Array:
    """uint64: a hash of each value (the finaliser of SplitMix64)."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ (values >> np.uint64(31)))


def keys_of(block: Block, corpus: Corpus, ids: pa.Array | None = None) -> Array:
    """uint64: a hash of each document's words and their counts, the same in every model.

    Copies share a key, whatever their ids, case or punctuation. A document without words has the
    hash of its id if the model reads fields or vectors, and otherwise ``NO_KEY``.
    """
    words = word_hashes(block, corpus)
    sums = np.zeros(len(words) + 1, np.uint64)
    np.cumsum(mixed(words ^ block.counts.view(np.uint32)), out=sums[1:])
    keys = np.diff(sums[block.offsets])
    if ids is not None and corpus.reading.keys() & {"field_column", "vector_column"}:
        wordless = (keys == NO_KEY) & (truths(ids.is_valid()) > 0)
        keys[wordless] = word_keys(arrays.utf8(ids.filter(arrays.arrow(wordless)).cast(TEXT)))
    return keys


def stored_keys(classifier: Classifier) -> Array:
    """``keys_of`` for every stored document."""
    corpus, keys, first = classifier.corpus, [], 0
    for part in corpus.parts(classifier.runner):
        keys.append(keys_of(part, corpus, corpus.ids.slice(first, len(part))))
        first += len(part)
    return np.concatenate(keys)


def is_labelled(corpus: Corpus) -> Array:
    """bool: whether each stored document has a label."""
    return np.diff(corpus.labelled[0]) > 0


def among(keys: Array, ordered: Array) -> Array:
    """bool: whether each key is in a sorted array."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return np.asarray(ordered[ordered.searchsorted(keys) % len(ordered)] == keys)


def stored_documents(corpus: Corpus, rows: Array) -> Documents:
    """Some stored documents with their ids, text, fields and vectors, but without their labels."""
    contents = corpus.contents(rows)
    batch = text_batch([None] * len(rows))
    batch = batch.set_column(0, "id", corpus.ids.take(arrays.arrow(rows)))
    batch = batch.set_column(2, "text", contents.get("texts", batch["text"]))
    for name, field in blocks.CONTENTS.items():
        if name != "text" and field in contents:
            batch = batch.append_column(name, contents[field])
    return batch


def own_unlabelled(corpus: Corpus) -> Iterator[Documents]:
    """The stored documents that have no label."""
    rows = np.flatnonzero(~is_labelled(corpus))
    for start in range(0, len(rows), AT_ONCE):
        yield stored_documents(corpus, rows[start : start + AT_ONCE])


def joined(batches: list[Documents]) -> Documents:
    """Batches as one, although they may differ in their columns and in the type of their ids."""
    if len({batch["id"].type for batch in batches}) > 1:
        batches = [batch.set_column(0, "id", batch["id"].cast(TEXT)) for batch in batches]
    tables = [pa.Table.from_batches([batch]) for batch in batches]
    whole = pa.concat_tables(tables, promote_options="permissive")
    return pa.RecordBatch.from_arrays(list(map(arrays.whole, whole.columns)), whole.column_names)

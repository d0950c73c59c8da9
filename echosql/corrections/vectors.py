"""Documents as tf-idf vectors over the hashes of their words, and the search for the nearest.

Hashes, unlike term numbers, also stand for words that the model has not learned yet, which are
often just what a correction is about.
"""

import hashlib
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echosql.corpus import Corpus
from echosql.corpus.tokens import word_keys
from echosql.kernels import corrections as kernels
from echosql.runtime import arrays
from echosql.types import Array, Block

RAREST = 0.003
"""No word counts as rarer than this share of the documents, so that a misspelling, a name or a
number does not outweigh the rest of a text."""
LIGHTEST = 0.02
"""Lighter words are not indexed: they add little to a cosine, and have the longest lists."""


class Vector(NamedTuple):
    """One document, or the mean of several."""

    keys: Array
    """uint64: the words' hashes, distinct."""
    weights: Array
    """float32"""


class Vectors(NamedTuple):
    """Documents' vectors of length 1, end to end."""

    offsets: Array
    keys: Array
    weights: Array

    def row(self, number: int) -> Vector:
        span = slice(self.offsets[number], self.offsets[number + 1])
        return Vector(self.keys[span], self.weights[span])


def word_hashes(block: Block, corpus: Corpus) -> Array:
    """uint64: the hash of the word in each entry of a block, whether or not the model knows it."""
    known, keys = block.terms < len(corpus.terms), np.empty(len(block.terms), np.uint64)
    keys[known] = corpus.vocabulary.keys[block.terms[known]]
    keys[~known] = word_keys(block.unknown)[block.terms[~known] - len(corpus.terms)]
    return keys


def vectors_of(block: Block, corpus: Corpus) -> Vectors:
    """With the document frequencies of the model."""
    keys, known = word_hashes(block, corpus), block.terms < len(corpus.terms)
    frequencies = np.zeros(len(known))
    frequencies[known] = corpus.term_documents[block.terms[known]]
    shares = (frequencies + 1) / (corpus.n_documents + 2)
    return Vectors(block.offsets, keys, tf_idf(block.offsets, block.counts, shares))


def tf_idf(offsets: Array, counts: Array, shares: Array) -> Array:
    """float32 weights, of length 1 in each document, from the words' shares of all documents."""
    weights, rows = np.log1p(counts) * (0.2 - np.log(shares + RAREST)), arrays.rows_of(offsets)
    return np.asarray(weights / np.sqrt(np.bincount(rows, weights**2))[rows], np.float32)


def mean(vectors: Sequence[Vector], least: int = 1) -> Vector:
    """Over the words that at ``least`` so many of them have, sorted as ``dot`` needs them."""
    if not vectors:
        return Vector(np.zeros(0, np.uint64), np.zeros(0, np.float32))
    keys, places = np.unique(np.concatenate([one.keys for one in vectors]), return_inverse=True)
    sums = np.bincount(places, np.concatenate([one.weights for one in vectors]), len(keys))
    shared = np.bincount(places) >= least
    return Vector(keys[shared], (sums[shared] / len(vectors)).astype(np.float32))


def dot(vector: Vector, ordered: Vector) -> float:
    """The dot product with a vector whose keys are sorted."""
    if not len(ordered.keys):
        return 0.0
    places = ordered.keys.searchsorted(vector.keys) % len(ordered.keys)
    return float((ordered.weights[places] * (ordered.keys[places] == vector.keys)) @ vector.weights)


def containment(vector: Vector, known: Array, other: Vector) -> float:
    """How much of one document is in the other, from 0 to 1, whichever way round gives more.

    Words of ``vector`` that are not ``known`` to the model may be misspellings, and do not count.
    """
    _, mine, theirs = np.intersect1d(vector.keys, other.keys, True, True)
    squares = vector.weights**2
    shared = squares[mine].sum()
    squares[mine] = 0
    return float(max(shared / (shared + squares[known].sum()), (other.weights[theirs] ** 2).sum()))


def text_digest(text: str) -> bytes:
    """The same for texts that differ only in white space or in how accents are composed."""
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    return hashlib.blake2b(plain.encode(), digest_size=16).digest()


def count_digest(block: Block, vectors: Vectors, row: int) -> bytes:
    """Stands in for ``text_digest`` where a document is known by its counts alone."""
    span = slice(block.offsets[row], block.offsets[row + 1])
    order = vectors.keys[span].argsort()
    counts = vectors.keys[span][order].tobytes() + block.counts[span][order].tobytes()
    return hashlib.blake2b(counts, digest_size=16, person=b"counts").digest()


class Index:
    """An inverted index of some vectors, whose rows are numbered from ``first``."""

    def __init__(self, vectors: Sequence[Vector], first: int) -> None:
        self.first, self.stop = first, first + len(vectors)
        keys = np.concatenate([vector.keys for vector in vectors])
        weights = np.concatenate([vector.weights for vector in vectors])
        rows = arrays.rows_of(arrays.offsets_of(np.array([len(one.keys) for one in vectors])))
        order = np.flatnonzero(weights >= LIGHTEST)
        order = order[keys[order].argsort()]
        words, sizes = np.unique(keys[order], return_counts=True)
        self._postings = words, arrays.offsets_of(sizes), rows[order], weights[order]

    def search(self, vectors: Vectors, current: Array, best: Array, cosines: Array) -> None:
        """Better each document's ``best`` row and its cosine, among the ``current`` rows."""
        own = current[self.first : self.stop]
        kernels.nearest(tuple(vectors), self._postings, own, self.first, best, cosines)

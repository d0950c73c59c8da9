"""Finds classes' names in documents, which also reaches the classes that have no example."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import Corpus
from echosql.kernels import evidence as kernels
from echosql.methods.echo.ranked.neighbours import Index
from echosql.methods.echo.ranked.vectors import Space, Vectors
from echosql.runtime import arrays
from echosql.runtime.runner import PerThread, Runner
from echosql.types import Array, Block

BUDGET = 2000


def spell(corpus: Corpus) -> tuple[Block, Array, Array]:
    """The names as documents, each one's class in ascending order, and its place in the class.

    Commas and semicolons part synonyms. A label without digits names a class that has no name.
    """
    given = corpus.names if corpus.has_text else corpus.names[:0]
    labels, names = (arrays.whole(column).cast(pa.large_string()) for column in given.columns)
    known = corpus.labels.cast(pa.large_string())
    if corpus.has_text:
        numbered = pc.match_substring_regex(known, r"\d")
        wordy = known.filter(pc.invert(pc.or_(numbered, pc.is_in(known, labels))))
        labels, names = pa.concat_arrays([labels, wordy]), pa.concat_arrays([names, wordy])
    used = pc.is_in(labels, known)
    parts = pc.split_pattern_regex(names.filter(used), "[,;] ")
    classes = arrays.flat(pc.index_in(labels.filter(used), known), np.int32)
    classes = classes[arrays.rows_of(arrays.list_offsets(parts))]
    order = np.argsort(classes, kind="stable")
    block = corpus.translate(
        *corpus.tokeniser.count_texts(parts.flatten().take(arrays.arrow(order)))
    )
    classes = classes[order]
    return block, classes, np.arange(len(classes)) - np.searchsorted(classes, classes)


class Names:
    """The names that ``spell`` found, ready to be matched."""

    def __init__(
        self, spelled: tuple[Block, Array, Array], n_classes: int, space: Space, runner: Runner
    ) -> None:
        block, classes, places = spelled
        self.space, self.classes = space, np.append(classes, -1).astype(np.int32)
        self._words, unknown = block, space.pieces(block.unknown)
        self.index = Index(space.vectors(block, unknown), space.size, BUDGET, runner)
        pieces = np.concatenate([space.known, unknown])[block.terms]
        owners, rarities = arrays.rows_of(block.offsets), pieces[:, 0, 1].view(np.float32)
        totals, rarest = np.bincount(owners, rarities, len(block)), np.zeros(len(block))
        np.maximum.at(rarest, owners, rarities.astype(np.float64))
        facts = [np.log1p(totals), rarest / 4, np.log1p(np.diff(block.offsets)), places > 0]
        self._arrays = (
            arrays.offsets_of(np.bincount(classes, minlength=n_classes)),
            block.offsets,
            np.ascontiguousarray(pieces[:, :, 0]),
            (rarities / totals[owners]).astype(np.float32),
            np.stack(facts, axis=1).astype(np.float32),
        )
        self._positions = PerThread(lambda: np.zeros(space.size + 1, np.int32))

    def familiar(self, term_documents: Array) -> Array:
        """The classes with a name whose every word is in some training document."""
        words = self._words
        new = np.append(term_documents, 0).take(words.terms, mode="clip") == 0
        return self.classes[:-1][np.diff(arrays.offsets_of(new)[words.offsets]) == 0]

    def offer(self, vectors: Vectors, k: int) -> Array:
        """The classes of the names most like each document, padded with -1."""
        return self.classes.take(self.index.nearest(vectors, k))

    def match(self, block: Block, unknown: Array, candidates: Array, out: Array, row: int) -> None:
        """Write how each candidate's name appears, from this row of the evidence on."""
        words = (block.offsets, block.terms, block.counts, block.heads)
        known, positions = self.space.known, self._positions.mine
        kernels.match_names(candidates, words, known, unknown, self._arrays, positions, out, row)

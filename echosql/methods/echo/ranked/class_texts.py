"""What a vocabulary says of each class, tokenised like documents: names and descriptions."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import Corpus, blocks
from echosql.corpus.tokens import Words
from echosql.runtime import arrays
from echosql.types import NO_CLASS, Array, Block

WORDY = r"^[\p{L}_ ./-]*\p{Ll}{3}[\p{L}_ ./-]*$"
"""A label that is worth reading even beside a name, such as ``card_arrival``; no code or URI."""
QUALIFIER = r"(\S) +[(<\[][^()<>\[\]]*[)>\]]"
"""As in ``Mercury (planet)``."""


class Texts(NamedTuple):
    """Short texts, each about one class."""

    spelled: pa.Array
    block: Block
    classes: Array
    """int32, ascending."""

    @property
    def places(self) -> Array:
        """Each text's place among its class's, from 0."""
        return np.arange(len(self.classes)) - np.searchsorted(self.classes, self.classes)


class ClassTexts(NamedTuple):
    """The three kinds share one numbering of the words that no document has."""

    names: Texts
    phrases: Texts
    """The names without their qualifiers, as a text would have them."""
    descriptions: Texts

    @property
    def unknown(self) -> Words:
        return self.names.block.unknown

    @staticmethod
    def of(corpus: Corpus) -> ClassTexts:
        """Commas and semicolons part a name into synonyms. A label without digits is a name too."""
        names, descriptions = _names(corpus), _by_class(corpus, corpus.descriptions)
        bare = pc.replace_substring_regex(names[0], QUALIFIER, r"\1"), names[1]
        parts = [_synonyms(*names), _synonyms(*bare), descriptions]
        whole = corpus.block_of_texts(pa.concat_arrays([texts for texts, _ in parts]))
        ends = arrays.offsets_of(np.array([len(texts) for texts, _ in parts]))
        return ClassTexts(
            *(
                Texts(texts, blocks.cut(whole, ends[at], ends[at + 1]), classes)
                for at, (texts, classes) in enumerate(parts)
            )
        )


def _names(corpus: Corpus) -> tuple[pa.Array, Array]:
    given = corpus.names.select([0, 1]).cast(
        pa.schema(dict.fromkeys(corpus.names.column_names[:2], pa.large_string()))
    )
    labels = corpus.labels.cast(pa.large_string())
    named = pc.is_in(labels, arrays.whole(given[0]))
    nameless = pc.invert(pc.or_(named, pc.match_substring_regex(labels, r"\d")))
    own = labels.filter(pc.or_(nameless, pc.match_substring_regex(labels, WORDY)))
    words = pc.replace_substring_regex(own, r"(\p{Ll})(\p{Lu})", r"\1 \2")
    return _by_class(corpus, pa.concat_tables([given, pa.table([own, words], schema=given.schema)]))


def _by_class(corpus: Corpus, rows: pa.Table) -> tuple[pa.Array, Array]:
    """The second column of rows whose first is a class's label, with those classes, ascending."""
    labels, texts = (arrays.whole(column).cast(pa.large_string()) for column in rows.columns[:2])
    found = pc.index_in(labels, corpus.labels.cast(pa.large_string()))
    used = pc.and_(found.is_valid(), pc.invert(pc.is_in(labels, arrays.strings([NO_CLASS]))))
    classes = arrays.flat(found.filter(used), np.int32)
    order = np.argsort(classes, kind="stable")[: None if corpus.has_text else 0]
    return texts.filter(used).take(arrays.arrow(order)), classes[order]


def _synonyms(names: pa.Array, classes: Array) -> tuple[pa.Array, Array]:
    parts = pc.split_pattern_regex(names, "[,;] ")
    return parts.flatten(), classes[arrays.rows_of(arrays.list_offsets(parts))]

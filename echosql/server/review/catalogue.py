"""A model's classes as people look for them: by name, synonym, notation or place."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.formats.cells import TEXT, truths
from echosql.runtime import arrays
from echosql.server.version import Version
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import NO_CLASS

MOST_FOUND = 30
MOST_WORDS = 8


class Entry(NamedTuple):
    """A class, or a node of the hierarchy that is none."""

    label: str
    name: str
    notation: str | None
    path: list[str]
    """The names of its ancestors, from the root."""
    documents: int
    is_class: bool
    children: int
    synonym: str | None = None
    """The other name by which a search found it."""


def folded(texts: pa.Array) -> pa.Array:
    """In lower case, without accents, and with single spaces for underscores and white space."""
    plain = pc.utf8_lower(pc.utf8_normalize(texts.cast(TEXT), "NFKD"))
    plain = pc.replace_substring_regex(plain, r"[\x{300}-\x{36f}]", "")
    plain = pc.replace_substring(pc.replace_substring_regex(plain, r"[\s_]+", " "), "ß", "ss")
    return pc.utf8_trim_whitespace(plain)


class Catalogue:
    """The classes of one model file. Those made since by corrections are given as ``new``."""

    def __init__(self, version: Version) -> None:
        self._corpus = corpus = version.classifier.corpus
        labels, taxonomy = corpus.labels.to_pylist(), corpus.taxonomy
        self._sizes = dict(zip(labels, corpus.class_sizes.tolist(), strict=True))
        self._sizes.pop(NO_CLASS, None)
        self._names = version.classifier.names
        self._notations = dict(reversed(taxonomy.notations))
        self._parents = {child: parent for parent, child in reversed(taxonomy.edges)}
        self._hierarchy = Hierarchy(taxonomy.edges)
        self._spellings = [
            *((label, label, False) for label in self._sizes),
            *((label, it, False) for label, it in taxonomy.notations if label in self._sizes),
            *(
                (it.label, it.name, it.kind != "hidden")
                for it in taxonomy.names
                if it.label in self._sizes
            ),
        ]
        """A label, a way to write it, and whether that may be shown as a synonym."""
        self._folded = folded(arrays.strings([it[1] for it in self._spellings]))
        self._lengths = arrays.flat(pc.binary_length(self._folded), np.int64)
        self._popularity = np.array([self._sizes[it[0]] for it in self._spellings], np.int64)

    def __contains__(self, label: str) -> bool:
        return label in self._sizes or label in self._hierarchy

    def name(self, label: str) -> str:
        return "No class" if label == NO_CLASS else self._names.get(label, label)

    def ancestors(self, label: str) -> list[str]:
        """One way down from a root to the label's parent."""
        found = {label: None}
        while (label := self._parents.get(label, label)) not in found:
            found[label] = None
        return list(found)[:0:-1]

    def entry(self, label: str, synonym: str | None = None) -> Entry:
        return Entry(
            label,
            self.name(label),
            self._notations.get(label),
            list(map(self.name, self.ancestors(label))),
            self._sizes.get(label, 0),
            label in self._sizes or label not in self._hierarchy,
            len(self._hierarchy.children(label)),
            synonym if synonym != self.name(label) else None,
        )

    def synonyms(self, label: str) -> list[str]:
        """A class's other names, in any language."""
        names = (it for it in self._corpus.taxonomy.names if it.label == label)
        shown = (it.name for it in names if it.kind != "hidden" and it.name != self.name(label))
        return list(dict.fromkeys(shown))

    def description(self, label: str) -> str | None:
        rows = self._corpus.descriptions
        place = pc.index(rows["label"], label).as_py()
        return None if place < 0 else str(rows["description"][place].as_py())

    @cached_property
    def _top(self) -> list[str]:
        """The roots, and then the classes outside the hierarchy, largest first."""
        loose = (label for label in self._sizes if label not in self._hierarchy)
        ordered = sorted(loose, key=lambda label: (-self._sizes[label], self.name(label)))
        return self._in_order(self._hierarchy.roots) + ordered

    def _in_order(self, labels: Sequence[str]) -> list[str]:
        return sorted(labels, key=lambda it: (self._notations.get(it, ""), self.name(it).lower()))

    def under(self, label: str | None, new: Sequence[str] = ()) -> list[str]:
        """A node's children or, for None, the top of the hierarchy."""
        return self._in_order(self._hierarchy.children(label)) if label else [*new, *self._top]

    def find(self, query: str, new: Sequence[str] = ()) -> tuple[list[Entry], bool]:
        """The best classes with every word of a query in one name, and whether one is exact.

        A whole name comes before a name's start, that before a word's start, and that before any
        other place. Within each, classes with more documents lead.
        """
        wanted, *made = folded(arrays.strings([query, *new])).to_pylist()
        if not (words := sorted(wanted.split(), key=len, reverse=True)[:MOST_WORDS]):
            return [], True
        rows, texts = np.arange(len(self._folded)), self._folded
        for word in words:
            has = pc.match_substring(texts, word)
            rows, texts = rows[truths(has) > 0], texts.filter(has)
        starts = truths(pc.starts_with(texts, wanted)) > 0
        exact = starts & (self._lengths[rows] == len(wanted.encode()))
        in_word = truths(pc.match_substring(texts, f" {words[0]}")) == 0
        order = np.lexsort(
            (self._lengths[rows], -self._popularity[rows], in_word & ~starts, ~starts, ~exact)
        )
        found: dict[str, str | None] = {
            label: None
            for label, it in zip(new, made, strict=True)
            if all(word in it for word in words)
        }
        for row in rows[order[: 20 * MOST_FOUND]].tolist():
            label, spelling, shown = self._spellings[row]
            found.setdefault(label, spelling if shown else None)
        entries = [self.entry(*pair) for pair in list(found.items())[:MOST_FOUND]]
        return entries, bool(exact.any()) or wanted in made

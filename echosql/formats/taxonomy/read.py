"""Reads hierarchies, class names, maps from old labels to new, and lists of ids."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from echosql.errors import InputError
from echosql.formats.cells import compose
from echosql.formats.documents.labels import clean_label
from echosql.formats.files import is_path
from echosql.formats.rdf import is_rdf
from echosql.formats.readers.headers import Row
from echosql.formats.tally import quoted
from echosql.formats.taxonomy.skos import choose_language, primary, read_skos
from echosql.formats.taxonomy.small import read_rows
from echosql.types import Taxonomy

PARENT, CHILD = ("parent", "parent_id", "broader"), ("child", "child_id", "narrower", "label", "id")
LABEL, NAME = ("label", "uri", "id", "code", "class"), ("name", "title", "preflabel", "label")
OLD, NEW = ("old", "old_label", "from", "label"), ("new", "new_label", "to", "replacement")


def read_taxonomy(
    hierarchy: Any = None, names: Any = None, language: str = "", encoding: str | None = None
) -> Taxonomy:
    """Each is a path, a table, pairs or a dict: of parents to children, or of labels to names.

    A SKOS file gives both, whichever it is given as.
    """
    skos = {str(source) for source in (hierarchy, names) if is_path(source) and is_rdf(source)}
    vocabularies = [read_skos(path, language) for path in sorted(skos)]
    edges: list[tuple[str, str]] = []
    named: list[tuple[str, str]] = []
    if hierarchy is not None and not (is_path(hierarchy) and str(hierarchy) in skos):
        edges += _edges(hierarchy, encoding)
    if names is not None and not (is_path(names) and str(names) in skos):
        named += _names(names, language, encoding)
    for vocabulary in vocabularies:
        edges += vocabulary.edges
        named += vocabulary.names
    retired = dict(pair for vocabulary in vocabularies for pair in vocabulary.retired)
    return Taxonomy(list(dict.fromkeys(edges)), list(dict.fromkeys(named)), list(retired.items()))


def _edges(source: Any, encoding: str | None) -> list[tuple[str, str]]:
    header, rows = read_rows(source, encoding, {*PARENT, *CHILD}, spaces=True)
    paths = _select(header, rows, PARENT, CHILD)
    edges = [edge for path in paths for edge in pairwise(filter(None, map(clean_label, path)))]
    if is_path(source) and not edges:
        raise InputError(
            f"{source} has no edges. Write a parent and its child on each line, or a path from "
            "the root to a leaf, with tabs between the labels."
        )
    return [(parent, child) for parent, child in edges if parent != child]


def _names(source: Any, language: str, encoding: str | None) -> list[tuple[str, str]]:
    header, rows = read_rows(source, encoding, {*LABEL, *NAME})
    languages = {at: primary(h[6:]) for at, h in enumerate(header) if h.startswith("label_")}
    if "uri" in header and languages:  # Annif's vocabulary in CSV
        shown = choose_language(Counter(languages.values()), language, source)
        order = sorted(languages, key=lambda at: languages[at] != shown)
        order = [at for at in order if not language or languages[at] == shown]
        rows = [[row[at] for at in (header.index("uri"), *order)] for row in rows]
    else:  # The third cell after a URI is Annif's notation.
        rows = _select(header, rows, LABEL, NAME)
        rows = [row[:2] if row[0].startswith("<") else row for row in rows]
    names = [
        (label, compose(name))
        for row in rows
        if (label := clean_label(row[0]))
        for name in row[1:]
        if name
    ]
    if is_path(source) and not names:
        raise InputError(f"{source} has no names. Write a label, a tab and its name on each line.")
    return names


def read_label_map(source: Any, encoding: str | None = None) -> list[tuple[str, str | None]]:
    """(old, new) from a file, table, dict or pairs. A label with no new one is retired."""
    if is_path(source) and is_rdf(source):
        return list(read_skos(source, "").retired)
    header, rows = read_rows(source, encoding, {*OLD, *NEW})
    rows = _select(header, rows, OLD, NEW)
    untabbed = is_path(source) and not header and all(len(row) == 1 for row in rows)
    if untabbed and any(re.search("[ ,;]", row[0]) for row in rows):
        raise InputError(
            f"{source} has no tab on any line, so it would retire every label in it. "
            "Put a tab after each old label, and then its new label, if it has one."
        )
    mapping: dict[str, str | None] = {}
    for row in rows:
        old, new, *extra = [*map(clean_label, row), ""]
        if not old or any(extra):
            raise InputError(
                f"The row {', '.join(map(quoted, row))} is not an old label and a new one. "
                "Give two columns, the second empty for a label to retire."
            )
        if mapping.setdefault(old, new or None) != (new or None):
            raise InputError(f"The label {quoted(old)} is mapped in two ways. Keep one row for it.")
    return list(mapping.items())


def read_ids(path: Any, encoding: str | None = None) -> list[str]:
    """One id a line, or the ``id`` column of a table."""
    header, rows = read_rows(path, encoding, {"id"}, least=1)
    if "id" not in header and any(len(row) > 1 and any(row[1:]) for row in rows):
        raise InputError(f"{path} has several columns and none named 'id'. Name the ids' so.")
    at = header.index("id") if "id" in header else 0
    return list(dict.fromkeys(compose(row[at]) for row in rows if row[at]))


def _select(header: Row, rows: list[Row], first: Sequence[str], second: Sequence[str]) -> list[Row]:
    """The two columns with these names, where the header has them; else the rows as they are."""
    pairs = [(a, b) for b in second for a in first if a != b and a in header and b in header]
    if not pairs:
        return rows
    a, b = map(header.index, pairs[0])
    return [[row[a], row[b]] for row in rows]

"""Reads hierarchies, class names, maps from old labels to new, and lists of ids."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from echosql.errors import InputError
from echosql.formats.cells import compose, key
from echosql.formats.documents.labels import clean_label
from echosql.formats.files import is_path
from echosql.formats.rdf import is_rdf
from echosql.formats.tally import quoted
from echosql.formats.taxonomy import hierarchy as trees
from echosql.formats.taxonomy import vocabulary
from echosql.formats.taxonomy.grid import Known, is_many, read_grid, whole_numbers
from echosql.formats.taxonomy.listing import read_listing
from echosql.formats.taxonomy.skos import read_skos
from echosql.notices import warn
from echosql.taxonomy.names import primary
from echosql.types import NO_CLASS, Taxonomy

KNOWN = Known(f"{vocabulary.KNOWN}|{trees.KNOWN}")
OLD, NEW = ("old", "old_label", "from", "label"), ("new", "new_label", "to", "replacement")


def read_taxonomy(
    hierarchy: object = None,
    names: object = None,
    language: str = "",
    encoding: str | None = None,
    labels: Iterable[str] = (),
) -> Taxonomy:
    """Each source is a path, a table, pairs or a dict: of parents to children, or labels to names.

    A file that has both names and a hierarchy gives both, whichever it is given as. Names are kept
    in every language, with a notice if ``language`` is not among them. The documents' ``labels``
    settle what a file leaves open, such as which of its columns holds labels.
    """
    known, parts = set(labels) - {NO_CLASS}, []
    if names is not None:
        parts.append(_names(names, encoding, known))
    if hierarchy is not None and not (
        is_path(hierarchy) and is_rdf(hierarchy) and str(hierarchy) == str(names)
    ):
        known = known or {name.label for part in parts for name in part.names}
        parts.append(_hierarchy(hierarchy, encoding, known))
    found = Taxonomy(
        edges=[edge for edge in _distinct(it.edges for it in parts) if edge[0] != edge[1]],
        names=_distinct(it.names for it in parts),
        retired=list(dict(_distinct(it.retired for it in parts)).items()),
        descriptions=_distinct(it.descriptions for it in parts),
        notations=_distinct(it.notations for it in parts),
        related=_distinct(it.related for it in parts),
    )
    tags = sorted(set(map(primary, {name.language for name in found.names})))
    if language and tags and "" not in tags and primary(language) not in tags:
        warn(f"No class has a name in {language!r}, so others are shown: {', '.join(tags)}.")
    return found


def _distinct[T](parts: Iterable[Sequence[T]]) -> list[T]:
    return list(dict.fromkeys(chain.from_iterable(parts)))


def _hierarchy(source: object, encoding: str | None, labels: Collection[str]) -> Taxonomy:
    if is_path(source) and is_rdf(source):
        return read_skos(source, encoding)
    grid = read_grid(source, encoding, Known(f"{KNOWN.pattern}|{trees.ANY_PARENT}"), labels)
    found = read_listing(grid, labels, flat=False) if is_path(source) else None
    found = found or trees.read_hierarchy(grid, labels)
    if is_path(source) and not found.edges:
        raise InputError(
            f"{source} has no edges. Write a parent and its child on each line, or a path from "
            "the root to a leaf, with tabs between the labels."
        )
    return found


def _names(source: object, encoding: str | None, labels: Collection[str]) -> Taxonomy:
    if is_path(source) and is_rdf(source):
        return read_skos(source, encoding)
    listed = isinstance(source, list) and not any(map(is_many, source))
    rows = [[name] for name in source] if listed and isinstance(source, list) else source
    grid = read_grid(rows, encoding, KNOWN, labels)
    lines = listed or (is_path(source) and not any(it[:1] == "<" for it in grid.column(0, 1)))
    found = read_listing(grid, labels, flat=True) if lines else None
    if not found:
        tree = trees.by_header(grid, labels) or trees.numbered_rows(grid)
        found = tree if tree and tree.names else vocabulary.read_vocabulary(grid, labels)
        found = replace(found, edges=tree.edges) if tree else found
    if is_path(source) and not (found.names or found.descriptions or found.edges):
        raise InputError(f"{source} has no names. Write a label, a tab and its name on each line.")
    return found


def read_label_map(source: object, encoding: str | None = None) -> list[tuple[str, str | None]]:
    """(old, new) from a file, table, dict or pairs. A label with no new one is retired."""
    if is_path(source) and is_rdf(source):
        return list(read_skos(source, encoding).retired)
    grid = read_grid(source, encoding, Known("|".join(OLD + NEW)))
    rows = grid.rows
    for old, new in [(a, b) for b in NEW for a in OLD if {a, b} <= {*grid.header}][:1]:
        olds, news = (grid.column(grid.header.index(name)) for name in (old, new))
        rows = list(map(list, zip(olds, news if all(news) else whole_numbers(news), strict=True)))
    untabbed = grid.separator == "" and all(len(row) == 1 for row in rows)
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


def read_ids(path: object, encoding: str | None = None) -> list[str]:
    """One id a line, or the ``id`` column of a table."""
    grid = read_grid(path, encoding, Known("(document_)?id"), comments=False)
    for at, row in enumerate([] if grid.header else grid.rows[:20]):
        if {"id", "document_id"} & {*map(key, row)} and (not at or len(row) > 1):
            grid = grid.under(at)
            break
    named = [at for at, name in enumerate(grid.header) if name in ("id", "document_id")]
    if not named and any(any(row[1:]) for row in grid.rows):
        raise InputError(f"{path} has several columns and none named 'id'. Name the ids' so.")
    ids = whole_numbers(grid.column(named[0])) if named else grid.column(0)
    return list(dict.fromkeys(compose(one) for one in ids if one))

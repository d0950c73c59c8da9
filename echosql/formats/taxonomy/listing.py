"""Reads taxonomies that list one class a line: as paths, as an indented outline, or flat."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from echosql.errors import InputError
from echosql.formats.cells import compose
from echosql.formats.documents.labels import clean_label, levels
from echosql.formats.taxonomy.grid import Grid
from echosql.types import Name, Taxonomy

BULLET = re.compile(r"[-*+•◦▪–]\s+")
NUMBERED = re.compile(r"(\S*\d[^\s:]*):?\s+(?:[-–]\s+)?(.*[^\W\d].*)")
"""A code and a name, as in "101 - Food > Baking"."""

type Path = tuple[str, ...]


def read_listing(grid: Grid, labels: Collection[str], flat: bool) -> Taxonomy | None:
    """None unless the rows are single cells that show paths or depth, or may be ``flat``."""
    if not grid.rows or any(sum(map(bool, row)) > 1 for row in grid.rows):
        return None
    lines = ["".join(row) for row in grid.rows]
    if all(map(BULLET.match, (it for it, depth in zip(lines, grid.indents, strict=True) if depth))):
        lines = [line[dot.end() :] if (dot := BULLET.match(line)) else line for line in lines]
    lines = list(map(clean_label, lines))
    marked = sum(">" in it and "<" not in it for it in lines)  # URIs stand in angle brackets.
    paths = any(" > " in it for it in lines) or 2 * marked > len(lines)
    outline = not paths and _is_outline(grid, lines, labels, flat)
    if not (paths or outline or flat):
        return None
    found = list(filter(None, map(NUMBERED.fullmatch, lines)))
    codes = [it[1] for it in found]
    coded = len(set(codes)) == len(lines) and not any(line in labels for line in lines)
    names = [it[2] for it in found] if coded else lines
    if paths and coded:
        return numbered_paths(codes, list(map(split_path, names)))
    if paths:
        return _plain_paths(lines, labels)
    classes = codes if coded else lines if outline else _positions(lines, labels)
    edges = _outline_edges(classes, grid.indents) if outline else []
    return Taxonomy(edges, list(map(Name, classes, names)) if flat or coded else [])


def _is_outline(grid: Grid, lines: list[str], labels: Collection[str], flat: bool) -> bool:
    """Whether indentation is depth, rather than stray spaces before "parent child"."""
    if len(set(grid.indents)) == 1:
        return False
    if flat or grid.separator or any(line in labels or " " not in line for line in lines):
        return True
    if all(map(NUMBERED.fullmatch, lines)) and not any(it.split()[-1] in labels for it in lines):
        return True
    if any(word in labels for line in lines for word in line.split()):
        return False
    raise InputError(
        f"{grid.name} has indented lines, and may be an outline or a parent and its child on each "
        "line. For an outline, end each line with a tab; if not, take the indentation away."
    )


def _outline_edges(classes: Sequence[str], indents: Sequence[int]) -> list[tuple[str, str]]:
    edges, above = [], list[tuple[int, str]]()
    for label, indent in zip(classes, indents, strict=True):
        while above and above[-1][0] >= indent:
            above.pop()
        edges += [(parent, label) for _, parent in above[-1:]]
        above.append((indent, label))
    return edges


def _positions(names: list[str], labels: Collection[str]) -> list[str]:
    """The names' line numbers, from 0 or 1, if the documents' labels can only be those."""
    given = set(labels)
    fitting = [
        numbers
        for start in (0, 1)
        if given <= set(numbers := [str(start + at) for at in range(len(names))])
    ]
    return fitting[0] if len(fitting) == 1 and given.isdisjoint(names) else names


def split_path(text: str) -> Path:
    """The levels of "Food > Baking"."""
    return tuple(filter(None, (level.strip() for level in re.split("-*>", compose(text)))))


def are_numbered_paths(codes: Sequence[str], paths: Sequence[Path]) -> bool:
    """Whether each code has a path of its own, and each path's parent is among them."""
    known = set(paths)
    closed = all(len(path) == 1 or path[:-1] in known for path in paths)
    return closed and len(set(codes)) == len(known) == len(paths) and max(map(len, paths)) > 1


def numbered_paths(codes: Sequence[str], paths: Sequence[Path]) -> Taxonomy:
    """Classes named by their paths' last levels. A parent without a code is known by its path."""
    known, edges = dict(zip(paths, codes, strict=True)), list[tuple[str, str]]()
    for code, path in zip(codes, paths, strict=True):
        above = [known.get(path[:end]) or " > ".join(path[:end]) for end in range(1, len(path))]
        edges += pairwise([*above, code])
    return Taxonomy(
        edges, [Name(it, path[-1]) for it, path in zip(codes, paths, strict=True) if path]
    )


def _plain_paths(lines: list[str], labels: Collection[str]) -> Taxonomy:
    """The classes are the levels if documents have those as labels, and otherwise whole paths."""
    chains = [levels(line, ">") for line in lines]
    whole = sum(label in labels for chain in chains for label in chain)
    if sum(label in labels for line in lines for label in split_path(line)) > whole:
        return Taxonomy([edge for line in lines for edge in pairwise(split_path(line))])
    names = [Name(it, last) for chain in chains for it in chain for last in split_path(it)[-1:]]
    return Taxonomy([edge for chain in chains for edge in pairwise(chain)], names)

"""Reads a table of parents and children, or of paths, and makes sure which way up it is."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, pairwise

from echosql.errors import InputError
from echosql.formats.cells import key
from echosql.formats.documents.labels import clean_label
from echosql.formats.readers.headers import Row
from echosql.formats.tally import quoted
from echosql.formats.taxonomy import listing, vocabulary
from echosql.formats.taxonomy.grid import CODE, SAMPLE, Grid, whole_numbers
from echosql.types import Taxonomy

WORD = rf"(?:{vocabulary.THING}|id|[ui]ri|code|key|name|type)"
PARENT = rf"(?:{WORD}_?|skos:)?(?:parents?|broader)(?:_?{WORD}){{0,2}}|super(?:_?{WORD}){{1,2}}"
ANY_PARENT = rf"{PARENT}|(?:parent|broader)_(?!child$)\w+|\w+_parent(?:_id)?"
"""Also ``parent_department``, which only in a hierarchy is likelier a header than a label."""
CHILD = rf"(?:{WORD}_?|skos:)?(?:child|narrower)(?:_?{WORD}){{0,2}}|(?:sub_?)+(?:{WORD}_?){{1,2}}"
LEVEL = r"(?:\w+_)?(?:level|lvl|tier|l|category|cat)_?(\d+)(?:_name)?"
KNOWN = f"{PARENT}|{CHILD}|{LEVEL}|source|target|from|to|group|path"
REMEDY = "Start the file with a header that names the columns 'parent' and 'child'."


def read_hierarchy(grid: Grid, labels: Collection[str]) -> Taxonomy:
    """The edges, and whatever else the rows say of the classes."""
    if grid.separator == "":
        grid = _split_at_spaces(grid)
    if found := by_header(grid, labels) or numbered_rows(grid):
        return found
    if any(" > " in cell for row in grid.rows[:SAMPLE] for cell in row[1:]):
        found = vocabulary.read_vocabulary(grid, labels)
        if found.edges:
            return found
    if grid.header and (grid.separator is not None or len(grid.header) < 2):
        raise InputError(
            f"Nothing says which column of {grid.name} is the parent: it has "
            f"{', '.join(map(quoted, grid.header[:10]))}. {REMEDY}"
        )
    columns = [_cleaned(grid, at, labels) for at in range(max(map(len, grid.rows), default=0))]
    paths = [it if all(it) else (*filter(None, it),) for it in zip(*columns, strict=True)]
    if grid.separator is not None or grid.header:
        _refuse_doubtful(grid, paths, labels)
    return Taxonomy([edge for path in paths for edge in pairwise(path)])


def _cleaned(grid: Grid, at: int, labels: Collection[str]) -> Row:
    return whole_numbers([cell and clean_label(cell) for cell in grid.column(at)], labels)


def _split_at_spaces(grid: Grid) -> Grid:
    grid = replace(grid, rows=[row[0].split() if len(row) == 1 else row for row in grid.rows])
    first = [key(cell) for cell in grid.rows[0]] if grid.rows and not grid.header else []
    named = len(first) == 2 and all(re.fullmatch(f"{PARENT}|{CHILD}|label|id", it) for it in first)
    return grid.under(0) if named and any(re.fullmatch(PARENT, it) for it in first) else grid


def by_header(grid: Grid, labels: Collection[str]) -> Taxonomy | None:
    """The hierarchy that a header announces: by a column of parents, of children, or of levels."""
    usable = {
        at: it for at, it in enumerate(grid.header) if it and not it.endswith(("ttype", "rtype"))
    }
    parents = [at for at, name in usable.items() if re.fullmatch(ANY_PARENT, name)]
    children = [at for at, name in usable.items() if re.fullmatch(CHILD, name)]
    depths = {at: int(it[1]) for at, name in usable.items() if (it := re.fullmatch(LEVEL, name))}
    others = [at for at in usable if at not in (*parents, *children, *depths)]
    if parents and (children or others):
        return _with_parents(grid, parents, children or others, labels)
    if children and len(others) == 1:
        depths = {others[0]: 0} | {at: usable[at].count("sub") + 1 for at in children}
        others = []
    return (
        _levels(grid, sorted(depths, key=depths.__getitem__), others, labels)
        if len(depths) > 1
        else None
    )


def _with_parents(
    grid: Grid, parents: list[int], candidates: list[int], labels: Collection[str]
) -> Taxonomy:
    """The child is the column in which the parents recur, or which has the labels or their name."""
    columns = {at: _cleaned(grid, at, labels) for at in (*parents, *candidates)}
    distinct = {at: set(column) - {""} for at, column in columns.items()}

    def fit(pair: tuple[int, int]) -> tuple[int, ...]:
        parent, child = (grid.header[at] for at in pair)
        usual = [re.fullmatch(name, child) is not None for name in vocabulary.LABEL_NAMES]
        alike = re.sub("parent|broader|_", "", parent) == re.sub("child|narrower|_", "", child)
        held = sum(label in labels for label in distinct[pair[1]])
        return len(distinct[pair[0]] & distinct[pair[1]]), alike, held, *usual

    parent, child = best = max(((a, b) for a in parents for b in candidates), key=fit)
    if len(candidates) > 1 and not any(fit(best)):
        raise InputError(f"Nothing says which column of {grid.name} is the child. {REMEDY}")
    edges = [
        (clean_label(one), label)
        for cell, label in zip(columns[parent], columns[child], strict=True)
        for one in ([cell] if cell in distinct[child] else re.split(r"\n| \| ", cell))
    ]
    # A root's parent is often written as a word or number for none.
    nothing = {"", "null", "NULL", "None", "NA", "N/A", "nan", "-", "-1", r"\N"} - distinct[child]
    edges = [edge for edge in edges if edge[0] not in nothing and edge[1]]
    if not any(
        re.fullmatch(vocabulary.ROLES["preferred"], grid.header[at])
        for at in candidates
        if at != child
    ):
        return Taxonomy(edges)
    return replace(vocabulary.read_vocabulary(grid, labels, child), edges=edges)


def _levels(grid: Grid, levels: list[int], others: list[int], labels: Collection[str]) -> Taxonomy:
    """A column for each level. Cells left empty before a filled one are those of the row above."""
    paths: list[listing.Path] = []
    for cells in zip(*(_cleaned(grid, at, labels) for at in levels), strict=True):
        start = next((at for at, cell in enumerate(cells) if cell), 0)
        paths.append((*(paths[-1][:start] if paths else ()), *filter(None, cells)))
    held = sum(label in labels for label in set(chain.from_iterable(paths)))
    for codes in (_cleaned(grid, at, labels) for at in others):
        if all(codes) and sum(code in labels for code in set(codes)) > held:
            return listing.numbered_paths(codes, paths)
    return Taxonomy([edge for path in paths for edge in pairwise(path)])


def numbered_rows(grid: Grid) -> Taxonomy | None:
    """Rows of a code and then a cell for each level, as in Google's product taxonomy."""
    if grid.separator is None or max(map(len, grid.rows[:SAMPLE]), default=0) < 3:
        return None
    if len(set(codes := grid.column(0))) < len(codes) or not all(map(CODE.fullmatch, codes)):
        return None
    paths = [tuple(filter(None, row[1:])) for row in grid.rows]
    fitting = all(paths) and listing.are_numbered_paths(codes, paths)
    return listing.numbered_paths(codes, paths) if fitting else None


def _refuse_doubtful(grid: Grid, paths: list[listing.Path], labels: Collection[str]) -> None:
    """Refuses rows without a known header that seem upside down, or whose first may be a header."""
    if not labels or len(paths := [path for path in paths if len(path) > 1]) < 2:
        return
    tops, below = {path[0] for path in paths}, {label for path in paths for label in path[1:]}
    starting = sum(label in labels for label in tops - below)
    if (
        2 * starting > len(labels)
        and len(tops) == len(paths)
        and not any(it in labels for it in below)
    ):
        raise InputError(
            f"{grid.name} has the documents' labels first on its lines, where parents stand, and "
            f"never as children, so it may be upside down. {REMEDY}"
        )
    nodes = {label for path in paths[1:] for label in path}
    alone = not any(label in nodes or label in labels for label in paths[0])
    if alone and grid.usually_headed and not grid.header and not any(map(CODE.fullmatch, paths[0])):
        raise InputError(
            f"{grid.name} starts with {', '.join(map(quoted, paths[0]))}, which may be a header, "
            f"and nothing says which column is the parent. {REMEDY}"
        )

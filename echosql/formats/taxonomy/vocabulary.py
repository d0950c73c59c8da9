"""Reads a table with a row for each class: its names, notation, description and links."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import median_high

from echosql.errors import InputError
from echosql.formats.cells import compose
from echosql.formats.documents.labels import clean_label
from echosql.formats.readers.headers import Row
from echosql.formats.tally import quoted
from echosql.formats.taxonomy import listing
from echosql.formats.taxonomy.grid import CODE, SAMPLE, Grid, whole_numbers
from echosql.types import Description, Name, NameKind, Taxonomy

THING = "(?:concept|class|category|label|topic|subject|intent|tag|term|node)"
LABEL_NAMES = (
    "label",
    *(rf"(?:{THING}_?)?{name}" for name in ("[ui]ri", "id", "code")),
    f"{THING}|key|number|identifier|notation",
)
"""The keys of a column of labels, the likeliest first."""
LANGUAGE = r"(?:[_@]\(?(?P<language>[a-z]{2,3}(?:_[a-z]{2,4})?)\)?)?"
ROLES = {
    "preferred": rf"(?:{THING}_?|display_?)?(?:name|title)|(?:pref(?:erred)?_?)?label|"
    r"pref(?:erred)?_?(?:term|name)",
    "alternative": r"alt(?:ernat(?:iv)?e)?_?(?:label|name|term)s?|synonyms?|alias(?:es)?|names",
    "hidden": r"hidden_?(?:label|name|term)s?",
    "description": rf"(?:{THING}_?)?(?:description|definition)|scope_?notes?",
    "notation": r"notation|code",
    "related": r"related",
    "language": r"lang(?:uage)?",
}
"""What a column with such a key says of the class. A key may end in a language."""
KNOWN = "|".join([*LABEL_NAMES, rf"(?:skos:)?(?:{'|'.join(ROLES.values())}){LANGUAGE}"])
KINDS: tuple[NameKind, ...] = ("preferred", "alternative", "hidden")
URI = re.compile(r"<.*>|https?://\S+")


@dataclass(frozen=True)
class _Role:
    at: int
    name: str
    language: str = ""


def read_vocabulary(grid: Grid, labels: Collection[str], at: int | None = None) -> Taxonomy:
    """``at`` is the column of labels. If none is given, it is the one that holds ``labels``."""
    if at is None:
        at = _label_column(grid, labels)
        _refuse_doubtful_header(grid, labels, at)
    cells = grid.column(at)
    classes = whole_numbers(list(map(clean_label, cells)), labels)
    found = _by_header(grid, at, classes) if grid.header else _by_position(grid, at, classes)
    if grid.separator is not None and any(" > " in it.name for it in found.names[:SAMPLE]):
        found = _with_paths(found)
    # In Annif's vocabularies, a deprecated concept keeps its row and loses its names.
    annif = grid.header[at] == "uri" if grid.header else any(map(URI.fullmatch, cells[:SAMPLE]))
    if not (annif and found.names and (grid.header or grid.separator is not None)):
        return found
    named = {"", *(name.label for name in found.names)}
    return replace(found, retired=[(label, None) for label in classes if label not in named])


def _with_paths(found: Taxonomy) -> Taxonomy:
    """With the hierarchy of names such as "Food > Baking", if each one's parent is there too."""
    shown: dict[str, str] = {}
    for name in found.names:
        shown.setdefault(name.label, name.name)
    codes, paths = list(shown), list(map(listing.split_path, shown.values()))
    if not listing.are_numbered_paths(codes, paths):
        return found
    tree = listing.numbered_paths(codes, paths)
    others = [name for name in found.names if name.name != shown[name.label]]
    return replace(found, edges=tree.edges, names=[*tree.names, *others])


def _name(text: str) -> str:
    return text if text.isascii() else compose(text).replace("\xa0", " ")


def _are_codes(grid: Grid, at: int) -> bool:
    cells = grid.column(at, SAMPLE)
    return 2 * sum(bool(CODE.fullmatch(cell)) for cell in cells) > len(cells)


def _label_column(grid: Grid, labels: Collection[str]) -> int:
    """By the header or else the first, unless another that is no names holds more ``labels``."""
    header, roles = grid.header, _roles(grid.header)
    named = [at for it in LABEL_NAMES for at, name in enumerate(header) if re.fullmatch(it, name)]
    if len(named) > 1 and [it.at for it in roles if it.name == "preferred"] == named[:1]:
        named.pop(0)  # In "uri, label", the label is the name.
    described = {it.at for it in roles if it.name != "notation"}
    width = len(header) or median_high([len(row) for row in grid.rows[:SAMPLE]] or [1])
    free = [at for at in range(width) if at not in described and (not header or header[at])]
    usual = [*named, *free, 0][0]
    if grid.separator is None and not header:
        return usual
    coded = _are_codes(grid, usual)
    # Documents may have names as their labels, and these then mean the codes.
    others = [at for at in [*named, *free] if not coded or _are_codes(grid, at)]

    def held(at: int) -> int:
        cleaned = [clean_label(cell) for cell in set(grid.column(at))]
        return sum(label in labels for label in whole_numbers(cleaned, labels))

    if others == [usual] or not others:
        return usual
    best = max([usual, *others], key=held)
    if held(best) or named or not grid.usually_headed:
        return best
    return next((at for at in others if _are_codes(grid, at)), usual)


def _refuse_doubtful_header(grid: Grid, labels: Collection[str], at: int) -> None:
    if grid.header or not grid.usually_headed or len(grid.rows) < 2:
        return
    first, *others = map(clean_label, grid.column(at))
    if first not in labels and not CODE.fullmatch(first) and all(it in labels for it in others):
        raise InputError(
            f"{grid.name} starts with {', '.join(map(quoted, grid.rows[0]))}, which may be a "
            "header or a class without documents. Start it with the header 'label,name'."
        )


def _roles(header: Row) -> list[_Role]:
    roles = []
    for at, name in enumerate(header):
        for role, pattern in ROLES.items():
            found = re.fullmatch(rf"(?:skos:)?(?:{pattern}){LANGUAGE}", name)
            # label_id is no name in Indonesian, unless the vocabulary is Annif's.
            if found and ("uri" in header or found["language"] not in ("id", "uri", "iri", "no")):
                roles.append(_Role(at, role, (found["language"] or "").replace("_", "-")))
    return roles


def _by_header(grid: Grid, at: int, classes: Row) -> Taxonomy:
    roles = [role for role in _roles(grid.header) if role.at != at]
    if not any(role.name == "preferred" for role in roles):
        taken = {at, *(role.at for role in roles)}
        free = [it for it, name in enumerate(grid.header) if name and it not in taken]
        free = [it for it in free if not re.search("parent|broader|type", grid.header[it])]
        free.sort(key=lambda it: _are_codes(grid, it))
        roles[:0] = [_Role(it, "preferred") for it in free[:1]]
    tags = next((grid.column(it.at) for it in roles if it.name == "language"), [""] * len(classes))

    def values(name: str, several: bool = False) -> list[tuple[str, str, str]]:
        return [
            (label, _name(value.strip()), role.language or tag)
            for role in roles
            if role.name == name
            for label, cell, tag in zip(classes, grid.column(role.at), tags, strict=True)
            for value in (re.split(r"[\n|;]", cell) if several else [cell])
            if label and value.strip()
        ]

    return Taxonomy(
        names=[Name(*it, kind) for kind in KINDS for it in values(kind, kind != "preferred")],
        descriptions=[Description(*it) for it in values("description")],
        notations=[(label, notation) for label, notation, _ in values("notation")],
        related=[(label, clean_label(other)) for label, other, _ in values("related", True)],
    )


def _by_position(grid: Grid, at: int, classes: Row) -> Taxonomy:
    """Every other cell is a name, but that the third after a URI is Annif's notation."""
    names, notations = [], []
    for label, row in zip(classes, grid.rows, strict=True):
        if len(row) == 2 and at < 2 and label and row[1 - at]:  # As nearly every row is
            names.append(Name(label, _name(row[1 - at])))
            continue
        cells = row[:at] + row[at + 1 :]
        if len(cells) > 1 and (row[at][:1] == "<" or (URI.match(label) and CODE.match(cells[1]))):
            notations += [(label, cells[1])] if cells[1] else []
            cells = cells[:1]
        names += [Name(label, _name(name)) for name in cells if label and name]
    return Taxonomy(names=names, notations=notations)

"""Changes to a taxonomy: renaming, merging and retiring classes, and adding to what is known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from echosql.taxonomy.hierarchy import Hierarchy
from echosql.taxonomy.names import primary
from echosql.types import Description, Name, Taxonomy

type LabelMap = Mapping[str, str | None]
"""Old labels to new ones; None retires a label."""
type Pair = tuple[str, str]


def described(taxonomy: Taxonomy) -> list[str]:
    """The labels that are classes even without a document: those with a name or a description."""
    return list(dict.fromkeys(row[0] for row in (*taxonomy.names, *taxonomy.descriptions)))


def nodes(taxonomy: Taxonomy) -> set[str]:
    """The labels in the hierarchy."""
    return {label for edge in taxonomy.edges for label in edge}


def successors(retired: Iterable[tuple[str, str | None]]) -> dict[str, str | None]:
    """Each retired label's living replacement, through any chain of replacements."""
    replacements, found = dict(retired), dict[str, str | None]()
    for label, successor in replacements.items():
        chain = {label}
        while successor in replacements and successor not in chain and successor not in found:
            chain.add(str(successor))
            successor = replacements[str(successor)]
        last = None if successor is None or successor in chain else found.get(successor, successor)
        found |= dict.fromkeys(chain, last)
    return found


def mapped(taxonomy: Taxonomy, mapping: LabelMap) -> Taxonomy:
    """With every label mapped once. The list of retired labels stays as it is.

    A class that another merges into keeps its own first name and its own parents. The children of
    a retired class pass to its parents.
    """
    if not mapping:
        return taxonomy

    def new(label: str) -> str:
        return mapping.get(label, label) or ""

    def surviving[R: tuple[str, ...]](rows: Sequence[R]) -> list[R]:
        return sorted((row for row in rows if new(row[0])), key=lambda row: new(row[0]) != row[0])

    placed = {label for label in nodes(taxonomy) if new(label) == label}
    above = Hierarchy(edge for edge in taxonomy.edges if not new(edge[1]))
    edges = [
        (new(ancestor), new(child))
        for parent, child in taxonomy.edges
        if new(child) == child or new(child) not in placed
        for ancestor in above.steps_up([parent])
    ]
    given = {new(child) for _, child in taxonomy.edges if child not in taxonomy.implied}
    return Taxonomy(
        _links(edges),
        _distinct(Name(new(it.label), *it[1:]) for it in surviving(taxonomy.names)),
        taxonomy.retired,
        frozenset(map(new, taxonomy.implied)) - given - {""},
        _distinct(Description(new(it.label), *it[1:]) for it in surviving(taxonomy.descriptions)),
        _distinct((new(label), notation) for label, notation in surviving(taxonomy.notations)),
        _links((new(label), new(other)) for label, other in taxonomy.related),
    )


def _distinct[T](rows: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(rows))


def _links(pairs: Iterable[Pair]) -> list[Pair]:
    return _distinct(pair for pair in pairs if all(pair) and pair[0] != pair[1])


def relabelled(taxonomy: Taxonomy, mapping: LabelMap) -> Taxonomy:
    """As ``mapped``, and the old labels are retired for good, unless the map gives them anew."""
    living = set(mapping.values())
    retired = {label: by and mapping.get(by, by) for label, by in taxonomy.retired} | {**mapping}
    kept = [(label, by) for label, by in retired.items() if label not in living]
    return replace(mapped(taxonomy, mapping), retired=kept)


def with_implied(taxonomy: Taxonomy, edges: Sequence[Pair]) -> Taxonomy:
    """With the edges that documents' folders or path labels imply."""
    implied = {child for _, child in edges} - {child for _, child in taxonomy.edges}
    return replace(taxonomy, edges=_distinct([*taxonomy.edges, *edges]), implied=frozenset(implied))


def pruned(taxonomy: Taxonomy, used: Iterable[str]) -> Taxonomy:
    """Without the implied edges that lead to none of the labels ``used``."""
    if not taxonomy.implied:
        return taxonomy
    needed = Hierarchy(taxonomy.edges).steps_up(used).keys() & taxonomy.implied
    given = [edge for edge in taxonomy.edges if edge[1] not in taxonomy.implied]
    implied = sorted(edge for edge in taxonomy.edges if edge[1] in needed)
    return replace(taxonomy, edges=given + implied, implied=frozenset(needed))


def extended(old: Taxonomy, new: Taxonomy) -> Taxonomy:
    """What ``new`` says of a class replaces what ``old`` said of that kind, in that language.

    A retired class stays retired, whatever ``new`` says of it.
    """
    upward = _overlay([edge[::-1] for edge in old.edges], [edge[::-1] for edge in new.edges])
    given = {child for part in (old, new) for _, child in part.edges if child not in part.implied}
    retired = dict(old.retired)
    retired |= {label: by or retired.get(label) for label, by in new.retired}
    return Taxonomy(
        [(parent, child) for child, parent in upward],
        _overlay(old.names, new.names),
        list(retired.items()),
        (old.implied | new.implied) - given,
        _overlay(old.descriptions, new.descriptions),
        _overlay(old.notations, new.notations),
        _overlay(old.related, new.related),
    )


def _overlay[R: tuple[str, ...]](old: Sequence[R], new: Sequence[R]) -> list[R]:
    """Rows that start with a label. What ``new`` only repeats keeps its place.

    A row without a language replaces, and is replaced by, those of any.
    """

    def language(row: R) -> str:
        return primary(row.language) if isinstance(row, Name | Description) else ""

    def outdated(row: R) -> bool:
        given = languages.get(row[0])
        return given is not None and (
            not language(row) or not given.isdisjoint(("", language(row)))
        )

    languages: dict[str, set[str]] = {}
    before: dict[str, list[R]] = {}
    after: dict[str, list[R]] = {}
    for row in new:
        languages.setdefault(row[0], set()).add(language(row))
        after.setdefault(row[0], []).append(row)
    for row in filter(outdated, old):
        before.setdefault(row[0], []).append(row)
    changed = {label for label, rows in after.items() if before.get(label) != rows}
    kept = [row for row in old if not (row[0] in changed and outdated(row))]
    return kept + [row for row in new if row[0] in changed]

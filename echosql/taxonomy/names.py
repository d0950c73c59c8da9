"""Chooses among the names of classes by language, and finds classes by name."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

from echosql.types import Name, Taxonomy

KINDS = ("preferred", "alternative", "hidden")


@cache
def primary(language: str) -> str:
    """``en`` for ``en-GB``."""
    return language.lower().replace("_", "-").partition("-")[0]


def fold(name: str) -> str:
    """A name without what a reader overlooks: case, compatibility forms, spacing and joiners."""
    if not name.isascii():
        plain = unicodedata.normalize("NFKC", name)
        name = "".join(one for one in plain if unicodedata.category(one) != "Cf")
    return " ".join(name.casefold().split())


def _distance(tag: str, language: str) -> int:
    """How far a name's language is from the one wanted: 0 for the same, 3 for another."""
    if primary(tag) == primary(language):
        return int(tag.lower() != language.lower().replace("_", "-"))
    return 3 if tag else 2


def in_order(taxonomy: Taxonomy, language: str) -> Taxonomy:
    """With the names and descriptions to show in a language ahead of each class's others.

    With no language given, it is English if there are names in it, and otherwise the commonest.
    """
    tags = Counter(name.language for name in taxonomy.names)
    if not language:
        tagged = sorted(filter(None, tags))
        english = any(primary(tag) == "en" for tag in tagged)
        language = "en" if english else max(tagged, key=tags.__getitem__, default="")
    distances = {tag: _distance(tag, language) for tag in tags}
    return replace(
        taxonomy,
        names=sorted(taxonomy.names, key=lambda it: (KINDS.index(it.kind), distances[it.language])),
        descriptions=sorted(taxonomy.descriptions, key=lambda it: _distance(it.language, language)),
    )


def classes_named(
    wanted: Collection[str], names: Sequence[Name], language: str = ""
) -> dict[str, list[str]]:
    """The labels that have each wanted name: in ``language`` if any does, or else in another."""
    matches: dict[str, list[Name]] = {}
    for name in names:
        if name.name in wanted:
            matches.setdefault(name.name, []).append(name)
    found = {}
    for spelling, some in matches.items():
        own = [name for name in some if language and primary(name.language) == primary(language)]
        found[spelling] = list(dict.fromkeys(name.label for name in own or some))
    return found


def look_alikes(
    wanted: Collection[str], spellings: Iterable[tuple[str, str]]
) -> dict[str, list[str]]:
    """For each wanted string, the labels of the (label, spelling) pairs that fold as it does."""
    folded: dict[str, dict[str, None]] = {fold(one): {} for one in wanted}
    for label, spelling in spellings:
        if (labels := folded.get(fold(spelling))) is not None:
            labels[label] = None
    return {one: list(labels) for one in wanted if (labels := folded[fold(one)])}

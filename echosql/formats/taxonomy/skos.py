"""Reads a SKOS vocabulary's hierarchy, names and retired concepts."""

import os
from collections import Counter

from echosql.errors import InputError
from echosql.formats.rdf import read_triples
from echosql.types import Taxonomy

SKOS = "http://www.w3.org/2004/02/skos/core#"
DEPRECATED = "http://www.w3.org/2002/07/owl#deprecated"
REPLACED_BY = "http://purl.org/dc/terms/isReplacedBy"


def primary(language: str) -> str:
    """``en`` for ``en-GB``."""
    return language.lower().replace("_", "-").partition("-")[0]


def choose_language(counts: Counter[str], wanted: str, name: object) -> str:
    """The language of the names shown: the one asked for, else English, else the commonest."""
    tagged = sorted(filter(None, counts))
    if wanted and tagged and primary(wanted) not in tagged:
        raise InputError(
            f"{name} has no names in {wanted!r}. Give --language one of: {', '.join(tagged)}."
        )
    commonest = max(tagged, key=counts.__getitem__, default="")
    return primary(wanted) or ("en" if "en" in tagged else commonest)


def read_skos(path: str | os.PathLike[str], language: str) -> Taxonomy:
    """With a language, its names alone; without, those of every language."""
    edges, names, deprecated = [], [], set()
    successors: dict[str, list[str]] = {}
    columns = read_triples(path).to_pydict().values()
    for subject, predicate, value, tag, _ in zip(*columns, strict=True):
        if predicate == SKOS + "broader":
            edges.append((value, subject))
        elif predicate == SKOS + "narrower":
            edges.append((subject, value))
        elif predicate in (SKOS + "prefLabel", SKOS + "altLabel"):
            names.append((subject, predicate.endswith("altLabel"), primary(tag), value.strip()))
        elif predicate == DEPRECATED and value.strip().lower() in ("true", "1"):
            deprecated.add(subject)
        elif predicate == REPLACED_BY:
            successors.setdefault(subject, []).append(value)
    if not (edges or names):
        raise InputError(f"{path} has no skos:broader, narrower or prefLabel. Give a SKOS file.")
    shown = choose_language(Counter(tag for _, _, tag, _ in names), language, path)
    names.sort(key=lambda name: (name[0], name[1], name[2] != shown, name[2:]))
    return Taxonomy(
        sorted(edge for edge in set(edges) if deprecated.isdisjoint(edge)),
        [
            (label, name)
            for label, _, tag, name in names
            if name and label not in deprecated and (not language or tag in (shown, ""))
        ],
        [(label, _successor(label, deprecated, successors)) for label in sorted(deprecated)],
    )


def _successor(label: str, deprecated: set[str], successors: dict[str, list[str]]) -> str | None:
    """The nearest concept in use along the replacements, which may be retired in their turn."""
    queue, seen = [label], {label}
    for current in queue:
        if current not in deprecated:
            return current
        following = sorted(set(successors.get(current, ())) - seen)
        seen.update(following)
        queue += following
    return None

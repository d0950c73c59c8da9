"""Reads a SKOS vocabulary's concepts: their hierarchy, names, notes, links and replacements."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from echosql.errors import InputError
from echosql.formats.cells import compose
from echosql.formats.rdf import triples
from echosql.types import Description, Name, NameKind, Taxonomy

SKOS = "http://www.w3.org/2004/02/skos/core#"
XL = "http://www.w3.org/2008/05/skos-xl#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
DEPRECATED = "http://www.w3.org/2002/07/owl#deprecated"
REPLACED_BY = "http://purl.org/dc/terms/isReplacedBy"
KINDS: dict[NameKind, str] = {
    "preferred": "prefLabel",
    "alternative": "altLabel",
    "hidden": "hiddenLabel",
}
CONTAINERS = {SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection")}

type Pair = tuple[str, str]


class _Graph:
    """A file's triples, by predicate."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None) -> None:
        self._links: dict[str, list[Pair]] = defaultdict(list)
        self._texts: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for subject, predicate, value, language, _, literal in triples(path, encoding):
            if not literal:
                self._links[predicate].append((compose(subject), compose(value)))
            elif text := compose(value).strip():
                self._texts[predicate].append((compose(subject), text, language))

    def links(self, predicate: str) -> list[Pair]:
        """(subject, object) where the object is a resource."""
        return self._links[predicate]

    def texts(self, predicate: str, holder: str = "") -> list[tuple[str, str, str]]:
        """(subject, text, language), sorted. An object may be a resource with a ``holder`` text."""
        held = _grouped((it[0], it[1:]) for it in self._texts[holder])
        through = [(a, *text) for a, b in self.links(predicate) for text in held.get(b, ())]
        return sorted({*self._texts[predicate], *through})


def _grouped[T](pairs: Iterator[tuple[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def read_skos(path: str | os.PathLike[str], encoding: str | None = None) -> Taxonomy:
    """The concepts in use, in every language. A deprecated one's children pass to its parents."""
    graph = _Graph(path, encoding)
    edges = {(parent, child) for child, parent in graph.links(SKOS + "broader")}
    edges.update(graph.links(SKOS + "narrower"))
    names = [
        Name(*text, kind)
        for kind, term in KINDS.items()
        for text in graph.texts(SKOS + term) + graph.texts(XL + term, XL + "literalForm")
    ]
    nodes = {end for edge in edges for end in edge}
    deprecated = {it for it, text, _ in graph.texts(DEPRECATED) if text.lower() in ("true", "1")}
    concepts = _concepts(graph, nodes, {name.label for name in names}) - deprecated
    unnamed = concepts - {name.label for name in names if name.kind == "preferred"}
    names[:0] = [Name(*text) for text in graph.texts(RDFS_LABEL) if text[0] in unnamed]
    if not (edges or names):
        raise InputError(f"{path} has no skos:broader, narrower or prefLabel. Give a SKOS file.")
    parents = _grouped((child, parent) for parent, child in sorted(edges))
    successors = _grouped(iter(sorted(graph.links(REPLACED_BY))))
    notes = [graph.texts(SKOS + term, RDF + "value") for term in ("definition", "scopeNote")]
    return Taxonomy(
        edges=sorted(
            (parent, child)
            for child in concepts.intersection(parents)
            for parent in _nearest(child, parents, concepts.__contains__)
        ),
        names=[name for name in names if name.label in concepts],
        retired=[
            (label, next(_nearest(label, successors, lambda it: it not in deprecated), None))
            for label in sorted(deprecated)
        ],
        descriptions=[Description(*it) for texts in notes for it in texts if it[0] in concepts],
        notations=[(it, text) for it, text, _ in graph.texts(SKOS + "notation") if it in concepts],
        related=sorted(it for it in set(graph.links(SKOS + "related")) if concepts.issuperset(it)),
    )


def _concepts(graph: _Graph, nodes: set[str], named: set[str]) -> set[str]:
    """What is typed as a concept, and what has a concept's links or names and is nothing else."""
    types = graph.links(RDF + "type")
    typed = {it for it, kind in types if kind == SKOS + "Concept"}
    others = {it for it, kind in types if kind in CONTAINERS}
    others.update(it for term in ("member", "hasTopConcept") for it, _ in graph.links(SKOS + term))
    others.update(it for term in ("inScheme", "topConceptOf") for _, it in graph.links(SKOS + term))
    if typed:  # Then a thing of another type is one only if it has a place in the vocabulary.
        placed = nodes | {it for it, _ in graph.links(SKOS + "inScheme")}
        others.update(it for it, _ in types if it not in placed)
    return typed | ((nodes | named) - others)


def _nearest(
    start: str, following: Mapping[str, list[str]], stands: Callable[[str], bool]
) -> Iterator[str]:
    """The first node that ``stands`` along each chain of links from ``start``, nearest first."""
    queue, seen = [start], {start}
    for current in queue:
        for node in following.get(current, ()):
            if node not in seen:
                seen.add(node)
                if stands(node):
                    yield node
                else:
                    queue.append(node)

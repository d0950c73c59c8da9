"""Settles which labels each document has: repeated ids, and renamed or retired classes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.intake import Intake, label_lists
from echosql.errors import InputError
from echosql.notices import warn
from echosql.runtime import arrays
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import Array, Block, Taxonomy

LabelMap = Mapping[str, str | None]
"""Old labels to new ones; None retires a label."""


def examples(values: pa.Array | Iterable[str]) -> str:
    """The first few of some ids or labels, for a message."""
    values = values[:4].to_pylist() if isinstance(values, pa.Array) else list(values)
    return ", ".join(repr(value[:80]) for value in values[:3]) + (", …" if values[3:] else "")


def merge_repeats(intake: Intake) -> Intake:
    """Rows that share an id, and have the same terms or none, are one document with all labels."""
    encoded = intake.ids.dictionary_encode()
    if len(encoded.dictionary) == len(intake):
        return intake
    groups, filled = arrays.flat(encoded.indices, np.int32), np.diff(intake.block.offsets) > 0
    order = np.lexsort((~filled, groups))
    chosen = order[np.flatnonzero(np.diff(groups[order], prepend=-1))]
    others = np.flatnonzero(filled & (chosen[groups] != np.arange(len(intake))))
    differing = np.unique(groups[others[_differ(intake.block, others, chosen[groups[others]])]])
    if len(differing):
        raise InputError(
            f"Ids that stand on rows with different content: {len(differing):,} "
            f"({examples(encoded.dictionary.take(arrays.arrow(differing)))}). Give each document "
            "its own id, or name another column with --id-column ('none' for no ids)."
        )
    repeated = encoded.dictionary.filter(arrays.arrow(np.bincount(groups) > 1))
    warn(
        f"Ids on several rows, each taken as one document with the labels of all its rows: "
        f"{len(repeated):,} ({examples(repeated)})."
    )
    owners = groups[arrays.rows_of(arrays.list_offsets(intake.labels))]
    labels = label_lists(owners, intake.labels.flatten(), len(chosen))
    return replace(intake.select(chosen), labels=labels)


def _differ(block: Block, these: Array, those: Array) -> Array:
    sizes = np.diff(block.offsets)
    differ = sizes[these] != sizes[those]
    alike = np.flatnonzero(~differ)
    first, second = blocks.take(block, these[alike]), blocks.take(block, those[alike])
    unequal = (first.terms != second.terms) | (first.counts != second.counts)
    differ[alike[arrays.rows_of(first.offsets)[unequal]]] = True
    return differ


def map_labels(intake: Intake, mapping: LabelMap) -> Intake:
    """The documents with every label mapped."""
    return replace(intake, labels=map_lists(intake.labels, mapping))


def map_lists(lists: pa.Array, mapping: LabelMap) -> pa.Array:
    """Lists with every label mapped once, so that two labels can swap."""
    if not mapping:
        return lists
    encoded = lists.flatten().dictionary_encode()
    mapped = [mapping.get(label, label) or "" for label in encoded.dictionary.to_pylist()]
    labels = arrays.strings(mapped).take(encoded.indices)
    kept = arrays.flat(pc.binary_length(labels), np.int64) > 0
    owners = arrays.rows_of(arrays.list_offsets(lists))[kept]
    return label_lists(owners, labels.filter(arrays.arrow(kept)), len(lists))


def map_taxonomy(taxonomy: Taxonomy, mapping: LabelMap) -> Taxonomy:
    """A class that another merges into keeps its own first name and its own parents.

    The children of a retired class pass to its parents.
    """
    if not mapping:
        return taxonomy

    def stays(label: str) -> bool:
        return mapping.get(label, label) == label

    names = sorted(taxonomy.names, key=lambda pair: not stays(pair[0]))
    names = [(new, name) for label, name in names if (new := mapping.get(label, label))]
    placed = {label for edge in taxonomy.edges for label in edge if stays(label)}
    gone = [edge for edge in taxonomy.edges if mapping.get(edge[1], "") is None]
    above = Hierarchy(gone)
    edges = []
    for parent, child in taxonomy.edges:
        new_child = mapping.get(child, child)
        if new_child is None or (new_child != child and new_child in placed):
            continue
        for old in above.steps_up([parent]):
            if (new_parent := mapping.get(old, old)) not in (None, new_child):
                edges.append((str(new_parent), new_child))
    implied = {mapping.get(label, label) for label in taxonomy.implied}
    implied -= {mapping.get(c, c) for _, c in taxonomy.edges if c not in taxonomy.implied}
    edges, names = list(dict.fromkeys(edges)), list(dict.fromkeys(names))
    return Taxonomy(edges, names, taxonomy.retired, frozenset(filter(None, implied)))


def prune(taxonomy: Taxonomy, intake: Intake) -> Taxonomy:
    """Without the edges that only documents no longer among these implied."""
    if not taxonomy.implied:
        return taxonomy
    used = pc.unique(intake.labels.flatten()).to_pylist()
    needed = Hierarchy(taxonomy.edges).steps_up(used).keys() & taxonomy.implied
    given = [edge for edge in taxonomy.edges if edge[1] not in taxonomy.implied]
    implied = sorted(edge for edge in taxonomy.edges if edge[1] in needed)
    return replace(taxonomy, edges=given + implied, implied=frozenset(needed))


def successors(taxonomy: Taxonomy) -> LabelMap:
    """Each retired label's living replacement, through any chain of replacements."""
    retired, found = dict(taxonomy.retired), {}
    for label, successor in retired.items():
        seen = {label}
        while successor in retired and successor not in seen:
            seen.add(str(successor))
            successor = retired[str(successor)]
        found[label] = None if successor in seen else successor
    return found


def extend(old: Taxonomy, new: Taxonomy) -> Taxonomy:
    """A class to which ``new`` gives names, or parents, has only those; others keep theirs."""
    living = {label for label, _ in new.names}
    retired = {label: by for label, by in old.retired if label not in living} | dict(new.retired)
    edges = _overlay([edge[::-1] for edge in old.edges], [edge[::-1] for edge in new.edges])
    names = _overlay(old.names, new.names)
    given = {child for part in (old, new) for _, child in part.edges if child not in part.implied}
    implied = (old.implied | new.implied) - given
    return Taxonomy([edge[::-1] for edge in edges], names, list(retired.items()), implied)


def _overlay(
    old: Iterable[tuple[str, str]], new: Iterable[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Pairs by their first member. What ``new`` only repeats keeps its place."""
    before: dict[str, list[str]] = {}
    after: dict[str, list[str]] = {}
    for pairs, grouped in ((old, before), (new, after)):
        for key, value in pairs:
            grouped.setdefault(key, []).append(value)
    changed = {key for key, values in after.items() if before.get(key) != values}
    kept = [pair for pair in old if pair[0] not in changed]
    return kept + [pair for pair in new if pair[0] in changed]

"""Settles which labels each document has: repeated ids, names for labels, and retired classes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus.intake import Intake
from echosql.corpus.reader import Corpus
from echosql.errors import InputError
from echosql.formats.cells import constant, truths
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.taxonomy import editing, names
from echosql.taxonomy.editing import LabelMap
from echosql.types import NO_CLASS, Array, Block, Taxonomy

LEAST_SHARED = 0.75
"""The share of a sheet's terms that the original has, though an encoding may spoil some."""


def examples(values: pa.Array | Iterable[str]) -> str:
    """The first few of some ids or labels, for a message."""
    values = values[:4].to_pylist() if isinstance(values, pa.Array) else list(values)
    return ", ".join(repr(value[:80]) for value in values[:3]) + (", …" if values[3:] else "")


def resembles(block: Block, cell: int, original: int) -> bool:
    """Whether one document may be another as a spreadsheet cut or garbled it.

    Its last term is not counted: that may be half a word, or an error such as ``#NAME?``.
    """
    these = block.terms[block.offsets[cell] : block.offsets[cell + 1]][:-1]
    those = block.terms[block.offsets[original] : block.offsets[original + 1]]
    return bool(np.isin(these, those).sum() >= LEAST_SHARED * len(these))


def merge_repeats(intake: Intake) -> Intake:
    """Rows that share an id, and have the same terms or none, are one document with all labels.

    The last marked row of a review sheet, though, gives the document its labels alone.
    """
    encoded = intake.ids.dictionary_encode()
    if len(encoded.dictionary) == len(intake):
        return intake
    groups, reviewed = arrays.flat(encoded.indices, np.int32), intake.marks["reviewed"]
    filled, rows = np.diff(intake.block.offsets) > 0, np.arange(len(intake))
    order = np.lexsort((reviewed, ~filled, groups))
    chosen = order[np.flatnonzero(np.diff(groups[order], prepend=-1))]
    prints, first = intake.fingerprints, chosen[groups]
    differing = [
        groups[row]
        for row in np.flatnonzero(filled & (prints != prints[first])).tolist()
        if not (reviewed[row] and resembles(intake.block, row, first[row]))
    ]
    if differing:
        ids = encoded.dictionary.take(arrays.arrow(np.unique(differing)))
        raise InputError(
            f"Ids that stand on rows with different content: {len(ids):,} ({examples(ids)}). Give "
            "each document its own id, or name another column with --id-column ('none' for no ids)."
        )
    verdicts = np.full(len(chosen), -1)
    np.maximum.at(verdicts, groups[reviewed], rows[reviewed])
    counting = (verdicts[groups] < 0) | (verdicts[groups] == rows)
    repeated = encoded.dictionary.filter(arrays.arrow(np.bincount(groups[counting]) > 1))
    if len(repeated):
        warn(
            f"Ids on several rows, each taken as one document with the labels of all its rows: "
            f"{len(repeated):,} ({examples(repeated)})."
        )
    owners = arrays.rows_of(arrays.list_offsets(intake.labels))
    labels = intake.labels.flatten().filter(arrays.arrow(counting[owners]))
    labels = _label_lists(groups[owners[counting[owners]]], labels, len(chosen))
    marks = intake.marks[np.where(verdicts < 0, chosen, verdicts)]
    return replace(intake.select(chosen), labels=labels, marks=marks)


def _label_lists(owners: Array, labels: pa.Array, n: int) -> pa.Array:
    """The labels of n documents, without repeats, from each label and the document that has it."""
    encoded = labels.dictionary_encode()
    keys = np.unique((owners.astype(np.int64) << 32) | arrays.flat(encoded.indices, np.int32))
    offsets = arrays.offsets_of(np.bincount(keys >> 32, minlength=n))
    return arrays.arrow_lists(offsets, encoded.dictionary.take(arrays.arrow(keys & 0xFFFFFFFF)))


def map_lists(lists: pa.Array, mapping: LabelMap) -> pa.Array:
    """Lists with every label mapped once, so that two labels can swap."""
    if not mapping:
        return lists
    encoded = lists.flatten().dictionary_encode()
    mapped = [mapping.get(label, label) or "" for label in encoded.dictionary.to_pylist()]
    labels = arrays.strings(mapped).take(encoded.indices)
    kept = arrays.flat(pc.binary_length(labels), np.int64) > 0
    owners = arrays.rows_of(arrays.list_offsets(lists))[kept]
    return _label_lists(owners, labels.filter(arrays.arrow(kept)), len(lists))


def map_labels(intake: Intake, mapping: LabelMap) -> Intake:
    """With every label mapped, in the corrections too. One that is left with none is dropped."""
    corrections = intake.corrections
    for name in ("old_labels", "new_labels") if mapping and len(corrections) else ():
        mapped = map_lists(arrays.whole(corrections[name]), mapping)
        corrections = corrections.set_column(corrections.column_names.index(name), name, mapped)
    labels = map_lists(intake.labels, mapping)
    if len(corrections):
        labelled = intake.ids.filter(arrays.arrow(np.diff(arrays.list_offsets(labels)) > 0))
        corrections = corrections.filter(pc.is_in(corrections["id"], labelled))
    return replace(intake, labels=labels, corrections=corrections)


def distinct_labels(lists: pa.Array) -> list[str]:
    """The labels in some lists, in order of first appearance."""
    return list(pc.unique(lists.flatten()).to_pylist())


def meanings(
    strangers: Collection[str], taxonomy: Taxonomy, language: str
) -> dict[str, str | None]:
    """What labels that are no class stand for: the class so named, or a retired one's successor.

    A node of the hierarchy stays itself, though another node has its label as a name.
    """
    retired, nodes = editing.successors(taxonomy.retired), editing.nodes(taxonomy)
    found = {label: retired[label] for label in strangers if label in retired}
    wanted = set(strangers) - found.keys() - {NO_CLASS}
    for name, labels in names.classes_named(wanted, taxonomy.names, language).items():
        if name in nodes and not nodes.isdisjoint(labels):
            continue
        if len(labels) > 1:
            raise InputError(
                f"The label {name!r} is no class, and is a name of {len(labels):,} classes "
                f"({examples(labels)}). Write the label of the one that is meant."
            )
        found[name] = retired.get(labels[0], labels[0])
    return found


def linked_by_name(
    taxonomy: Taxonomy, known: Taxonomy, labels: Collection[str], language: str
) -> Taxonomy:
    """With classes for the nodes of a hierarchy that has no label, and is written in their names.

    ``known`` holds the names, and ``labels`` are those of the documents.
    """
    nodes = editing.nodes(taxonomy)
    if not nodes or not nodes.isdisjoint([*labels, *editing.described(known)]):
        return taxonomy
    return editing.mapped(taxonomy, meanings(nodes, known, language))


def in_classes(lists: pa.Array, corpus: Corpus) -> pa.Array:
    """Lists of labels as ``learn`` would take them: names, and retired labels, are replaced."""
    distinct = pc.unique(lists.flatten())
    strangers = distinct.filter(pc.invert(pc.is_in(distinct, corpus.labels.cast(distinct.type))))
    if not len(strangers):
        return lists
    return map_lists(lists, meanings(strangers.to_pylist(), corpus.taxonomy, corpus.language))


def settle(
    intake: Intake, taxonomy: Taxonomy, classes: Collection[str], language: str
) -> tuple[Intake, dict[str, str | None]]:
    """Documents just read, with each label as the class that it means, and the map that did so.

    ``classes`` are the labels that stand for themselves. The user is told of the others.
    """
    known = set(classes).difference(label for label, _ in taxonomy.retired)
    strangers = [label for label in distinct_labels(intake.labels) if label not in known]
    mapping = meanings(strangers, taxonomy, language) if strangers else {}
    if taken := [label for label, meant in mapping.items() if meant]:
        inform(
            "Labels taken as the class that has that name, or that replaced them: "
            f"{len(taken):,} ({examples(taken)})."
        )
    if dropped := [label for label, meant in mapping.items() if not meant]:
        warn(f"Labels of retired classes, left out: {len(dropped):,} ({examples(dropped)}).")
    if known and (new := [label for label in strangers if label not in mapping]):
        spellings = [*((label, label) for label in known), *(it[:2] for it in taxonomy.names)]
        if alike := names.look_alikes(new, spellings):
            pairs = [f"{label!r} like the class {min(others)!r}" for label, others in alike.items()]
            warn(
                "New labels that look like another class's label or name, and stay separate unless "
                f"merged by relabel: {len(pairs):,} ({', '.join(pairs[:3])})."
            )
    return map_labels(intake, mapping), mapping


def check_no_class(intake: Intake) -> None:
    """Refuse a document that is said to belong both to no class and to some."""
    offsets = arrays.list_offsets(intake.labels)
    found = np.flatnonzero(truths(pc.equal(intake.labels.flatten(), constant(NO_CLASS))))
    rows = offsets.searchsorted(found, "right") - 1
    if len(ids := intake.ids.take(arrays.arrow(rows[np.diff(offsets)[rows] > 1]))):
        raise InputError(
            f"Documents that have other labels beside {NO_CLASS!r}, which means no class: "
            f"{len(ids):,} ({examples(ids)}). Keep either that label or the others."
        )

"""Counts a stream of documents, and stores them in an empty model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql import blocks
from echosql.corpus import Annotate, Corpus
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.text import Tokeniser, Vocabulary
from echosql.types import Array, Block, Documents, Taxonomy


@dataclass(frozen=True)
class Intake:
    """Counted documents, with their own numbering of terms and no classes yet."""

    block: Block
    terms: pa.Array
    """In order of first appearance, so the same for any batch size."""
    ids: pa.Array
    labels: pa.Array
    has_text: bool


def count(
    batches: Iterable[Documents],
    total: int | None,
    tokeniser: Tokeniser,
    annotate: Annotate,
    runner: Runner,
) -> Intake:
    """Tokenise batches on all threads, and merge their vocabularies in order."""

    def tokenise(batch: Documents) -> tuple[Documents, Block, Array]:
        block, keys = tokeniser.count(batch)
        if "text" in batch.schema.names:
            block = replace(block, annotations=annotate(batch.column("text")))
        return batch, block, keys

    vocabulary = Vocabulary(1 << 18)
    parts, terms, ids, labels, has_text = [], [], [], [], True
    with progress("Reading documents", total) as advance:
        for batch, block, keys in runner.map(tokenise, batches):
            known = vocabulary.size
            numbers = vocabulary.add(keys)
            terms.append(arrays.arrow_strings(*block.unknown).filter(arrays.arrow(numbers >= known)))
            parts.append(replace(block, terms=numbers[block.terms], unknown=Block.unknown))
            ids.append(batch.column("id").cast(pa.large_string()))
            labels.append(batch.column("labels").cast(pa.large_list(pa.large_string())))
            has_text = "text" in batch.schema.names
            advance(len(batch))
    return Intake(blocks.join(parts), *map(pa.concat_arrays, (terms, ids, labels)), has_text)


def number_classes(block: Block, labels: pa.Array, known: pa.Array) -> Block:
    """The block with each document's labels as ascending positions in ``known``."""
    offsets = arrays.list_offsets(labels)
    classes = arrays.flat(pc.index_in(labels.flatten(), known), np.int32)
    keys = np.sort((arrays.rows_of(offsets).astype(np.int64) << 32) | classes)
    return replace(block, class_offsets=offsets, classes=keys.astype(np.int32))


def store(corpus: Corpus, intake: Intake, taxonomy: Taxonomy) -> None:
    """Write documents, terms, classes, names and hierarchy into an empty model."""
    named, names, parents, children = (
        arrays.strings([pair[side] for pair in pairs])
        for pairs in (taxonomy.names, taxonomy.edges)
        for side in (0, 1)
    )
    labels = pc.unique(pa.concat_arrays([intake.labels.flatten(), named])).sort()
    block = number_classes(intake.block, intake.labels, labels)
    into = corpus.store
    into.set_fact("input", "text" if intake.has_text else "features")
    into.insert("stored_names", position=np.arange(len(names)), label=named, name=names)
    into.insert(
        "stored_hierarchy", position=np.arange(len(parents)), parent=parents, child=children
    )
    into.insert(
        "stored_terms",
        term_id=np.arange(len(intake.terms)),
        term=intake.terms,
        n_documents=np.bincount(block.terms, minlength=len(intake.terms)),
    )
    into.insert(
        "stored_classes",
        class_id=np.arange(len(labels)),
        label=labels,
        n_documents=np.bincount(block.classes, minlength=len(labels)),
    )
    into.insert(
        "stored_documents",
        document_id=np.arange(len(block)),
        id=intake.ids,
        length=block.lengths,
        head=block.heads,
        terms=arrays.arrow_lists(block.offsets, block.terms),
        counts=arrays.arrow_lists(block.offsets, block.counts),
        classes=arrays.arrow_lists(block.class_offsets, block.classes),
        **({} if block.annotations is None else {"annotations": block.annotations}),
    )
    corpus.documents = block

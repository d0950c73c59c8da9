"""Works new and corrected documents into a stored corpus."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.intake import Intake, document_columns, number_classes
from echosql.corpus.reader import Corpus
from echosql.formats.cells import TEXT
from echosql.runtime import arrays
from echosql.runtime.budget import Size
from echosql.store.steps import Store, as_table
from echosql.types import Array, Block, Change


def recall(corpus: Corpus) -> Intake:
    """The stored documents, as if they had just been read."""
    block = corpus.documents
    return Intake(
        block,
        corpus.terms.cast(TEXT),
        corpus.ids.cast(TEXT),
        _spelled(block, corpus.labels.cast(TEXT)),
        corpus.has_text,
        corpus.store.count("rows_read"),
    )


def _joined(first: Block, second: Block) -> Block:
    return blocks.join([first, second], len(first.terms) + len(second.terms))


def _spelled(block: Block, labels: pa.Array) -> pa.Array:
    return arrays.arrow_lists(block.class_offsets, labels.take(arrays.arrow(block.classes)))


def places(values: pa.Array, among: pa.Array) -> Array:
    """Where each value stands among others; -1 if it does not."""
    # Hashing the few and scanning the many is quicker than the reverse.
    found = pc.index_in(among, values.cast(among.type))
    present = arrays.flat(found.is_valid(), bool).astype(bool)
    result = np.full(len(values), -1, np.int32)
    result[arrays.flat(found.drop_null(), np.int32)] = np.flatnonzero(present)
    return result


@dataclass(frozen=True)
class Revision:
    """A change, in the corpus's numbering: new documents, terms and classes take the next."""

    corpus: Corpus
    change: Change
    ids: pa.Array
    terms: pa.Array
    labels: pa.Array
    rows_read: int

    @staticmethod
    def of(corpus: Corpus, intake: Intake) -> Revision:
        """A document whose id is known takes that one's place; without terms, it keeps the old."""
        numbers, _ = _extended(corpus.ids, intake.ids)
        replaced = np.flatnonzero(numbers < len(corpus.ids))
        removed = corpus.take(numbers[replaced])
        term_numbers, terms = _extended(corpus.terms, intake.terms)
        _, labels = _extended(corpus.labels, pc.unique(intake.labels.flatten()).sort())
        Size(len(corpus.ids) + len(intake) - len(removed), len(terms), 0, len(labels)).check()

        rows = np.arange(len(intake))
        bare = np.diff(intake.block.offsets)[replaced] == 0
        rows[replaced[bare]] = len(intake) + np.flatnonzero(bare)
        given = replace(intake.block, terms=term_numbers[intake.block.terms])
        added = blocks.take(_joined(given, removed), rows)
        change = Change(removed, number_classes(added, intake.labels, labels), numbers)
        return Revision(corpus, change, intake.ids, terms, labels, intake.rows_read)

    @property
    def n_added(self) -> int:
        return len(self.change.added) - len(self.change.removed)

    def whole(self) -> Intake:
        """The corpus after the change, as if it had been read at once."""
        old, added = recall(self.corpus), self.change.added
        rows = np.arange(len(old) + self.n_added)
        rows[self.change.document_ids] = len(old) + np.arange(len(added))
        both = Intake(
            _joined(old.block, added),
            self.terms,
            pa.concat_arrays([old.ids, self.ids]),
            pa.concat_arrays([old.labels, _spelled(added, self.labels)]),
            old.has_text,
            self.rows_read,
        )
        return both.select(rows)

    def write(self, copy: Store) -> None:
        """Make the change in a copy of the model."""
        corpus, added, removed = self.corpus, self.change.added, self.change.removed
        numbers = self.change.document_ids
        copy.make_room(corpus.size.in_duckdb)
        copy.run(
            "corpus/revise",
            replaced=as_table(document_id=numbers[numbers < len(corpus.ids)]),
            terms=_recounted(
                "term_id", "term", self.terms, corpus.term_documents, added.terms, removed.terms
            ),
            classes=_recounted(
                "class_id", "label", self.labels, corpus.class_sizes, added.classes, removed.classes
            ),
        )
        copy.insert("stored_documents", **document_columns(added, numbers, self.ids))
        gained, lost = (np.count_nonzero(np.diff(part.class_offsets)) for part in (added, removed))
        copy.set_facts(
            documents=len(corpus.ids) + self.n_added,
            entries=corpus.size.entries + len(added.terms) - len(removed.terms),
            links=corpus.size.links + added.n_links - removed.n_links,
            labelled_documents=copy.count("labelled_documents") + gained - lost,
            rows_read=self.rows_read,
        )


def _extended(known: pa.Array, values: pa.Array) -> tuple[Array, pa.Array]:
    """The numbers of distinct values, and the known ones with the new ones after them."""
    numbers = places(values, known)
    new = numbers < 0
    numbers[new] = len(known) + np.arange(new.sum())
    return numbers, pa.concat_arrays([known.cast(TEXT), values.filter(arrays.arrow(new))])


def _recounted(
    key: str, name: str, spellings: pa.Array, before: Array, gained: Array, lost: Array
) -> pa.Table:
    difference = blocks.frequencies(gained, len(spellings)) - blocks.frequencies(
        lost, len(spellings)
    )
    touched = np.flatnonzero(difference)
    difference[: len(before)] += before
    columns = {key: touched, name: spellings.take(arrays.arrow(touched))}
    return as_table(**columns, n_documents=difference[touched])

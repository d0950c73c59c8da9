"""Section 3.4: each class's distribution of leave-one-out scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from echosql.corpus import Corpus, blocks
from echosql.kernels import echo as kernels
from echosql.kernels.bundles import Calibration, Entries, Query
from echosql.methods.echo.network import Network, no_entries
from echosql.notices import progress
from echosql.runtime import arrays
from echosql.runtime.runner import Runner
from echosql.store.steps import Store, as_table, columns_of
from echosql.types import Array, Block

LONG = 100
"""From so many entries a class, ceilings on F save more searches than they cost."""

Ask = Callable[[Block, Array], Query]
"""Makes the query that leaves out a block of stored documents, given with their numbers.

It travels to a cluster's executors, so it must hold no store.
"""


def leave_one_out(
    network: Network, documents: Block, numbers: Array, ask: Ask, best_n: int, runner: Runner
) -> pa.Table:
    """Entries for each document's best classes and its own, scored without it."""

    def cut(start: int) -> tuple[Block, Array]:
        stop = min(start + runner.block_size, len(documents))
        return blocks.cut(documents, start, stop), numbers[start:stop]

    def score(part: tuple[Block, Array]) -> pa.Table:
        block, ids = part
        found = network.echo(ask(block, ids), best_n, (block.class_offsets, block.classes))
        owners = arrays.rows_of(block.class_offsets)
        others = found.classes >= 0
        which, place = np.nonzero(found.classes[owners] == block.classes[:, None])
        others[owners[which], place] = False
        scores = np.concatenate([found.wanted[:, 2], found.values[:, :, 2][others]])
        return as_table(
            class_id=np.concatenate([block.classes, found.classes[others]]),
            score=scores.astype(np.float32),
            member=np.arange(len(scores)) < len(owners),
            document_id=np.concatenate([ids[owners], np.repeat(ids, others.sum(axis=1))]),
        )

    best_n = min(best_n, len(network.p))
    starts, parts = range(0, max(len(documents), 1), runner.block_size), []
    with progress("Leaving each document out", len(starts)) as advance:
        for entries in runner.distribute(cut, score, starts):
            parts.append(entries)
            advance(1)
    return pa.concat_tables(parts)


def store(into: Store, entries: pa.Table, replacing: Array | None = None) -> None:
    """Write the entries: in place of all, or in place of those of some documents."""
    if replacing is not None:
        kept = into.select(
            "FROM stored_distributions WHERE document_id NOT IN (FROM changed)",
            changed=as_table(document_id=replacing),
        )
        entries = pa.concat_tables([kept, entries.cast(kept.schema)])
    into.run("echo/distributions", entries=entries)


def export(source: Store, target: Store) -> None:
    """Copy the distributions without the documents' numbers."""
    anonymous = "SELECT * REPLACE (-1 AS document_id) FROM stored_distributions"
    target.insert("stored_distributions", **columns_of(source.select(anonymous)))


@dataclass(frozen=True, eq=False)
class Distributions:
    """Class c has the entries ``offsets[c]:offsets[c + 1]``, by ascending score."""

    offsets: Array
    scores: Array
    members: Array
    documents: Array

    @staticmethod
    def of(entries: pa.Table, n_classes: int) -> Distributions:
        """From entries in any order."""
        classes = arrays.flat(entries["class_id"], np.int32)
        arrays.within(classes, n_classes, "the distributions' classes")
        columns = [
            arrays.flat(entries[name], kind)
            for name, kind in (("score", np.float32), ("member", bool), ("document_id", np.int32))
        ]
        keys = (classes.astype(np.int64) << 32) | columns[0].view(np.uint32)
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys)
            columns = [column[order] for column in columns]
        return Distributions(arrays.offsets_of(np.bincount(classes, minlength=n_classes)), *columns)

    @staticmethod
    def load(corpus: Corpus, classes: Sequence[int] | None = None) -> Distributions:
        """The stored distributions: all, or those of some classes."""
        some = (
            "" if classes is None else f"WHERE class_id IN ({', '.join(map(str, [*classes, -1]))})"
        )
        entries = corpus.store.select(f"FROM stored_distributions {some}")
        return Distributions.of(entries, len(corpus.labels))

    @cached_property
    def _members_before(self) -> Array:
        return arrays.offsets_of(self.members)

    def calibration(self, cn: float, cl: float) -> Calibration:
        """What the kernel needs for equation 6."""
        n = len(self.offsets) - 1
        n *= len(self.scores) >= LONG * n
        room = np.empty(n, np.int32), np.empty((n, kernels.LEVELS), np.float32)
        counted = self.offsets, self.scores, self._members_before
        found = Calibration(*counted, float(cn), float(cl), *room)
        if n:
            kernels.ceil(found)
        return found

    def by_document(self, among: Array | None = None) -> Callable[[Array], Entries]:
        """What finds the entries of stored documents, by number and never by score."""
        if among is None:
            order = np.argsort(self.documents)
        else:
            rows = np.flatnonzero(np.isin(self.documents, among))
            order = rows[np.argsort(self.documents[rows])]
        return partial(self._entries, self.documents[order], order)

    def _entries(self, documents: Array, order: Array, numbers: Array) -> Entries:
        starts, stops = (np.searchsorted(documents, numbers, side) for side in ("left", "right"))
        offsets = arrays.offsets_of(stops - starts)
        rows = order[np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])]
        classes = (np.searchsorted(self.offsets, rows, "right") - 1).astype(np.int32)
        return Entries(offsets, classes, self.scores[rows], self.members[rows])


def calibrate(
    calibration: Calibration,
    offsets: Array,
    classes: Array,
    echoes: Array,
    entries: Entries | None = None,
) -> Array:
    """nb, bs, bl and F, a row for each class of each document."""
    out = np.empty((len(classes), 4))
    entries = entries or no_entries(len(offsets) - 1)
    kernels.calibrate(calibration, entries, offsets, classes, np.ascontiguousarray(echoes), out)
    return out

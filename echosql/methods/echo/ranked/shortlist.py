"""Asks the sources for candidates and for evidence, alike in fitting, predicting and explaining."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosql.kernels import shortlist as kernels
from echosql.learning.folds import times_in
from echosql.methods.echo.ranked.inputs import Batch, Inputs
from echosql.methods.echo.ranked.source import Shortlist, Source
from echosql.runtime.runner import PerThread, zeros_per_thread
from echosql.types import Array, Block

USUAL_WIDTH = 64
USUAL_OFFERS = 88
"""The offers that it takes to fill a shortlist of the usual width, since many are repeats."""
RANKER = "ranker"
"""The owner of the rows ``one``, a constant, and ``belief``, the root of the first belief."""


class Candidates(NamedTuple):
    """Documents' shortlists with the evidence for them."""

    classes: Array
    """int32 (documents, candidates), padded with -1."""
    evidence: Array
    """float32 (documents, rows, candidates), with the rows of a ``Layout``."""


class Layout:
    """Names the rows of the evidence.

    First come the sources' columns, then those derived from them, and ``one``. The rest are
    filled inside the ranker: ``belief``, and the columns of sources that use beliefs.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        early = [source for source in sources if not source.uses_beliefs]
        self.late = [source for source in sources if source.uses_beliefs]
        self.owners = {name: source.name for source in early for name in source.columns}
        """Each row's name, in order, with its source's."""
        shown = [(source, *item) for source in early for item in source.columns.items()]
        if len(shown) > len(self.owners):
            raise ValueError("Two sources have a column of the same name.")
        self.owners |= {f"best_{name}": source.name for source, name, it in shown if it.relative}
        self.owners |= {f"{name}_gap": source.name for source, name, it in shown if it.gap}
        self.owners["one"] = RANKER
        self.gathered = len(self.owners)
        """How many rows ``gather`` fills."""
        self.owners["belief"] = RANKER
        self.owners |= {name: source.name for source in self.late for name in source.columns}
        self.rows = {name: row for row, name in enumerate(self.owners)}
        self.ceiling = None if any(it.beyond_words for it in sources) else self.rows.get("ceiling")
        """The row that bounds a probability by what the words alone can tell, if it holds."""
        self.starts = {source.name: self.rows[next(iter(source.columns))] for source in sources}
        derived = [(f"best_{name}", f"{name}_gap") for _, name, _ in shown]
        self.derived = np.array(
            [[self.rows.get(n, -1) for n in pair] for pair in derived], np.int32
        )
        floors = [source.constants.get(f"{name}_floor", 0) for source, name, _ in shown]
        self.floors = np.array(floors, np.float32)

    def __len__(self) -> int:
        return len(self.rows)


class Ensemble:
    """The sources of a model, in the order in which they offer, and the width of its shortlist."""

    def __init__(self, inputs: Inputs, sources: Sequence[Source]) -> None:
        self.inputs, self.sources, self.layout = inputs, sources, Layout(sources)
        self._class_sizes = inputs.corpus.class_sizes
        self.width = min(inputs.settings.shortlist, len(self._class_sizes))
        self.at_once = max(8192 // max(self.width, 16), 1)
        """So many documents' evidence stays in the processor's cache."""
        shares = [source.count("offers", 10 * USUAL_WIDTH) for source in sources]
        scale = max(USUAL_OFFERS / max(sum(shares), 1), 1) * inputs.settings.shortlist / USUAL_WIDTH
        self._offering = [
            (source, min(max(round(share * scale), 1), self.width))
            for source, share in zip(sources, shares, strict=True)
            if source.share
        ]

    def trained_on(self, usable: Array) -> Ensemble:
        """Ready to score, knowing the labels of only some stored documents, given as a mask."""

        def train(first: int) -> list[Source]:
            return [source.trained_on(usable) for source in self.sources[first::2]]

        # Parts of each training use one thread, so two go on at once.
        runner, sources = self.inputs.runner, list(self.sources)
        sources[::2], sources[1::2] = runner.both_if_room(lambda: train(0), lambda: train(1))
        self.inputs.make_room()
        for source in sorted(sources, key=lambda source: source.needs_documents):
            source.ready()  # The documents' indexes are the largest, and so come last.
        return Ensemble(self.inputs, sources)

    @cached_property
    def _taken(self) -> PerThread[Array]:
        return zeros_per_thread(len(self._class_sizes) + 1, bool)

    def batch(self, block: Block) -> Batch:
        """New documents, ready to be gathered for."""
        batch = Batch(self.inputs, block)
        for source in self.sources:
            batch.block = source.focus(batch.block)
        return batch

    def distinct(self, offers: Array, width: int) -> Array:
        """The first ``width`` distinct classes in each row of offers, padded with -1."""
        classes = np.empty((len(offers), width), np.int32)
        kernels.merge(offers, self._taken.mine, classes)
        return classes

    def gather(self, batch: Batch) -> Candidates:
        """The candidates, with their evidence as the ranker takes it."""
        found, layout = self.gather_raw(batch), self.layout
        kernels.compare(
            found.classes, layout.derived, layout.floors, layout.gathered - 1, found.evidence
        )
        return found

    def gather_raw(self, batch: Batch) -> Candidates:
        """The candidates, with only the sources' own columns, as they wrote them."""
        offers, held_out = np.empty((len(batch), 0), np.int32), batch.held_out
        for source, n in self._offering:
            if (more := source.offer(batch, n, offers)) is not None:
                offers = np.concatenate([offers, more], axis=1)
        if held_out:  # A class that leaves whole would stand out as the only empty one.
            emptied = times_in(held_out.own, offers) == self._class_sizes[offers]
            offers[emptied & ~held_out.shrinks[offers]] = -1
        classes = self.distinct(offers, self.width)
        sizes, times = self._class_sizes.take(classes), None
        if held_out:
            times = times_in(held_out.own, classes)
            sizes -= times * held_out.shrinks[classes]
        shortlist = Shortlist(classes, sizes, times)
        evidence = np.zeros((len(batch), len(self.layout), self.width), np.float32)
        for source in self.sources:
            source.fill(batch, shortlist, evidence, self.layout.starts[source.name])
        return Candidates(classes, evidence)

"""Learns from unlabelled rows: a text is like a class if both resemble the same other texts."""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np

from echosql.learning.unlabelled import CorpusAxes, background_rows, usual_axes
from echosql.methods.echo.ranked import centroids
from echosql.methods.echo.ranked.inputs import Batch
from echosql.methods.echo.ranked.source import Account, Column, Shortlist, Source
from echosql.methods.echo.ranked.state import Arrays, Saved
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime import arrays
from echosql.types import Array, Block, Change

LEAST_ROWS = 50
LONG, COMMON = 40, 0.15
"""Where documents have so many terms, a word in this share of them marks style, not topic."""


class Unlabelled(Source):
    """The cosine, on the axes of the whole corpus, with a class's documents and its names."""

    name = "unlabelled"
    columns = frozendict(place=Column(gap=True))
    prior = frozendict(place=(3.1, 1.5), place_gap=(5.8, 2.0))

    def applies(self) -> bool:
        n_labelled = self.inputs.n_labelled
        if self.corpus.size.documents - n_labelled < max(LEAST_ROWS, n_labelled // 2):
            return False
        n, self._words = self.corpus.size.documents, self.inputs.space.known[:, 0]
        background = self._vectors(self.corpus.take(background_rows(n, self.inputs.settings.seed)))
        reach, size = np.bincount(background.features), len(background.offsets) - 1
        scales = 1.0 * (reach <= COMMON * size) if len(background.features) > LONG * size else None
        axes = CorpusAxes.fit(
            background, usual_axes(self.n_classes), self.inputs.settings.seed, scales
        )
        if axes is not None:
            self.axes = axes
        return axes is not None

    def _vectors(self, block: Block) -> Vectors:
        """Sublinear tf-idf of the words that the model knows, at length 1."""
        known = block.terms < len(self._words)
        offsets, words = arrays.offsets_of(known)[block.offsets], self._words[block.terms[known]]
        weights, rows = (
            np.log1p(block.counts[known]) * words[:, 1].view(np.float32),
            arrays.rows_of(offsets),
        )
        weights /= np.sqrt(np.bincount(rows, weights**2) + 1e-30)[rows]
        return Vectors(offsets, words[:, 0].copy(), weights)

    def _places(self, block: Block) -> Array:
        """float32 (documents, axes); zeros for a text with no word on the axes."""
        vectors = self._vectors(block)
        placed = (
            np.diff(
                arrays.offsets_of(np.isin(vectors.features, self.axes.features, kind="table"))[
                    vectors.offsets
                ]
            )
            > 0
        )
        places: Array = (self.axes.places(vectors) * placed[:, None]).astype(np.float32)
        return places

    def trained_on(self, usable: Array) -> Self:
        fitted, inputs = copy(self), self.inputs
        fitted.sums = np.zeros((self.n_classes, len(self.axes.centre)), np.float32)
        labelled = np.flatnonzero(inputs.is_labelled)
        for rows in np.array_split(labelled, 1 + len(labelled) // 4096):
            block = self.corpus.take(rows)
            centroids.add(self._places(block), block.labelled, inputs.weights[rows], fitted.sums)
        for texts in (inputs.class_texts.names, inputs.class_texts.descriptions):
            shares = (1 / np.bincount(texts.classes)[texts.classes]).astype(np.float32)
            own = np.arange(len(shares) + 1), texts.classes
            centroids.add(self._places(texts.block), own, shares, fitted.sums)
        return fitted

    def save(self) -> Arrays:
        names = ("features", "steps", "loadings", "centre", "scales")
        axes = {name: vars(self.axes)[name] for name in names}
        return axes | {"sums": centroids.compact(self.sums)}

    def load(self, saved: Saved) -> None:
        self._words = self.inputs.space.known[:, 0]
        features = saved.array("features", np.int64, below=self.inputs.space.size)
        centre = saved.array("centre", np.float64)
        self.axes = CorpusAxes(
            features,
            saved.array("steps", np.float32, (len(features),)),
            saved.array("loadings", np.int8, (len(features), max(len(centre), 1))),
            centre,
            saved.array("scales", np.float64, (max(len(centre), 1),)),
        )
        self.sums = saved.by_class("sums", self.n_classes, len(centre))

    def update(self, saved: Saved, change: Change) -> Arrays:
        """The axes stay, and the classes are summed again."""
        self.load(saved)
        return {"sums": self.trained_on(self.inputs.is_labelled).save()["sums"]}

    def fill(self, batch: Batch, shortlist: Shortlist, out: Array, row: int) -> None:
        centroids.cosines(self._places(batch.block), self.sums, batch, shortlist, out, row)

    def explain(self, batch: Batch, target: int, values: Mapping[str, float]) -> Account:
        if "place" not in values:
            return Account("")
        others = "the same" if values["place"] > 0.3 else "different"
        sentence = f"The text and its examples resemble {others} unlabelled documents"
        return Account(sentence, {"place": values["place"]})

"""Learns from unlabelled rows: two documents are alike if they resemble the same others.

Let B = UΣVᵀ be a sample of the corpus, the background, less its mean row μ. A document x resembles
the background's rows by B(x - μ), and the inner product of two such lists is that of ΣVᵀ(x - μ).
The leading axes dominate it, so a few dozen numbers stand for the whole list: the document's
*place*. Two texts on one topic have near places even if they share no word.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.sparse import csr_array

from echosql.kernels import axes as kernels
from echosql.learning.svd import randomised_svd
from echosql.types import Array

type Rows = tuple[Array, Array, Array]
"""A sparse matrix of documents × features: offsets from 0, features and values."""

BACKGROUND = 10_000
"""More documents than this add little to the axes."""
AXES_PER_CLASS = 5
DOCUMENTS_PER_AXIS = 10
MOST_FEATURES = 30_000
SPARE_AXES = 10
"""Found and dropped, since the last axes of a randomised decomposition are the least exact."""
ROUNDS = 4


def usual_axes(n_classes: int) -> int:
    """How many axes it takes to tell so many classes apart."""
    return min(max(AXES_PER_CLASS * n_classes, 32), 128)


def background_rows(n_documents: int, seed: int, most: int = BACKGROUND) -> Array:
    """The sorted numbers of the documents, labelled or not, to find the axes from."""
    return np.sort(np.random.default_rng(seed).permutation(n_documents)[:most])


@dataclass(frozen=True, eq=False)
class CorpusAxes:
    """The principal axes of a background. No label goes into them, so they serve every fold."""

    features: Array
    """The features that have loadings, sorted."""
    steps: Array
    """float32: for each of them, what one unit of its loadings is worth."""
    loadings: Array
    """int8, those features × axes: V"""
    centre: Array
    """For each axis, Vᵀμ."""
    scales: Array
    """For each axis, its singular value."""

    @staticmethod
    def fit(
        background: Rows, n_axes: int, seed: int, scales: Array | None = None
    ) -> CorpusAxes | None:
        """At most ``n_axes`` axes, or None if the background is too small to have two.

        The rows should be tf-idf vectors of unit length. Each feature is weighed by its idf once
        more, or the leading axes would be those of style, spanned by the commonest words.
        ``scales`` multiplies each feature too, here and in ``places``; 0 leaves a feature out.
        """
        offsets, features, values = background
        reach = np.bincount(features)
        rarity = np.log(len(offsets) / (1 + reach)) + 1
        scales = rarity if scales is None else rarity * scales[: len(reach)]
        reach[scales == 0] = 0
        used = np.sort(np.argsort(-reach, kind="stable")[: min(MOST_FEATURES, (reach > 1).sum())])
        n_axes = min(n_axes, (len(offsets) - 1) // DOCUMENTS_PER_AXIS)
        if n_axes < 2 or not len(used):
            return None
        scaled = (values * scales[features]).astype(np.float32)
        matrix = csr_array((scaled, features, offsets))[:, used]
        mean = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
        axes, singular = randomised_svd(
            lambda right: matrix @ right - np.einsum("f,fa->a", mean, right),
            lambda left: matrix.T @ left - np.outer(mean, left.sum(axis=0)),
            len(used),
            n_axes + SPARE_AXES,
            seed,
            ROUNDS,
        )
        if not len(singular):
            return None
        centre = np.einsum("f,fa->a", mean, axes[:, :n_axes], dtype=np.float64)
        axes = axes[:, :n_axes] * scales[used, None]
        steps = (np.abs(axes).max(axis=1) / 127).clip(1e-30).astype(np.float32)
        loadings = np.rint(axes / steps[:, None]).astype(np.int8)
        return CorpusAxes(used, steps, loadings, centre, singular[:n_axes])

    @cached_property
    def _rows(self) -> Array:
        """For each feature up to the last that has loadings, its row of them, or -1."""
        rows = np.full(self.features.max(initial=-1) + 1, -1, np.int32)
        rows[self.features] = np.arange(len(self.features))
        return rows

    def _unscaled(self, documents: Rows) -> tuple[Array, Array]:
        """ΣVᵀ(x - μ) for each document, and a column of the inverses of their lengths."""
        offsets, features, values = documents
        matrix = (
            offsets.astype(np.int64, copy=False),
            features.astype(np.int32, copy=False),
            values.astype(np.float64, copy=False),
        )
        places = np.tile(-self.centre, (len(offsets) - 1, 1))
        kernels.project(matrix, self._rows, self.steps, self.loadings, places)
        places *= self.scales
        # A running sum adds each row in one order, whatever the size of the batch.
        return places, 1 / np.sqrt((places**2).cumsum(axis=1)[:, -1:]).clip(1e-30)

    def places(self, documents: Rows) -> Array:
        """documents × axes, each row of unit length, so that inner products are cosines."""
        places, factors = self._unscaled(documents)
        unit: Array = places * factors
        return unit

    def contributions(self, document: Rows, weights: Array) -> tuple[Array, float]:
        """Split one document's ``place · weights`` into a part for each of its features, and the
        part of the background's centre."""
        _, features, values = document
        direction = weights * self.scales * self._unscaled(document)[1][0]
        known = np.flatnonzero(np.isin(features, self.features))
        rows, parts = self._rows[features[known]], np.zeros(len(features))
        parts[known] = values[known] * self.steps[rows] * (self.loadings[rows] @ direction)
        return parts, float(-self.centre @ direction)

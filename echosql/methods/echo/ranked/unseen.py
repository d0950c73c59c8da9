"""Classes that have only a name, in a corpus that cannot teach the ranker about such classes.

The ranker meets one whenever a class's only document is left out. Where few classes are that
small, or so many that it stays plain, it would never choose one. A fixed rule does instead.
"""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from echosql.corpus import Corpus
from echosql.methods.echo.ranked.evidence import ROW
from echosql.methods.echo.ranked.names import Names
from echosql.methods.echo.ranked.sampling import SMALL_CLASS
from echosql.runtime import arrays
from echosql.types import Array

ENOUGH_TO_LEARN = 20
"""Classes of one document."""
LEAST_MATCH, MOST_LIKELY = 0.6, 0.9


class Unseen(NamedTuple):
    favoured: Array
    """For each class, and for the padding."""
    single_label: bool

    @staticmethod
    def of(corpus: Corpus, names: Names | None, single_label: bool) -> Unseen | None:
        """The leaves without examples whose names no training document speaks against."""
        sizes = corpus.class_sizes
        plain = 2 * sizes[sizes <= SMALL_CLASS].sum() >= sizes.sum()
        if names is None or (np.count_nonzero(sizes == 1) >= ENOUGH_TO_LEARN and not plain):
            return None
        parents = arrays.whole(corpus.edges["parent"]).cast(corpus.labels.type)
        favoured = (sizes == 0) & (arrays.flat(pc.is_in(corpus.labels, parents), bool) == 0)
        favoured[names.familiar(corpus.term_documents)] = False
        return Unseen(np.append(favoured, False), single_label) if favoured.any() else None

    def favour(self, x: Array, candidates: Array, probabilities: Array) -> Array:
        """The more of a name is met, and the less like any example the text is, the likelier."""
        match, novelty = x[:, ROW["name_match"]], 1 - np.exp(x[:, ROW["best_nearest"]])
        met = self.favoured[candidates] & (match >= LEAST_MATCH)
        chances = met * match**2 * novelty.clip(0, MOST_LIKELY)
        if not self.single_label:
            return np.maximum(probabilities, chances)
        total = chances.sum(axis=1, keepdims=True)
        best = chances.max(axis=1, keepdims=True)
        return (1 - best) * probabilities + best * chances / np.maximum(total, 1e-9)

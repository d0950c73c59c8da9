"""Classes that have only a name, in a corpus that cannot teach the ranker about such classes.

The ranker meets one whenever a class's only document is held out. Where few classes are that
small, or so many that it stays plain, and most have examples, it would never choose one. A fixed
rule does instead.
"""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from echosql.methods.echo.ranked.shortlist import Candidates, Ensemble
from echosql.runtime import arrays
from echosql.types import Array

SMALL_CLASS = 3
"""A class of so few distinct documents looks quite unlike itself without one of them."""
ENOUGH_TO_LEARN = 20
"""Classes of one document."""
LEAST_MATCH, MOST_LIKELY = 0.6, 0.9


class Unseen(NamedTuple):
    favoured: Array
    """bool, for each class and for the padding."""
    match_row: int
    nearest_row: int | None
    single_label: bool

    @staticmethod
    def of(ensemble: Ensemble) -> Unseen | None:
        """The leaves without examples whose names have a word that no training document has."""
        inputs, rows = ensemble.inputs, ensemble.layout.rows
        corpus, sizes = inputs.corpus, inputs.corpus.class_sizes
        plain = 2 * sizes[sizes <= SMALL_CLASS].sum() >= sizes.sum()
        learned = np.count_nonzero(sizes == 1) >= ENOUGH_TO_LEARN and not plain
        parents = arrays.whole(corpus.edges["parent"]).cast(corpus.labels.type)
        favoured = (sizes == 0) & (arrays.flat(pc.is_in(corpus.labels, parents), bool) == 0)
        usual = "phrase" in rows and np.count_nonzero(favoured) > np.count_nonzero(sizes)
        if "name_match" not in rows or learned or usual:
            return None
        _, words, classes = inputs.class_texts.names
        new = np.append(corpus.term_documents, 0).take(words.terms, mode="clip") == 0
        favoured[classes[np.diff(arrays.offsets_of(new)[words.offsets]) == 0]] = False
        found = np.append(favoured, False), rows["name_match"], rows.get("best_nearest")
        return Unseen(*found, inputs.settings.single_label) if favoured.any() else None

    def favour(self, found: Candidates, probabilities: Array) -> Array:
        """The more of a name is met, and the less like any example the text is, the likelier."""
        match, x = found.evidence[:, self.match_row], found.evidence
        novelty = 1 if self.nearest_row is None else 1 - np.exp(x[:, self.nearest_row])
        met = self.favoured[found.classes] & (match >= LEAST_MATCH)
        chances: Array = (met * match**2 * np.clip(novelty, 0, MOST_LIKELY)).astype(np.float32)
        if not self.single_label:
            return np.where(chances > probabilities, chances, probabilities)
        total, best = chances.sum(axis=1, keepdims=True), chances.max(axis=1, keepdims=True)
        mixed: Array = (1 - best) * probabilities + best * chances / np.maximum(total, 1e-9)
        return mixed

"""Gives a class higher up the hierarchy where no ranked class is sure enough."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.api import inputs
from echosql.api.classifier import Classifier
from echosql.errors import SettingError
from echosql.runtime import arrays
from echosql.taxonomy.hierarchy import Hierarchy
from echosql.types import Array, Ranking


class BackOff:
    """A node's probability is that of the best classes at or under it.

    They add up where a document has one label. Otherwise they count as independent chances.
    """

    WIDTH, FLOOR = 32, 0.001
    """Whatever k is, the best 32 classes count, and every other with at least that probability."""

    def __init__(self, classifier: Classifier, least: float) -> None:
        corpus = classifier.corpus
        if not classifier.method.probabilistic:
            raise SettingError(
                f"Backing off needs probabilities, and the {classifier.name} method gives none. "
                "Train with the default method."
            )
        if not len(corpus.edges):
            raise SettingError(
                "Backing off needs a hierarchy, and the model has none. "
                "Add one with: echosql learn MODEL --hierarchy FILE"
            )
        inputs.check_score("back-off", least, probabilistic=True)
        self._least = least
        self._exclusive = corpus.class_sizes.sum() == classifier.n_labelled
        self._hierarchy = Hierarchy(corpus.taxonomy.edges)
        inner = arrays.strings(list(self._hierarchy)).cast(pa.string())
        self.nodes = pc.unique(pa.concat_arrays([classifier.labels, inner]))
        """The classes, by number, and then the hierarchy's other labels."""
        self._labels = self.nodes.to_pylist()
        self._numbers = {label: number for number, label in enumerate(self._labels)}
        self._depths = np.array([self._hierarchy.depth(label) for label in self._labels])
        self._lineages: dict[int, Array] = {}

    def _lineage(self, class_id: int) -> Array:
        if class_id not in self._lineages:
            above = self._hierarchy.steps_up([self._labels[class_id]])
            self._lineages[class_id] = np.array([self._numbers[label] for label in above])
        return self._lineages[class_id]

    def decide(self, ranking: Ranking) -> Ranking:
        """The classes that are sure enough or, in the first place, the deepest node that is."""
        classes, scores = ranking.classes.copy(), ranking.scores.copy()
        sure = (classes >= 0) & (scores >= self._least)
        sure &= np.arange(classes.shape[1]) < np.maximum(ranking.decided, 1)[:, None]
        unsure = np.flatnonzero(~sure[:, 0])
        counted = (np.arange(classes.shape[1]) < self.WIDTH) | (scores[unsure] >= self.FLOOR)
        best = np.where(counted, classes[unsure], -1)
        rows, nodes, probabilities = self._deepest(best, scores[unsure])
        rows = unsure[rows]
        classes[rows, 0], scores[rows, 0], sure[rows, 0] = nodes, probabilities, True
        return Ranking(classes, scores, sure.sum(axis=1))

    def _deepest(self, classes: Array, scores: Array) -> tuple[Array, Array, Array]:
        """The rows in which a node is sure enough, the deepest such node, and its probability."""
        rows, places = np.nonzero(classes >= 0)
        if not len(rows):
            return rows, rows, np.zeros(0)
        distinct, which = np.unique(classes[rows, places], return_inverse=True)
        lineages = [self._lineage(class_id) for class_id in distinct.tolist()]
        offsets, taken = arrays.gather(arrays.offsets_of(np.array([*map(len, lineages)])), which)
        owners = arrays.rows_of(offsets)
        pairs, pair = np.unique(
            rows[owners] << 32 | np.concatenate(lineages)[taken], return_inverse=True
        )
        shares = scores[rows, places][owners]
        if self._exclusive:
            probabilities = np.minimum(np.bincount(pair, shares), 1)
        else:
            probabilities = -np.expm1(np.bincount(pair, np.log1p(-np.minimum(shares, 1 - 1e-12))))
        passing = probabilities >= self._least
        rows, nodes = pairs[passing] >> 32, pairs[passing] & 0xFFFFFFFF
        order = np.lexsort((-probabilities[passing], -self._depths[nodes], rows))
        first = order[np.flatnonzero(np.diff(rows[order], prepend=-1))]
        return rows[first], nodes[first], probabilities[passing][first]

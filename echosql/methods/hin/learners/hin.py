"""The recommended kernel: cosines on words and on entities, and a path through the corpus.

K = (1 - corpus) K₁ + corpus K₂, where K₁ = (1 - knowledge) K_W + knowledge (K_E + K_N) / 2 and K₂
compares two documents by their K₁ with the background. Each part is an inner product of explicit
features, so the SVM is a linear one and no documents × documents matrix is ever formed.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack

from echosql.learning.unlabelled import (
    DOCUMENTS_PER_AXIS,
    MOST_FEATURES,
    CorpusAxes,
    background_rows,
    usual_axes,
)
from echosql.methods.hin import tables
from echosql.methods.hin.learners.learner import BYTES_A_WEIGHT, Learner
from echosql.methods.hin.learners.linear import CORPUS_PATH, LinearClassifier
from echosql.methods.hin.paths.features import Features, Form, idf
from echosql.methods.hin.paths.meta_paths import Network
from echosql.methods.hin.paths.selection import with_idf
from echosql.methods.hin.settings import HinSettings
from echosql.runtime.budget import Size
from echosql.types import Array

KNOWLEDGE = 0.3
FULL_COVERAGE = 0.25
"""Entities for each word. A knowledge base that finds fewer gets a share in proportion."""
MANY_TEXTS, LONG_TEXT, FEW_LONE_WORDS = 200, 30, 0.25
MANY_LABELS = 50
"""With so many for each class, the corpus path has less to add."""
SMALL_CORPUS, FEW_UNLABELLED = 400, 100
"""With fewer texts and fewer unlabelled ones, the corpus path has too few axes to keep classes
apart, and little to learn that the labels do not tell."""
CENTRED_BIAS = 0.15
"""The scale of the SVMs' biases. Places are centred, so a boundary near 0 is better than one that
is fitted to a few labels."""


def _words_suffice(frequencies: Array, n_texts: int) -> bool:
    """Whether the corpus path can find in the words all that entities would, so that they would
    add only their errors. ``frequencies`` has each word's number of texts.

    That takes many texts, which are either long, or have few words that no other text has.
    """
    words, lone = frequencies.sum(), np.count_nonzero(frequencies == 1)
    recurring = words >= LONG_TEXT * n_texts or lone < FEW_LONE_WORDS * words
    return n_texts >= MANY_TEXTS and bool(recurring)


class HinLearner(Learner[HinSettings]):
    """Trains ``hin``: linear SVMs on the features of three meta-paths and on their axes."""

    probabilistic = True
    least_to_tune = 150

    @classmethod
    def memory(cls, size: Size, settings: HinSettings) -> int:
        labelled = min(size.links / max(size.entries, 1), 1)
        background = min(settings.background / max(size.documents, 1), 1)
        walks = size.entries * (30 + max(100 * background, 115 * labelled))
        places = (settings.axes or usual_axes(size.classes)) * (
            30 * labelled * size.documents + 30 * min(size.terms, MOST_FEATURES)
        )
        return int(walks + places) + BYTES_A_WEIGHT * size.terms * size.classes

    def find_features(self, network: Network, background: csr_array) -> None:
        settings, found = self.settings, tables.frequencies(background)
        entities = found[network.n_terms :].sum()
        words = found[: network.n_terms][network.is_word]
        share = round(KNOWLEDGE * min(1, entities / max(FULL_COVERAGE * words.sum(), 1)), 2)
        self.knowledge: tuple[float, ...] = (share, 0.0) if share else (0.0,)
        if settings.corpus != 0 and _words_suffice(words, background.shape[0]):
            # Entities then get no share, unless tuning shows that they earn one.
            self.knowledge = self.knowledge[::-1] if self.can_tune else (0.0,)
        sample = background[
            background_rows(background.shape[0], settings.seed, settings.background)
        ]
        paths = [network.word_path()]
        if entities and (any(self.knowledge) if settings.knowledge is None else settings.knowledge):
            # Nearly all walks reach the most general entities, so rarity counts twice there.
            path = network.neighbour_path()
            rarity = idf(sample @ path.matrix(network.n_nodes))
            paths += [network.entity_path(), path.scaled(rarity[path.middles] ** 2)]
        self.features = Features.of(with_idf(paths, background), background, Form.of(settings))
        self.check_weights(len(self.features))
        self.values = self.by_rows(self.features.values, self.counts)
        self.background = self.by_rows(self.features.values, sample)
        self.n_texts = background.shape[0]
        self.n_axes = settings.axes or usual_axes(self.targets.shape[1])
        self._designs: dict[float, tuple[CorpusAxes | None, csr_array]] = {}

    def candidates(self) -> dict[str, tuple[float, ...]]:
        few = self.targets.sum(axis=0).mean() < MANY_LABELS
        corpus = (0.5, 0.15, 0.0) if few else (0.15, 0.0, 0.5)
        if self.n_texts < min(SMALL_CORPUS, len(self.targets) + FEW_UNLABELLED):
            corpus = (0.0, 0.15, 0.5)
        return {
            "corpus": corpus if self.background.shape[0] >= 2 * DOCUMENTS_PER_AXIS else (0.0,),
            "knowledge": self.knowledge,
            "cost": (1.0, 3.0),
            "axes": (self.n_axes,),
        }

    def _shares(self, settings: HinSettings) -> Array:
        """Each path's weight in K₁."""
        if len(self.features.names) == 1:
            return np.ones(1)
        knowledge = settings.knowledge or 0
        return np.array([1 - knowledge, knowledge / 2, knowledge / 2])

    def _design(self, settings: HinSettings) -> tuple[CorpusAxes | None, csr_array]:
        """The corpus path's axes, and the labelled documents' features followed by their places."""
        if not settings.corpus:
            return None, self.values
        knowledge = settings.knowledge or 0
        if knowledge not in self._designs:
            scales = np.sqrt(self._shares(settings))[self.features.path_ids]
            axes = CorpusAxes.fit(tables.parts(self.background), self.n_axes, settings.seed, scales)
            self._designs[knowledge] = axes, self._placed(axes) if axes else self.values
        return self._designs[knowledge]

    def _placed(self, axes: CorpusAxes) -> csr_array:
        def place(some: csr_array) -> csr_array:
            return hstack([some, csr_array(axes.places(tables.parts(some)))], "csr")

        return self.by_rows(place, self.values)

    def _machines(self, settings: HinSettings, rows: Array) -> tuple[Array, Array]:
        path, values = self._design(settings)
        corpus = (settings.corpus or 0) if path else 0
        direct = (1 - corpus) * self._shares(settings)[self.features.path_ids]
        shares = np.pad(direct, (0, values.shape[1] - len(direct)), constant_values=corpus)
        return self.linear_svms(values, rows, settings.cost, shares, CENTRED_BIAS**2 if path else 1)

    def trial(self, settings: HinSettings, rows: Array, others: Array) -> Array:
        weights, biases = self._machines(settings, rows)
        decisions: Array = self._design(settings)[1][others] @ weights + biases
        return decisions

    def finish(self, settings: HinSettings) -> tuple[LinearClassifier, Array]:
        weights, biases = self._machines(settings, np.arange(len(self.targets)))
        path, features = self._design(settings)[0], self.features
        shares, corpus = self._shares(settings), settings.corpus or 0
        if not path:
            return LinearClassifier(replace(features, weights=shares), weights), biases
        features = replace(
            features,
            names=[*features.names, CORPUS_PATH],
            kinds=[*features.kinds, "corpus"],
            weights=np.append((1 - corpus) * shares, corpus),
            laplacian_scores=np.append(features.laplacian_scores, np.nan),
            n_documents=np.append(features.n_documents, self.background.shape[0]),
        )
        size = len(features)
        return LinearClassifier(features, weights[:size], path, weights[size:]), biases

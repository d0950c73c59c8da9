"""The recommended kernel: cosines on words and on entities, and a path through the corpus.

K = (1 - corpus) K₁ + corpus K₂, where K₁ = (1 - knowledge) K_W + knowledge (K_E + K_N) / 2 and K₂
compares two documents by their K₁ with the background. Each part is an inner product of explicit
features, so the SVM is a linear one and no documents × documents matrix is ever formed.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import aslinearoperator

from echosql.methods.hin import svm, tables
from echosql.methods.hin.features import Features, Form, idf
from echosql.methods.hin.learner import BYTES_A_WEIGHT, Learner
from echosql.methods.hin.linear import CORPUS_PATH, CorpusPath, LinearClassifier, corpus_path
from echosql.methods.hin.meta_paths import Network
from echosql.methods.hin.selection import with_idf
from echosql.runtime.budget import Size
from echosql.types import Array

KNOWLEDGE = 0.3
FULL_COVERAGE = 0.25
"""Entities for each word. A knowledge base that finds fewer gets a share in proportion."""
MANY_LABELS = 50
"""With so many for each class, the corpus path has less to add."""
CENTRED_BIAS = 0.15
"""The background's centre parts the classes better than their shares of a few labels do."""
AXES_PER_CLASS = 5
DOCUMENTS_PER_AXIS = 10
MOST_LOADINGS = 30_000
POWER_ROUNDS = 3


def principal_axes(values: csr_array, n_axes: int, seed: int) -> tuple[Array, Array]:
    """The leading right singular vectors and values of the centred rows, by subspace iteration.

    scikit-learn's randomised solver cannot centre sparse rows, and its ARPACK one is far slower.
    """
    ones = aslinearoperator(np.ones((values.shape[0], 1)))
    centred = aslinearoperator(values) - ones @ aslinearoperator(values.mean(axis=0)[None])
    basis = np.random.default_rng(seed).standard_normal((values.shape[0], n_axes + 10))
    for _ in range(POWER_ROUNDS):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    spanning = centred.T @ basis
    squares, rotation = np.linalg.eigh(spanning.T @ spanning)
    leading = np.flatnonzero(squares > 1e-9)[::-1][:n_axes]
    singular = np.sqrt(squares[leading])
    return spanning @ (rotation[:, leading] / singular), singular


def _axes(settings: Any, n_classes: int) -> int:
    return settings.axes or int(np.clip(AXES_PER_CLASS * n_classes, 32, 128))


class HinLearner(Learner):
    probabilistic = True
    least_to_tune = 150

    @classmethod
    def memory(cls, size: Size, settings: Any) -> int:
        labelled = min(size.links / max(size.entries, 1), 1)
        background = min(settings.background / max(size.documents, 1), 1)
        walks = size.entries * (30 + max(100 * background, 115 * labelled))
        places = _axes(settings, size.classes) * (
            30 * labelled * size.documents + 30 * min(size.terms, MOST_LOADINGS)
        )
        return int(walks + places) + BYTES_A_WEIGHT * size.terms * size.classes

    def study(self, network: Network, background: csr_array) -> None:
        settings, found = self.settings, tables.frequencies(background)
        entities = found[network.n_terms :].sum()
        words = found[: network.n_terms][network.is_word].sum()
        self.knowledge = round(KNOWLEDGE * min(1, entities / max(FULL_COVERAGE * words, 1)), 2)
        chosen = np.random.default_rng(settings.seed).permutation(background.shape[0])
        sample = background[np.sort(chosen[: settings.background])]
        paths = [network.word_path()]
        if entities and settings.knowledge != 0:
            # Nearly all walks reach the most general entities, so rarity counts twice there.
            path = network.neighbour_path()
            rarity = idf(sample @ path.matrix(network.n_nodes))
            paths += [network.entity_path(), path.scaled(rarity[path.middles] ** 2)]
        self.features = Features.of(with_idf(paths, background), background, Form.of(settings))
        self.check_weights(len(self.features))
        self.values = self.by_rows(self.features.values, self.counts)
        self.background = self.by_rows(self.features.values, sample)
        self.axes = _axes(settings, self.targets.shape[1])
        self.n_axes = min(self.axes, sample.shape[0] // DOCUMENTS_PER_AXIS)
        self._designs: dict[float, tuple[CorpusPath | None, csr_array]] = {}

    def candidates(self) -> dict[str, tuple[float, ...]]:
        few = self.targets.sum(axis=0).mean() < MANY_LABELS
        corpus = (0.5, 0.15, 0.0) if few else (0.15, 0.0, 0.5)
        return {
            "corpus": corpus if self.n_axes >= 2 else (0.0,),
            "knowledge": (self.knowledge, 0.0) if self.knowledge else (0.0,),
            "cost": (1.0, 3.0),
            "axes": (self.axes,),
        }

    def _shares(self, knowledge: float) -> Array:
        """Each path's weight in K₁."""
        if len(self.features.names) == 1:
            return np.ones(1)
        return np.array([1 - knowledge, knowledge / 2, knowledge / 2])

    def _corpus_path(self, knowledge: float) -> CorpusPath | None:
        scales = np.sqrt(self._shares(knowledge))[self.features.path_ids]
        reach = tables.frequencies(self.background) * (scales > 0)
        used = np.sort(np.argsort(-reach, kind="stable")[: min(MOST_LOADINGS, (reach > 1).sum())])
        if self.n_axes < 2 or not len(used):
            return None
        values = self.background[:, used]
        values.data *= scales[used][values.indices]
        axes, singular = principal_axes(values, self.n_axes, self.settings.seed)
        if not len(singular):
            return None
        centre, axes = values.mean(axis=0) @ axes, axes * scales[used, None]
        steps = np.abs(axes).max(axis=1) / 127
        loadings = np.rint(axes * tables.inverse(steps)[:, None]).astype(np.int8)
        return corpus_path(len(scales), used, steps.astype(np.float32), loadings, centre, singular)

    def _design(self, settings: Any) -> tuple[CorpusPath | None, csr_array]:
        """The corpus path, and the labelled documents' features with their places on it."""
        if not settings.corpus:
            return None, self.values
        if settings.knowledge not in self._designs:
            path = self._corpus_path(settings.knowledge)
            self._designs[settings.knowledge] = path, self._placed(path) if path else self.values
        return self._designs[settings.knowledge]

    def _placed(self, path: CorpusPath) -> csr_array:
        return self.by_rows(lambda some: hstack([some, path.places(some)], "csr"), self.values)

    def _machines(self, settings: Any, rows: Array) -> tuple[Array, Array]:
        path, values = self._design(settings)
        corpus = settings.corpus if path else 0
        direct = (1 - corpus) * self._shares(settings.knowledge)[self.features.path_ids]
        shares = np.pad(direct, (0, values.shape[1] - len(direct)), constant_values=corpus)
        bias, threads = CENTRED_BIAS**2 if path else 1.0, self.runner.threads
        return svm.linear_svms(values, rows, self.targets, shares, bias, settings, threads)

    def trial(self, settings: Any, rows: Array, others: Array) -> Array:
        weights, biases = self._machines(settings, rows)
        return self._design(settings)[1][others] @ weights + biases

    def finish(self, settings: Any) -> tuple[LinearClassifier, Array]:
        weights, biases = self._machines(settings, np.arange(len(self.targets)))
        path, features = self._design(settings)[0], self.features
        shares = self._shares(settings.knowledge)
        if not path:
            return LinearClassifier(replace(features, weights=shares), weights), biases
        features = replace(
            features,
            names=[*features.names, CORPUS_PATH],
            kinds=[*features.kinds, "corpus"],
            weights=np.append((1 - settings.corpus) * shares, settings.corpus),
            laplacian_scores=np.append(features.laplacian_scores, np.nan),
            n_documents=np.append(features.n_documents, self.background.shape[0]),
        )
        size = len(features)
        return LinearClassifier(features, weights[:size], path, weights[size:]), biases

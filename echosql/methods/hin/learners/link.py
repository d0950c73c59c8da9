"""Link-based naive Bayes and SVM: words, entities, and one count of links for each meta-path."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from sklearn.naive_bayes import MultinomialNB

from echosql.learning.svm import Machines
from echosql.methods.hin import tables
from echosql.methods.hin.learners import svm
from echosql.methods.hin.learners.learner import Learner
from echosql.methods.hin.learners.linear import LinearClassifier
from echosql.methods.hin.paths.features import ANY_DOCUMENT, Features, Form, damped
from echosql.methods.hin.paths.meta_paths import MetaPath, Network, well_used
from echosql.methods.hin.paths.selection import as_set
from echosql.methods.hin.settings import LinkNaiveBayesSettings, LinkSettings, LinkSvmSettings
from echosql.types import Array


def link_feature(path: MetaPath, totals: Array) -> MetaPath:
    """The number of a path's instances from a document to all the training documents.

    ``totals`` sums those documents' counts for each node.
    """
    _, middles = np.unique(path.middles, return_inverse=True)
    returning = np.bincount(middles, totals[path.sources] * path.back)
    sources, steps = np.unique(path.sources, return_inverse=True)
    worth = np.bincount(steps, path.forth * returning[middles])
    link = MetaPath.mirrored(path.name, "link", sources, np.full(len(sources), ANY_DOCUMENT), worth)
    return link.only(worth > 0)


class LinkLearner[S: LinkSettings](Learner[S]):
    """What the two link-based methods share: flat features, and the weight of the links."""

    def find_features(self, network: Network, background: csr_array) -> None:
        counts, settings, form = self.counts, self.settings, Form.of(self.settings)
        flat = [network.word_path()]
        if settings.features != "words" and network.n_nodes > network.n_terms:
            flat.append(network.entity_path())
        links = []
        if settings.features == "links":
            links = well_used(network.mirrored_paths(), counts, settings.path_documents)
        paths = as_set(flat + links, counts, settings)
        totals = (damped(counts) if form.damped else counts).sum(axis=0, dtype=np.float64)
        paths[len(flat) :] = [link_feature(path, totals) for path in paths[len(flat) :]]
        self.features = Features.of(paths, counts, form)
        self.check_weights(len(self.features))
        self.values = self.by_rows(self.features.values, counts)
        # Link counts would swamp the words, so each is divided by its greatest value.
        self.is_link = self.features.is_link
        self.link_scales = np.ones(len(self.features))
        if self.is_link.any():
            greatest = self.values[:, self.is_link].max(axis=0).toarray()
            self.link_scales[self.is_link] = tables.inverse(greatest)

    def candidates(self) -> dict[str, tuple[float, ...]]:
        return {"link_weight": (0.3, 1.0, 0.0) if self.is_link.any() else (0.0,)}

    def scales(self, settings: S) -> Array:
        """What each feature is multiplied by."""
        return np.where(self.is_link, (settings.link_weight or 0) * self.link_scales, 1)

    @abstractmethod
    def machines(self, settings: S, rows: Array) -> Machines:
        """Weights on ``self.values``, and biases."""

    def trial(self, settings: S, rows: Array, others: Array) -> Array:
        weights, biases = self.machines(settings, rows)
        decisions: Array = self.values[others] @ weights + biases
        return decisions

    def finish(self, settings: S) -> tuple[LinearClassifier, Array]:
        weights, biases = self.machines(settings, np.arange(len(self.targets)))
        is_link = np.array(self.features.kinds) == "link"
        features = replace(self.features, weights=np.where(is_link, settings.link_weight or 0, 1.0))
        return LinearClassifier(features, weights), biases


class LinkSvmLearner(LinkLearner[LinkSvmSettings]):
    """A linear SVM on words, entities and links side by side."""

    def candidates(self) -> dict[str, tuple[float, ...]]:
        costs = (1.0, 0.3, 3.0) if self.features.form.unit else (0.03, 0.003, 0.3)
        return {"cost": costs} | super().candidates()

    def machines(self, settings: LinkSvmSettings, rows: Array) -> Machines:
        return self.linear_svms(self.values, rows, settings.cost, self.scales(settings) ** 2, 1)


class LinkNaiveBayesLearner(LinkLearner[LinkNaiveBayesSettings]):
    """ln P(y) + Σ x ln P(node | y) + link_weight · Σ l ln P(path | y): two multinomials."""

    def candidates(self) -> dict[str, tuple[float, ...]]:
        return {"smoothing": (0.01, 0.1, 1.0)} | super().candidates()

    def machines(self, settings: LinkNaiveBayesSettings, rows: Array) -> Machines:
        values = tables.scale_columns(self.values[rows], self.link_scales)
        parts = [(values[:, part], part) for part in (~self.is_link, self.is_link) if part.any()]
        scales = self.scales(settings)

        def fit(classes: Array, n_classes: int) -> Machines:
            """Log probabilities less their mean over the classes, which changes no ranking."""
            weights = np.zeros((len(scales), n_classes))
            for block, part in parts:
                model = MultinomialNB(alpha=settings.smoothing, fit_prior=False)
                weights[part] = model.partial_fit(
                    block, classes, range(n_classes)
                ).feature_log_prob_.T
            priors = np.log(np.bincount(classes, minlength=n_classes).clip(1e-9))
            weights -= weights.mean(axis=1, keepdims=True)
            return weights * scales[:, None], priors - priors.mean()

        def log_odds(signs: Array) -> svm.Machine:
            weights, priors = fit((signs > 0).astype(int), 2)
            return 2 * weights[:, 1], 2 * priors[1]

        targets = self.targets[rows]
        if self.most_labels > 1 or targets.shape[1] == 1:
            return svm.one_against_rest(log_odds, targets, len(scales), self.runner.threads)
        return fit(targets.argmax(axis=1), targets.shape[1])

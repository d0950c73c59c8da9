"""Each part of the ranked method against a plain computation of the same thing."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from sklearn.svm import LinearSVC

from echosql.kernels.svm import BIAS
from echosql.learning.thresholds import best_f1
from echosql.methods.echo.distributions import Distributions
from echosql.methods.echo.ranked.decide import THRESHOLDS
from echosql.methods.echo.ranked.index import Index
from echosql.methods.echo.ranked.ranker import Layers, Ranker
from echosql.methods.echo.ranked.shortlist import Candidates, Layout
from echosql.methods.echo.ranked.source import Shortlist
from echosql.methods.echo.ranked.sources import svm
from echosql.methods.echo.ranked.sources.neighbours import Neighbours
from echosql.methods.echo.ranked.sources.ngrams import NGrams
from echosql.methods.echo.ranked.sources.topics import Topics
from echosql.methods.echo.ranked.vectors import Vectors
from echosql.runtime.runner import Runner


def inputs_of(vectors, n_features, n_classes, labelled=None, **more):
    """As much of ``Inputs`` as a source on sparse vectors reads."""
    n, sizes = len(vectors.offsets) - 1, labelled and np.bincount(labelled[1])
    return SimpleNamespace(
        corpus=SimpleNamespace(labels=range(n_classes), labelled=labelled, class_sizes=sizes),
        space=SimpleNamespace(size=n_features, rarities=lambda features: 10.0),
        settings=SimpleNamespace(seed=0),
        vectors=vectors,
        weights=np.ones(n, np.float32),
        n_labelled=n,
        runner=Runner(1),
        **more,
    )


def layout():
    return Layout([Neighbours(SimpleNamespace(corpus=SimpleNamespace(labels=range(3))))])


def sparse_rows(n, width, density, seed):
    matrix = random_array((n, width), density=density, rng=seed, dtype=np.float32).tocsr()
    offsets, features = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    return Vectors(offsets, features, matrix.data), matrix.toarray()


@pytest.mark.parametrize("seed", range(3))
def test_a_search_without_a_limit_finds_the_best_rows_of_other_groups(seed):
    (stored, dense), (asked, queries) = sparse_rows(3000, 60, 0.1, seed), sparse_rows(9, 60, 0.2, 7)
    groups, own = np.arange(3000, dtype=np.int32) % 9, np.arange(9, dtype=np.int32)
    index = Index(stored, 60, 10**5, Runner(1))
    rows = index.nearest(asked, 20, groups, own)
    products = (queries @ dense.T) * (groups != own[:, None])
    assert (np.sort(rows) == np.sort(np.argsort(-products)[:, :20])).all()
    covers = (queries > 0) @ (dense**2).T
    for found, expected in zip(index.rescore(asked, rows), (products, covers), strict=True):
        assert found == pytest.approx(np.take_along_axis(expected, rows, axis=1), rel=1e-5)


def test_equal_rows_fill_a_search_without_repeats():
    stored = Vectors(np.arange(1001), np.zeros(1000, np.int32), np.ones(1000, np.float32))
    asked = Vectors(np.array([0, 1, 1]), np.zeros(1, np.int32), np.ones(1, np.float32))
    found = Index(stored, 1, 1000, Runner(1)).nearest(asked, 5)
    assert found.tolist() == [[0, 1, 2, 3, 4], [-1] * 5]


def test_margins_converge_to_a_linear_svm(monkeypatch):
    monkeypatch.setattr(svm, "EPOCHS", 300)
    vectors, dense = sparse_rows(80, 12, 0.5, 0)
    members = dense[:, 0] + dense[:, 1] > dense[:, 2] + 0.3
    numbers = np.arange(80, dtype=np.int32)
    scores = Distributions(np.array([0, 80]), numbers.astype(np.float32), members, numbers)
    fitted = svm.Svm(inputs_of(vectors, 12, 1, distributions=scores)).trained_on(np.ones(80, bool))
    weights = np.zeros(12)
    weights[fitted.rows.features] = fitted.rows.weights
    expected = LinearSVC(C=svm.COST, intercept_scaling=BIAS, tol=1e-8).fit(dense, members)
    assert weights == pytest.approx(expected.coef_[0], abs=0.02)
    assert fitted.biases == pytest.approx(expected.intercept_, abs=0.02)


@pytest.mark.parametrize("single", [True, False])
def test_the_rankers_gradient_is_that_of_its_loss(single):
    random = np.random.default_rng(0)
    rows = layout()
    layers = Layers(*(random.normal(0, 0.1, it.shape) for it in Layers.zeros(len(rows), 48, 24)[1]))
    ranker, weights = Ranker(rows, layers, single), random.random(5)
    x, candidates = random.normal(size=(5, len(rows), 4)), np.tile(np.int32([0, 1, 2, -1]), (5, 1))
    x[:, rows.rows["one"]], truth = 1, np.eye(4)[[0, 1, 2, 0, 1]]
    truth[4] = ranker.layers.linear[:, rows.gathered :] = 0

    def loss():
        p = ranker.forward(Candidates(candidates, x)).probabilities
        wrong = (
            p.sum(axis=1, keepdims=True) * ~truth.any(axis=1)[:, None]
            if single
            else p * (truth == 0)
        )
        return -weights @ (np.log(np.where(truth, p, 1)).sum(axis=1) + np.log1p(-wrong).sum(axis=1))

    gradient = Layers(*map(np.zeros_like, layers))
    ranker.gradient(Candidates(candidates, x), truth, weights, gradient)
    # The linear layer is left out: by design, no gradient flows back through the beliefs.
    for layer, slopes in zip(ranker.layers[1:], gradient[1:], strict=True):
        for column in range(0, layer.shape[1], 5):
            row = random.integers(min(len(layer), rows.gathered))
            before = loss()
            layer[row, column] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slopes[row, column], abs=1e-4)


@pytest.mark.parametrize("shift", [60, 1000, -1000])
def test_the_ranker_tells_candidates_apart_however_far_its_logits_drift(shift):
    rows = layout()
    ranker = Ranker(rows, Layers.zeros(len(rows))[1], True)
    ranker.layers.linear[0, rows.rows["one"]] = 1
    x, candidates = np.zeros((1, len(rows), 4), np.float32), np.int32([[0, 1, 2, -1]])
    x[0, rows.rows["one"]] = shift + np.log([1, 2, 5, 9])
    found = ranker.forward(Candidates(candidates, x))
    shares = pytest.approx([1 / 8, 2 / 8, 5 / 8, 0], abs=1e-4)
    assert found.beliefs[0] == shares
    assert found.probabilities[0] == (shares if shift > 0 else pytest.approx([0] * 4))


def test_the_threshold_has_the_best_micro_f1():
    random = np.random.default_rng(0)
    probabilities = random.random((400, 6)) ** 3
    truth = random.random((400, 6)) < probabilities

    def f1(threshold):
        chosen = (probabilities >= threshold) | (
            probabilities == probabilities.max(axis=1)[:, None]
        )
        return 2 * truth[chosen].sum() / (chosen.sum() + 900)

    best = max(f1(level / 100) for level in range(5, 51))
    assert f1(best_f1(probabilities, truth, 900, THRESHOLDS)) == best


def labelled_rows(n, n_classes):
    vectors, dense = sparse_rows(n, 40, 0.3, 0)
    return vectors, dense, (np.arange(n + 1), (np.arange(n) % n_classes).astype(np.int32))


def test_a_topic_is_the_cosine_with_the_other_documents_of_a_class():
    vectors, dense, labelled = labelled_rows(11, 6)
    topics = Topics(inputs_of(vectors, 40, 6, labelled)).trained_on(np.ones(11, bool))
    points = dense @ topics.loadings[topics.rows] + topics.loadings[0]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    candidates = np.tile(np.int32([0, 1, 2, 3, 4, 5, -1]), (11, 1))
    own, found = (candidates == labelled[1][:, None]).astype(np.int32), np.zeros((11, 1, 7), "f4")
    held_out = SimpleNamespace(stored=SimpleNamespace(weights=None))
    batch = SimpleNamespace(vectors=vectors, held_out=held_out)
    topics.fill(batch, Shortlist(candidates, None, own), found, 0)
    for document, target in np.ndindex(11, 6):
        others = points[(labelled[1] == target) & (np.arange(11) != document)].sum(axis=0)
        cosine = points[document] @ others / np.linalg.norm(others) if others.any() else 0
        assert found[document, 0, target] == pytest.approx(cosine, abs=1e-4)
    assert (found[:, 0, 6] == -1).all()


def test_the_topics_dimensions_know_nothing_of_the_documents_left_out():
    vectors, _, (offsets, classes) = labelled_rows(60, 6)
    usable = np.arange(60) >= 12
    first, second = (
        Topics(inputs_of(vectors, 40, 6, (offsets, some))).trained_on(usable)
        for some in (classes, np.where(usable, classes, 0))
    )
    assert (first.loadings == second.loadings).all()
    assert not np.allclose(first.sums, second.sums)


@pytest.mark.parametrize("n_classes", [3, 16, 40])
def test_the_margins_of_ngrams_are_products_whether_a_feature_is_dense_or_not(n_classes):
    random = np.random.default_rng(n_classes)
    weights = random.normal(size=(60, n_classes)).astype(np.float32)
    weights *= random.random(weights.shape) < np.linspace(0, 1, 60)[:, None]
    lists, biases = csr_array(weights), random.normal(size=n_classes)
    source = NGrams(SimpleNamespace(corpus=SimpleNamespace(labels=range(n_classes))))
    source._use(lists.indptr.astype(np.int64), lists.indices, lists.data, biases)
    source.ready()
    texts = random_array((9, 60), density=0.3, rng=0, dtype=np.float32).tocsr()
    found = source._margins(Vectors(texts.indptr.astype(np.int64), texts.indices, texts.data))
    np.testing.assert_allclose(found, texts @ weights + biases, atol=1e-5)

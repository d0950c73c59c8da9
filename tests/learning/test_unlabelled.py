import numpy as np
import pytest
from scipy.sparse import csr_array

from echosql.learning.svd import randomised_svd
from echosql.learning.unlabelled import CorpusAxes


def rows(dense):
    matrix = csr_array(dense)
    return matrix.indptr, matrix.indices, matrix.data


@pytest.fixture(scope="module")
def axes():
    """Of two topics, with 20 words each."""
    words = np.random.default_rng(0).random((200, 40)) < 0.3
    words[:100, 20:] = words[100:, :20] = False
    return CorpusAxes.fit(rows(words.astype(float)), 4, seed=0)


def test_the_decomposition_finds_the_leading_axes_and_no_more_than_there_are():
    random = np.random.default_rng(0)
    matrix = (random.normal(size=(50, 3)) @ random.normal(size=(3, 30))).astype(np.float32)
    axes, singular = randomised_svd(matrix.dot, matrix.T.dot, 30, 8, seed=0, rounds=1)
    _, exact, right = np.linalg.svd(matrix)
    assert singular == pytest.approx(exact[:3], rel=1e-4)
    assert abs(right[:3] @ axes) == pytest.approx(np.eye(3), abs=1e-3)


def test_texts_on_one_topic_are_near_though_they_share_no_word(axes):
    one, same_topic, other = axes.places(rows(np.eye(40)[[0, 1, 20]] + np.eye(40)[[2, 3, 22]]))
    assert one @ same_topic > 0.5 and one @ other < -0.5


def test_contributions_add_up_and_an_unknown_feature_has_none(axes):
    document, weights = rows(np.eye(50)[[0]] + 2 * np.eye(50)[[30]] + np.eye(50)[[45]]), np.ones(4)
    parts, centre = axes.contributions(document, weights)
    assert parts.sum() + centre == pytest.approx(axes.places(document)[0] @ weights, rel=1e-5)
    assert parts[0] and not parts[2]


@pytest.mark.parametrize("background", [np.ones((10, 5)), np.eye(50), np.ones((50, 5))])
def test_a_small_or_uniform_background_has_no_axes(background):
    assert CorpusAxes.fit(rows(background), 4, seed=0) is None


def test_with_every_axis_places_compare_the_centred_similarities_to_the_background():
    random = np.random.default_rng(0)
    background, new = random.random((120, 12)), random.random((4, 12))
    centre = background.mean(axis=0)
    similarities = (new - centre) @ (background - centre).T
    similarities /= np.linalg.norm(similarities, axis=1, keepdims=True)
    places = CorpusAxes.fit(rows(background), 12, seed=0).places(rows(new))
    assert places @ places.T == pytest.approx(similarities @ similarities.T, abs=0.02)

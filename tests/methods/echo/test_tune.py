"""Tuning, and p by subset."""

import numpy as np
import pytest

import echosql
from echosql.methods.echo import vary_p
from tests import corpora
from tests.methods.echo.cases import rows

FIVE = "SELECT name, source FROM settings WHERE name IN ('pm', 'pa', 'p', 'cn', 'cl')"


@pytest.fixture(scope="module")
def uneven():
    """Most documents are of two classes, which the paper's settings favour."""
    documents = corpora.topics(1200)
    return documents.take([row for row in range(1200) if row < 120 or row % 12 < 2])


def train(documents, path, **settings):
    return echosql.train(documents, path, **corpora.options("classic"), **settings)


@pytest.mark.parametrize("calibration", [True, False])
@pytest.mark.slow
def test_tuning_gains_and_equals_training_with_its_values(uneven, tmp_path, calibration):
    paper = train(uneven, tmp_path / "paper.duckdb", calibration=calibration)
    tuned = train(uneven, tmp_path / "tuned.duckdb", calibration=calibration, tune=True)
    assert tuned.evaluate()["p@1"] > paper.evaluate()["p@1"]
    assert set(dict(rows(paper, FIVE)).values()) == {"default"}
    sources = dict(rows(tuned, FIVE))
    assert (sources["pm"], sources["cn"]) == ("tuned", "tuned" if calibration else "default")
    again = train(uneven, tmp_path / "again.duckdb", **tuned.info()["settings"] | {"tune": False})
    assert rows(again, "FROM stored_distributions") == rows(tuned, "FROM stored_distributions")


def test_given_values_are_not_tuned(uneven, tmp_path):
    model = train(uneven, tmp_path / "model.duckdb", tune=True, p=0.3, pm=60, cl=0.9)
    given = "SELECT name, value FROM settings WHERE source = 'given'"
    assert dict(rows(model, given)).items() >= {"p": "0.3", "pm": "60.0", "cl": "0.9"}.items()


def test_like_classes_share_one_p(documents, tmp_path):
    model = train(documents, tmp_path / "model.duckdb", vary_p=True)
    assert rows(model, "SELECT DISTINCT subset, p FROM exponents") == [
        (0, float(model.info()["settings"]["p"]))
    ]


def contest(random, n, tell):
    """Two classes of one branch contend. In the first, ``tell`` is the pathway that knows."""
    branch = random.integers(3, size=n)
    classes = 4 * branch[:, None] + np.argsort(random.random((n, 4)))[:, :2]
    right = np.tile([True, False], (n, 1))
    knowing, noise = 0.3 * right + random.normal(0, 0.1, (n, 2)), random.normal(0, 2, (n, 2))
    top_down = ((branch > 0) | (tell == "top_down"))[:, None]
    return vary_p.Contest(
        classes, np.where(top_down, knowing, noise), np.where(top_down, noise, knowing), right
    )


def test_a_branch_that_needs_another_p_gets_it(trained):
    corpus, random = trained("classic").classifier.corpus, np.random.default_rng(0)
    p = vary_p.choose(corpus, contest(random, 1500, "bottom_up"))
    assert p[:4].max() <= 0.2 and p[4:].min() >= 1.8
    assert vary_p.choose(corpus, contest(random, 1500, "top_down")) is None


def test_classes_go_depth_first_and_new_ones_take_their_neighbour_s_p(tmp_path):
    labels = ["a", "b", "c", "d", "outside", "also outside"]
    edges = [
        ("root", "x"),
        ("root", "y"),
        ("x", "d"),
        ("x", "b"),
        ("y", "a"),
        ("y", "b"),
        ("a", "c"),
    ]
    model = echosql.train(
        (labels, labels), tmp_path / "m.duckdb", method="classic", hierarchy=edges
    )
    corpus = model.classifier.corpus
    order, depths = vary_p.depth_first(corpus)
    assert corpus.labels.take(order).to_pylist() == ["b", "d", "a", "c", "also outside", "outside"]
    assert depths[:5].tolist() == [0, 2, 1, 3, 0]
    p = vary_p.extended(corpus, np.array([0.5, 1.0, 1.5, 0.5]))
    assert p[order].tolist() == [1.5, 1.5, 0.5, 0.5, 1.0, 1.0]
    assert vary_p.subsets(corpus, p)[order].tolist() == [0, 0, 1, 1, 2, 2]

import numpy as np
import pyarrow as pa
import pytest

from echosql.analysis import audit
from tests.analysis.cases import outcome


def suspects(truth, ranking, scores, **more):
    found = outcome(truth, ranking, scores=scores, **more)
    return audit.suspects(found, pa.array(range(len(truth)))).to_pylist()


def test_the_surest_contradiction_comes_first():
    truth = [[], ["a"], ["a"], ["a"], ["b"]]
    ranking = [["b", "a"], ["a", "b"], ["b", "a"], ["b", "a"], ["b", "a"]]
    scores = [[0.9, 0.1], [0.9, 0.1], [0.6, 0.4], [0.95, 0.05], [0.8, 0.2]]
    rows = suspects(truth, ranking, scores, names={"b": "Bee"})
    assert [(row["id"], row["label"], row["suggested_name"]) for row in rows] == [
        (3, "a", "Bee"),
        (2, "a", "Bee"),
    ]
    odds = [row["confidence"] / (1 - row["confidence"]) for row in rows]
    assert odds == pytest.approx([0.04 * 0.95 / 0.05, 0.04 * 0.6 / 0.4])


def test_missing_a_class_that_is_never_found_says_little():
    truth = [["rare"]] * 3 + [["a"]] * 4
    rows = suspects(truth, [["b", "c"]] * 4 + [["a", "c"]] * 3, [[0.9, 0.1]] * 7)
    assert rows[0]["label"] == "a"
    found, never_found = (row["confidence"] / (1 - row["confidence"]) for row in rows[:2])
    assert found / never_found == pytest.approx(6)  # Their miss rates are 1/7 and 6/7.


def test_with_several_labels_a_likely_class_is_missing():
    sets = [["a", "b"], ["a", "b"]]
    rows = suspects([["a", "b"], ["a"]], sets, [[0.9, 0.8]] * 2, predicted=sets)
    assert rows == [
        {"id": 1, "problem": "missing", "label": None, "suggested": "b", "confidence": 0.8}
    ]


def test_a_replacement_is_not_also_listed_as_missing():
    sets = [["a", "b"], ["a", "b"], ["b", "a"]]
    scores, predicted = [[0.9, 0.8], [0.9, 0.8], [0.9, 0.001]], [*sets[:2], ["b"]]
    rows = suspects([*sets[:2], ["a"]], sets, scores, predicted=predicted)
    assert [(row["problem"], row["label"], row["suggested"]) for row in rows] == [
        ("wrong", "a", "b")
    ]


def test_a_document_with_no_ranking_is_no_suspect():
    assert suspects([["a"], ["b"]], [[], []], [[], []]) == []


@pytest.mark.parametrize("scale", [3.0, 1e9])
def test_other_scores_become_probabilities_whatever_their_scale(scale):
    draw = np.random.default_rng(0)
    margins = draw.normal(size=(3000, 2))
    first_right = draw.random(3000) < 1 / (1 + np.exp(-3 * np.abs(margins[:, 0] - margins[:, 1])))
    truth = [["a" if right else "b"] for right in first_right]
    found = outcome(truth, [["a", "b"]] * 3000, scores=(-np.sort(-margins) * scale).tolist())
    chances = audit.probabilities(found)[:, 0]
    for half in np.array_split(np.argsort(chances), 2):
        assert chances[half].mean() == pytest.approx(first_right[half].mean(), abs=0.04)
    assert np.ptp(chances) > 0.2


def test_confusions_pair_a_missed_label_with_a_false_one():
    truth = [["a"], ["a"], ["a", "c"], ["a"], ["b"]]
    found = outcome(truth, predicted=[["b"], ["b"], ["c"], ["a"], ["a", "b"]])
    assert audit.confusions(found).to_pylist() == [
        {"label": "a", "confused_with": "b", "documents": 2, "share": 0.5}
    ]


def test_confusions_fall_by_count_and_then_by_share():
    truth = [["z"], ["z"], ["z"], ["a"], ["a"], ["m"]]
    found = outcome(truth, predicted=[["x"], ["x"], ["z"], ["y"], ["x"], ["y"]])
    table = audit.confusions(found)
    assert list(map(str.__add__, *(column.to_pylist() for column in table.columns[:2]))) == [
        "zx",
        "my",
        "ax",
        "ay",
    ]
    assert audit.confusions(found, 2) == table[:2]

import json
import math
import random
from statistics import mean

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from echosql.analysis import hierarchical, measures, thresholds
from echosql.analysis.evaluate import per_class, summary
from echosql.errors import InputError
from tests.analysis.cases import outcome

LABELS = [f"c{number}" for number in range(14)]


@pytest.fixture(params=range(8))
def case(request):
    """Short and empty rankings, empty sets, tied scores and labels that training never saw."""
    draw = random.Random(request.param)
    truth = [draw.sample(LABELS, draw.randint(1, 6)) for _ in range(60)]
    ranking = [
        list(dict.fromkeys(own[:1] * draw.randint(0, 3) + draw.sample(LABELS, 7)))[
            : draw.randint(0, 7)
        ]
        for own in truth
    ]
    return {
        "truth": truth,
        "ranking": ranking,
        "predicted": [draw.sample(LABELS[:12], draw.randint(0, 4)) for _ in truth],
        "scores": [
            sorted((draw.randint(0, 16) / 16 for _ in own), reverse=True) for own in ranking
        ],
        "sizes": {label: draw.randint(1, 50) for label in LABELS[:10]},
    }


@pytest.mark.parametrize("k", [1, 3, 5, 9])
def test_ranking_measures_follow_their_definitions(case, k):
    n = sum(case["sizes"].values())

    def q(label):
        return 1 + (math.log(n) - 1) * 1.4**0.5 * (case["sizes"].get(label, 0) + 0.4) ** -0.5

    def gain(places):
        return sum(1 / math.log2(place + 2) for place in places)

    rows = [
        (true, {place: label for place, label in enumerate(ranked[:k]) if label in true})
        for true, ranked in zip(case["truth"], case["ranking"], strict=True)
    ]
    expected = {
        f"p@{k}": mean(len(hits) / k for _, hits in rows),
        f"r@{k}": mean(len(hits) / len(true) for true, hits in rows),
        f"f1@{k}": mean(2 * len(hits) / (k + len(true)) for true, hits in rows),
        f"ndcg@{k}": mean(gain(hits) / gain(range(min(k, len(true)))) for true, hits in rows),
        f"psp@{k}": sum(q(label) for _, hits in rows for label in hits.values())
        / sum(sum(sorted(map(q, true))[-k:]) for true, _ in rows),
    }
    found = summary(outcome(**case), k, (0.5, 0.4))
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_ndcg_matches_scikit_learn():
    draw = np.random.default_rng(0)
    true, scores = draw.random((40, 14)) < 0.3, draw.random((40, 14))
    true[:, 0] = True
    labels = np.array(LABELS)
    found = summary(
        outcome([list(labels[row]) for row in true], labels[np.argsort(-scores)].tolist())
    )
    assert found["ndcg@5"] == pytest.approx(metrics.ndcg_score(true, scores, k=5))


def test_set_measures_match_scikit_learn(case):
    encoder = MultiLabelBinarizer().fit(case["truth"] + case["predicted"])
    pair = encoder.transform(case["truth"]), encoder.transform(case["predicted"])
    found = summary(outcome(**case))
    assert found["accuracy"] == pytest.approx(metrics.jaccard_score(*pair, average="samples"))
    for ours, theirs in {"example": "samples", "micro": "micro", "macro": "macro"}.items():
        expected = metrics.precision_recall_fscore_support(*pair, average=theirs, zero_division=0)
        names = [f"{ours}_{name}" for name in ("precision", "recall", "f1")]
        assert [found[name] for name in names] == pytest.approx(expected[:3])
    assert found["lshtc_macro_f1"] == pytest.approx(2 / (1 / expected[0] + 1 / expected[1]))
    table = per_class(outcome(**case)).sort_by("label")
    assert table["label"].to_pylist() == list(encoder.classes_)
    expected = metrics.precision_recall_fscore_support(*pair, average=None, zero_division=0)
    for name, values in zip(("precision", "recall", "f1", "documents"), expected, strict=True):
        assert table[name].to_pylist() == pytest.approx(values)


def test_classes_neither_true_nor_predicted_leave_macro_averages_alone():
    assert summary(outcome([["a"]], [["a", "b"]], sizes={"a": 1, "b": 1, "c": 1}))["macro_f1"] == 1


def test_hierarchical_measures_on_a_graph_with_cycles(case, monkeypatch):
    monkeypatch.setattr(hierarchical, "CELLS", 50)
    draw = random.Random(len(str(case)))
    edges = [tuple(draw.sample([*LABELS[2:], "x", "y"], 2)) for _ in range(12)]

    def extended(labels):
        labels = set(labels)
        for _ in edges:
            labels |= {parent for parent, child in edges if child in labels}
        return labels

    sets = zip(map(extended, case["truth"]), map(extended, case["predicted"]), strict=True)
    both, true, predicted = np.array([(len(t & p), len(t), len(p)) for t, p in sets]).T
    found = summary(outcome(**case, edges=edges))
    assert found["hierarchical_precision"] == pytest.approx(both.sum() / predicted.sum())
    assert found["hierarchical_recall"] == pytest.approx(both.sum() / true.sum())
    assert found["hierarchical_f1"] == pytest.approx(2 * both.sum() / (true + predicted).sum())
    assert found["example_hierarchical_f1"] == pytest.approx(np.mean(2 * both / (true + predicted)))


@pytest.mark.parametrize(
    ("true", "ranked", "edges"),
    [
        (["cat"], ["cat"], 0),
        (["cat"], ["mammal"], 1),
        (["cat"], ["dog", "cat"], 2),
        (["cat"], ["owl"], 4),
        (["owl", "dog"], ["cat"], 2),
        (["cat"], ["oak"], 5),
        (["cat"], ["not in the hierarchy"], 4),
        (["cat"], [], 3),
    ],
)
def test_tree_error(true, ranked, edges):
    tree = [
        ("animal", "mammal"),
        ("animal", "bird"),
        ("mammal", "cat"),
        ("mammal", "dog"),
        ("bird", "owl"),
        ("plant", "oak"),
    ]
    assert summary(outcome([true], [ranked], edges=tree))["tree_error"] == edges


def test_a_deep_hierarchy_is_measured():
    chain = [(f"n{level}", f"n{level + 1}") for level in range(10_000)]
    assert summary(outcome([["n10000"]], [["n7"]], edges=chain))["tree_error"] == 9993


def test_too_many_ancestors_leave_the_other_measures(caplog):
    ring = [(f"n{place}", f"n{(place + 1) % 6000}") for place in range(6000)]
    labels = [[label] for label, _ in ring]
    found = summary(outcome(labels, labels, edges=ring))
    assert (found["p@1"], "tree_error" in found) == (1, False)
    assert "about 6,000 ancestors" in caplog.text


def test_calibration_error():
    scores = [[1.0], [0.9], [0.25], [0.25], []]
    found = summary(outcome([["a"]] * 5, [["a"], ["b"], ["a"], ["b"], []], scores=scores))
    assert found["ece"] == pytest.approx((2 * 0.45 + 2 * 0.25) / 5)


def test_thresholds_are_the_lowest_that_assure_the_precision():
    draw = np.random.default_rng(1)
    scores = -np.sort(-draw.random((6000, 2)).round(2))
    right = draw.random((6000, 2)) < scores
    truth = [[*np.array(["a", "b"])[row], "z"] for row in right]
    found = summary(outcome(truth, [["a", "b"]] * 6000, scores=scores.tolist()))

    def assured(marks):
        return binomtest(int(marks.sum()), len(marks)).proportion_ci(0.99, "wilson").low

    lower_ends = {
        t: min(assured(right[scores >= t]), assured(right[scores[:, 0] >= t, 0]))
        for t in np.unique(scores[scores > 0.7])
    }
    for percent in (90, 95):
        lowest = min(t for t, low in lower_ends.items() if low >= percent / 100)
        assert found[f"threshold_{percent}"] == lowest
        assert found[f"coverage_{percent}"] == np.mean(scores[:, 0] >= lowest)


def test_a_threshold_from_250_documents_holds_in_nine_runs_of_ten():
    """Scores mean what they say, so the precision of new documents is their mean score."""
    draw, given = np.random.default_rng(0), []
    new = draw.beta(3, 0.6, 100_000)
    for _ in range(100):
        scores = draw.beta(3, 0.6, 250)
        truth = [["a" if right else "b"] for right in draw.random(250) < scores]
        found = thresholds.of_scores(outcome(truth, [["a"]] * 250, scores=scores[:, None].tolist()))
        given += [found["threshold_90"]] if "threshold_90" in found else []
    assert len(given) >= 30
    assert np.mean([new[new >= threshold].mean() >= 0.9 for threshold in given]) >= 0.9


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [(59, 0, "at least 60 documents"), (75, 5, "too few to be sure"), (50, 50, "falls short")],
)
def test_a_missing_threshold_has_its_reason(right, wrong, reason):
    n = right + wrong
    found = outcome([["a"]] * right + [["b"]] * wrong, [["a"]] * n, scores=[[0.5]] * n)
    assert "threshold_90" not in summary(found)
    assert reason in thresholds.why_none(found, 90)


def test_a_threshold_has_no_more_digits_than_it_needs():
    scores = [[0.87654321]] * 60 + [[0.8761]] * 60
    found = summary(outcome([["a"]] * 60 + [["b"]] * 60, [["a"]] * 120, scores=scores))
    assert found["threshold_90"] == 0.8765


def test_a_threshold_does_not_part_equal_scores():
    found = summary(outcome([["a"]] * 70 + [["b"]] * 70, [["a"]] * 140, scores=[[0.5]] * 140))
    assert "threshold_90" not in found
    assert found["coverage_90"] == 0


@pytest.mark.parametrize("right", [0, 7, 20])
def test_the_interval_of_a_share_is_wilsons(right):
    found = summary(outcome([["a"]] * right + [["b"]] * (20 - right), [["a"]] * 20))
    expected = binomtest(right, 20).proportion_ci(method="wilson")
    assert (found["p@1_low"], found["p@1_high"]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["ndcg@5", "micro_f1"])
def test_intervals_agree_with_the_bootstrap(case, name):
    whole, draw = outcome(**case), np.random.default_rng(0)
    parts, wholes = measures.headlines(whole)[name]
    rows = draw.integers(60, size=(4000, 60))
    expected = np.quantile(parts[rows].sum(axis=1) / wholes[rows].sum(axis=1), [0.025, 0.975])
    found = summary(whole)
    assert parts.sum() / wholes.sum() == pytest.approx(found[name])
    assert [found[f"{name}_low"], found[f"{name}_high"]] == pytest.approx(expected, abs=0.012)


def test_an_empty_prediction_is_right_for_a_document_of_no_class():
    truth, ranking = [["(none)"], ["(none)"], ["a"], ["a"]], [["a"]] * 4
    found = summary(outcome(truth, ranking, predicted=[[], ["a"], ["a"], []], edges=[("r", "a")]))
    assert (found["p@1"], found["accuracy"], found["hierarchical_precision"]) == (1, 0.5, 1)
    assert (found["no_class_documents"], found["no_class_recall"]) == (2, 0.5)
    only = summary(outcome(truth[:2], ranking[:2], predicted=[[], []], edges=[("r", "a")]))
    assert (only["accuracy"], "p@1" in only) == (1, False)


@pytest.mark.parametrize("sizes", [{}, {"a": 1}, {"a": 1, "b": 1}])
@pytest.mark.parametrize("ranked", [[], ["a"], ["b"]])
def test_measures_are_finite_however_little_there_is(sizes, ranked):
    empty = outcome(
        [["a"]], [ranked], scores=[[1.0] * len(ranked)], sizes=sizes, edges=[("r", "a")]
    )
    found = summary(empty, k=10**12)
    json.dumps(found, allow_nan=False)
    assert found["psp@5"] == found["macro_f1"] == (ranked == ["a"])


def test_unlabelled_documents_are_left_out():
    found = summary(outcome([[], ["a"]], [["b"], ["a"]]))
    assert (found["documents"], found["p@1"]) == (1, 1)
    with pytest.raises(InputError, match="No labelled row was read"):
        outcome([[]], [["a"]])

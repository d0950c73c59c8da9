"""An explanation is the computation that predicted."""

import json

import pytest

from tests.methods.echo.cases import awkward, train
from tests.reference.echo import Echo

TEXT = "w0 w3 w3 w8 w12 hapax unseen"
SETTINGS = {"pm": 5.0, "pa": 3.0, "p": 1.4}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(awkward(1), tmp_path_factory.mktemp("explain") / "model.duckdb", **SETTINGS)


def test_scores_and_ranks_are_those_of_predict(model):
    row, found = model.predict([TEXT], k=100).to_pylist()[0], model.explain(TEXT, k=100)["classes"]
    assert [(c["label"], c["score"]) for c in found] == list(
        zip(row["ranking"], row["scores"], strict=True)
    )
    assert [c["rank"] for c in found] == list(range(1, len(found) + 1))
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_contributions_add_up_to_the_reference_s_pathways(model):
    reference = Echo(awkward(1), **SETTINGS)
    for entry in model.explain(TEXT, k=100)["classes"]:
        facts, label = entry["facts"], entry["label"]
        pathways = reference.network.pathways(TEXT.split(), label, SETTINGS["pa"])
        for name, expected in zip(("top_down", "bottom_up"), pathways, strict=True):
            parts = [row["contribution"] for row in entry["tables"][name]]
            assert parts == sorted(parts, reverse=True)
            assert sum(parts) == pytest.approx(facts[name], rel=1e-12)
            assert facts[name] == pytest.approx(expected, rel=1e-6)
        entries = [member for c, _, member, _ in reference.distributions if c == label]
        assert (facts["members"], facts["non_members"]) == (sum(entries), entries.count(False))
        assert facts["echo"] * facts["f"] == entry["score"]
        assert sum(entry["highlights"].values()) == pytest.approx(1)


def test_a_class_that_was_not_reached_says_what_it_missed(model):
    entry = model.explain(TEXT, label="apart")["classes"][-1]
    assert (entry["rank"], entry["score"], entry["highlights"]) == (None, 0, {})
    assert {row["term"] for row in entry["tables"]["missing"]} == {"private", "words"}


def test_a_class_without_a_word(model):
    entry = model.explain(TEXT, label="hollow")["classes"][-1]
    assert not any(entry["tables"].values())


def test_the_most_similar_document_is_the_text_itself(model):
    words, labels = awkward(1)[8]
    entry = model.explain(" ".join(words), label=min(labels))["classes"][-1]
    shown = {"text": " ".join(words), "labels": sorted(labels)}
    nearest = entry["tables"]["similar_documents"][0]
    assert nearest == {"id": "8", "similarity": pytest.approx(1), **shown}
    assert not {row["term"] for row in entry["tables"]["missing"]} & set(words)

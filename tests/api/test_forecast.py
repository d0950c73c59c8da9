"""Which training documents a forecast rests on."""

import logging

import pyarrow as pa
import pytest

import echosql
from echosql import ModelError
from tests import corpora


@pytest.mark.parametrize("classes", [20, 4])
@pytest.mark.slow
def test_templates_are_reported_as_repeats_and_not_as_suspects(tmp_path, classes):
    texts = [" ".join(corpora.word(10 * n + at) for at in range(10)) for n in range(20)]
    labels = [f"c{n % classes}" for n in range(20)]
    model = echosql.train((texts * 60, labels * 60), tmp_path / "model.duckdb")
    found = model.evaluate()
    assert (found["documents"], found["repeats"], found["repeat_agreement"]) == (20, 1180, 1)
    assert len(model.audit()) == len(model.audit(confusions=True)) == 0


def sheet(table, picked):
    return pa.table(
        {
            "id": table["id"],
            "label": [labels[0] for labels in table["labels"].to_pylist()],
            "accepted": [True] * len(table),
            "text": table["text"],
            "picked": picked,
        }
    )


@pytest.mark.slow
def test_the_forecast_rests_on_the_random_share(copy_of, caplog):
    model, pile = copy_of("classic"), corpora.topics(100, seed=3)
    model.learn(sheet(pile[:60], ["random"] * 10 + ["uncertain"] * 50))
    assert model.evaluate()["documents"] == 240 + 10
    model.learn(sheet(pile[60:], ["random"] * 25 + ["uncertain"] * 15))
    with caplog.at_level(logging.INFO):
        assert model.evaluate()["documents"] == 35
    assert "35 documents that were drawn at random" in caplog.text


@pytest.mark.slow
def test_a_correction_does_not_flatter_the_forecast_or_hide_from_audit(copy_of, documents):
    model, rows = copy_of(), documents[:240:20].to_pylist()
    before = model.evaluate()["p@1"]
    wrong = {row["id"]: corpora.LABELS[(int(row["labels"][0][1:]) + 6) % 12] for row in rows}
    model.learn({"id": list(wrong), "label": list(wrong.values())})
    predicted = model.predict([row["text"] for row in rows])["predicted"].to_pylist()
    assert predicted == [[label] for label in wrong.values()]
    assert "corrected this text" in model.explain(rows[0]["text"])["correction"]
    assert model.evaluate()["p@1"] < before
    suspects = {row["id"]: row["text"] for row in model.audit().to_pylist()}
    assert [suspects.get(row["id"]) for row in rows] == [row["text"] for row in rows]


@pytest.mark.slow
def test_unlabelled_rows_are_not_measured(documents, tmp_path):
    labels = [own if row < 120 else [] for row, own in enumerate(documents["labels"].to_pylist())]
    model = echosql.train((documents["text"].to_pylist(), labels), tmp_path / "model.duckdb")
    found = model.evaluate()
    assert found["documents"] == 120
    assert found["p@1_low"] < found["p@1"] < found["p@1_high"]
    assert set(model.audit()["text"].to_pylist()) <= set(documents["text"].to_pylist()[:120])


@pytest.mark.parametrize("unlabelled", [None, (["rye bread", "a late goal"], None)])
@pytest.mark.slow
def test_a_model_without_labels_is_measured_on_an_input_only(tmp_path, unlabelled):
    model = echosql.train(unlabelled, tmp_path / "model.duckdb", names={"b": "bread", "g": "goal"})
    labelled = (["white bread", "an own goal"], ["b", "g"])
    assert model.evaluate(labelled)["p@1"] == model.report(labelled).measures["p@1"] == 1
    for call in (model.evaluate, model.audit, model.report):
        with pytest.raises(ModelError, match="no labelled document"):
            call()

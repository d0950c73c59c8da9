"""Two models on the same documents, and one model segment by segment."""

import json

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql import InputError, LimitError, SettingError
from echosql.analysis import breakdown
from echosql.analysis.intervals import Rate, paired
from tests import corpora


@pytest.fixture(scope="module")
def weak(documents, tmp_path_factory):
    """It has seen two documents of each class but the last."""
    rows = [row for row in range(24) if row % 12 < 11]
    path = tmp_path_factory.mktemp("weak") / "weak.duckdb"
    return echosql.train(documents.take(rows), path, method="classic")


def test_a_comparison_is_of_what_each_model_gives_alone(trained, weak, unseen):
    model = trained()
    found, other = model.evaluate(unseen, against=weak.path), weak.evaluate(unseen)
    json.dumps(found, allow_nan=False)
    assert model.evaluate(unseen).items() <= found.items()
    for name in ("p@1", "ndcg@5", "micro_f1"):
        assert found[f"{name}_other"] == pytest.approx(other[name])
        assert found[f"{name}_difference"] == pytest.approx(found[name] - other[name])
    assert 0 < found["p@1_difference_low"] < found["p@1_difference"] < found["p@1_difference_high"]
    rows = zip(
        unseen.to_pylist(),
        *(m.predict(unseen)["predicted"].to_pylist() for m in (model, weak)),
        strict=True,
    )
    expected = [(row["id"], row["labels"], own, its) for row, own, its in rows if own != its]
    changed = found["changed_documents"]
    assert [
        (r["id"], r["labels"], r["predicted"], r["predicted_other"]) for r in changed
    ] == expected
    assert all(
        (row["change"] == "better") == (row["predicted"] == row["labels"]) for row in changed
    )
    gained = found["documents_better"] - found["documents_worse"]
    assert gained == round(60 * found["accuracy_difference"])
    classes = {row["label"]: row for row in found["changed_classes"]}
    assert classes["c11"]["f1_other"] == 0 < classes["c11"]["f1_difference"]


def test_a_comparison_turns_round(trained, weak, unseen):
    forth, back = trained().evaluate(unseen, against=weak), weak.evaluate(unseen, against=trained())
    assert back["p@1_difference_low"] == pytest.approx(-forth["p@1_difference_high"])
    assert back["documents_worse"] == forth["documents_better"]


def test_a_renamed_class_is_no_loss_for_the_older_model(trained, copy_of, unseen):
    renamed = copy_of("classic")
    renamed.relabel({"c00": "new"})
    found = renamed.evaluate(unseen, against=trained("classic"))
    assert found["p@1_other"] == pytest.approx(trained("classic").evaluate(unseen)["p@1"])


def test_a_model_is_no_better_than_itself(trained, unseen):
    found = trained().evaluate(unseen, against=trained())
    assert (found["p@1_difference_low"], found["p@1_difference_high"]) == (0, 0)
    assert found["changed_documents"] == found["changed_classes"] == []


def test_without_an_input_the_shared_training_documents_are_compared(
    trained, weak, unseen, tmp_path
):
    found = trained("classic").evaluate(against=weak)
    assert found["documents"] == 22
    assert found["p@1_other"] == pytest.approx(weak.evaluate()["p@1"])
    same_ids = unseen.set_column(0, "id", pa.array([f"doc-0-{row}" for row in range(60)]))
    stranger = echosql.train(same_ids, tmp_path / "stranger.duckdb", method="classic")
    with pytest.raises(InputError, match="share no labelled document"):
        trained("classic").evaluate(against=stranger)


def test_a_paired_interval_holds_the_truth_nineteen_times_in_twenty():
    draw, ones, held = np.random.default_rng(0), np.ones(100), []
    for _ in range(1000):
        chance = draw.random(100)
        first, second = chance < 0.8, (chance > 0.03) & (chance < 0.75)
        low, high = paired(Rate(first * 1.0, ones), Rate(second * 1.0, ones))
        held.append(low <= 0.08 <= high)
    assert 0.93 <= np.mean(held) <= 0.98


def test_each_segment_is_measured_as_if_alone(trained, weak, unseen):
    model, months = trained("classic"), [[10, 9, None][row % 3] for row in range(60)]
    table = model.evaluate(
        unseen.append_column("month", pa.array(months)), by="month", against=weak
    )
    assert table["segment"].to_pylist() == [9, 10, None]
    for row in table.to_pylist():
        alone = model.evaluate(unseen.filter([it == row["segment"] for it in months]), against=weak)
        figures = {name: value for name, value in alone.items() if not isinstance(value, list)}
        assert {name: row[name] for name in figures} == pytest.approx(figures)


def test_a_document_with_a_list_is_in_each_of_its_segments():
    values, parts = breakdown.segments(pa.array([["b", "a"], [], ["a", "a"], None]))
    assert values.to_pylist() == ["a", "b", None]
    assert [part.tolist() for part in parts] == [[0, 2], [0], [1, 3]]
    with pytest.raises(LimitError, match="1,000 segments"):
        breakdown.segments(pa.array(range(1001)))


def test_a_column_that_is_not_there_is_named(trained, unseen):
    with pytest.raises((InputError, SettingError), match="month"):
        trained("classic").evaluate(unseen, by="month")
    with pytest.raises(SettingError, match="no field 'month'"):
        trained("classic").evaluate(by="month")


@pytest.mark.slow
def test_a_report_draws_both_and_holds_no_text(trained, weak, unseen):
    kinds = pa.array([["$x$", "<b>bold</b>"][row % 2] for row in range(60)])
    report = trained().report(unseen.append_column("kind", kinds), by="kind", against=weak)
    assert {"against", "changed_classes", "segments"} <= report.charts.keys()
    page = report.html()
    assert "weak.duckdb" in page and "95% interval" in page and "<b>bold" not in page
    assert "doc-1-" not in page and corpora.word(100) not in page

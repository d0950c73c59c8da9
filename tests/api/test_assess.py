import json
import logging

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql import InputError, ModelError, SettingError
from echosql.formats.write import write_batches
from echosql.methods import DEFAULT
from tests import corpora

FAMILIES = [DEFAULT, "classic", "link-nb"]


def with_labels(table, labels):
    return table.set_column(2, "labels", pa.array(labels, pa.list_(pa.string())))


@pytest.mark.parametrize("method", FAMILIES)
@pytest.mark.slow
def test_the_measures_are_of_what_predict_gives(trained, unseen, method):
    model = trained(method)
    found, rows = model.evaluate(unseen, k=2), model.predict(unseen).to_pylist()
    pairs = list(zip(rows, unseen["labels"].to_pylist(), strict=True))
    assert found["documents"] == 60
    assert found["accuracy"] == np.mean([row["predicted"] == true for row, true in pairs])
    assert found["r@2"] == np.mean([true[0] in row["ranking"][:2] for row, true in pairs])
    assert {"ndcg@5", "psp@5", "macro_f1", "hierarchical_f1", "tree_error"} <= found.keys()
    assert ("ece" in found) == (method == DEFAULT)
    json.dumps(found, allow_nan=False)


@pytest.mark.parametrize("method", FAMILIES)
@pytest.mark.slow
def test_the_forecast_gives_no_credit_for_remembering(documents, tmp_path, method):
    shuffled = documents["labels"].take(np.random.default_rng(0).permutation(len(documents)))
    noise = with_labels(documents, shuffled.to_pylist())
    model = echosql.train(noise, tmp_path / "noise.duckdb", **corpora.options(method))
    forecast = model.evaluate()
    assert forecast["documents"] == 240
    assert forecast["p@1"] < 0.17  # Chance is 1 in 12.


@pytest.mark.slow
def test_the_forecast_follows_what_is_learned(copy_of, unseen):
    model = copy_of("classic")
    assert model.evaluate()["documents"] == 240
    model.learn(unseen[:5])
    assert model.evaluate()["documents"] == 245


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv", "jsonl"])
def test_its_own_predictions_from_a_file_measure_the_same(trained, unseen, tmp_path, suffix):
    model, file = trained(), tmp_path / f"predictions.{suffix}"
    write_batches(model.predict(unseen, k=10).take(np.arange(60)[::-1]), file)
    assert model.evaluate(unseen, predictions=file) == pytest.approx(model.evaluate(unseen))


def test_predictions_need_only_the_true_labels(trained):
    truth = pa.table({"id": [1, 2], "label": ["c00", "c01"]})
    told = pa.table({"id": [2, 1], "label": ["c01", "c02"]})
    assert trained("classic").evaluate(truth, predictions=told)["accuracy"] == 0.5
    with pytest.raises(SettingError, match="Give those documents as the input"):
        trained("classic").evaluate(predictions=told)


def test_predictions_in_another_spelling_are_pointed_out(trained, unseen, caplog):
    trained("classic").evaluate(unseen[:1], predictions=pa.table({"predicted": ["c00 c01"]}))
    assert "Predicted labels that are not among the model's classes" in caplog.text


def test_a_row_for_each_label_is_the_same_as_a_list(trained):
    model, table = trained("classic"), corpora.topics(40, seed=2, most_labels=3)
    long = [
        row | {"labels": [label], "text": row["text"] if place < 2 else None}
        for row in table.to_pylist()
        for place, label in enumerate(row["labels"])
    ]
    long, expected = pa.Table.from_pylist(long[::-1]), model.evaluate(table)
    assert model.evaluate(long) == pytest.approx(expected)
    told = model.evaluate(long, predictions=model.predict(table, k=10))
    assert {name: told[name] for name in expected} == pytest.approx(expected)


def test_different_texts_with_one_id_stay_apart(trained, unseen):
    model, one_id = trained("classic"), unseen.set_column(0, "id", pa.array([7] * 60))
    assert model.evaluate(one_id) == model.evaluate(unseen)


def test_per_class_has_names_and_counts(trained, unseen):
    table = trained("classic").evaluate(unseen, per_class=True)
    assert table.select(["label", "name", "training_documents", "documents"]).to_pylist() == [
        {"label": label, "name": name, "training_documents": 20, "documents": 5}
        for label, name in corpora.NAMES.items()
    ]


def test_unlabelled_rows_and_unknown_labels_are_counted(trained, unseen, caplog):
    odd = with_labels(unseen[:4], [[], ["C00"], ["C01"], ["c03"]])
    with caplog.at_level(logging.WARNING):
        assert trained("classic").evaluate(odd)["documents"] == 3
    assert "without a label, left out: 1" in caplog.text
    assert "2 of 3 ('C00', 'C01')" in caplog.text


@pytest.mark.parametrize("rows", [0, 3])
def test_no_labelled_row_is_named_as_the_cause(trained, unseen, rows):
    with pytest.raises(InputError, match=f"No labelled row was read, of {rows} rows"):
        trained("classic").evaluate(with_labels(unseen[:rows], [[]] * rows))


def test_empty_and_unknown_texts_count_as_wrong(trained):
    found = trained().evaluate((["", "qqqq"], ["c00", "c01"]))
    assert (found["documents"], found["p@1"], found["coverage_90"]) == (2, 0, 0)
    json.dumps(found, allow_nan=False)


def test_a_retired_label_counts_as_its_replacement(documents, unseen, tmp_path):
    vocabulary = tmp_path / "vocabulary.ttl"
    vocabulary.write_text(
        "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n"
        '<urn:c00> a s:Concept; s:prefLabel "Kept" .\n'
        "<urn:old> a s:Concept; <http://www.w3.org/2002/07/owl#deprecated> true;\n"
        "  <http://purl.org/dc/terms/isReplacedBy> <urn:c00> .\n"
    )

    def spelled(table, first):
        own = [labels[0] for labels in table["labels"].to_pylist()]
        return with_labels(table, [[first if one == "c00" else f"urn:{one}"] for one in own])

    path = tmp_path / "model.duckdb"
    model = echosql.train(spelled(documents, "urn:c00"), path, method="classic", names=vocabulary)
    assert model.evaluate(spelled(unseen, "urn:old")) == model.evaluate(spelled(unseen, "urn:c00"))


def test_a_hierarchy_can_be_given_for_the_measures_alone(trained, unseen):
    found = trained("classic").evaluate(unseen, hierarchy={"all": corpora.LABELS})
    assert found["tree_error"] == pytest.approx(2 * (1 - found["p@1"]))


def test_a_huge_k_ranks_every_class(trained, unseen):
    model = trained("classic")
    assert model.evaluate(unseen, k=10**9)[f"r@{10**9}"] == 1
    assert model.evaluate(k=10**9)[f"r@{10**9}"] == 1


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"propensity": (0.55, 0)}, {"propensity": 0.5}, {"perclass": True}]
)
def test_bad_options_are_refused(trained, options):
    with pytest.raises(SettingError):
        trained("classic").evaluate(**options)


def test_an_exported_model_is_measured_on_input_only(trained, unseen, tmp_path):
    trained("classic").export(tmp_path / "small.duckdb")
    small = echosql.load(tmp_path / "small.duckdb")
    assert small.evaluate(unseen)["p@1"] > 0.5
    assert "distributions" in small.report(unseen).charts
    for command in (small.evaluate, small.audit, small.report):
        with pytest.raises(ModelError, match="exported"):
            command()


@pytest.mark.parametrize("method", FAMILIES)
@pytest.mark.slow
def test_audit_puts_changed_labels_first(tmp_path, method):
    table = corpora.topics(600)
    true = [labels[0] for labels in table["labels"].to_pylist()]
    changed = {row: corpora.LABELS[(row + 5) % 12] for row in range(0, 600, 25)}
    noisy = with_labels(table, [[changed.get(row, label)] for row, label in enumerate(true)])
    model = echosql.train(noisy, tmp_path / "noisy.duckdb", **corpora.options(method))
    first = {int(row["id"].split("-")[-1]): row for row in model.audit()[:12].to_pylist()}
    found = first.keys() & changed.keys()
    assert len(found) >= 10
    assert all(first[row]["label"] == changed[row] for row in found)
    assert sum(first[row]["suggested"] == true[row] for row in found) >= 9
    pairs = model.audit(confusions=True)
    assert sum(pairs["documents"].to_pylist()) == round(600 * (1 - model.evaluate()["accuracy"]))

"""The class that stands for none, and the limits of a ranking."""

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql import LimitError
from echosql.types import NO_CLASS
from tests import corpora


def strays(n, seed):
    """Documents in words that no topic has."""
    words = np.random.default_rng(seed).integers(500, 530, (n, 12))
    texts = [" ".join(map(corpora.word, row.tolist())) for row in words]
    ids = [f"stray-{seed}-{row}" for row in range(n)]
    return pa.table({"id": ids, "text": texts, "labels": [[NO_CLASS]] * n})


@pytest.fixture(scope="module", params=["ranked", "classic"])
def taught(request, documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("taught") / "model.duckdb"
    return echosql.train(pa.concat_tables([documents, strays(20, 0)]), path, method=request.param)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.001}])
def test_nothing_is_predicted_where_no_class_wins(taught, unseen, options):
    texts = [f"{text} {corpora.word(100)}" for text in strays(5, 1)["text"].to_pylist()]
    found = taught.predict(texts + unseen["text"].to_pylist(), k=3, **options).to_pylist()
    assert [bool(row["predicted"]) for row in found] == [False] * 5 + [True] * 60
    assert all(row["ranking"] and NO_CLASS not in row["ranking"] for row in found)
    assert {len(row["ranking"]) for row in found[5:]} == {3}
    assert taught.predict(texts[:1], k=3, **options).to_pylist() == found[:1]


def test_explain_ranks_as_predict_does_where_no_class_wins(taught):
    text = f"{strays(1, 1)['text'][0]} {corpora.word(100)}"
    [row], why = taught.predict([text], k=2).to_pylist(), taught.explain(text, k=2)
    assert [(one["rank"], one["label"]) for one in why["classes"]] == [
        *enumerate(row["ranking"], 1)
    ]
    assert why["predicted"] == [] and "belongs to none" in str(why)


def test_documents_of_no_class_are_measured_apart(taught, unseen):
    mixed = taught.evaluate(pa.concat_tables([unseen, strays(20, 1)]))
    assert mixed["p@1"] == taught.evaluate(unseen)["p@1"]
    assert (mixed["no_class_documents"], mixed["no_class_recall"]) == (20, 1)
    assert taught.evaluate()["no_class_recall"] == 1
    assert not any(name.startswith("stray") for name in taught.audit()["id"].to_pylist())
    assert "by_size" in taught.report(strays(5, 1)).charts


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """1,100 classes, which share a word."""
    labels = [corpora.word(number) for number in range(1100)]
    path = tmp_path_factory.mktemp("crowded") / "model.duckdb"
    texts = [f"shared {label}" for label in labels]
    return echosql.train((texts, labels), path, method="classic", calibration=False)


def test_k_is_honoured_up_to_its_limit_and_refused_past_it(crowded):
    assert len(crowded.predict(["shared"], k=1000)["ranking"][0]) == 1000
    for call in (crowded.predict, crowded.explain):
        with pytest.raises(LimitError, match="at most 1,000"):
            call(["shared"], k=1001)


def test_a_threshold_is_not_cut_off(crowded):
    found = crowded.predict(["shared", corpora.word(3)], k=2, threshold=0)
    assert [len(labels) for labels in found["predicted"]] == [1100, 1]


def test_an_input_unlike_the_training_data_is_pointed_out(trained, unseen, caplog):
    trained().predict(unseen)
    assert "less like the training data" not in caplog.text
    trained().predict(strays(40, 1))
    assert caplog.text.count("much less like the training data") == 1

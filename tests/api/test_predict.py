import json
import unicodedata

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.sparse import csr_array

import echosql
from echosql import InputError, SettingError
from echosql.cli.app import run
from echosql.types import DocumentStream
from tests import corpora
from tests.models import ECHO_METHODS, EVERY_METHOD, MAIN_METHODS

ODD_TEXTS = ["", None, " \n\t", "?!", "qqqq zzzz", "\x00", "\ud800", float("nan"), pd.NA]


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_every_document_gets_one_row_in_order(trained, unseen, method):
    found = trained(method).predict(unseen, k=3)
    assert found.column_names == ["id", "predicted", "ranking", "scores", "names"]
    assert found["id"] == unseen["id"]
    assert np.mean(found["predicted"].to_pylist() == np.array(unseen["labels"].to_pylist())) > 0.5
    for row in found.to_pylist():
        assert row["predicted"] == row["ranking"][:1]
        assert row["scores"] == sorted(row["scores"], reverse=True)
        assert row["names"] == [corpora.NAMES[label] for label in row["ranking"]]
        assert len(row["scores"]) == len(row["ranking"]) == 3


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_empty_and_unknown_text_gets_empty_lists(trained, method):
    model = trained(method)
    empty = {"id": None, "predicted": [], "ranking": [], "scores": [], "names": []}
    assert model.predict(ODD_TEXTS).to_pylist() == [empty] * len(ODD_TEXTS)
    assert [model.predict([text]).to_pylist() for text in ODD_TEXTS] == [[empty]] * len(ODD_TEXTS)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_scores_do_not_depend_on_the_rest_of_the_batch(trained, unseen, method):
    model = trained(method)
    texts = [text + " unheard of" for text in unseen["text"].to_pylist()]
    together = model.predict(texts * 10)
    assert together[: len(texts)] == together[-len(texts) :] == model.predict(texts)
    assert pa.concat_tables(model.predict([text]) for text in texts) == together[: len(texts)]


@pytest.mark.parametrize("options", [{"k": 1}, {"k": 99}, {"threshold": 0}, {"threshold": 1}])
def test_one_text_takes_every_option_as_many_do(trained, unseen, options):
    model, text = trained(), unseen["text"][0].as_py()
    one = model.predict([text], **options)
    one.validate(full=True)
    assert one == model.predict([text, ""], **options)[:1]


@pytest.mark.parametrize("method", MAIN_METHODS)
def test_the_command_line_gives_the_same_scores(trained, unseen, tmp_path, method):
    source, output, model = tmp_path / "unseen.parquet", tmp_path / "out.jsonl", trained(method)
    pq.write_table(unseen, source)
    assert run(["predict", str(model.path), str(source), "-o", str(output)]) == 0
    written = list(map(json.loads, output.read_text().splitlines()))
    assert written == model.predict(unseen).to_pylist()


def test_no_documents_give_an_empty_table_with_the_usual_columns(trained, unseen):
    model = trained()
    for nothing in ([], unseen[:0]):
        found = model.predict(nothing)
        assert (len(found), found.column_names) == (0, model.predict(unseen).column_names)


def test_a_threshold_decides_on_every_label_that_passes_whatever_k_is(trained, unseen):
    model = trained()
    wide = model.predict(unseen, k=corpora.CLASSES).to_pylist()
    expected = [row["ranking"][: sum(np.array(row["scores"]) >= 0.02)] for row in wide]
    assert max(map(len, expected)) > 1
    assert model.predict(unseen, k=1, threshold=0.02)["predicted"].to_pylist() == expected


def test_nothing_need_pass_the_threshold(trained, unseen):
    found = trained("classic").predict(unseen, threshold=1e9)
    assert found["predicted"].to_pylist() == [[]] * len(unseen)
    assert found["ranking"] == trained("classic").predict(unseen)["ranking"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"threshold": float("nan")}, "must be a number"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"back_off": -1}, "from 0 to 1"),
        ({"txt_column": "a"}, "no option 'txt_column'"),
    ],
)
def test_bad_options_are_named(trained, options, message):
    with pytest.raises(SettingError, match=message):
        trained().predict(["text"], **options)


def test_a_lone_string_is_a_path_and_the_message_says_so(trained):
    with pytest.raises(InputError, match="put it in a list"):
        trained("classic").predict("some text")


def test_tables_of_every_library_give_the_same_predictions(trained, unseen):
    model = trained("classic")
    expected = model.predict(unseen).to_pylist()
    for source in (unseen.to_pandas(), pl.from_arrow(unseen), duckdb.connect().from_arrow(unseen)):
        assert model.predict(source).to_pylist() == expected
    texts = unseen["text"].to_pylist()
    for source in (
        tuple(texts),
        np.array(texts),
        pd.Series(texts),
        pl.Series(texts),
        unseen["text"],
    ):
        assert model.predict(source)["scores"].to_pylist() == [row["scores"] for row in expected]


@pytest.mark.parametrize("n", [1, 20])
def test_predictions_convert_to_pandas_and_polars(trained, unseen, n):
    found = trained().predict(unseen["text"].to_pylist()[:n], k=3)
    assert pl.from_arrow(found).to_dicts() == found.to_pylist()
    for column in ("predicted", "ranking", "scores"):
        assert list(map(list, found.to_pandas()[column])) == found[column].to_pylist()


def test_ids_keep_their_type_and_may_repeat(trained):
    source = pa.table({"id": [7, 7, None], "text": ["a", "b", "c"], "scores": [1, 2, 3]})
    found = trained("classic").predict(source, keep_column="scores")
    assert (found["id"], found["input_scores"]) == (source["id"], source["scores"])


def test_batches_come_out_before_the_input_ends(trained, unseen):
    read = []

    def endless():
        while True:
            read.append(len(unseen))
            yield unseen.select(["id", "labels", "text"]).to_batches()[0]

    model = echosql.load(trained("classic").path, threads=2)
    batches = model.predict_batches(DocumentStream(endless()))
    written = sum(len(next(batches)) for _ in range(20))
    assert sum(read) - written < 5000


@pytest.mark.parametrize("method", MAIN_METHODS)
def test_scripts_without_spaces_need_no_segmenter(tmp_path, method):
    texts = {
        "weather": [
            "今天天气很好阳光明媚",
            "明天天气预报有大雨",
            "今日は天気が良いです",
            "วันนี้อากาศดีมาก",
        ],
        "food": ["我喜欢吃北京烤鸭", "这家餐厅的烤鸭好吃", "寿司を食べたいです", "ฉันชอบกินข้าวผัด"],
    }
    pairs = [(text, label) for label, some in texts.items() for text in some]
    options = corpora.options(method) | {"names": None, "hierarchy": None}
    model = echosql.train(tuple(zip(*pairs, strict=True)), tmp_path / "model", **options)
    found = model.predict(
        ["后天的天气怎么样", "烤鸭多少钱", "美味しい寿司", "พรุ่งนี้อากาศร้อน", "กินข้าว"]
    )
    assert sum(found["predicted"].to_pylist(), []) == ["weather", "food", "food", "weather", "food"]


def test_decomposed_accents_and_capitals_are_the_same_words(tmp_path):
    model = echosql.train(
        (["café crème", "thé vert"], ["a", "b"]), tmp_path / "m", method="classic"
    )
    expected = model.predict(["café"])
    assert expected["predicted"].to_pylist() == [["a"]]
    assert model.predict([unicodedata.normalize("NFD", "CAFÉ")]) == expected


@pytest.mark.parametrize("method", ECHO_METHODS)
@pytest.mark.slow
def test_shallow_leaves_and_inner_nodes_are_predicted(documents, unseen, tmp_path, method):
    chain = [(f"level{depth}", f"level{depth + 1}") for depth in range(8)]
    deep = [("level8", label) for label in corpora.LABELS[2:]]
    hierarchy = [("level0", "c00"), ("level0", "c01"), ("c01", "c02"), *chain, *deep]
    model = echosql.train(documents, tmp_path / "model", method=method, hierarchy=hierarchy)
    predicted = model.predict(unseen)["predicted"].to_pylist()
    for label in ("c00", "c01"):
        own = [row for row, true in enumerate(unseen["labels"].to_pylist()) if true == [label]]
        assert sum(predicted[row] == [label] for row in own) >= 3


def test_a_model_of_features_refuses_text_and_the_reverse(trained, tmp_path):
    counts = csr_array(np.array([[2, 0, 0], [1, 0.5, 0], [0, 0, 3]]))
    model = echosql.train((counts, ["a", "a", "b"]), tmp_path / "model", method="classic")
    assert model.predict(counts[[2, 0]])["predicted"].to_pylist() == [["b"], ["a"]]
    assert len(model.predict(counts[:0])) == len(model.predict([])) == 0
    for attempt in (
        lambda: model.predict(["0 1 2"]),
        lambda: model.predict(["0", "1"]),
        lambda: model.explain("0 1 2"),
        lambda: model.learn((["0 1 2"], ["a"])),
        lambda: model.register(duckdb.connect()),
    ):
        with pytest.raises(InputError, match="trained on numbered features, and cannot read text"):
            attempt()
    with pytest.raises(InputError, match="trained on text, and cannot read numbered features"):
        trained("classic").predict(counts)

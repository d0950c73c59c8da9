"""What users of other classifiers report against them, and must not meet here."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

import echosql


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


@pytest.mark.slow
def test_one_prediction_for_every_input(cli, model, unseen):
    known = unseen["text"][0].as_py()
    texts = ["", None, "qqqq zzzz", "\n\r\n", known, "?!", known.replace(" ", "\n")]
    source = write_lines("a.jsonl", [{"id": n, "text": text} for n, text in enumerate(texts)])
    rows = cli("predict", model, source).rows
    assert [row["id"] for row in rows] == list(range(7))
    assert [bool(row["ranking"]) for row in rows] == [False] * 4 + [True, False, True]
    assert [row["predicted"] for row in cli("predict", model, source, "--threshold", 1).rows] == [
        []
    ] * 7
    assert len({row["id"] for row in cli("predict", model, source, "--long").rows}) == 7
    assert cli("predict", model, source, terminal=True).out.count("No class") == 5
    assert cli("predict", model, "--text", "").rows[0]["predicted"] == []
    assert cli("predict", model, write_lines("empty.jsonl", [])).rows == []


def test_scores_are_the_same_by_any_route(cli, trained, unseen, dev):
    model, texts = trained(), unseen["text"].to_pylist()
    scores = [row["scores"] for row in cli("predict", model.path, dev).rows]
    assert scores == [row["scores"] for row in cli("predict", model.path, dev, "--threads", 1).rows]
    assert scores == model.predict(texts[::-1])["scores"].to_pylist()[::-1]
    assert scores[7] == cli("predict", model.path, "--text", texts[7]).rows[0]["scores"]


@pytest.mark.parametrize("content", ["", "text,label\n", "text,label\na,\n", "text,topic\na,b\n"])
def test_no_labelled_row_is_named_as_the_cause(cli, model, content):
    Path("a.csv").write_text(content)
    for command in (["train", "a.csv", "-o", "m.duckdb"], ["evaluate", model, "a.csv"]):
        assert "no labelled row" in cli(*command).error.lower()


def test_a_stray_comma_makes_no_class_and_an_unlabelled_line_is_kept(cli):
    Path("a.txt").write_text("__label__a, one\n__label__a two\n__label__b three\nfour\n" * 200)
    [info] = cli("train", "a.txt", "-o", "m.duckdb").rows
    assert (info["classes"], info["documents"], info["labelled_documents"]) == (2, 800, 600)


@pytest.mark.slow
def test_unspaced_scripts_need_no_segmenter(cli):
    examples = {
        "zh": ("今天的足球比赛非常精彩", "我喜欢看足球"),
        "ja": ("すしとてんぷらを食べました", "てんぷらが好き"),
        "th": ("ธนาคารขึ้นอัตราดอกเบี้ย", "ดอกเบี้ยลดลง"),
        "zh2": ("银行宣布提高贷款利率", "利率下降了"),
    }
    rows = [{"text": text, "label": label} for label, (text, _) in examples.items()] * 3
    cli("train", write_lines("a.jsonl", rows), "-o", "m.duckdb")
    source = write_lines("b.jsonl", [{"text": text} for _, text in examples.values()])
    assert [row["ranking"][0] for row in cli("predict", "m.duckdb", source).rows] == list(examples)


def test_a_wrong_file_as_the_model(cli, dev):
    message = cli("predict", dev, "--text", "a").error
    assert "not" in message and "model" in message and "memory" not in message


@pytest.mark.slow
def test_uneven_deep_and_cyclic_hierarchies(cli, documents, unseen):
    chain = [f"n{level}" for level in range(10_000)]
    edges = [*pairwise(chain), ("n9999", "n5000"), ("n0", "c00")]
    edges += [("n9999", f"c{number:02}") for number in range(1, 12)]
    Path("tree.txt").write_text("".join(f"{parent} {child}\n" for parent, child in edges))
    cli(
        "train",
        write_lines("a.jsonl", documents.to_pylist()),
        "-o",
        "m.duckdb",
        "--hierarchy",
        "tree.txt",
    )
    source = write_lines("b.jsonl", unseen.to_pylist())
    shallow = cli("predict", "m.duckdb", source).rows[::12]
    assert sum(row["predicted"] == ["c00"] for row in shallow) >= 3
    assert 0 < cli("evaluate", "m.duckdb", source).rows[0]["hierarchical_f1"] <= 1


def test_repeated_ids(cli, model):
    rows = [{"id": n % 3, "text": f"word{n % 3}", "label": f"c{n}"} for n in range(4)]
    ended = cli("train", write_lines("a.jsonl", rows), "-o", "m.duckdb")
    assert ended.rows[0]["documents"] == 3 and "Warning" in ended.err
    assert [row["id"] for row in cli("predict", model, "a.jsonl").rows] == [0, 1, 2, 0]


@pytest.mark.slow
def test_real_valued_features_and_text_for_their_model(cli, model):
    Path("a.txt").write_text("1 1:0.25 2:0.001\n2 2:0.5 99999999999:1.5\n" * 6)
    cli("train", "a.txt", "-o", "m.duckdb")
    assert [row["predicted"] for row in cli("predict", "m.duckdb", "a.txt").rows] == [
        ["1"],
        ["2"],
    ] * 6
    assert "trained on" in cli("predict", "m.duckdb", "--text", "1 2").error
    assert "trained on" in cli("predict", model, "a.txt").error


def test_quotes_and_glob_characters_stay_text(cli):
    labels, column = ["it's", '"; DROP TABLE x; --', "*[a]?"], 'a "b" [*]\''
    source = write_lines(
        "o'[1]*.jsonl", [{column: f"w{n}", "labels": [it]} for n, it in enumerate(labels)]
    )
    cli("train", source, "-o", "m'[1]?.duckdb", "--text-column", column, "--method", "classic")
    stored = echosql.load("m'[1]?.duckdb").sql("SELECT label FROM classes")
    assert sorted(stored["label"].to_pylist()) == sorted(labels)

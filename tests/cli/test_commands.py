"""Each command and flag reaches the API, and its result reaches the right place."""

import csv
import re
import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import echosql
from echosql.cli import demo
from tests import corpora


def test_train_with_every_classic_flag(cli, dev):
    Path("tree.txt").write_text("".join(f"{a} {b}\n" for a, b in corpora.HIERARCHY))
    Path("names.tsv").write_text("c00\tFirst\n")
    flags = "--pm 30 --pa 10 --p 0.5 --cn 1 --cl 0 --best-n 7 --no-calibration --set seed=3"
    flags += " --method classic --hierarchy tree.txt --names names.tsv --threads 1"
    (saved,) = cli("train", dev, "-o", "m.duckdb", *flags.split(), "--memory-limit", "2GB").rows
    assert (saved["documents"], saved["hierarchy_edges"], saved["named_classes"]) == (60, 15, 1)
    expected = {"pm": 30, "pa": 10, "p": 0.5, "cn": 1, "cl": 0, "best_n": 7, "seed": 3}
    assert {name: float(saved["settings"][name]) for name in expected} == expected
    assert saved["settings"]["calibration"].lower() == "false"
    assert cli("info", "m.duckdb").rows == [saved]


def test_train_tuned_from_a_query(cli, dev):
    query = f"SELECT text, 'top/' || labels[1] AS topic FROM '{dev}'"
    flags = "--label-column topic --path-separator / --method classic --tune --vary-p"
    (saved,) = cli("train", "--query", query, "-o", "m.duckdb", *flags.split()).rows
    assert "pm" in saved["tuned"] and saved["hierarchy_edges"] == 12


@pytest.mark.slow
def test_predict_to_each_destination(cli, model, dev):
    rows = cli("predict", model, dev, "-k", 2, "--keep-column", "labels").rows
    assert list(rows[0]) == ["id", "predicted", "ranking", "scores", "names", "labels"]
    assert {len(row["ranking"]) for row in rows} == {2}
    assert not cli(
        "predict", model, dev, "-k", 2, "--keep-column", "labels", "-o", "p.parquet"
    ).rows
    assert pq.read_table("p.parquet").to_pylist() == rows
    submission = cli("predict", model, dev, "--output-format", "lshtc").out.splitlines()
    assert submission[:2] == ["Id,Predicted", f"{rows[0]['id']},{rows[0]['predicted'][0]}"]


@pytest.mark.slow
def test_evaluate(cli, trained, dev):
    model = trained()
    (figures,) = cli("evaluate", model.path, dev, "-k", 2).rows
    assert figures == model.evaluate(dev, 2)
    assert cli("evaluate", model.path, dev, "-k", 2, "--json", terminal=True).rows == [figures]
    assert cli("evaluate", model.path).rows[0]["documents"] == 240
    assert len(cli("evaluate", model.path, dev, "--per-class").rows) == 12
    cli("predict", model.path, dev, "-o", "p.csv")
    (again,) = cli("evaluate", model.path, dev, "--predictions", "p.csv").rows
    assert again["ndcg@5"] == figures["ndcg@5"]
    assert f"{figures['p@1']:.1%}" in cli("evaluate", model.path, dev, terminal=True).out


@pytest.mark.slow
def test_explain_audit_report_sql_export(cli, model, unseen):
    text = unseen["text"][0].as_py()
    (why,) = cli("explain", model, "--text", text, "--label", "c07").rows
    assert why["classes"][-1]["label"] == "c07"
    assert "Topic 07" in cli("explain", model, "--text", text, "--label", "c07", terminal=True).out
    cli("audit", model, "-o", "audit.parquet")
    assert {"id", "label", "suggested", "confidence"} <= {*pq.read_schema("audit.parquet").names}
    assert "confused_with" in cli("audit", model, "--confusions").rows[0]
    assert "taken for others" in cli("audit", model, terminal=True).out
    assert cli("report", model, "-o", "r.html", "--label", "c07").status == 0
    assert "<svg" in Path("r.html").read_text(encoding="utf-8")
    assert cli("sql", model, "SELECT count(*) AS n FROM classes").rows == [{"n": 12}]
    cli("export", model, "-o", "small.duckdb")
    assert cli("info", "small.duckdb").rows[0]["exported"]
    cli("export", model, "--parquet", "-o", "tables")
    assert len(pq.read_table("tables/classes.parquet")) == 12


@pytest.mark.slow
def test_relabel_and_forget(cli, copy_of):
    path = copy_of("classic").path
    Path("map.tsv").write_text("c00\tc01\nc02\t\n")
    Path("ids.txt").write_text("doc-0-4\n")
    (done,) = cli("relabel", path, "map.tsv").rows
    assert (done["merged"], done["retired"], done["documents"]) == (1, 1, 220)
    assert cli("forget", path, "doc-0-3", "--ids", "ids.txt").rows[0]["documents"] == 218


@pytest.mark.slow
def test_the_review_loop(cli, copy_of, unseen):
    path, ids = copy_of().path, ["007", "=1+1", "é"]
    pq.write_table(unseen[:3].set_column(0, "id", pa.array(ids)), "new.parquet")
    cli("predict", path, "new.parquet", "--long", "-k", 2, "-o", "sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows[::2]] == ["'007", "'=1+1", "é"]
    assert [(row["suggested"], row["accepted"]) for row in rows[:2]] == [
        ("true", ""),
        ("false", ""),
    ]
    rows[0]["accepted"], rows[1]["accepted"] = "FALSE", "x"
    rows[2] |= {"label": "brand new", "accepted": "yes"}
    with Path("sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0].keys(), *map(dict.values, rows)])
    (done,) = cli("learn", path, "sheet.csv").rows
    assert (done["added"], done["replaced"], done["new_classes"]) == (2, 0, 1)
    stored = cli("sql", path, "FROM document_labels WHERE id NOT LIKE 'doc%'").rows
    expected = {"007": rows[1]["label"], "=1+1": "brand new"}
    assert {row["id"]: row["label"] for row in stored} == expected
    assert cli("learn", path, "--refresh").rows[0]["stale_documents"] == 0


@pytest.mark.slow
def test_a_terminal_gets_tables_in_which_text_stays_text(cli, tmp_path):
    odd = "[bold]a[/] :smile: \x1b]0;title\x07\x9b2J\u202e"
    rows = [
        {"id": odd + str(n), "text": f"word{n % 2}", "labels": [odd, "b"][n % 2 :]}
        for n in range(8)
    ]
    echosql.train(rows, "m.duckdb", method="classic", names={odd: odd})
    pq.write_table(pa.Table.from_pylist(rows), "in.parquet")
    for command in (
        ["predict", "m.duckdb", "in.parquet", "--keep-column", "labels"],
        ["predict", "m.duckdb", "--text", "word0", "--output-format", "csv"],
        ["explain", "m.duckdb", "--text", "word0"],
        ["evaluate", "m.duckdb", "--per-class"],
        ["sql", "m.duckdb", f'SELECT label AS "{odd}" FROM classes'],
        ["sql", "m.duckdb", f'SELECT "{odd}"'],
        ["info", odd],
    ):
        ended = cli(*command, terminal=True)
        assert "[bold]a[/] :smile:" in ended.out + ended.err
        assert not {*"\x1b\x07\x9b\u202e"} & {*ended.out + ended.err}, command


def test_a_terminal_gets_the_first_rows_and_is_told_so(cli, model):
    ended = cli("sql", model, "FROM range(100000)", terminal=True)
    assert ended.out.split()[-1] == "99" and "There is more" in ended.err


@pytest.mark.parametrize(
    "line, message",
    [
        ("trian", "Did you mean 'train'"),
        ("train dev.parquet", "Missing option '-o'"),
        ("train -o m.duckdb", "nothing to train on"),
        ("train missing.csv -o m.duckdb", "no file 'missing.csv'"),
        ("train dev.parquet -o m.duckdb --method best", "no method 'best'"),
        ("train dev.parquet -o m.duckdb --method classic --kb none", "no setting 'kb'"),
        ("train dev.parquet -o m.duckdb --set seed", "NAME=VALUE"),
        ("train dev.parquet -o m.duckdb --set seed=1 --seed 2", "given twice"),
        ("predict MODEL", "either --text or an input"),
        ("predict MODEL dev.parquet --text a", "either --text or an input"),
        ("predict MODEL --text a -k 0", "at least 1"),
        ("predict MODEL --text a -o out.docx", r"\.parquet, \.csv"),
        ("predict MODEL --text a -o no/out.csv", "no folder"),
        ("predict MODEL dev.parquet -o dev.parquet", "is an input"),
        ("predict MODEL *.parquet -o dev.parquet", "is an input"),
        ("predict MODEL --query FROM'dev.parquet' -o dev.parquet", "is an input"),
        ("evaluate MODEL dev.parquet -o dev.parquet", "is an input"),
        ("sql MODEL CHECKPOINT -o MODEL --output-format csv", "is an input"),
        ("demo -o dev.parquet", "overwrites nothing"),
    ],
)
def test_a_failure_is_one_message_and_changes_nothing(cli, model, dev, line, message):
    before = dev.read_bytes()
    ended = cli(*(model if word == "MODEL" else word for word in line.split()))
    assert re.search(message, ended.error)
    assert list(dev.parent.iterdir()) == [dev] and dev.read_bytes() == before


def test_a_sentence_in_place_of_a_file(cli, model):
    assert "give it with --text" in cli("predict", model, "Some words. More words.").error


def test_an_empty_name_is_not_the_working_folder(cli):
    assert "name is empty" in cli("train", "", "-o", "m.duckdb").error


@pytest.mark.slow
def test_demo(cli, monkeypatch, tmp_path):
    """On a slice of the corpus. tests/benchmarks/startup.py runs it on the whole."""
    (corpus := tmp_path / "corpus").mkdir()
    for name in ("train.parquet", "held_out.parquet", "names.parquet"):
        pq.write_table(pq.read_table(demo.data("wordnet") / name)[:400], corpus / name)
    monkeypatch.setattr(demo, "data", lambda name: corpus)
    Path("wordnet.duckdb").write_text("the user's")
    ended = cli("demo")
    assert all(words in ended.out for words in ("400", "P@1", *demo.SENTENCES))
    assert not set(ended.out) & set("{\x1b")
    assert Path("wordnet.duckdb").read_text() == "the user's"
    assert cli("info", "wordnet-2.duckdb").rows[0]["hierarchy_edges"] == 0
    suggested = [shlex.split(line) for line in ended.err.splitlines() if "  echosql" in line]
    assert [cli(*line[1:]).status for line in suggested[:3]] == [0, 0, 0]


@pytest.mark.slow
def test_a_terminal_gets_intervals_comparisons_and_segments(cli, model, trained, dev):
    assert "95% interval" in cli("evaluate", model, dev, terminal=True).out
    against = ["evaluate", model, dev, "--against", trained("classic").path]
    (compared,) = cli(*against).rows
    drawn = cli(*against, terminal=True).out
    assert f"{100 * compared['p@1_difference']:+.1f}" in drawn
    assert compared["changed_documents"][0]["id"] in drawn
    cli(*against, "-o", "changed.csv")
    assert len(Path("changed.csv").read_text().splitlines()) == 1 + compared["documents_changed"]
    assert [row["documents"] for row in cli(*against, "--by", "labels").rows] == [5] * 12
    assert "c11" in cli(*against, "--by", "labels", terminal=True).out


@pytest.mark.slow
def test_explain_and_audit_show_a_person_the_text(cli, model, documents):
    texts = {row["id"]: " ".join(row["text"].split()) for row in documents.to_pylist()}
    command = ["explain", model, "--text", texts["doc-0-0"], "-k", 1]
    plain, full = (cli(*command, *flags, terminal=True).out for flags in ([], ["--figures"]))
    assert "Deciding words" in plain and "Figures" not in plain and "Figures" in full
    assert texts["doc-0-0"][:60] in plain.split("Most similar training documents")[1]
    first = cli("audit", model).rows[0]["id"]
    assert texts[first][:60] in cli("audit", model, terminal=True).out

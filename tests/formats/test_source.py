"""Every format and every kind of source gives the same documents."""

import bz2
import errno
import json
import logging
import lzma
import os
import pickle
import subprocess
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from echosql.errors import InputError, MissingExtraError, SettingError
from echosql.formats.documents import read_documents
from echosql.formats.options import ReadOptions
from echosql.formats.predictions import read_predictions

ROWS = [("007", ["1.10", "yes"], "crème, in a pot"), ("b", ["1.1"], "a second text here")]
WITHOUT_IDS = [(None, labels, text) for _, labels, text in ROWS]
RECORDS = [dict(zip(("id", "labels", "text"), row, strict=True)) for row in ROWS]
TABLE = pa.Table.from_pylist(RECORDS)

TEXT_FILES = {
    "a.csv": 'id,text,labels\n007,"crème, in a pot","[""1.10"", ""yes""]"\n'
    "b,a second text here,1.1",
    "a.tsv": "id\ttext\tlabels\n007\tcrème, in a pot\t['1.10' 'yes']\nb\ta second text here\t1.1\n",
    "a.jsonl": '{"id": "007", "text": "crème, in a pot", "labels": [1.10, "yes"]}\n'
    '{"text": "a second text here", "labels": 1.1, "id": "b"}\n',
    "a.json": json.dumps(RECORDS, indent=2),
    "libmultilabel.tsv": "007\t1.10 yes\tcrème, in a pot\nb\t1.1\ta second text here\n",
    "annif.csv": 'document_id,text,subject_uris\n007,"crème, in a pot",1.10 yes\n'
    "b,a second text here,1.1\n",
    "annif.jsonl": "".join(
        json.dumps({"id": name, "text": text, "subjects": [{"uri": uri} for uri in uris]}) + "\n"
        for name, uris, text in ROWS
    ),
}
HEADLESS = {
    "fasttext": "__label__1.10 crème, in a pot __label__yes\n__label__1.1 a second text here\n",
    "annif": "crème, in a pot\t<1.10> <yes>\na second text here\t<1.1>\n",
    "libmultilabel": "1.10 yes\tcrème, in a pot\n1.1\ta second text here\n",
}
SAVINGS = {
    "clean": lambda text: text,
    "mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + "\n \n",
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_formats_however_saved(file, read, saving):
    for name, text in TEXT_FILES.items():
        for spelling in (name, name + ".gz", "no-extension"):
            assert read(file(spelling, SAVINGS[saving](text))) == ROWS, (name, spelling)
    for name, text in HEADLESS.items():
        path = file("a.txt", SAVINGS[saving](text))
        assert read(path) == read(path, format=name) == WITHOUT_IDS, name


def test_text_is_exactly_as_read_while_labels_and_ids_are_composed(file, read):
    path = file("a.csv", "id,text,label\ne\u0300,e\u0300,e\u0300\n")
    assert read(path) == [("è", ["è"], "e\u0300")]


def test_other_compression(file, read):
    for name, module in (("a.csv.bz2", bz2), ("a.csv.xz", lzma)):
        assert read(file(name, module.compress(TEXT_FILES["a.csv"].encode()))) == ROWS


def test_headless_files_from_a_spreadsheet(file, read):
    annif = '"one\n""two"""\t"<u:a>"\t\n\t\t\nthree\t<u:b> <u:a>\t\n'
    assert read(file("a.tsv", annif)) == [
        (None, ["u:a"], 'one\n"two"'),
        (None, ["u:b", "u:a"], "three"),
    ]
    both = '"1"\t"a b"\t"one two three"\t\n2\tc\t"Four" five six\t\n'
    assert read(file("a.tsv", both)) == [
        ("1", ["a", "b"], "one two three"),
        ("2", ["c"], '"Four" five six'),
    ]


def test_annif_subjects_with_names(file, read):
    assert read(file("a.tsv", "a b\t<u:a>\tits name\n")) == [(None, ["u:a"], "a b")]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("Refund\tI was charged twice\nLogin\tMy password is lost\n", "libmultilabel"),
        ("Text, call or write?\nHello, I was charged twice\n", "csv"),
        ("ID, please\nI was charged twice\n", "csv"),
        ("text\nI was charged twice\n", "csv"),
        ("I was charged twice\nSend the box, label, id, text, and bill\nThanks\n", "csv"),
        ("I was charged twice\nSee\t<br>\nThanks\n", "annif"),
    ],
)
def test_lines_that_look_like_a_table_are_never_cut_in_silence(file, read, content, kind):
    path = file("texts.txt", content)
    with pytest.raises(InputError, match=f"--format lines .* or --format {kind}"):
        read(path, "predict")
    assert [row[2] for row in read(path, "predict", format="lines")] == content.splitlines()


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.txt", "id\ttext\n1\tRye bread\n", "Rye bread"),
        ("a.txt", "Rye bread\t<http://example.org/1>\n", "Rye bread"),
        ("a.txt", "Rye\tbread\n", "Rye\tbread"),
        ("a.tsv", "food\tDark rye bread\n", "Dark rye bread"),
        ("piped", "text\nRye bread\n", "Rye bread"),
    ],
)
def test_a_plain_case_needs_no_format_to_predict(file, read, name, content, text):
    assert [row[2] for row in read(file(name, content), "predict")] == [text]


def test_libmultilabel_with_ids_needs_no_format_to_predict(file, read):
    path = file("test.txt", "1\tfood\tDark rye bread\n2\tsport\tA late goal\n")
    assert [row[2] for row in read(path, "predict")] == ["Dark rye bread", "A late goal"]


def test_a_binary_file_is_never_taken_for_lines(tmp_path, read):
    pq.write_table(pa.table({"text": ["Rye bread"]}), tmp_path / "a.txt")
    assert read(tmp_path / "a.txt", "predict") == [(None, [], "Rye bread")]


def test_binary_formats(tmp_path, read):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    pl.from_arrow(TABLE).write_ipc(tmp_path / "a.arrow")
    with duckdb.connect(tmp_path / "it's [1].duckdb") as connection:
        connection.from_arrow(TABLE).create("docs")
    for path in sorted(tmp_path.iterdir()):
        assert read(path) == ROWS


def test_damaged_parquet(file, read, tmp_path):
    pq.write_table(TABLE, tmp_path / "whole.parquet")
    whole = (tmp_path / "whole.parquet").read_bytes()
    for content in (whole[:-20], whole.replace(b"text", b"tex\x8e")):
        with pytest.raises(InputError, match="a.parquet"):
            read(file("a.parquet", content))


def test_database_tables_and_queries(tmp_path, read):
    path = tmp_path / "a.duckdb"
    with duckdb.connect(path) as connection:
        connection.register("given", TABLE)
        connection.execute('CREATE TABLE "my docs" AS FROM given; CREATE TABLE b (x INT)')
    with pytest.raises(InputError, match="'b', 'my docs'.*--query"):
        read(path)
    assert read(path, query="my docs") == ROWS
    assert read(path, query="FROM \"my docs\" WHERE id = 'b'") == ROWS[1:]
    assert read(None, query="SELECT 'one' AS text, 7 AS label") == [(None, ["7"], "one")]
    with pytest.raises(InputError, match="read-only"):
        read(path, query="DROP TABLE b")


def test_query_is_never_ignored(file, read):
    with pytest.raises(SettingError, match="--query is for"):
        read(file("a.csv", TEXT_FILES["a.csv"]), query="SELECT 1")


def test_csv_that_duckdb_wrote(tmp_path, read):
    lists = [["a"], ["u:b", "c d"], ["it's, e"], []]
    path = tmp_path / "a.csv"
    duckdb.from_arrow(pa.table({"text": list("wxyz"), "labels": lists})).to_csv(str(path))
    assert [labels for _, labels, _ in read(path, label_separator=",")] == lists
    path.write_text("text,labels\nx,[a]\n")
    with pytest.raises(InputError, match="brackets.*--label-separator"):
        read(path)


def test_workbook(tmp_path, read):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in (["Export"], [], ["ID", " Text ", "Label"], [1, "one", 12], [], [2, "two", "007"]):
        sheet.append(row)
    sheet.append([3, "three"])
    sheet.merge_cells("C6:C7")
    book.save(path := tmp_path / "a.xlsx")
    assert (
        read(path)
        == read(path, query="Data")
        == [("1", ["12"], "one"), ("2", ["007"], "two"), ("3", ["007"], "three")]
    )
    script = (
        "import sys; sys.modules['python_calamine'] = None\n"
        f"from echosql.formats.readers import read_table; read_table({str(path)!r})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs the 'xlsx' extra" in done.stderr.splitlines()[-1]


def test_data_in_memory(read):
    frame = TABLE.to_pandas()
    for source in (
        *(TABLE, TABLE.to_reader(), TABLE.to_pydict(), RECORDS, frame, frame.set_index("id")),
        *(pl.from_arrow(TABLE), pl.from_arrow(TABLE).lazy(), duckdb.from_arrow(TABLE)),
    ):
        assert read(source) == ROWS, type(source)
    assert read((frame["text"], frame["labels"])) == WITHOUT_IDS
    with pytest.raises(InputError, match="2 documents and labels for 1"):
        read((["a", "b"], ["x"]))


def test_missing_values_and_categories(read):
    frame = pd.DataFrame({"text": ["a", None, "c"], "label": [1, None, 3]})
    expected = [(None, ["1"], "a"), (None, [], None), (None, ["3"], "c")]
    assert read(frame) == read(frame.astype("category")) == expected


def test_sparse_matrices(read):
    counts = sparse.coo_matrix([[0, 2, 0], [1, 0, 0.5]])
    expected = [(None, ["0", "2"], {1: 2}), (None, ["1"], {0: 1, 2: 0.5})]
    assert read((counts, np.array([[1, 0, 1], [0, 1, 0]]))) == expected
    assert read((counts, sparse.csr_array([[1, 0, 1], [0, 1, 0]]))) == expected


def test_folders(file, read, tmp_path):
    file("top/food/1.txt", "\ufeffbread")
    file("top/food/.DS_Store", b"\xff\0")
    file("top/sport/tennis/1.txt.gz", "serve")
    (tmp_path / "top/sport/loop").symlink_to(tmp_path / "top")
    assert read(tmp_path / "top", "evaluate") == [
        ("top/food/1.txt", ["food"], "bread"),
        ("top/sport/tennis/1.txt.gz", ["sport/tennis"], "serve"),
    ]
    stream = read_documents(tmp_path / "top")
    list(stream)
    assert stream.edges == [("sport", "sport/tennis")]


def test_a_folder_of_many_files_and_long_ones_is_read_whole(file, read, tmp_path, monkeypatch):
    monkeypatch.setattr("echosql.formats.readers.folders.BATCH_BYTES", 50_000)
    texts = {f"top/{n % 3}/{n:03}": "é" * (n if n % 20 else 16_383 + n // 20) for n in range(1, 99)}
    for name, text in texts.items():
        file(name, text)
    assert read(tmp_path / "top", "evaluate") == [
        (name, [name[4]], text) for name, text in sorted(texts.items())
    ]
    (tmp_path / "top/1/050").symlink_to("gone")
    with pytest.raises(InputError, match=r"Cannot read .*050: No such file"):
        read(tmp_path / "top")


def test_a_file_that_takes_no_advice_is_read(file, read, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ESPIPE, "Illegal seek")

    monkeypatch.setattr("os.posix_fadvise", refuse, raising=False)
    assert read(file("top/food/1", "rye").parents[1], "evaluate") == [
        ("top/food/1", ["food"], "rye")
    ]


def test_an_unreadable_sub_folder_is_named(file, read, monkeypatch):
    def scan(path, allowed=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return allowed(path)

    top = file("top/locked/1", "rye").parents[1]
    monkeypatch.setattr("os.scandir", scan)
    with pytest.raises(InputError, match=r"Cannot read .*locked: Permission denied"):
        read(top)


def test_a_reused_file_name_is_another_document(file, read):
    ids = [
        read(file("inbox/food/1.txt", text).parents[1], "learn")[0][0]
        for text in ("bread", "bread", "cake")
    ]
    assert ids[0] == ids[1] != ids[2]
    assert ids[0].startswith("inbox/food/1.txt#")


def test_several_files_globs_and_names_like_globs(file, read, tmp_path):
    one, two = file("g1.csv", "text,label\none,a\n"), file("g[1].csv", "text,label\ntwo,b\n")
    assert read(two) == [(None, ["b"], "two")]
    assert read(tmp_path / "g*.csv") == read(tmp_path) == read([one, two]) == read(one) + read(two)
    with pytest.raises(SettingError, match="twice"):
        read([one, tmp_path / "*.csv"])
    with pytest.raises(InputError, match="There is no file"):
        read(tmp_path / "*.tsv")


def test_ids_keep_their_type_and_choices_are_printed(file, read, caplog):
    caplog.set_level(logging.INFO)
    path = file("a.jsonl", '{"id": 7, "Title": "a", "body": "b", "label": "x"}')
    assert read(path, text_column=["title", "body"]) == [(7, ["x"], "a\nb")]
    assert "text from 'Title' and 'body', labels from 'label', ids from 'id'" in caplog.text


def test_stored_ids_are_spelled_as_results_spell_them(read):
    for ids, text in ((pa.array([b"\xff" * 16], pa.uuid()), "ffffffff-ffff"), ([b"\xff"], "ff")):
        assert read(pa.table({"id": ids, "text": ["a"], "label": ["b"]}))[0][0].startswith(text)


def test_kept_string_views_can_be_taken():
    table = pa.table({"text": pa.array(["a"], pa.string_view())})
    (batch,) = read_documents(table, ReadOptions(keep_column="text"), purpose="predict")
    assert batch["keep:text"].take([0, 0]).to_pylist() == ["a", "a"]


def test_kept_json_values_keep_their_types(file):
    kept = {"price": 1.5, "sizes": [1, 2], "more": {"a": True}}
    path = file("a.jsonl", json.dumps({"text": "a"} | kept))
    (batch,) = read_documents(path, ReadOptions(keep_column=list(kept)), purpose="predict")
    assert {name: batch[f"keep:{name}"][0].as_py() for name in kept} == kept


def test_path_labels_imply_a_hierarchy(file):
    path = file("a.csv", "text,label\nx,A > B > C\ny,A > D\n")
    stream = read_documents(path, ReadOptions(path_separator=">"))
    list(stream)
    assert set(stream.edges) == {("A", "A > B"), ("A > B", "A > B > C"), ("A", "A > D")}


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", "id,predicted\n1,['a' 'b']\n"),
        ("a.csv", "Id,Predicted\n1,a b\n"),
        ("a.jsonl", '{"id": "1", "labels": ["a", "b"]}'),
    ],
)
def test_other_tools_predictions(file, name, text):
    assert read_predictions(file(name, text)).to_pylist() == [{"id": "1", "predicted": ["a", "b"]}]


def test_predictions_with_scores(file):
    expected = [{"ranking": ["a", "b"], "scores": [0.9, 0.1]}, {"ranking": [], "scores": []}]
    assert (
        read_predictions(file("a.txt", "__label__a 0.9 __label__b 0.1\n\n")).to_pylist() == expected
    )
    assert read_predictions(file("a.txt", "\n__label__a\n")).to_pydict() == {"ranking": [[], ["a"]]}
    single = read_predictions(file("a.csv", "predicted,score\na,0.5\n"))
    assert single.to_pylist() == [{"predicted": ["a"], "scores": [0.5]}]


@pytest.mark.parametrize(
    "labels, expected",
    [
        (pd.Series([12345678901, None]), [["12345678901"], []]),
        ([np.float32(3), np.float32("nan")], [["3"], []]),
        ([np.True_, pd.NA], [["true"], []]),
        (np.array([b"x", b"y"]), [["x"], ["y"]]),
    ],
)
def test_labels_are_spelled_alike_in_any_type(read, labels, expected):
    assert [found for _, found, _ in read((["a", "b"], labels))] == expected


def test_bytes_are_read_as_utf8(read):
    assert read((["café".encode()], ["x"])) == [(None, ["x"], "café")]
    with pytest.raises(InputError, match="not UTF-8"):
        read((["café".encode("cp1252")], ["x"]))


def test_a_table_in_a_pair_is_refused(read):
    for table in (TABLE, TABLE.to_pandas(), pl.from_arrow(TABLE)):
        with pytest.raises(InputError, match="A pair takes columns"):
            read((table, ["x", "y"]))


@pytest.mark.parametrize("inner", ["year=2024/b.csv", "b.csv"])
def test_a_folder_of_tables_may_have_partitions_and_hidden_folders(file, read, tmp_path, inner):
    file(f"top/{inner}", "text,label\none,a\n")
    file("top/.ipynb_checkpoints/b.csv", "text,label\ntwo,b\n")
    assert read(tmp_path / "top") == [(None, ["a"], "one")]


def test_a_missing_extra_survives_the_way_from_a_worker():
    error = pickle.loads(pickle.dumps(MissingExtraError("Reading a workbook", "xlsx")))
    assert str(error).startswith("Reading a workbook needs the 'xlsx' extra.")

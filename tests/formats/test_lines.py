"""fastText's, Annif's and LibMultiLabel's lines, whole files, and Annif's folders."""

import json
import logging
from compression import zstd

import pytest

from echosql.errors import InputError
from echosql.formats import files
from echosql.formats.options import ReadOptions
from echosql.formats.predictions import read_predictions


def test_fasttext_splits_at_ascii_spaces_only(file, read):
    path = file("a.txt", "__label__a\xa0b\tone two\nthree __label__c\u2003d four\n")
    assert read(path) == [(None, ["a b"], "one two"), (None, ["c\u2003d"], "three four")]


def test_commas_after_fasttext_labels(file, labels):
    path = file("a.txt", "__label__a, one\n__label__a,__label__b; two\n__label__c,d three\n")
    assert labels(path) == [["a"], ["a", "b"], ["c,d"]]
    assert labels(path, label_separator="none")[0] == ["a,"]
    path = file("a.txt", "__label__a one\n__label__a,b two\n")
    assert labels(path, label_separator=",") == [["a"], ["a", "b"]]
    with pytest.raises(InputError, match="'a' and 'a,b' .*--label-separator"):
        labels(path)


@pytest.mark.parametrize("chunk", [1, 1000])
@pytest.mark.parametrize(
    "second", ['__label__b "two\nthree"', '__label__b "two\n\nthree"', '"__label__b two, three"']
)
def test_quoted_fasttext_is_refused_by_its_quote(file, read, monkeypatch, second, chunk):
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", chunk)
    with pytest.raises(InputError, match=r'line 2: a quote \("\)'):
        read(file("a.txt", f"__label__a one\n{second}\n__label__c four\n"))


def test_a_quote_in_fasttext_is_otherwise_text(file, read):
    path = file("a.txt", '__label__a "one\ntwo" __label__b\nthree\n')
    assert [text for _, _, text in read(path)] == ['"one', 'two"', "three"]


@pytest.mark.parametrize("prefix", ["__tag__", "#", "class:"])
def test_another_label_prefix(file, documents, read, prefix):
    path = file("a.txt", f"{prefix}bread rye and wheat\n{prefix}ball a late goal\n")
    with pytest.raises(InputError, match=f"--label-prefix '{prefix}'"):
        read(path)
    stream, rows = documents(path, label_prefix=prefix)
    assert [row["labels"] for row in rows] == [["bread"], ["ball"]]
    assert read(path, "predict", remembered=stream.reading)[0][2] == "rye and wheat"
    assert read(file("b.txt", "__label__a one\n"), remembered=stream.reading)[0][1] == ["a"]


def test_fasttexts_predictions(file):
    path = file("a.txt", "__x__a\xa0b 1.00001 __x__c, 1e-05\n")
    found = read_predictions(path, ReadOptions(label_prefix="__x__"))
    assert found.to_pylist() == [{"ranking": ["a b", "c"], "scores": [1, 1e-5]}]


def test_all_after_annifs_first_tab_is_subjects(file, labels):
    rows = ["one\t<u:a>", '"two\t<u:a>\t<u:b> <u:c>\t\t<u:d>', "three\t\t<u:b>", "four\t<u:a>\tA"]
    expected = [["u:a"], ["u:a", "u:b", "u:c", "u:d"], ["u:b"], ["u:a"]]
    assert labels(file("a.tsv", "\n".join(rows))) == expected
    bare = "\n".join(rows).replace("<u:", "https://u/").replace(">", "")
    assert labels(file("a.tsv", bare)) == [[f"https://u/{it[2]}" for it in row] for row in expected]


def test_a_quoted_tab_in_annifs_text(file, read):
    assert read(file("a.tsv", '"a\tb"\t<u:a>\nc\t<u:b>\n'))[0] == (None, ["u:a"], "a\tb")


def test_libmultilabel_may_have_uris_as_labels(file, read):
    path = file("a.txt", "1\thttp://u/a\tone two three\n2\thttp://u/b\tfour five six\n")
    assert read(path)[0] == ("1", ["http://u/a"], "one two three")


def test_commas_between_numbered_labels(file, labels):
    assert labels(file("a.txt", "3,14\tone two three\n5\tfour five six\n")) == [["3", "14"], ["5"]]
    assert labels(file("a.txt", "3,14\t黑麦面包很好吃\n5\t最后一分钟进球\n")) == [
        ["3", "14"],
        ["5"],
    ]
    with pytest.raises(InputError, match="--label-separator"):
        labels(file("a.txt", "a,b\tone two three\na\tfour five six\n"))


def test_libsvm_labels_are_numbers(file, labels):
    spelled = ["+2", "2.0", "2.000e+00", "-2.00", "+2,3.", "1.10", "007"]
    path = file("a.svm", "".join(f"{label} 1:1\n" for label in spelled))
    assert labels(path) == [["2"], ["2"], ["2"], ["-2"], ["2", "3"], ["1.10"], ["007"]]


def test_a_whole_file_is_one_document(file, read, caplog):
    caplog.set_level(logging.INFO)
    path = file("top/a.txt", "\ufefftext,label\r\n\r\nsecond\r\n")
    assert read(path, "predict", format="file") == [(str(path), [], "text,label\n\nsecond")]
    read(file("top/b.txt", "one\ntwo"), "predict")
    assert "For a file that is one document, give --format file" in caplog.text
    for kind in (None, "file"):
        found = read(path.parent, "predict", format=kind)
        assert [(name, text[-3:]) for name, _, text in found] == [
            *[("top/a.txt", "d\r\n"), ("top/b.txt", "two")]
        ]


def test_zstandard(file, read):
    path = file("a.csv.zst", zstd.compress(b"text,label\none,a\n"))
    assert read(path) == [(None, ["a"], "one")]
    inside = file("top/a/1.zst", zstd.compress(b"one"))
    assert read(inside.parents[1], "evaluate") == [("top/a/1.zst", ["a"], "one")]
    with pytest.raises(InputError, match="damaged, cut short"):
        read(file("a.csv.zst", path.read_bytes()[:-3]))


@pytest.mark.parametrize("inner", ["", "2020/"])
def test_an_annif_folder(file, read, tmp_path, inner):
    for name, content in {
        "1.txt": "one\nmore",
        "1.tsv": "\ufeff<u:a>\tA name\r\n\r\n<u:b>\r\n",
        "1.key": "not read",
        "2.txt": "two",
        "2.key": "Rye, dark\nWheat\n",
        "3.txt": "three",
        "4.json": json.dumps({"document_id": "d", "text": "four", "subjects": [{"uri": "u:c"}]}),
        "5.txt": "five",
        "5.json": json.dumps({"subjects": [{"label": "Rye"}]}),
    }.items():
        file(f"top/{inner}{name}", content)
    assert read(tmp_path / "top", "evaluate") == [
        (f"top/{inner}1.txt", ["u:a", "u:b"], "one\nmore"),
        (f"top/{inner}2.txt", ["Rye, dark", "Wheat"], "two"),
        (f"top/{inner}3.txt", [], "three"),
        ("d", ["u:c"], "four"),
        (f"top/{inner}5.txt", ["Rye"], "five"),
    ]


def test_an_annif_folder_of_json_alone(file, read):
    record = {"text": "one", "metadata": {"a": "b"}, "subjects": [{"uri": "u:a", "label": "A"}]}
    assert read(file("top/1.json", json.dumps(record, indent=1)).parent) == [(None, ["u:a"], "one")]

"""A review sheet, as a person leaves it."""

import pyarrow as pa
import pytest

from echosql.errors import InputError, SettingError
from echosql.formats.write import check_output, write_batches

HEADER = "id;rank;label;name;score;accepted;text\n"


def test_sorted_marked_and_added_rows(file, read, caplog):
    rows = [
        "'007;1;a;A;0,9;FALSCH;one two",
        "2;1;'1.10;;0,8;x;three",
        "'007;2;b, c;;0,1;WAHR; one\xa0two",
        "'007;;new;;;1.0;",
        ";;also;;;yes;three",
        "3;1;a;A;0,5;;undecided",
        "4;1;a;A;0,5;no;rejected",
    ]
    assert read(file("a.csv", HEADER + "\n".join(rows)), "learn") == [
        ("007", ["b, c", "new"], "one two"),
        ("2", ["1.10", "also"], "three"),
    ]
    assert "no mark, not learned: 1 ('3')" in caplog.text
    assert "no accepted label, left out: 1 ('4')" in caplog.text


def test_without_ids_or_without_text(file, read):
    path = file("a.csv", HEADER + ";1;a;;;no;one\n;2;b;;;yes;one\n;1;a;;;yes;two\n")
    assert read(path, "learn") == [(None, ["b"], "one"), (None, ["a"], "two")]
    assert read(file("a.csv", "id,label,accepted\n1,a,no\n1,b,yes"), "learn") == [
        ("1", ["b"], None)
    ]


def test_a_sheet_cut_down_to_ids_and_labels(file, read):
    assert read(file("a.csv", "id,label\n'007,'1.10\n"), "learn") == [("007", ["1.10"], None)]


@pytest.mark.parametrize(
    "rows, message",
    [
        ("1;1;a;;;maybe;one", "row 1 .*'maybe' under 'accepted'"),
        ("1;1;;;;yes;one", "has no label"),
        (";1;a;;;yes;", "has no id"),
        ("1;1;a;;;yes;one\n1;1;b;;;yes;two", "row 2 .* another text"),
    ],
)
def test_mistakes(file, read, rows, message):
    with pytest.raises(InputError, match=message):
        read(file("a.csv", HEADER + rows), "learn")


SHEET = pa.table(
    {
        "id": ["1", "1", "2"],
        "label": ["a", "b", "a"],
        "suggested": [True, False, True],
        "accepted": pa.nulls(3, pa.bool_()),
        "picked": ["random", "random", "uncertain"],
        "text": ["crème", "crème", "two"],
        "tags": ['["x", "y"]', '["x", "y"]', "007"],
        "input_name": ["n", "n", None],
    }
)


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_only_marked_documents_are_learned_and_protected(tmp_path, documents, caplog, kind):
    remembered = {"field_column": ["tags", "name"]}
    write_batches(SHEET, path := tmp_path / f"sheet.{kind}")
    assert documents(path, "learn", remembered=remembered)[1] == []
    assert "no mark, not learned: 2" in caplog.text
    check_output(path)
    write_batches(SHEET.set_column(3, "accepted", pa.array([None, True, None])), path)
    _, (row,) = documents(path, "learn", remembered=remembered)
    assert (row["id"], row["labels"], row["reviewed"], row["random"]) == ("1", ["b"], True, True)
    assert [tuple(it.values()) for it in row["fields"]] == [
        *[("tags", "x"), ("tags", "y"), ("name", "n")]
    ]
    with pytest.raises(SettingError, match="marks under 'accepted': 1.*--overwrite"):
        check_output(path)
    check_output(path, overwrite=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text", ["crème", '"broken'])
def test_a_sheet_is_protected_however_it_was_saved(file, encoding, text):
    with pytest.raises(SettingError, match="--overwrite"):
        check_output(file("a.csv", f"Week 2\n{HEADER}1;1;a;;;no;{text}\n".encode(encoding)))


@pytest.mark.parametrize("content", ["", "id,predicted\n1,accepted\n", b"\xff\0\x01", "a,b\n1,2,3"])
def test_other_files_may_be_replaced(file, content):
    assert check_output(file("a.csv", content)) is None


def test_no_class_can_be_accepted_but_not_beside_a_class(file, read):
    rows = "1;1;a;;;no;one\n1;;(none);;;yes;\n"
    assert read(file("a.csv", HEADER + rows), "learn") == [("1", ["(none)"], "one")]
    with pytest.raises(InputError, match="'1' has the labels 'a' and '.none.'"):
        read(file("a.csv", HEADER + rows.replace("no;", "x;")), "learn")

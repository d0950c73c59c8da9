"""A review sheet, as a person leaves it."""

import pytest

from echosql.errors import InputError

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

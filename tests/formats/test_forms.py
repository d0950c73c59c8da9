"""Labels as other tools write them: one-hot, a column a class or level, nested, or as floats."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from echosql.errors import InputError
from echosql.formats import files
from echosql.formats.documents import clean, forms


def jsonl(*values, name="labels"):
    return "".join(json.dumps({"text": "a", name: value}) + "\n" for value in values)


@pytest.mark.parametrize("spell", [int, float, bool, lambda it: 2 * it - 1])
def test_one_hot_lists_are_classes_by_position(file, labels, spell):
    rows = [[spell(it) for it in row] for row in ([1, 0, 0], [0, 1, 1], [0, 0, 0])]
    texts = ["a", "b", "c"]
    frame = pd.DataFrame({"text": texts, "labels": rows})
    printed = frame.assign(labels=[str(np.array(row)) for row in rows])
    for source in (
        *(file("a.jsonl", jsonl(*rows)), frame, pa.table(frame), (texts, rows)),
        *(file("a.csv", frame.to_csv()), file("b.csv", printed.to_csv()), (texts, np.array(rows))),
    ):
        assert labels(source) == [["0"], ["1", "2"], []]


def test_a_sparse_matrix_of_signs(labels):
    assert labels((["a", "b"], sparse.csr_array([[1, -1], [-1, 1]]))) == [["0"], ["1"]]


def test_lists_of_class_numbers_are_not_one_hot(file, labels):
    assert labels(file("a.jsonl", jsonl([0, 1], [1]))) == [["0", "1"], ["1"]]
    assert labels(file("a.jsonl", jsonl([0, 1], [1, 0]))) == [["1"], ["0"]]
    numbers = {"label_column": "labels"}
    assert labels(file("a.jsonl", jsonl([0, 1])), "learn", remembered=numbers) == [["0", "1"]]
    marks = numbers | {"forms": ["marks"]}
    assert labels(file("a.jsonl", jsonl([0, 1])), "learn", remembered=marks) == [["1"]]


@pytest.mark.parametrize("held", [10, 1 << 20])
def test_the_last_row_of_a_long_file_can_settle_a_form(file, labels, monkeypatch, held):
    monkeypatch.setattr(clean, "BATCH_ROWS", 3)
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 40)
    monkeypatch.setattr(forms, "HELD_IN_MEMORY", held)
    numbers = [f"{number}.0" for number in range(20)]
    rows = "text,label\n" + "".join(f"a,{number}\n" for number in numbers)
    assert labels(file("a.csv", rows)) == [[str(number)] for number in range(20)]
    assert labels(file("a.csv", rows + "a,1.10\n")) == [[it] for it in [*numbers, "1.10"]]
    assert labels(file("a.jsonl", jsonl(*[[0, 1]] * 9, [2])))[0] == ["0", "1"]


def test_whole_numbers_that_pandas_wrote_as_floats(file, read, documents):
    frame = pd.DataFrame({"id": [7, None], "text": ["a", "b"], "label": [-12, None]})
    expected = [("7", ["-12"], "a"), (None, [], "b")]
    assert read(file("a.csv", frame.to_csv())) == expected
    assert read(file("a.jsonl", frame.to_json(orient="records", lines=True))) == expected
    assert read(file("a.csv", frame.to_csv()), "predict")[0][0] == "7"
    versions, _ = documents(file("a.csv", "id,text,label\n1.0,a,1.0\n1.5,b,1.5\n"))
    later = file("b.csv", "id,text,label\n1.0,a,1.0\n")
    assert read(later, "learn", remembered=versions.reading) == [("1.0", ["1.0"], "a")]


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", ""), ("TRUE", "FALSE"), ("x", "")])
def test_a_column_for_each_class(file, labels, yes, no):
    path = file("a.csv", f"text,Spam,very rude\na,{yes},{no}\nb,{yes},{yes}\nc,{no},{no}\n")
    expected = [["spam"], ["spam", "very rude"], []]
    assert labels(path, label_column=["spam", "very rude"]) == expected
    assert labels(path, "learn", remembered={"label_column": ["spam", "very rude"]}) == expected
    with pytest.raises(InputError, match="--label-column 'Spam' --label-column 'very rude'"):
        labels(path)


def test_typed_columns_for_each_class(labels):
    table = pa.table({"text": ["a", "b"], "x": [True, None], "y": [0.0, 1.0]})
    assert labels(table, label_column=["x", "y"]) == [["x"], ["y"]]


def test_columns_that_are_nearly_yes_and_no_are_refused(file, labels):
    with pytest.raises(InputError, match="mostly say yes or no, but 'y' has '0.5'"):
        labels(file("a.csv", "text,x,y\na,1,0\nb,0,0.5\n"), label_column=["x", "y"])


def test_several_columns_of_labels(file, labels):
    path = file("a.csv", "text,first,second\na,12,34.0\nb,56,\n")
    assert labels(path, label_column=["first", "second"]) == [["12", "34"], ["56"]]


def test_a_column_for_each_level(file, documents, labels):
    given = {"label_column": ["top", "below"], "path_separator": " / "}
    stream, rows = documents(file("a.csv", 'text,top,below\na,"A, B", C\nb,D,\nc,,\n'), **given)
    assert [row["labels"] for row in rows] == [["A, B / C"], ["D"], []]
    assert stream.edges == [("A, B", "A, B / C")]
    with pytest.raises(InputError, match="document 2: the level above 'C' is empty"):
        labels(file("a.csv", "text,top,below\na,A,B\nb,,C\n"), **given)
    with pytest.raises(InputError, match="'Audio/Video' .* holds the path separator"):
        labels(file("a.csv", "text,top,below\na,A,Audio/Video\n"), **given)


def test_a_list_is_one_path_unless_its_items_are_paths(file, documents, labels):
    crumbs = file("a.jsonl", jsonl(["A", "Other"], ["B", "Other", "Other"]))
    stream, rows = documents(crumbs, path_separator=">")
    assert [row["labels"] for row in rows] == [["A>Other"], ["B>Other>Other"]]
    assert labels(crumbs, "learn", remembered=stream.reading)[0] == ["A>Other"]
    stream, rows = documents(file("b.jsonl", jsonl(["A", "B"], ["A>C"])), path_separator=">")
    assert [row["labels"] for row in rows] == [["A", "B"], ["A>C"]]
    assert labels(crumbs, "learn", remembered=stream.reading)[0] == ["A", "Other"]


ISSUES = [
    {"no": 1, "about": {"title": "one", "tags": [{"name": "a"}, {"name": "b"}], "team": None}},
    {"no": 2, "about": {"title": "two", "tags": [], "team": {"name": "c"}}},
]


def test_columns_inside_objects(file, read, tmp_path):
    pq.write_table(pa.Table.from_pylist(ISSUES), tmp_path / "a.parquet")
    lines = file("a.jsonl", "\n".join(map(json.dumps, ISSUES)))
    for source in (lines, ISSUES, tmp_path / "a.parquet"):
        found = read(source, text_column="about.title", label_column="about.tags.name")
        assert found == [(None, ["a", "b"], "one"), (None, [], "two")]
        found = read(source, text_column="About.Title", label_column="about.team.name")
        assert found == [(None, [], "one"), (None, ["c"], "two")]
        with pytest.raises(InputError, match=r"no column named 'text'.*'about\.title'"):
            read(source)
        with pytest.raises(InputError, match=r"holds objects.*--label-column about\.tags\.name"):
            read(source, text_column="about.title", label_column="about.tags")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_wrapped_list_of_records(file, read, indent):
    rows = [{"text": "one", "label": "a"}, {"text": "two", "label": "b"}]
    expected = [(None, ["a"], "one"), (None, ["b"], "two")]
    for wrapped in (
        {"id": 9, "next": None, "items": rows},
        {"links": [{"rel": "self"}], "data": {"found": rows}},
    ):
        assert read(file("a.json", json.dumps(wrapped, indent=indent))) == expected
    with pytest.raises(InputError, match="several lists of records: 'train', 'test'"):
        read(file("a.json", json.dumps({"train": rows, "test": rows}, indent=indent)))
    alone = {"text": "one", "subjects": [{"uri": "u:a"}, {"label": "B"}]}
    assert read(file("a.json", json.dumps(alone, indent=indent))) == [(None, ["u:a", "B"], "one")]


def test_an_object_of_columns(file, read):
    columns = {"text": ["one", "two"], "label": ["a", "b"]}
    for text in (json.dumps(columns), pd.DataFrame(columns).to_json()):
        assert read(file("a.json", text)) == [(None, ["a"], "one"), (None, ["b"], "two")]


def test_the_label_for_no_class_stands_alone(labels):
    assert labels({"text": ["a"], "label": ["(None)"]}) == [["(none)"]]
    with pytest.raises(InputError, match="'one' has the labels 'a' and '.none.'"):
        labels({"text": ["one"], "label": [["a", "(none)"]]})


def test_look_alikes_are_pointed_out_and_never_merged(labels, caplog):
    given = ["Straße", "STRASSE", "ﬁsh", "fish", "Ｃ#", "C#", "C"]
    assert labels({"text": given, "label": given}) == [[label] for label in given]
    assert ": 3 ('Straße' and 'STRASSE'; 'ﬁsh' and 'fish'; 'Ｃ#' and 'C#')" in caplog.text

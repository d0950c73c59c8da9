"""Columns' roles, as given and as a model remembers them; and fields, vectors and weights."""

import datetime
import json
import logging

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from echosql.errors import InputError, SettingError
from echosql.formats.documents import read_documents, text_batch
from echosql.formats.write import write_batches

TRAINING = "No,Subject,Text,Topics,Year\n1,Rye,Dark bread,a|b,2020\n"
FLAGS = {"text_column": ["subject", "text"], "label_column": "topics", "id_column": "no"}


@pytest.fixture
def remembered(file, documents):
    path = file("train.txt", TRAINING.encode("utf-16"))
    given = {"label_separator": "|", "field_column": "year", "encoding": "utf-16", "format": "csv"}
    return documents(path, **FLAGS, **given)[0].reading


def test_only_roles_and_separators_are_remembered(remembered):
    assert remembered == {
        "text_column": ["Subject", "Text"],
        "label_column": "Topics",
        "id_column": "No",
        "label_separator": "|",
        "field_column": ["year"],
    }


@pytest.mark.parametrize("purpose", ["learn", "evaluate"])
def test_a_later_table_needs_no_flags(file, read, remembered, purpose):
    found = read(file("a.csv", TRAINING), purpose, remembered=remembered)
    assert found == [("1", ["a", "b"], "Rye\nDark bread")]


def test_some_of_the_text_columns_are_not_enough(file, read, remembered):
    path = file("a.csv", "id,text\n1,Dark bread\n")
    with pytest.raises(InputError, match="no column 'Subject', and the model .*--text-column"):
        read(path, "predict", remembered=remembered)
    assert read(path, "predict", remembered=remembered, text_column="text")[0][2] == "Dark bread"


def test_with_none_of_them_the_usual_names_count(file, read):
    remembered = {"text_column": ["title", "body"], "label_column": "topic", "id_column": "key"}
    path = file("a.csv", "id,text,label\n1,one,a\n")
    assert read(path, "learn", remembered=remembered) == [("1", ["a"], "one")]


def test_sheets_and_bare_texts_give_the_whole_text(file, read, remembered):
    sheet = file("a.csv", "id,rank,label,accepted,text,subject\n1,1,a|b,x,whole,kept\n")
    assert read(sheet, "learn", remembered=remembered) == [("1", ["a|b"], "whole")]
    for source in (sheet, file("a.txt", "whole\n"), (["whole"], None)):
        assert read(source, "predict", remembered=remembered)[0][2] == "whole"
    assert read((["whole"], ["a|b"]), "learn", remembered=remembered)[0][1] == ["a|b"]


def test_ids_that_identify_nothing_are_never_learned_but_stay_in_results(file, documents, read):
    path = file("a.csv", "id,text,label\n0,one,a\n")
    remembered = documents(path, id_column="none")[0].reading
    assert read(path, "learn", remembered=remembered)[0][0] is None
    assert read(path, "predict", remembered=remembered)[0][0] == "0"


def test_column_numbers_are_not_remembered(file, documents):
    assert documents(file("a.csv", "a,one\n"), text_column="2", label_column="1")[0].reading == {}


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_training_mentions_the_columns_that_it_does_not_use(tmp_path, read, caplog, name):
    caplog.set_level(logging.INFO)
    table = pa.table({"text": ["a"], "label": ["b"], "year": [1], "kind": ["c"]})
    write_batches(table, tmp_path / name)
    read(tmp_path / name, field_column="kind")
    assert "Columns not used: 'year'. --text-column or --field-column" in caplog.text


RECORDS = pa.table(
    {
        "text": ["one", "two"],
        "label": ["a", "b"],
        "kind": ["book", None],
        "tags": [["x", "y, z"], []],
        "price": [3.0, -2.5],
        "day": [datetime.date(2020, 1, 2), None],
        "seen": [datetime.datetime(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4, 5)],
        "new": [True, False],
        "vector": [[0.5, -1e-3], None],
        "weight": [None, 0.25],
    }
)
FIELDS = ["kind", "tags", "price", "day", "seen", "new"]


@pytest.mark.parametrize("kind", ["parquet", "csv", "tsv", "jsonl", "xlsx", "pandas", "polars"])
def test_fields_vectors_and_weights_are_alike_from_every_table(tmp_path, documents, kind):
    source = {"pandas": RECORDS.to_pandas(), "polars": pl.from_arrow(RECORDS)}.get(kind)
    if source is None:
        write_batches(RECORDS, source := tmp_path / f"a.{kind}")
    stream, (one, two) = documents(
        source, field_column=FIELDS, vector_column="vector", weight_column="weight"
    )
    assert [tuple(entry.values()) for entry in one["fields"]] == [
        *[("kind", "book"), ("tags", "x"), ("tags", "y, z"), ("price", "3")],
        *[("day", "2020-01-02"), ("seen", "2020-01-02"), ("new", "true")],
    ]
    assert [entry["value"] for entry in two["fields"]] == ["-2.5", "2020-01-02T03:04:05", "false"]
    assert (one["vector"], two["vector"]) == (pytest.approx([0.5, -1e-3]), None)
    assert (one["weight"], two["weight"]) == (None, 0.25)
    assert stream.reading["vector_length"] == "2"


def field_values(values):
    batch = text_batch([""] * len(values), [{"f": value} for value in values])
    return [entry["value"] for entry in batch["fields"].flatten().to_pylist()]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (["1,234.5", "1.234,5", "1\xa0234,5", "$1234.5", "1234,5 €", "1'234.5"], "1234.5"),
        (
            ["25/01/2020", "25.1.2020", "2020/01/25", "25 Jan 2020", "January 25, 2020"],
            "2020-01-25",
        ),
        (["1/25/2020 9:05", "2020-01-25 09:05:00.000"], "2020-01-25T09:05:00"),
    ],
)
def test_numbers_and_dates_as_locales_write_them(written, plain):
    assert field_values(written) == [plain] * len(written)


def test_other_values_stay_as_they_are():
    values = ["007", "1.10", "1,2,3", "1.2.3", "31.31.2020", "12 34", "10 Downing 2020", "1,234"]
    assert field_values(values) == values


@pytest.mark.parametrize(
    ("values", "message"),
    [(["1,234", "5"], "decimals or thousands"), (["1/2/2020"], "the day or the month first")],
)
def test_an_ambiguous_number_or_date_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        field_values(values)


def test_the_order_of_day_and_month_is_remembered(documents):
    stream, _ = documents({"text": ["a"], "label": ["b"], "f": ["13/2/2020"]}, field_column="f")
    _, (row,) = documents({"text": ["a"], "f": ["1/2/2020"]}, "predict", remembered=stream.reading)
    assert row["fields"][0]["value"] == "2020-02-01"


def test_fields_of_bare_texts():
    batch = text_batch(["a", "b"], [{"year": 2020, "tags": ["x", "y"]}, {}])
    found = [[tuple(entry.values()) for entry in row] for row in batch["fields"].to_pylist()]
    assert found == [[("year", "2020"), ("tags", "x"), ("tags", "y")], []]


def test_missing_fields_are_refused_if_given_and_counted_if_remembered(file, documents, caplog):
    path = file("a.csv", "text,label,year\na,b,1\n")
    with pytest.raises(InputError, match="no column 'kind'.*--field-column"):
        documents(path, field_column="kind")
    for other in (file("a.txt", "__label__b a\n"), file("a.jsonl", '{"text": "a", "label": "b"}')):
        with pytest.raises(InputError, match="No input has the column 'kind'"):
            documents(other, field_column="kind")
    with pytest.raises(SettingError, match="holds the labels"):
        documents(path, field_column="label")
    _, (row,) = documents(path, "predict", remembered={"field_column": ["Year", "kind"]})
    assert row["fields"] == [{"name": "Year", "value": "1"}]
    assert "the input lacks, taken as missing: 1 ('kind')" in caplog.text
    _, (row,) = documents(path, "predict", remembered={"field_column": ["kind"]})
    assert "fields" not in row


def test_documents_may_have_vectors_and_no_text(documents):
    table = {"label": ["a"], "v": np.array([[1, 2]], np.float32)}
    _, (row,) = documents(table, vector_column="v")
    assert (row["text"], row["vector"]) == (None, [1, 2])


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        ([1.0], "has length 1, where those before it have 2"),
        ([1.0, float("nan")], "not a finite number"),
        ([1.0, None], "not a finite number"),
        ([1.0, 1e300], "not a finite number"),
        (["1", "one"], "holds 'one'"),
    ],
)
def test_a_bad_vector_names_its_row(file, documents, vector, message):
    rows = [{"text": "a", "label": "b", "v": it} for it in [[1.0, 2.0]] * 4999 + [vector]]
    for source in (rows, file("a.jsonl", "\n".join(map(json.dumps, rows)))):
        with pytest.raises(InputError, match=f"row 5,000 .*{message}"):
            documents(source, vector_column="v")


def test_a_vector_must_be_as_long_as_the_models(documents):
    remembered = {"vector_column": "v", "vector_length": "3"}
    with pytest.raises(InputError, match="row 1 .* length 2"):
        documents({"text": ["a"], "v": [[1.0, 2.0]]}, "predict", remembered=remembered)


@pytest.mark.parametrize("weight", ["0", "-1", "inf", "heavy", "1,500"])
def test_a_bad_weight_names_its_row(file, documents, weight):
    path = file("a.csv", f"text;label;w\na;b;0,5\na;b;{weight}\n")
    with pytest.raises(InputError, match=f"row 2 .* weight '{weight}' is not a number above 0"):
        documents(path, weight_column="w")


def test_polars_categories_and_views_in_an_arrow_file(tmp_path, documents):
    frame = pl.DataFrame({"id": ["1"], "text": ["one"], "labels": [["a", "b"]], "kind": ["c"]})
    category = {"labels": pl.List(pl.Categorical), "kind": pl.Enum(["c"])}
    for typed in (frame, frame.cast(category | dict.fromkeys(["id", "text"], pl.Categorical))):
        typed.write_ipc(tmp_path / "a.arrow", compat_level=pl.CompatLevel.newest())
        _, (row,) = documents(tmp_path / "a.arrow", field_column="kind", keep_column="labels")
        assert list(row.values()) == [
            *("1", ["a", "b"], "one", [{"name": "kind", "value": "c"}], ["a", "b"])
        ]


@pytest.mark.parametrize("wrap", [pa.table, dict, lambda it: tuple(it.values())])
def test_a_text_column_of_more_than_two_gigabytes(wrap):
    texts = pa.chunked_array([pa.array(["a" * 1_000_000] * 4)] * 600)  # The chunks share memory.
    stream = read_documents(wrap({"text": texts, "label": pa.array(["b"] * len(texts))}))
    assert next(iter(stream))["text"][0].as_py() == "a" * 1_000_000


def test_a_frame_without_rows_gives_no_documents(read):
    assert read(pd.DataFrame({"text": [], "label": []})) == []

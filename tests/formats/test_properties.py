"""Whatever is written is read back, and whatever is read gives documents or one clear error."""

import csv
import json
import os
import unicodedata
from contextlib import suppress
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from echosql.errors import EchoError, InputError
from echosql.formats import files
from echosql.formats.cells import composed, text_column
from echosql.formats.documents.labels import clean_label
from echosql.formats.options import FORMATS
from echosql.formats.readers import delimited
from echosql.formats.readers.headers import Header
from echosql.formats.taxonomy import read_ids, read_label_map, read_taxonomy
from echosql.formats.write import write_batches

quick = settings(
    max_examples=int(os.environ.get("EXAMPLES", 40)), derandomize=True, deadline=None, database=None
)

AWKWARD = [
    *",;|\t\n\"' \\=-[]<>:#é中😀",
    "007",
    "1.10",
    "a",
    "text",
    "label",
    '""',
    '", "',
    "\u2028",
]
texts = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=6).map("".join)
labels = texts.map(clean_label).filter(lambda label: label and label == clean_label(label))
documents = st.lists(
    st.tuples(st.lists(labels, min_size=1, max_size=3, unique=True), texts), min_size=1, max_size=4
).map(lambda rows: [(f"d{number}", *row) for number, row in enumerate(rows)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@quick
@given(documents, st.sampled_from(["csv", "tsv", "jsonl", "parquet"]))
@pytest.mark.slow
def test_our_own_files(read, folder, rows, suffix):
    table = pa.table(list(zip(*rows, strict=True)), ["id", "labels", "text"])
    write_batches(table, path := folder / f"ours.{suffix}")
    assert read(path) == rows


@quick
@given(documents, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
@pytest.mark.slow
def test_a_review_sheet_saved_again(read, folder, rows, mark, quoting):
    long = [(name, label, True, f"a{text}") for name, several, text in rows for label in several]
    table = pa.table(list(zip(*long, strict=True)), ["id", "label", "accepted", "text"])
    write_batches(table, path := folder / "sheet.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.reader(file))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=mark, quoting=quoting).writerows(cells)
    assert read(path, "learn") == [(name, several, f"a{text}") for name, several, text in rows]


@quick
@given(st.lists(labels, max_size=3, unique=True), st.sampled_from([repr, json.dumps]))
def test_lists_written_in_a_cell(read, several, spelling):
    assert read({"text": ["a"], "labels": [spelling(several)]})[0][1] == several


@quick
@given(st.lists(st.text() | st.text("e\u0301\u212b\u1100\u1161か\u3099") | st.none()))
@pytest.mark.slow
def test_composing_is_nfc(values):
    expected = [value and unicodedata.normalize("NFC", value) for value in values]
    assert composed(text_column(values)).to_pylist() == expected


@quick
@given(
    st.lists(
        st.dictionaries(st.integers(1, 2**60), st.floats(2**-20, 2**20, width=32), min_size=1),
        min_size=1,
    )
)
def test_libsvm(read, folder, rows):
    lines = ["1,2 " + " ".join(f"{index}:{value}" for index, value in it.items()) for it in rows]
    (path := folder / "a.txt").write_text("\n".join(lines))
    assert read(path) == [(None, ["1", "2"], row) for row in rows]


def outcome(read, path):
    try:
        return read(path, "learn")
    except EchoError as error:
        return type(error)


cells = texts | texts.map(lambda text: '"' + text.replace('"', '""') + '"') | st.just("")


@quick
@given(st.lists(st.tuples(cells, cells)), st.sampled_from(",;\t"), st.integers(10, 60))
def test_csv_is_read_alike_in_any_chunks(read, folder, rows, mark, chunk):
    lines = [f"id{mark}text", *map(mark.join, rows)]
    (path := folder / "a.csv").write_text("\n".join(lines), encoding="utf-8")
    expected = outcome(read, path)
    with patch.object(files, "CHUNK_CHARACTERS", chunk):
        assert outcome(read, path) == expected


@quick
@given(st.lists(st.lists(cells, min_size=1, max_size=4)), st.sampled_from(",;"))
def test_rows_are_those_of_pythons_strict_parser(rows, mark):
    text = "\n".join(map(mark.join, rows))
    lines = [line + "\n" for line in text.split("\n")]
    strict = csv.reader(lines, delimiter=mark, strict=True, skipinitialspace=True)
    found = delimited.rows(text.split("\n"), Header(-1, ["", ""], 0, mark), "a.csv")
    try:
        expected = [row for row in strict if any(row)]
    except csv.Error:
        assume('" ' not in text)  # Spaces after a closing quote are allowed here.
        with pytest.raises(InputError, match="a quote is out of place"):
            list(found)
    else:
        assert [list(row) for row in found if any(row)] == expected


values = st.sampled_from(
    ['"a"', '"2020-01-02"', "7", "1.10", "true", "null", '["b"]', "[1.0]", "[]"]
)


@quick
@given(st.lists(values | st.just('"\\ud800"'), min_size=2, max_size=4))
@pytest.mark.slow
def test_json_is_read_alike_in_any_chunks(read, folder, spelled):
    lines = [f'{{"text": "a", "labels": {value}}}\n' for value in spelled]
    (path := folder / "a.jsonl").write_text("".join(lines))
    expected = read(path)
    with patch.object(files, "CHUNK_CHARACTERS", 10):
        assert read(path) == expected


PIECES = [
    *AWKWARD,
    *"\n\n\t\r\0{}",
    "id",
    "accepted",
    "1:2",
    "0:1",
    "__label__",
    '{"text":',
    "1 2 3",
]


@quick
@given(st.lists(st.sampled_from(PIECES)), st.sampled_from([None, *FORMATS]))
def test_any_content_gives_rows_or_a_clear_error(read, folder, pieces, kind):
    (path := folder / "any").write_text("".join(pieces), encoding="utf-8")
    for purpose in ("train", "predict", "learn"):
        with suppress(EchoError):
            assert all(all(several) for _, several, _ in read(path, purpose, format=kind))
    for reader in (read_taxonomy, read_label_map, read_ids):
        with suppress(EchoError):
            reader(path)

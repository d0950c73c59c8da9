import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from echosql.errors import InputError, SettingError
from echosql.formats.write import write_batches

RESULTS = pa.table({"id": [1, None], "predicted": [["12", "7"], []], "scores": [[0.1, 1e-20], []]})


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.reader(opened))


def test_each_format(tmp_path):
    for name in ("a.parquet", "a.jsonl", "a.csv"):
        assert write_batches(RESULTS, tmp_path / name) == 2
    write_batches(RESULTS, tmp_path / "b.csv", "lshtc")
    assert pq.read_table(tmp_path / "a.parquet") == RESULTS
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == RESULTS.to_pylist()
    assert cells(tmp_path / "a.csv")[1:] == [["1", '["12", "7"]', "[0.1, 1e-20]"], ["", "[]", "[]"]]
    assert (tmp_path / "b.csv").read_text() == "Id,Predicted\n1,12 7\n2,\n"


def test_json_is_strict_and_has_no_control_codes(tmp_path):
    table = pa.table({"\x1b": ["\x1b[2J\x9b\u2028"], "x": [[float("nan"), float("inf")]]})
    write_batches(table, path := tmp_path / "a.jsonl")
    assert path.read_text() == '{"\\u001b": "\\u001b[2J\\u009b\\u2028", "x": [null, null]}\n'


def test_formulas_stay_text(tmp_path):
    texts = ["=1+1", "+a", "-a", "@a", " =a", "\ta", "＝a"]
    write_batches(pa.table({"=name": texts, "n": [-1] * 7}), path := tmp_path / "a.csv")
    assert cells(path) == [["'=name", "n"], *(["'" + text, "-1"] for text in texts)]


def test_a_sheet_guards_what_a_spreadsheet_would_retype(tmp_path):
    risky, safe = ["007", "1.10", "1e5", "3/4", "MAR1", "true", "1" * 16], ["12", "p1", "May"]
    sheet = pa.table({"label": risky + safe, "accepted": [True] * 10})
    write_batches(sheet, path := tmp_path / "a.csv")
    assert [row[0] for row in cells(path)[1:]] == ["'" + label for label in risky] + safe


def test_a_sheet_is_marked_as_unicode_even_if_its_accent_comes_late(tmp_path):
    plain, accented = (pa.record_batch({"text": [text], "accepted": [True]}) for text in "eé")
    write_batches([plain, plain], path := tmp_path / "a.csv")
    assert path.read_text() == "text,accepted\ne,true\ne,true\n"
    write_batches([plain, accented], path)
    assert path.read_text() == "\ufefftext,accepted\ne,true\né,true\n"


def test_text_too_long_for_a_cell_is_pointed_out(tmp_path, caplog):
    write_batches(pa.table({"text": ["a" * 32_768], "accepted": [True]}), tmp_path / "a.csv")
    assert "would cut short: 1" in caplog.text


def test_a_failure_leaves_the_old_file_and_nothing_else(file, tmp_path):
    def failing():
        yield from RESULTS.to_batches()
        raise InputError("bad row")

    path = file("a.csv", "old")
    file(".a.csv.part", "left by a killed run")
    with pytest.raises(InputError, match="bad row"):
        write_batches(failing(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_inputs_are_never_overwritten(file, tmp_path):
    source = file("in/a.csv", "old")
    (link := tmp_path / "link.csv").symlink_to(source)
    for target, given in ((source, source), (link, source), (source, source.parent)):
        with pytest.raises(SettingError, match="is an input"):
            write_batches(RESULTS, target, inputs=[given])
    assert source.read_text() == "old"

import openpyxl
import pyarrow as pa
import pytest

from echosql.errors import LimitError
from echosql.formats.taxonomy import read_taxonomy
from echosql.formats.write import workbook, write_batches

SHOWN = [
    (7, "000", "007"),
    (1234, "000", "1234"),
    (1.1, "0.00", "1.10"),
    (4.5, "000.0", "004.5"),
    (12345, r"000\-0000", "001-2345"),
    (7, '"C"00', "C07"),
    (1.125, "0.00", "1.125"),
    (7, '0" kg"', "7"),
    (1234, "#,##0", "1234"),
]


def test_a_number_has_the_zeros_that_its_cell_shows(tmp_path, read):
    book = openpyxl.Workbook()
    book.active.append([])
    book.active.append([None, "id", "label", "name"])
    for row, (value, code, _) in enumerate(SHOWN, 3):
        book.active.append([None, value, value, "a text"])
        for column in (2, 3):
            book.active.cell(row, column).number_format = code
    book.save(path := tmp_path / "a.xlsx")
    assert read(path) == [(shown, [shown], "a text") for _, _, shown in SHOWN]
    assert read_taxonomy(names=path).names[0][:2] == ("007", "a text")


TEXTS = [
    "=1+1",
    "007",
    "1.10",
    "MAR1",
    "http://a.b",
    "<r><t>a</t></r>",
    "'=a",
    "a\x01\nb",
    "_x0041_",
]


def test_text_stays_text(tmp_path, read):
    table = pa.table({"id": TEXTS, "label": [[it] for it in TEXTS], "text": TEXTS})
    write_batches(table, path := tmp_path / "a.xlsx")
    assert read(path) == [(text, [text], text) for text in TEXTS]
    sheet = openpyxl.load_workbook(path).active
    assert {(cell.data_type, cell.hyperlink) for row in sheet for cell in row} == {("s", None)}
    assert [cell.value for cell in sheet["A"][1:6]] == TEXTS[:5]


def test_numbers_stay_numbers_unless_they_would_lose_digits(tmp_path):
    table = pa.table({"id": [1, 2**62], "score": [0.5, float("nan")], "suggested": [True, None]})
    write_batches(table, path := tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(path).active.values)[1:] == [
        (1, 0.5, True),
        (str(2**62), None, None),
    ]


def test_limits(tmp_path, monkeypatch, caplog):
    write_batches(pa.table({"text": ["a" * 40_000]}), tmp_path / "a.xlsx")
    assert "the workbook cuts short: 1" in caplog.text
    monkeypatch.setattr(workbook, "MOST_ROWS", 2)
    with pytest.raises(LimitError, match="holds 2 rows"):
        write_batches(pa.table({"n": [1, 2, 3]}), tmp_path / "b.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["a.xlsx"]

import csv

import pyarrow as pa
import pytest

from echosql import SettingError
from echosql.formats.write import write_batches
from tests import corpora
from tests.models import rows


def test_the_long_form_holds_the_wide_one(trained, unseen):
    model = trained()
    source = unseen[:10].to_pylist() + [{"id": "empty", "text": ""}]
    sheet = model.predict(source, k=3, long=True)
    marks = ["suggested", "accepted"]
    assert sheet.column_names == ["id", "rank", "label", "name", "score", *marks, "text"]
    expected = [
        (row["id"], rank, label, name, score, label in row["predicted"], None)
        for row in model.predict(source, k=3).to_pylist()
        for rank, (label, name, score) in enumerate(
            zip(row["ranking"], row["names"], row["scores"], strict=True), 1
        )
    ]
    found = [tuple(row.values())[:-1] for row in sheet.to_pylist()]
    assert found == [*expected, ("empty", None, None, None, None, False, None)]


@pytest.mark.slow
def test_a_sheet_edited_in_a_spreadsheet_is_learned(copy_of, unseen, tmp_path):
    model, path = copy_of(), tmp_path / "sheet.csv"
    source = unseen[:3].to_pylist()
    source[2] |= {"id": "007", "text": "=SUM(A1) " + source[2]["text"]}
    write_batches(model.predict(source, k=2, long=True), path)
    with path.open(newline="", encoding="utf-8-sig") as file:
        sheet = list(csv.DictReader(file))
    for row, mark in zip(sheet, ["", "x", "FALSE", "no", "TRUE", ""], strict=True):
        row["accepted"] = mark
    sheet.append({"id": sheet[4]["id"], "label": "typed in", "accepted": "yes"})
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(sheet[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(sheet[::-1])
    assert model.learn(path)["added"] == 2
    learned = rows(model, "FROM document_labels WHERE id NOT LIKE 'doc-0-%' ORDER BY ALL")
    assert learned == [
        ("007", sheet[4]["label"]),
        ("007", "typed in"),
        ("doc-1-0", sheet[1]["label"]),
    ]
    assert model.learn(path)["replaced"] == 2


def test_a_sheet_of_texts_without_ids_is_learned(copy_of, unseen):
    model = copy_of("classic")
    sheet = model.predict(unseen["text"].to_pylist()[:4], long=True)
    marked = sheet.to_pandas()
    marked["accepted"] = marked["suggested"]
    assert model.learn(marked)["added"] == 4


@pytest.mark.parametrize("least", [0.3, 0.8, 0.95])
def test_backing_off_gives_the_deepest_node_that_is_sure_enough(trained, unseen, least):
    model, parents = trained(), {child: parent for parent, child in corpora.HIERARCHY}
    found = model.predict(unseen, k=corpora.CLASSES, back_off=least).to_pylist()
    for row in found:
        level, expected = dict(zip(row["ranking"], row["scores"], strict=True)), []
        while level and not expected:
            best = max(level, key=level.get)
            expected = [best] if level[best] >= least else []
            confidence, above = level[best], {}
            for label in level.keys() & parents.keys():
                above[parents[label]] = above.get(parents[label], 0) + level[label]
            level = above
        assert row["predicted"] == expected
        assert row["confidence"] == (pytest.approx(min(confidence, 1)) if expected else None)
    assert least < 0.5 or any(
        row["predicted"][0] in parents.values() for row in found if row["predicted"]
    )


def test_a_node_backed_off_to_is_the_suggested_row_of_the_sheet(trained, unseen):
    model = trained()
    wide = model.predict(unseen, back_off=0.9).to_pylist()
    sheet = model.predict(unseen, back_off=0.9, long=True)
    accepted = sheet.filter(sheet["suggested"]).select(["id", "label", "score"])
    expected = [
        {"id": row["id"], "label": label, "score": row["confidence"]}
        for row in wide
        for label in row["predicted"]
    ]
    assert accepted == pa.Table.from_pylist(expected)


def test_backing_off_needs_probabilities(trained):
    with pytest.raises(SettingError, match="needs probabilities"):
        trained("classic").predict(["text"], back_off=0.5)

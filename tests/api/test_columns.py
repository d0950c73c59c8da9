"""What a model remembers of its columns, and what it does where only text is given."""

import pyarrow as pa
import pytest

import echosql
from echosql import InputError
from echosql.cli.app import run
from echosql.formats.write import write_batches
from tests.models import rows


def record(table):
    """With the text in two columns, the labels under another name, and two fields."""
    lines = [text.split("\n") for text in table["text"].to_pylist()]
    labels = table["labels"].to_pylist()
    return pa.table(
        {
            "id": table["id"],
            "subject": [line[0] for line in lines],
            "text": [line[1] for line in lines],
            "queue": labels,
            "tags": [["ä", "b"][: row % 3] for row in range(len(lines))],
            "rank": [f"r{row % 2}" for row in range(len(lines))],
        }
    )


@pytest.fixture
def model(documents, tmp_path):
    columns = {"text_column": ["subject", "text"], "field_column": ["tags", "rank"]}
    return echosql.train(record(documents), tmp_path / "m.duckdb", label_column="queue", **columns)


@pytest.mark.slow
def test_later_commands_read_the_columns_of_training(model, unseen):
    table = record(unseen)
    assert model.predict(table, k=1, long=True)["text"].to_pylist() == unseen["text"].to_pylist()
    assert model.evaluate(table)["documents"] == 60
    assert model.explain(table[:1])["text"] == unseen["text"][0].as_py()
    for call in (model.predict, model.evaluate, model.report):
        with pytest.raises(InputError, match="subject"):
            call(table.drop_columns("subject"))


def test_text_alone_gets_one_notice_of_the_missing_fields(model, unseen, caplog):
    model.predict(record(unseen))
    assert "count as missing" not in caplog.text
    model.predict(["one"]), model.predict(unseen["text"].to_pylist() * 20), model.explain("one")
    assert caplog.text.count("'tags', 'rank', which these documents lack") == 1


@pytest.mark.slow
def test_a_sheet_carries_fields_through(model, unseen, tmp_path):
    sheet = model.predict(record(unseen)[:3], k=1, long=True)
    assert sheet["tags"].to_pylist() == [None, "ä", '["ä", "b"]']
    marked = sheet.drop_columns("accepted").append_column("accepted", pa.array([True] * 3))
    write_batches(marked, tmp_path / "sheet.csv")
    model.learn(tmp_path / "sheet.csv")
    query = (
        "SELECT fields['tags'], fields['rank'] FROM documents WHERE id LIKE 'doc-1-%' ORDER BY id"
    )
    assert rows(model, query) == [(None, ["r0"]), (["ä"], ["r1"]), (["ä", "b"], ["r0"])]


def test_the_forecast_is_cut_by_a_field(model):
    table = model.evaluate(by="tags")
    assert table.select(["segment", "documents"]).to_pydict() == {
        "segment": ["b", "ä", None],
        "documents": [80, 160, 80],
    }


@pytest.mark.slow
def test_a_marked_sheet_is_replaced_only_on_demand(trained, tmp_path):
    sheet = tmp_path / "sheet.csv"
    command = ["predict", str(trained().path), "--text", "bababa", "--long", "-o", str(sheet)]
    assert [run(command), run(command)] == [0, 0]
    sheet.write_text(marked := "id,label,suggested,accepted\n1,c00,true,x\n")
    assert (run(command), sheet.read_text()) == (1, marked)
    assert run([*command, "--overwrite"]) == 0 and sheet.read_text() != marked


def test_names_come_in_the_language_asked_for(tmp_path):
    names = tmp_path / "names.csv"
    names.write_text("uri,label_en,label_de\nu:1,bread,Brot\nu:2,goal,\n")
    examples = (["bread loaf", "goal match"], ["u:1", "u:2"])
    model = echosql.train(examples, tmp_path / "m.duckdb", names=names, language="en")
    for language, expected in {None: "bread", "de": "Brot", "de-AT": "Brot"}.items():
        found = model.predict(["loaf", "match"], k=1, language=language)
        assert found["names"].to_pylist() == [[expected], ["goal"]]

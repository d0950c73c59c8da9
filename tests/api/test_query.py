import json
import pickle

import pandas as pd
import pytest

import echosql
from echosql import InputError, ModelError
from echosql.display.notebook import table_as_html
from tests.models import rows


def test_info_counts_the_corpus(trained):
    model = trained("classic")
    found = json.loads(json.dumps(model.info()))
    expected = {"method": "classic", "documents": 240, "classes": 12, "hierarchy_edges": 15}
    assert found.items() >= (expected | {"bytes": model.path.stat().st_size}).items()


def test_a_query_takes_parameters_and_data_frames(trained):
    query = "SELECT name FROM classes JOIN mine USING (label) WHERE n_documents = $n"
    found = rows(trained("classic"), query, mine=pd.DataFrame({"label": ["c01"]}), n=20)
    assert found == [("Topic 01",)]


def test_a_query_without_rows_keeps_its_columns(trained):
    assert trained("classic").sql("FROM hierarchy WHERE false").column_names == ["parent", "child"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM model.stored_terms", "cannot change a model"),
        ("SELECT 1; SELECT 2", "one query"),
        ("", "one query"),
        ("SET enable_external_access = true", "one query"),
        ("COPY terms TO '{folder}/terms.csv'", "one query"),
        ("FROM read_text('{folder}/notes.txt')", "no file"),
        ("SELEC 1", "The query failed"),
        ("FROM nowhere", "The query failed"),
    ],
)
def test_only_one_query_of_the_model_is_run(trained, tmp_path, query, message):
    (tmp_path / "notes.txt").write_text("private")
    with pytest.raises(InputError, match=message):
        trained("classic").sql(query.format(folder=tmp_path))


def test_a_closed_model_says_so_and_a_pickled_one_opens_again(trained):
    with echosql.load(trained("classic").path) as model:
        pickled, expected = pickle.dumps(model), model.info()
    with pytest.raises(ModelError, match="closed"):
        model.predict(["text"])
    assert pickle.loads(pickled).info() == expected


def test_users_text_stays_text_in_a_notebook(tmp_path):
    label = "<script>alert(1)</script>"
    model = echosql.train((["a"], [label]), tmp_path / "<i>", method="classic")
    for page in (table_as_html(model.predict(["a"])), model._repr_html_()):
        assert "&lt;" in page and "<script>" not in page and "<i>" not in page

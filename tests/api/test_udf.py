import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pytest

import echosql
from echosql import SettingError
from tests.models import MAIN_METHODS, quickly


@pytest.mark.parametrize("method", quickly(["ranked"], MAIN_METHODS))
def test_classify_gives_what_predict_does(trained, unseen, method):
    model, connection = trained(method), duckdb.connect()
    texts = [*unseen["text"].to_pylist(), "", None, "cafe\u0301"] * 40
    connection.from_arrow(pa.table({"id": range(len(texts)), "text": texts})).create("products")
    model.register(connection)
    found = connection.sql("SELECT unnest(classify(text)) FROM products ORDER BY id")
    assert found.to_arrow_table().to_pylist() == model.predict(texts).drop_columns("id").to_pylist()


def test_registering_again_replaces_the_function(trained, unseen):
    connection, text = duckdb.connect(), unseen["text"][0].as_py()
    for k in (1, 2):
        trained("classic").register(connection, k=k)
        assert connection.execute("SELECT len(classify(?).ranking)", [text]).fetchall() == [(k,)]


def test_a_read_only_connection_to_the_model_itself_takes_the_function(copy_of):
    model = copy_of("classic")
    with duckdb.connect(model.path, read_only=True) as connection:
        model.register(connection, "sort")
        [(predicted,)] = connection.sql("SELECT sort(min(term)).predicted FROM terms").fetchall()
    assert len(predicted) == 1


def test_a_name_that_is_taken_is_refused(trained):
    connection = duckdb.connect()
    connection.execute("CREATE MACRO classify(text) AS 1")
    with pytest.raises(SettingError, match="another name"):
        trained("classic").register(connection)


@pytest.mark.slow
def test_a_models_own_queries_call_classify_with_no_set_up(trained, unseen):
    model, query = (
        echosql.load(trained().path),
        "SELECT unnest(Classify(text)) FROM given ORDER BY n",
    )
    given = pa.table({"n": range(len(unseen)), "text": unseen["text"]})
    expected = model.predict(unseen).drop_columns("id").to_pylist()
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda _: model.sql(query, given=given), range(6)):
            assert found.to_pylist() == expected
    loaded = weakref.ref(model.classifier)
    model = None
    gc.collect()
    assert loaded() is None

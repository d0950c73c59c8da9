import duckdb
import pyarrow.parquet as pq
import pytest

import echosql
from echosql import ModelError, SettingError
from tests.models import EVERY_METHOD, tables


@pytest.mark.parametrize("method", EVERY_METHOD)
@pytest.mark.slow
def test_an_export_predicts_without_any_document_and_says_its_cost(
    trained, unseen, tmp_path, caplog, method
):
    whole, path = trained(method), tmp_path / "small.duckdb"
    with caplog.at_level("INFO", "echosql"):
        done = whole.export(path)
    small = echosql.load(path)
    assert done["bytes"] == path.stat().st_size <= done["original_bytes"]
    assert small.info()["exported"]
    assert b"doc-0" in whole.path.read_bytes() and b"doc-0" not in path.read_bytes()
    assert "doc-0" not in str(tables(path)) and not len(small.sql("FROM document_terms"))
    if "p@1" in done:
        assert f"P@1 goes from {done['original_p@1']:.1%} to {done['p@1']:.1%}" in caplog.text
        assert small.evaluate(unseen)["p@1"] > whole.evaluate(unseen)["p@1"] - 0.1
    else:
        assert "costs nothing" in caplog.text
        assert small.predict(unseen) == whole.predict(unseen)
    explained = small.explain(unseen["text"][0].as_py())
    assert explained["predicted"] == small.predict(unseen)["predicted"][0].as_py()


@pytest.mark.slow
def test_what_needs_documents_says_so_of_an_export(trained, unseen, tmp_path):
    trained("classic").export(tmp_path / "small")
    small = echosql.load(tmp_path / "small")
    for attempt in (
        lambda: small.learn(unseen),
        lambda: small.forget("doc-0-1"),
        lambda: small.relabel({"c00": "first"}),
        lambda: small.export(tmp_path / "smaller"),
        small.audit,
        small.evaluate,
    ):
        with pytest.raises(ModelError, match="exported for prediction only"):
            attempt()


@pytest.mark.slow
def test_an_export_replaces_an_export_but_a_full_model_only_when_told(trained, copy_of):
    model, other = trained("classic"), copy_of("classic").path
    with pytest.raises(ModelError, match="full model.*--overwrite"):
        model.export(other)
    assert not echosql.load(other).info()["exported"]
    model.export(other, overwrite=True)
    model.export(other)
    assert echosql.load(other).info()["exported"]


def test_an_export_never_replaces_its_source(copy_of):
    model = copy_of("classic")
    with pytest.raises(ModelError, match="never overwritten"):
        model.export(model.path)


@pytest.mark.parametrize("method", ["classic", "hin"])
@pytest.mark.slow
def test_the_public_tables_go_to_parquet(trained, tmp_path, method):
    model, folder = trained(method), tmp_path / "it's [here]"
    written = model.export(folder, parquet=True)["rows"]
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{model.path}' AS model (READ_ONLY); USE model")
        views = "SELECT view_name FROM duckdb_views() WHERE database_name = 'model'"
        assert set(written) == {name for (name,) in connection.sql(views).fetchall()} - {
            "corrections"
        }
        for name in ("classes", "document_labels", "settings"):
            with (folder / f"{name}.parquet").open("rb") as file:
                found = [tuple(row.values()) for row in pq.read_table(file).to_pylist()]
            assert sorted(found) == sorted(connection.table(name).fetchall())
    with pytest.raises(SettingError, match="exists, and stays"):
        model.export(folder, parquet=True)
    assert model.export(folder, parquet=True, overwrite=True)["rows"] == written

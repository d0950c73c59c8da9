"""Files that are not models, are damaged, or were changed by someone else."""

from contextlib import suppress

import duckdb
import numpy as np
import pytest

import echosql
from echosql import ModelError
from tests.models import MAIN_METHODS, altered, forked, rows, status, tables

NEW = [{"id": "new", "text": "quince medlar", "labels": ["fruit"]}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (lambda model: b"", "is not a model"),
        (lambda model: b"id,text\n" * 5000, "is not a model"),
        (lambda model: b"SQLite format 3\0" + model[16:], "is not a model"),
        (lambda model: model[:100], "truncated"),
        (lambda model: model[: len(model) // 2], "truncated"),
        (lambda model: model[:-1], "truncated"),
        (lambda model: model[:12] + b"\xff" + model[13:], "newer DuckDB"),
        (lambda model: model[:12288] + bytes(len(model) - 12288), "damaged"),
    ],
)
def test_a_file_that_is_no_whole_model_is_named(trained, tmp_path, content, message):
    path = tmp_path / "model"
    if content:
        path.write_bytes(content(trained("classic").path.read_bytes()))
    with pytest.raises(ModelError, match=message):
        echosql.load(path)


def test_a_folder_is_not_a_model(tmp_path):
    with pytest.raises(ModelError, match="is not a model"):
        echosql.load(tmp_path)


@pytest.mark.slow
def test_a_changed_byte_gives_an_error_or_changes_nothing(trained, unseen, tmp_path):
    whole, errors = trained("classic").path.read_bytes(), 0
    for at in range(12288 + 40, len(whole), 3 << 18):
        (tmp_path / "model").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            with echosql.load(tmp_path / "model") as model:
                assert model.predict(unseen) == trained("classic").predict(unseen)
        except ModelError as error:
            errors += "damaged" in str(error)
    assert errors


def fact(name, value):
    return f"UPDATE stored_facts SET value = '{value}' WHERE name = '{name}'"


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("DROP TABLE stored_facts", "a DuckDB database, but not a model"),
        (fact("format", 99), "newer: upgrade echosql"),
        (fact("format", 0), "Train it again"),
        (fact("family", "../other"), "Upgrade echosql"),
        (fact("method", "os.system"), "Upgrade echosql"),
        ("DROP TABLE stored_names", "'stored_names' is missing or altered"),
        ("ALTER TABLE stored_terms ALTER term SET DEFAULT error('ran')", "missing or altered"),
        ("DROP TABLE stored_facts; CREATE VIEW stored_facts AS SELECT error('ran')", "not a model"),
        ("DROP TABLE stored_terms; CREATE VIEW stored_terms AS SELECT error('ran')", "or altered"),
        ("UPDATE stored_settings SET value = 'nan' WHERE name = 'p'", "must be a number"),
        ("UPDATE stored_terms SET term = 'same'", "repeats a term"),
        ("DELETE FROM stored_classes WHERE class_id = 3", "has gaps"),
        ("DELETE FROM stored_classes", "damaged"),
    ],
)
def test_an_altered_model_is_refused(trained, tmp_path, statements, message):
    path = altered(trained("classic").path, tmp_path / "model", statements)
    with pytest.raises(ModelError, match=message):
        echosql.load(path).predict(["text"])


@pytest.mark.parametrize("table", ["stored_terms", "stored_classes"])
@pytest.mark.parametrize("count", [-2, 2_000_000_000])
@pytest.mark.slow
def test_an_impossible_number_of_documents_is_refused(trained, tmp_path, table, count):
    change = f"UPDATE {table} SET n_documents = {count} WHERE rowid = 0"
    with pytest.raises(ModelError, match="numbers of documents are out of range"):
        echosql.load(altered(trained().path, tmp_path / "model", change)).evaluate()


@pytest.mark.parametrize(
    "statements",
    [
        "DELETE FROM stored_arrays WHERE name = 'loadings'",
        "DELETE FROM stored_arrays WHERE name = 'weights' AND part = 0",
        "UPDATE stored_arrays SET bytes = NULL",
        "UPDATE stored_arrays SET type = 'object'",
        "UPDATE stored_arrays SET bytes = bytes[2:] WHERE name = 'sums'",
        "UPDATE stored_constants SET value = 'nan'",
        "DELETE FROM stored_constants",
        "UPDATE stored_ranker SET weights = weights[2:]",
        *(fact("entries", count) for count in (0, -1, 10**17)),
        *(fact("links", count) for count in (-1, 10**17)),
    ],
)
def test_damaged_arrays_and_counts_are_refused(trained, unseen, tmp_path, statements):
    with pytest.raises(ModelError, match="damaged"):
        echosql.load(altered(trained().path, tmp_path / "model", statements)).predict(unseen)


@pytest.mark.parametrize("name", ["entries", "links"])
def test_a_wrong_count_is_not_carried_into_a_changed_model(trained, tmp_path, name):
    change = f"UPDATE stored_facts SET value = value::BIGINT + 1 WHERE name = '{name}'"
    with pytest.raises(ModelError, match="damaged"):
        echosql.load(altered(trained().path, tmp_path / "model", change)).learn(NEW)


@pytest.mark.slow
def test_none_of_a_files_own_sql_is_run(trained, unseen, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("private")
    original = trained("classic")
    path = altered(
        original.path,
        tmp_path / "model",
        f"""CREATE OR REPLACE VIEW classes AS SELECT content AS label FROM read_text('{notes}');
        CREATE OR REPLACE MACRO echo(text) AS TABLE SELECT error('ran');
        CREATE VIEW extra AS SELECT 'ran';
        CREATE VIEW new_rows AS SELECT error('ran');
        CREATE SCHEMA other; CREATE VIEW other.terms AS SELECT 'ran';
        CREATE MACRO lower(text) AS error('ran');
        CREATE MACRO sum(x) AS error('ran');
        CREATE MACRO format(a, b, c) AS error('ran');
        CREATE MACRO duckdb_tables() AS TABLE SELECT error('ran');""",
    )
    model, text = echosql.load(path), unseen["text"][0].as_py()
    assert model.predict(unseen) == original.predict(unseen)
    for query in ("FROM classes ORDER BY label", f"SELECT label FROM echo('{text}')"):
        assert rows(model, query) == rows(original, query)
    model.learn(NEW)
    with duckdb.connect(path, read_only=True) as client:
        assert client.sql("SELECT count(*) FROM classes").fetchall() == [(13,)]
        assert client.sql("FROM extra").fetchall() == [("ran",)]


def numbering_columns(path):
    """Each integer column that has values, and whether it holds lists."""
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{path}' AS model (READ_ONLY)")
        return connection.sql(
            """SELECT table_name, column_name, data_type = 'INTEGER[]'
            FROM duckdb_columns() JOIN duckdb_tables() USING (table_name, database_name)
            WHERE database_name = 'model' AND estimated_size > 0 AND data_type LIKE 'INTEGER%'
            ORDER BY ALL"""
        ).fetchall()


@pytest.mark.parametrize("method", MAIN_METHODS)
@pytest.mark.slow
def test_numbers_out_of_range_never_crash_a_kernel(trained, unseen, tmp_path, method):
    """Whichever column holds them, the model is refused or the column is not an index."""
    path, text = trained(method).path, unseen["text"][0].as_py()
    trained(method).explain(text)

    def use_every_damaged_copy():
        for turn, (table, column, listed) in enumerate(numbering_columns(path)):
            wrong = (2_000_000_000, -2_000_000_000)[turn % 2]
            value = f'[{wrong}] || "{column}"[2:]' if listed else wrong
            change = f'UPDATE {table} SET "{column}" = {value} WHERE rowid = 0'
            with echosql.load(altered(path, tmp_path / f"{table}.{column}", change)) as model:
                try:
                    model.predict(unseen)
                    model.explain(text)
                except ModelError as error:
                    assert "damaged" in str(error)
                else:
                    assert (table, column) not in [
                        ("stored_connections", "term_id"),
                        ("stored_terms", "term_id"),
                    ]

    assert status(forked(use_every_damaged_copy), patience=300) == 0


@pytest.mark.slow
def test_no_stored_array_can_crash_a_kernel(trained, unseen, tmp_path):
    """Each in turn begins with huge numbers, which are refused or are not used as indexes."""
    model, text = trained(), unseen["text"][0].as_py()
    model.explain(text)
    arrays = rows(model, "SELECT DISTINCT owner, name FROM stored_arrays ORDER BY ALL")
    assert arrays

    def use_every_damaged_copy():
        for owner, name in arrays:
            change = (
                "UPDATE stored_arrays SET bytes = repeat('~', 8)::BLOB || bytes[9:] "
                f"WHERE (owner, name, part) = ('{owner}', '{name}', 0)"
            )
            path = altered(model.path, tmp_path / f"{owner}.{name}", change)
            with suppress(ModelError), echosql.load(path) as damaged:
                damaged.predict(unseen)
                damaged.explain(text)

    assert status(forked(use_every_damaged_copy), patience=300) == 0


@pytest.mark.parametrize("method", MAIN_METHODS)
def test_a_model_holds_no_bytes_but_arrays_of_numbers(trained, method):
    found = tables(trained(method).path)
    assert all(np.dtype(row[2]).kind in "biuf" for row in found.pop("stored_arrays", []))
    assert not any(
        isinstance(cell, bytes) for table in found.values() for row in table for cell in row
    )

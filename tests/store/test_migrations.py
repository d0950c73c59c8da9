"""Models of format 1 open whole, predict as well as they did, and are upgraded safely."""

import os
import pickle
import signal
import stat
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pytest

import echosql
from echosql import ModelError
from echosql.store import schema, temporary
from tests.models import altered, forked, quickly, rows, status
from tests.store import old_models
from tests.store.old_models import EXPORTS, FULL, unpacked

EVERY = quickly(["ranked-taxonomy", "ranked-taxonomy-export", "classic", "hin"], FULL + EXPORTS)
KEPT = [
    "SELECT id, length, n_labels FROM documents",
    "SELECT id, label FROM document_labels",
    "SELECT id, term, count FROM document_terms",
    "SELECT label, name, n_documents FROM classes",
    "SELECT label, name FROM names",
    "SELECT parent, child FROM hierarchy",
    "SELECT term, n_documents FROM terms",
    "SELECT name, value FROM settings WHERE source = 'given'",
]
NEW = [{"id": "new", "text": "quince medlar", "labels": ["fruit"]}]


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    """The folder in which temporary copies are made."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def accuracy(found, labels):
    """P@1, recall among the best three, and the mean F1 of the predicted sets."""
    each = [
        (
            bool(set(ranking[:1]) & set(true)),
            len(set(ranking[:3]) & set(true)) / len(true),
            2 * len(set(predicted) & set(true)) / (len(predicted) + len(true)),
        )
        for ranking, predicted, true in zip(
            found["ranking"], found["predicted"], labels, strict=True
        )
    ]
    return np.mean(each, axis=0)


def stored_format(path):
    with duckdb.connect() as client:
        client.execute(f"ATTACH '{path}' AS model (READ_ONLY)")
        return int(schema.stored_facts(client)["format"])


@pytest.mark.parametrize("name", EVERY)
def test_an_old_model_opens_whole_and_is_at_most_a_point_less_accurate(name, tmp_path):
    path = unpacked(name, tmp_path)
    with duckdb.connect(path, read_only=True) as client:
        before = [sorted(client.sql(query).fetchall(), key=repr) for query in KEPT]
    documents, labels = old_models.inputs(name)
    with echosql.load(path) as model:
        assert [sorted(rows(model, query), key=repr) for query in KEPT] == before
        found = model.predict(documents).to_pydict()
        if isinstance(documents, list):
            assert model.explain(documents[0])
    released = accuracy(old_models.expected()["models"][name], labels)
    assert released.min() > 0.1
    assert (accuracy(found, labels) >= released - 0.01).all(), (accuracy(found, labels), released)
    assert path.read_bytes() == old_models.content(path.name)


@pytest.mark.slow
def test_an_old_pickled_estimator_predicts_as_well_as_it_did():
    estimator = pickle.loads(old_models.content("estimator.pickle"))
    texts, labels = old_models.inputs("ranked")

    def right(found):
        return np.mean([label in true for label, true in zip(found, labels, strict=True)])

    assert right(estimator.predict(texts)) >= right(old_models.expected()["estimator"]) - 0.01
    again = pickle.loads(pickle.dumps(estimator))
    assert again.predict(texts).tolist() == estimator.predict(texts).tolist()


def test_the_temporary_copy_is_private_announced_once_and_removed(tmp_path, copies, caplog):
    with echosql.load(unpacked("classic", tmp_path)) as model:
        expected = model.predict(["a small dog"])
        assert model.info()["format"] == schema.FORMAT
        (folder,) = copies.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert status(forked(lambda: (model.sql("FROM classes"), model.close()))) == 0
        temporary.sweep()
        assert model.predict(["a small dog"]) == expected and folder.exists()
    assert caplog.text.count("echosql upgrade") == 1
    assert list(copies.iterdir()) == []


@pytest.mark.slow
def test_the_copy_of_a_killed_reader_goes_with_the_next_change(tmp_path, copies):
    path = unpacked("classic", tmp_path)
    status(forked(lambda: (echosql.load(path), os.kill(os.getpid(), signal.SIGKILL))))
    assert len(list(copies.iterdir())) == 1
    with echosql.load(path) as model:
        model.upgrade()
    assert list(copies.iterdir()) == []


COMMANDS = {
    "upgrade": lambda model: model.upgrade(),
    "learn": lambda model: model.learn(NEW),
    "relabel": lambda model: model.relabel({rows(model, "FROM classes")[0][0]: "other"}),
    "forget": lambda model: model.forget(rows(model, "FROM documents")[0][0]),
}
CHANGES = [("ranked-export", "upgrade"), ("learned", "learn"), ("hin", "learn")]
CHANGES += [("classic", command) for command in COMMANDS]


@pytest.mark.parametrize("change", quickly(CHANGES[:2], CHANGES), ids=" ".join)
@pytest.mark.slow
def test_any_change_makes_the_migration_permanent(change, tmp_path, caplog, copies):
    name, command = change
    path = unpacked(name, tmp_path)
    path.chmod(0o640)
    with echosql.load(path) as model:
        documents = model.info()["documents"]
        model.predict(["a small dog"])
        COMMANDS[command](model)
        assert list(copies.iterdir()) == []
    assert stored_format(path) == schema.FORMAT
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    caplog.clear()
    with echosql.load(path) as model:
        assert model.info()["documents"] == documents + {"learn": 1, "forget": -1}.get(command, 0)
        assert model.predict(["a small dog"])["ranking"][0].as_py()
    assert caplog.text == ""


@pytest.mark.slow
def test_a_refused_or_killed_change_leaves_the_old_format(tmp_path):
    path = unpacked("classic", tmp_path)
    with pytest.raises(echosql.InputError), echosql.load(path) as model:
        model.forget("nobody")

    def upgrade():
        Path.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL)
        echosql.load(path).upgrade()

    assert status(forked(upgrade)) == -signal.SIGKILL
    assert path.read_bytes() == old_models.content(path.name)


@pytest.mark.parametrize(
    "statements",
    [
        "ALTER TABLE stored_terms ALTER term SET DEFAULT error('ran')",
        "DROP TABLE stored_margins; CREATE VIEW stored_margins AS SELECT error('ran')",
        "UPDATE stored_facts SET value = '2' WHERE name = 'format'; DROP TABLE stored_names",
    ],
)
def test_an_altered_old_model_is_refused(tmp_path, statements, copies):
    path = altered(unpacked("classic", tmp_path), tmp_path / "altered", statements)
    with pytest.raises(ModelError, match="missing or altered"):
        echosql.load(path)
    assert list(copies.iterdir()) == []


@pytest.mark.slow
def test_an_old_files_own_sql_is_kept_and_never_run(tmp_path):
    macros = "".join(
        f"CREATE MACRO {name}(x) AS error('ran');" for name in ("count", "lower", "len", "unnest")
    )
    path = altered(
        unpacked("classic", tmp_path),
        tmp_path / "altered",
        f"CREATE TABLE notes AS SELECT 'mine' AS note; {macros}",
    )
    with echosql.load(path) as model:
        expected = model.predict(["a small dog"])
        model.upgrade()
        assert model.predict(["a small dog"]) == expected
    with duckdb.connect(path, read_only=True) as client:
        assert client.sql("FROM notes").fetchall() == [("mine",)]


def filled(path):
    """The stored columns that hold any value."""
    with duckdb.connect() as client:
        client.execute(f"ATTACH '{path}' AS model (READ_ONLY); USE model")
        found = set()
        for (table,) in client.sql("SELECT table_name FROM duckdb_tables()").fetchall():
            counts = client.sql(f"SELECT count(COLUMNS(*)) FROM {table}")
            found |= {
                f"{table}.{column}"
                for column, n in zip(counts.columns, counts.fetchall()[0], strict=True)
                if n
            }
    return found


@pytest.mark.parametrize("name", quickly(["classic"], ["learned", "classic", "hin"]))
@pytest.mark.slow
def test_the_migration_fills_every_column_that_a_fresh_fit_does(name, tmp_path):
    """If this fails, a table has changed: bring ``sql/migrations/1/`` into step with it."""
    with echosql.load(path := unpacked(name, tmp_path)) as model:
        model.upgrade()
        migrated = filled(path)
        model.learn(refresh=True)
    assert filled(path) - migrated == set()


def test_the_tables_are_those_of_the_current_format():
    """Files of a released format would be refused as damaged if its tables changed.

    Raise ``schema.FORMAT`` and write a migration. Only before a format's release may its
    record in ``tests/fixtures/`` be edited instead.
    """
    recorded = old_models.ARCHIVE.with_name(f"format{schema.FORMAT}.txt").read_text().splitlines()
    assert declared_tables() == recorded


def declared_tables():
    found = set()
    for family in schema.FAMILIES:
        with duckdb.connect() as client:
            client.execute(schema.declarations(family))
            found |= {sql for (sql,) in client.sql("SELECT sql FROM duckdb_tables()").fetchall()}
    return sorted(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM stored_topics",
        "DELETE FROM stored_ranker",
        "UPDATE stored_topics SET loadings = NULL",
        "UPDATE stored_topics SET feature = 2000000000 WHERE rowid = 1",
        "UPDATE stored_margins SET features = [2000000000] || features[2:]",
        "UPDATE stored_strong_connections SET classes = [2000000000 FOR c IN classes]",
        "UPDATE stored_documents SET terms = [-5] || terms[2:]",
    ],
)
def test_damaged_rows_of_an_old_model_are_refused(tmp_path, statement):
    path = altered(unpacked("ranked", tmp_path), tmp_path / "altered", statement)
    with pytest.raises(ModelError, match="damaged"), echosql.load(path) as model:
        model.predict(["a small dog"])

"""What users add to a model's file stays through every change, and is never run."""

from datetime import datetime

import duckdb
import pytest

import echosql
from echosql import ModelError
from echosql.corrections.journal import Correction, Journal
from tests.models import altered, quickly, rows

NEW = [{"id": "new", "text": "quince medlar", "labels": ["fruit"]}]
COMMANDS = {
    "learn": lambda model: model.learn(NEW),
    "relabel": lambda model: model.relabel({"c00": "first"}),
    "forget": lambda model: model.forget("doc-0-1"),
    "train": lambda model: echosql.train(NEW, model.path, method="classic"),
}
ADDED = """
CREATE TYPE mood AS ENUM ('sure', 'unsure');
CREATE SEQUENCE serial;
CREATE TABLE reviewers (n INT PRIMARY KEY DEFAULT nextval('serial'), mood mood, twice AS (2 * n));
CREATE TABLE "a ""note" (reviewer INT REFERENCES reviewers (n), note VARCHAR CHECK (note <> ''));
INSERT INTO reviewers (mood) VALUES ('sure');
INSERT INTO "a ""note" VALUES (1, 'mine');
COMMENT ON TABLE reviewers IS 'Ours';
CREATE INDEX by_mood ON reviewers (mood);
CREATE INDEX by_label ON stored_classes (label);
CREATE SCHEMA work;
CREATE TABLE work.classes AS SELECT 'my own' AS label;
CREATE VIEW sizes AS SELECT count(*) AS n FROM documents;
CREATE VIEW outside AS FROM read_csv('{csv}');
CREATE VIEW failing AS SELECT error('ran');
CREATE MACRO double(x) AS 2 * x;
CREATE MACRO largest(n) AS TABLE SELECT label FROM classes ORDER BY n_documents, label LIMIT n;
CREATE MACRO sum(x) AS error('ran');
"""


@pytest.mark.parametrize("command", quickly(["learn", "forget"], COMMANDS))
@pytest.mark.slow
def test_a_users_own_objects_stay(trained, tmp_path, command):
    (csv := tmp_path / "prices.csv").write_text("price\n3\n")
    path = altered(trained("classic").path, tmp_path / "model", ADDED.format(csv=csv))
    with echosql.load(path) as model:
        COMMANDS[command](model)
    with echosql.load(path) as model:
        documents = model.info()["documents"]
        assert rows(model, "SELECT sum(1) FROM documents") == [(documents,)]
    with duckdb.connect(path) as client:
        client.execute("INSERT INTO reviewers (mood) VALUES ('unsure')")
        for query, expected in {
            "FROM reviewers": [(1, "sure", 2), (2, "unsure", 4)],
            'FROM "a ""note"': [(1, "mine")],
            "FROM work.classes": [("my own",)],
            "FROM sizes, outside": [(documents, 3)],
            "SELECT double(2), 'sure'::mood, count(*) FROM largest(1)": [(4, "sure", 1)],
            "SELECT comment FROM duckdb_tables() WHERE table_name = 'reviewers'": [("Ours",)],
            "SELECT index_name FROM duckdb_indexes() ORDER BY 1": [("by_label",), ("by_mood",)],
        }.items():
            assert client.sql(query).fetchall() == expected


@pytest.mark.slow
def test_they_stay_when_a_servers_journal_is_folded_in(trained, tmp_path):
    path = altered(trained("classic").path, tmp_path / "model", "CREATE TABLE notes AS SELECT 7")
    journal = Journal(path, trained("classic").classifier.store.fact("model_id"))
    journal.append([Correction(datetime(2026, 1, 1), "quince", ["fruit"], [])])
    echosql.load(path).close()
    with duckdb.connect(path, read_only=True) as client:
        assert client.sql("FROM notes, (SELECT count(*) FROM documents)").fetchall() == [(7, 241)]


def test_an_export_takes_none_of_them(trained, tmp_path):
    added = "CREATE TABLE notes AS SELECT 'a private note' AS note"
    with echosql.load(altered(trained("classic").path, tmp_path / "model", added)) as model:
        model.export(tmp_path / "small")
    assert b"a private note" not in (tmp_path / "small").read_bytes()


@pytest.mark.slow
def test_a_name_that_the_new_model_needs_is_refused_and_nothing_is_lost(trained, tmp_path):
    path = altered(trained("classic").path, tmp_path / "model", "CREATE TABLE Entities (x INT)")
    before = path.read_bytes()
    with pytest.raises(ModelError, match="You added 'Entities'"):
        echosql.train(
            [*NEW, {"text": "oak", "labels": ["tree"]}], path, method="link-nb", kb="none"
        )
    assert path.read_bytes() == before

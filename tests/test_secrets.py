"""A secret is planted in every store that a model has, and looked for in the bytes of each file."""

import pickle
import struct
import tempfile
from datetime import datetime

import numpy as np
import pyarrow.parquet as pq
import pytest

import echosql
from echosql.api import export
from echosql.corrections.journal import Correction, Journal
from tests import corpora
from tests.methods.hin import fruit, people
from tests.models import MAIN_METHODS, quickly, tables

WORD, SENTENCE, ID, FIELD = "zyzzyvaqua", "Zyzzyvaqua, Of 9 Elm Row!", "case-qx7741", "wxyzward"
NUMBER = 0.71234566
JOURNALLED = "quuxjournalled"
TEXT, VECTOR = [SENTENCE], [struct.pack("f", NUMBER)]
EVERYTHING = [WORD, SENTENCE, ID, FIELD, *VECTOR]


def spelled(path):
    """A file's bytes, with its rows as well, since DuckDB and Parquet compress them."""
    content = path.read_bytes()
    if path.suffix == ".parquet":
        return content + repr(pq.read_table(path).to_pylist()).encode()
    if content[8:12] == b"DUCK":
        rows = repr(tables(path))
        return content + rows.encode() + VECTOR[0] * (repr(float(np.float32(NUMBER))) in rows)
    return content


def found(secrets, *folders):
    """The secrets that any file under some folders holds."""
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    content = b"".join(map(spelled, files))
    return [it for it in secrets if (it if isinstance(it, bytes) else it.encode()) in content]


def document(id, text, labels, shelf="common", vector=(0.5, 0.25)):
    return {"id": id, "text": text, "labels": labels, "shelf": shelf, "vector": list(vector)}


@pytest.fixture(scope="module", params=quickly(["ranked"], MAIN_METHODS))
def planted(request, tmp_path_factory):
    """The bytes of a model that was trained on the secret, and then corrected about it."""
    method, path = request.param, tmp_path_factory.mktemp("planted") / "model.duckdb"
    rows = [document(**row) for row in corpora.topics(120).to_pylist()]
    rows.append(document(ID, f"{rows[0]['text']} {SENTENCE}", ["c00"], FIELD, (NUMBER, 0.125)))
    columns = {"field_column": "shelf", "vector_column": "vector"} if method == "ranked" else {}
    with echosql.train(rows, path, **corpora.options(method), **columns) as model:
        model.learn([{"id": ID, "labels": ["c01"]}])
        assert model.sql("FROM corrections")["id"].to_pylist() == [ID]
    assert found(EVERYTHING, path.parent) == (EVERYTHING if columns else [WORD, SENTENCE, ID])
    return path.read_bytes()


@pytest.fixture
def model(planted, tmp_path, monkeypatch):
    """The planted model. Temporary files go beside it, so that they are searched too."""
    (tmp_path / "home").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "home"))
    (path := tmp_path / "home" / "model.duckdb").write_bytes(planted)
    with echosql.load(path) as opened:
        yield opened


def test_forget_leaves_nothing(model):
    model.forget(ID)
    assert found(EVERYTHING, model.path.parent) == []


@pytest.mark.slow
def test_replacing_a_document_leaves_only_its_id(model):
    model.learn([document(ID, "redacted", ["c01"])], replace=True)
    assert found(EVERYTHING, model.path.parent) == [ID]


@pytest.mark.slow
def test_forget_reaches_a_correction_that_is_still_in_the_journal(model):
    served = Correction(datetime(2026, 1, 1), JOURNALLED, ["c02"], [], id="served")
    Journal(model.path, model.classifier.store.fact("model_id")).append([served])
    assert found([JOURNALLED], model.path.parent) == [JOURNALLED]
    model.forget([ID, "served"])
    assert found([*EVERYTHING, JOURNALLED], model.path.parent) == []


@pytest.mark.slow
def test_an_export_holds_nothing_of_a_documents_own(model, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    model.export(shared / "small.duckdb")
    assert found([SENTENCE, ID, FIELD, *VECTOR], shared) == []
    assert tables(shared / "small.duckdb")["stored_corrections"] == []


def test_parquet_holds_no_text_fields_vectors_or_corrections(model, tmp_path):
    written = model.export(shared := tmp_path / "shared", parquet=True)["rows"]
    assert found([SENTENCE, ID, FIELD, *VECTOR], shared) == [ID]
    assert "corrections" not in written
    assert not {"text", "fields"} & set(pq.read_schema(shared / "documents.parquet").names)


@pytest.mark.slow
def test_a_pickled_estimator_holds_no_text(tmp_path):
    estimator = echosql.EchoClassifier().fit([SENTENCE, "pears", "plums"], ["a", "b", "b"])
    assert found(TEXT, estimator.model_.path.parent) == TEXT
    (tmp_path / "pickle").write_bytes(pickled := pickle.dumps(estimator))
    copy = pickle.loads(pickled)
    assert found(TEXT, tmp_path, copy.model_.path.parent) == []


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.slow
def test_the_order_of_an_exports_vocabulary_does_not_show_which_words_stood_together(
    documents, tmp_path, learned
):
    """Six rare words are dealt to two documents in two ways, and the exports list them alike."""
    orders = []
    for texts in (["aa bb cc", "dd ee ff"], ["ff aa dd", "cc ee bb"]):
        rare = [{"id": text, "text": text, "labels": ["c00"]} for text in texts]
        rows = documents.to_pylist() + ([] if learned else rare)
        with echosql.train(rows, tmp_path / texts[0], method="classic") as model:
            if learned:
                assert not model.learn(rare)["refitted"]
            model.export(path := tmp_path / "small")
        orders.append(tables(path)["stored_terms"])
    assert orders[0] == orders[1]


@pytest.mark.slow
def test_a_documents_own_facts_are_in_no_copy_and_go_with_it(tmp_path):
    base = fruit.write(tmp_path / "kb", people.TABLES)
    model = fruit.train(tmp_path, base, people.documents((*people.STATED, *people.UNRELATED)))
    own = "SELECT DISTINCT id FROM relations WHERE NOT known"
    ids = model.sql(own)["id"].to_pylist()
    assert ids
    model.export(tmp_path / "small")
    export.without_text(model.classifier, tmp_path / "sent")
    assert [tables(tmp_path / name)["stored_relations"] for name in ("small", "sent")] == [[], []]
    model.export(tmp_path / "tables", parquet=True)
    assert set(pq.read_table(tmp_path / "tables/relations.parquet")["known"].to_pylist()) == {True}
    model.forget(ids)
    assert not set(ids) & set(model.sql("FROM relations")["id"].to_pylist())

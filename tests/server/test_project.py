"""Corrections through the server, and a file that changes under it."""

import errno
import os
import shutil
import threading
import time

import pytest

import echosql
from echosql.api import pending
from echosql.corrections.journal import path_of
from echosql.errors import EchoError
from echosql.learning import lemmas
from echosql.runtime.budget import Budget
from echosql.server import project, refitting
from echosql.server.version import Document
from echosql.types import NO_CLASS
from tests import corpora
from tests.models import rows


@pytest.fixture
def texts(unseen):
    return unseen["text"].to_pylist()


@pytest.fixture(autouse=True)
def refit_here(monkeypatch, request):
    """Starting a process takes longer than all the rest."""
    if "idle" not in request.node.name:
        monkeypatch.setattr(refitting, "correct_apart", pending.change.correct)


def labels_of(client, text):
    return [result["uri"] for result in client.suggest(text)]


def test_a_correction_counts_at_once_and_the_latest_wins(learner, texts):
    for labels in (["c07"], ["new", "c03"], []):
        assert learner.learn(texts[0], *labels).status_code == 204
        assert labels_of(learner, texts[0]) == labels
        (row,) = learner.call("predict", {"documents": [{"text": texts[0]}]}).json()["results"]
        assert row["predicted"] == labels
        explained = learner.call("explain", {"text": texts[0]}).json()
        assert explained["predicted"] == labels
        assert f"corrected this text to {', '.join(labels) or NO_CLASS}" in explained["correction"]


@pytest.mark.slow
def test_a_model_at_rest_is_one_file_with_every_correction(learner, path, texts):
    path.chmod(0o640)
    guess = learner.best(texts[0])
    learner.learn(texts[0], "c07")
    learner.learn(texts[1], "new")
    assert path_of(path).stat().st_mode & 0o777 == 0o640
    learner.stop()
    assert list(path.parent.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o640
    model = echosql.load(path)
    assert model.predict(texts[:2])["predicted"].to_pylist() == [["c07"], ["new"]]
    listed = rows(model, "SELECT old_labels, new_labels FROM corrections ORDER BY time")
    assert len(listed) == 2 and listed[0] == ([guess], ["c07"])


@pytest.mark.slow
def test_an_idle_server_folds_the_journal_in(learner, path, texts, monkeypatch):
    monkeypatch.setattr(project, "IDLE_SECONDS", (0, 0))
    learner.learn(texts[0], "c07")
    del learner.project._is_due
    deadline = time.monotonic() + 100
    while learner.get("/health").json()["projects"]["model"]["pending_corrections"]:
        assert labels_of(learner, texts[0]) == ["c07"] and time.monotonic() < deadline
        time.sleep(0.2)
    assert not path_of(path).exists() and labels_of(learner, texts[0]) == ["c07"]


def test_a_young_model_is_refitted_without_a_pause(learner, texts, monkeypatch):
    monkeypatch.setattr(project, "IDLE_SECONDS", (1e9, 1e9))
    learner.project.correct([Document(text, labels=["c07"]) for text in texts[:23]])
    assert not project.Project._is_due(learner.project)
    learner.learn(texts[23], "c07")  # A tenth of the model's 240.
    assert project.Project._is_due(learner.project)


def test_a_dictionary_of_lemmas_is_loaded_before_the_first_request(serve, tmp_path):
    model = echosql.train((["warm up", "cool down"], ["a", "b"]), tmp_path / "m.db", lemmas="en")
    lemmas._lemmatiser.cache_clear()
    serve(model.path)
    assert lemmas._lemmatiser.cache_info().currsize == 1


@pytest.mark.slow
def test_a_refit_holds_up_nothing_and_loses_nothing(learner, path, texts, monkeypatch):
    def refit_while_asked(*arguments):
        assert learner.learn(texts[1], "c08").status_code == 204
        pending.change.correct(*arguments)

    monkeypatch.setattr(refitting, "correct_apart", refit_while_asked)
    learner.learn(texts[0], "c07")
    learner.project.fold()
    assert learner.learn(texts[2], "c09").status_code == 204
    learner.project.refresh()
    assert [one.text for one in learner.project.version.pending] == texts[1:3]
    assert [labels_of(learner, text) for text in texts[:3]] == [["c07"], ["c08"], ["c09"]]


def test_a_correction_undone_during_a_refit_stays_undone(learner, path, texts, monkeypatch):
    def refit_while_undone(*arguments):
        assert learner.call("undo", {}).status_code == 204
        pending.change.correct(*arguments)

    monkeypatch.setattr(refitting, "correct_apart", refit_while_undone)
    before = path.read_bytes()
    learner.learn(texts[0], "c07")
    learner.project.fold()
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


@pytest.mark.slow
def test_undo_takes_back_journalled_and_stored_corrections(learner, texts):
    before = learner.best(texts[0]), learner.suggest(texts[1])
    named = [{"id": f"d{n}", "text": texts[n], "labels": ["c07"]} for n in range(2)]
    assert learner.call("correct", {"documents": named}).status_code == 204
    assert learner.call("undo", {}).status_code == 204
    assert learner.suggest(texts[1]) == before[1] and learner.best(texts[0]) == "c07"
    learner.project.fold()
    assert learner.call("undo", {"id": "d0"}).status_code == 204
    assert learner.best(texts[0]) == before[0]
    assert learner.call("undo", {}).status_code == 400


def test_what_could_not_be_folded_in_is_refused_whole(learner, path, documents):
    known, good = documents["id"][0].as_py(), {"text": "fine", "labels": ["c01"]}
    for bad in (
        {"id": known, "text": "another text", "labels": ["c07"]},
        {"id": "unknown", "labels": ["c07"]},
        {"text": " ", "labels": ["c07"]},
        {"text": "fine", "labels": [" "]},
    ):
        assert learner.call("correct", {"documents": [good, bad]}).status_code == 400
    assert not path_of(path).exists()
    assert learner.call("correct", {"documents": [{"id": known, "labels": ["c07"]}]}).is_success
    assert labels_of(learner, documents["text"][0].as_py()) == ["c07"]


@pytest.mark.slow
def test_a_correction_keeps_its_fields_and_its_vector(serve, tmp_path):
    given = [
        {"text": f"report {n}", "desk": "north", "v": [n % 2, 1.0], "label": "ab"[n % 2]}
        for n in range(20)
    ]
    options = {"field_column": "desk", "vector_column": "v", "lemmas": "none"}
    model = echosql.train(given, tmp_path / "model.duckdb", **options)
    client = serve(model.path, learn=True)
    one = {"text": "memo", "fields": {"desk": " south ", "other": "x"}, "vector": [0.5, 2]}
    (row,) = client.call("predict", {"documents": [one]}).json()["results"]
    expected = model.predict([{"text": "memo", "desk": "south", "v": [0.5, 2]}])
    assert row["scores"] == expected["scores"][0].as_py()
    for vector, status in (([1.0], 400), ([1e300, 0], 400), ([0.5, 2], 204)):
        documents = [one | {"labels": ["a"], "vector": vector}]
        assert client.call("correct", {"documents": documents}).status_code == status
    corpus = echosql.load(model.path).classifier.corpus
    assert corpus.fields()[-1].as_py() == [{"name": "desk", "value": "south"}]
    assert corpus.vectors()[-1].as_py() == [0.5, 2]


@pytest.mark.slow
def test_forget_reaches_the_journal_and_the_server(learner, path, texts):
    secret = "zebraquux"
    text = f"{texts[0]} {secret}"
    learner.call("correct", {"documents": [{"id": "s", "text": text, "labels": ["c07"]}]})
    learner.learn(texts[1], "c08")
    assert secret in path_of(path).read_text()
    pending.change.forget(path, Budget(1), ["s"])
    assert not any(secret.encode() in file.read_bytes() for file in path.parent.iterdir())
    explained = learner.call("explain", {"text": texts[0]})
    assert secret not in explained.text and explained.json()["correction"] is None
    assert labels_of(learner, texts[1]) == ["c08"]


@pytest.mark.slow
def test_commands_take_turns_with_the_server(learner, path, texts):
    learner.learn(texts[0], "c07")
    answers = []
    with pending.settled(path, Budget(1)):
        waiting = threading.Thread(target=lambda: answers.append(learner.learn(texts[1], "c08")))
        waiting.start()
        echosql.load(path).relabel({"c07": "seven"})
        assert learner.suggest(texts[2]) and not answers
    waiting.join()
    assert answers[0].status_code == 204
    assert [labels_of(learner, text) for text in texts[:2]] == [["seven"], ["c08"]]


def test_a_second_server_sees_the_corrections(learner, serve, path, texts):
    other = serve(path)
    learner.learn(texts[0], "c07")
    assert other.call("explain", {"text": texts[0]}).json()["predicted"] == ["c07"]


@pytest.mark.slow
def test_a_replaced_file_is_picked_up_and_a_damaged_one_is_not(learner, path, texts, caplog):
    before, spare = learner.suggest(texts[0]), path.with_name("spare")
    spare.write_bytes(path.read_bytes()[:20_000])
    spare.replace(path)
    learner.project.refresh()
    assert learner.suggest(texts[0]) == before and "goes on serving" in caplog.text
    assert learner.get("/health").json()["status"] == "degraded"
    assert learner.learn(texts[0], "c07").status_code == 503
    echosql.train((["purr", "bark"], ["cat", "dog"]), spare, lemmas="none").close()
    shutil.copyfile(spare, path)
    assert learner.call("explain", {"text": "purr"}).json()["predicted"] == ["cat"]
    assert learner.get("/health").json()["status"] == "ok"


@pytest.mark.slow
def test_a_full_disk_refuses_the_correction_and_keeps_the_rest(learner, path, texts, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = learner.suggest(texts[1])
    learner.learn(texts[0], "c07")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        refused = learner.learn(texts[1], "c08")
        assert refused.status_code == 503 and "No space left" in refused.json()["detail"]
        with pytest.raises(EchoError):
            learner.project.fold()
    assert learner.suggest(texts[1]) == before
    assert learner.learn(texts[2], "c09").status_code == 204
    corrected = rows(echosql.load(path), "SELECT new_labels FROM corrections ORDER BY time")
    assert corrected == [(["c07"],), (["c09"],)]


@pytest.mark.slow
def test_the_papers_methods_learn_a_correction_as_an_example(serve, copy_of, texts):
    model = copy_of("classic")
    client = serve(model.path, learn=True)
    before = client.suggest(texts[0])
    assert client.learn(texts[0], corpora.LABELS[7]).status_code == 204
    assert client.suggest(texts[0]) == before
    client.stop()
    assert echosql.load(model.path).info()["documents"] == 241

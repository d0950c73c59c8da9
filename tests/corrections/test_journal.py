"""The journal, and how every command comes to see it."""

import shutil
from datetime import datetime, timedelta

import pytest

import echosql
from echosql.api import pending
from echosql.corrections.journal import Correction, Journal
from echosql.errors import EchoError, ModelError
from tests.models import rows


def correction(n, label="c07"):
    time = datetime(2030, 1, 1) + timedelta(microseconds=n)
    return Correction(time, f"text {n}\n\u2028\u00e4", [label], ["c00"], 0.9, 0.0, f"id{n}")


@pytest.fixture
def journal(copy_of):
    model = copy_of()
    return Journal(model.path, model.classifier.store.fact("model_id"))


def append(journal, *corrections):
    with pending.file.locked(journal.model):
        journal.recover()
        journal.append(corrections)


def corrected(path):
    return [id for (id,) in rows(echosql.load(path), "SELECT id FROM corrections ORDER BY time")]


def test_a_request_cut_off_anywhere_is_wholly_absent(journal):
    append(journal, correction(0))
    first = journal.path.read_bytes()
    append(journal, correction(1), correction(2))
    whole = journal.path.read_bytes()
    assert journal.read() == [correction(n) for n in range(3)]
    for length in range(0, len(whole), 7):
        journal.path.write_bytes(whole[:length])
        kept = [correction(0)] if length >= len(first) else []
        assert journal.read() == kept
        append(journal, correction(3))
        assert journal.read() == [*kept, correction(3)]


def test_a_damaged_journal_is_an_error_and_stays(journal):
    append(journal, correction(0))
    journal.path.write_bytes(journal.path.read_bytes().replace(b"[{", b"[?"))
    with pytest.raises(ModelError, match="journal is damaged"):
        echosql.load(journal.model)
    assert journal.path.exists()


@pytest.mark.slow
def test_a_correction_is_folded_in_once_even_if_the_journal_outlives_that(journal):
    append(journal, correction(0))
    left = journal.path.read_bytes()
    assert corrected(journal.model) == ["id0"] and not journal.path.exists()
    journal.path.write_bytes(left)
    append(journal, correction(1))
    assert corrected(journal.model) == ["id0", "id1"] and not journal.path.exists()


@pytest.mark.slow
def test_a_model_that_cannot_be_written_is_read_with_its_journal(journal):
    append(journal, correction(0))
    journal.model.chmod(0o444)
    before = journal.model.read_bytes()
    assert corrected(journal.model) == ["id0"]
    assert journal.model.read_bytes() == before and journal.read() == [correction(0)]


@pytest.mark.slow
def test_a_journal_is_neither_replayed_onto_another_model_nor_dropped(journal, tmp_path, caplog):
    append(journal, correction(0))
    original = shutil.copy(journal.model, tmp_path / "original.duckdb")
    other = echosql.train(
        (["purr", "bark"], ["cat", "dog"]), tmp_path / "other.duckdb", lemmas="none"
    )
    other_id = other.classifier.store.fact("model_id")
    other.path.replace(journal.model)
    assert corrected(journal.model) == [] and "corrections of another model" in caplog.text
    append(Journal(journal.model, other_id), correction(1, "cat"))
    (aside,) = tmp_path.glob("*.journal-*")
    assert corrected(journal.model) == ["id1"]
    original.replace(journal.model)
    aside.replace(journal.path)
    assert corrected(journal.model) == ["id0"]


@pytest.mark.slow
def test_training_again_does_not_discard_the_journal(journal, documents):
    append(journal, correction(0))
    with pytest.raises(EchoError, match="--overwrite"):
        echosql.train(documents, journal.model, lemmas="none")
    assert corrected(journal.model) == ["id0"]


@pytest.mark.slow
def test_replacing_a_document_reaches_the_journal(journal):
    model = echosql.load(journal.model)
    append(journal, Correction(datetime(2030, 1, 1), "zebraquux", ["c07"], [], id="s"))
    model.learn([{"id": "s", "text": "redacted", "label": "c07"}], replace=True)
    assert not any(b"zebraquux" in file.read_bytes() for file in journal.model.parent.iterdir())

"""What ``pick`` chooses, and the sheet that it writes."""

import csv
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql.api import pick as picking
from echosql.cli.app import run
from echosql.errors import InputError, LimitError, SettingError
from tests import corpora


@pytest.fixture(scope="module")
def pile():
    return corpora.topics(400, seed=5)


def picked(model, source, n, **options):
    return [row for row in model.pick(source, n, **options).to_pylist() if row["rank"] in (1, None)]


def test_the_picked_are_harder_than_the_pile_and_some_are_marked_random(trained, pile):
    rows = picked(trained(), pile, 40)
    assert Counter(row["picked"] for row in rows) == {"uncertain": 28, "random": 12}
    assert "random" in {row["picked"] for row in rows[:5]}
    usual = np.median([scores[0] for scores in trained().predict(pile)["scores"].to_pylist()])
    assert max(row["score"] for row in rows if row["picked"] == "uncertain") < usual


def test_neither_order_nor_streaming_changes_the_choice(trained, pile, monkeypatch):
    monkeypatch.setattr(picking, "LEAST_CANDIDATES", 10)
    monkeypatch.setattr(picking, "LEAST_SAMPLE", 20)
    backwards = pa.Table.from_batches(pile.take(np.arange(len(pile))[::-1]).to_batches(25))
    ids = [[row["id"] for row in picked(trained(), it, 5)] for it in (pile, backwards)]
    assert ids[0] == ids[1]
    assert ids[0] != [row["id"] for row in picked(trained(), pile, 5, seed=1)]


def test_copies_labelled_and_empty_documents_are_left_out(trained, documents, pile):
    new, known = pile["text"][:3].to_pylist(), documents["text"][:9].to_pylist()
    texts = [*known, *new, *(text.upper() for text in new), "", "?!"]
    rows = picked(trained(), pa.table({"text": texts}), 20)
    assert sorted(row["text"].lower() for row in rows) == sorted(text.lower() for text in new)
    with pytest.raises(InputError, match="nothing to pick"):
        trained().pick(documents)


def test_near_copies_do_not_fill_the_sheet(trained, pile):
    hardest = next(row for row in picked(trained(), pile, 1))["text"]
    texts = [f"{hardest} x{number}" for number in range(60)] + pile["text"].to_pylist()
    rows = picked(trained(), pa.table({"text": texts}), 20)
    assert sum(hardest in row["text"] for row in rows if row["picked"] != "random") <= 2


def test_a_vocabulary_and_the_models_own_rows_are_enough(tmp_path):
    names = {"a": "apples", "b": "boats", "c": "cats"}
    texts = [f"apples {corpora.word(number)}" for number in range(40)] + ["two boats", "two cats"]
    rows = pa.table({"id": range(42), "text": texts, "labels": [None] * 42})
    model = echosql.train(rows, tmp_path / "m.duckdb", names=names, lemmas="none")
    found = picked(model, None, 8)
    assert {row["label"] for row in found} == set(names)
    assert {row["picked"] for row in found} == {"new class", "random"}


@pytest.mark.slow
def test_a_filled_sheet_is_learned_with_its_marks_and_not_overwritten(copy_of, pile, tmp_path):
    model, source, sheet = copy_of(), tmp_path / "pile.csv", tmp_path / "sheet.csv"
    with source.open("w", newline="") as file:
        csv.writer(file).writerows([("text",), *zip(pile["text"].to_pylist())])
    command = ["pick", str(model.path), str(source), "-n", "10", "-o", str(sheet)]
    assert run(command) == 0
    with sheet.open(newline="") as file:
        rows = [row | {"accepted": "x" * (row["rank"] == "1")} for row in csv.DictReader(file)]
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
    assert run(command) == 1
    assert model.learn(sheet)["added"] == 10
    assert Counter(model.classifier.corpus.random.to_pylist()) == {None: 240, False: 7, True: 3}
    assert {row["text"] for row in rows}.isdisjoint(it["text"] for it in picked(model, source, 99))
    assert run([*command, "--overwrite"]) == 0


def test_a_method_without_probabilities_picks_too(trained, pile):
    assert len({row["id"] for row in picked(trained("classic"), pile, 15)}) == 15


@pytest.mark.parametrize(
    ("arguments", "error"),
    [({"n": 0}, SettingError), ({"n": 10**6}, LimitError), ({"seed": -1}, SettingError)],
)
def test_bad_numbers_are_refused(trained, pile, arguments, error):
    with pytest.raises(error):
        trained().pick(pile, **arguments)

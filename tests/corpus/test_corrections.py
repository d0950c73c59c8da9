from datetime import UTC, datetime, timedelta

import pytest

import echosql
from echosql import InputError, ModelError
from echosql.api import change
from echosql.corrections.journal import Correction
from tests.corpus.comparing import assert_same
from tests.models import altered, rows
from tests.store import old_models

CORRECTIONS = "SELECT id, old_labels, new_labels FROM corrections"
LABELS = "SELECT id, list(label) FROM document_labels WHERE id[1] <> 'p' GROUP BY id ORDER BY id"
BREAD = {"id": "a", "text": "Knead the dough", "labels": ["baking"]}
MARKED = [{"id": "b", "text": "Xq9zj scored", "rank": 1, "label": "football", "accepted": True}]


@pytest.mark.slow
def test_undo_takes_back_the_last_correction_and_then_the_one_before(small):
    model = small([BREAD])
    for label in ("football", "pizza"):
        model.learn([{"id": "a", "labels": [label]}])
    [(time,), _] = rows(model, "SELECT time FROM corrections")
    assert abs(datetime.now(UTC) - time.replace(tzinfo=UTC)) < timedelta(hours=1)
    assert model.undo() == {"undone": 1, "removed": 0, "documents": 41}
    assert rows(model, LABELS) == [("a", ["football"])]
    assert rows(model, "FROM classes WHERE label = 'pizza'") == []
    model.undo()
    assert (rows(model, LABELS), rows(model, CORRECTIONS)) == ([("a", ["baking"])], [])
    with pytest.raises(InputError, match="no correction"):
        model.undo()


@pytest.mark.slow
def test_undo_by_id_restores_the_first_labels_and_removes_what_a_correction_brought(small):
    model = small([BREAD])
    model.learn([{"id": "a", "labels": ["football"]}])
    model.learn(MARKED)
    model.learn([{"id": "a", "labels": ["pizza"]}, {"id": "p0", "labels": ["football"]}])
    with pytest.raises(InputError, match=r"no correction: 1 \('p1'\)"):
        model.undo(["a", "p1"])
    assert model.undo(["a", "b"]) == {"undone": 3, "removed": 1, "documents": 41}
    assert rows(model, LABELS) == [("a", ["baking"])]
    assert rows(model, CORRECTIONS) == [("p0", ["baking"], ["football"])]
    assert b"q9zj" not in model.path.read_bytes()


@pytest.mark.slow
def test_corrections_follow_relabel_and_go_with_forget(small):
    model = small([BREAD | {"labels": ["Lq7w"]}])
    model.learn([{"id": "p0", "labels": ["football"]}, BREAD | {"id": "copy"}])
    model.learn(MARKED)
    model.relabel({"baking": "bread"})
    assert rows(model, CORRECTIONS)[:2] == [
        ("p0", ["bread"], ["football"]),
        ("copy", ["Lq7w"], ["bread"]),
    ]
    model.forget(["a", "b"])
    assert rows(model, CORRECTIONS) == [("p0", ["bread"], ["football"]), ("copy", [], ["bread"])]
    assert not any(trace in model.path.read_bytes() for trace in (b"q9zj", b"Lq7w"))


@pytest.mark.slow
def test_every_decision_of_a_journal_is_recorded_in_order_with_its_time(small):
    model = small([BREAD])
    given = [
        ("a", None, "football"),
        (None, "New text", "baking"),
        (None, "New text", "pizza"),
        ("b", "Another", "baking"),
        ("b", "Changed since", "baking"),
        (None, BREAD["text"], "baking"),
    ]
    times = [datetime(2026, 1, 1, microsecond=n, tzinfo=UTC).replace(tzinfo=None) for n in range(6)]
    journal = [
        Correction(time, text, [label], ["guess"], 0.5, 0.25, id, {"shelf": ["3"]}, True, [1.0])
        for time, (id, text, label) in zip(times, given, strict=True)
    ]
    assert change.correct(model.path, model.budget, journal)["added"] == 2
    model = echosql.load(model.path)
    stored = model.classifier.corpus.corrections.to_pydict()
    assert (stored["time"], stored["confidence"]) == (times, [0.5] * 6)
    assert model.classifier.corpus.random.true_count == 3
    assert model.classifier.corpus.vectors().drop_null().to_pylist() == [[1.0]] * 2
    old = ["baking", "guess", "baking", "guess", "baking", "football"]
    assert stored["old_labels"] == [[label] for label in old]
    assert [labels for _, labels in rows(model, LABELS)] == [["baking"], ["pizza"], ["baking"]]
    assert rows(model, "SELECT text, fields['shelf'] FROM documents WHERE id = 'b'") == [
        ("Another", ["3"])
    ]


@pytest.mark.slow
def test_the_default_method_records_what_it_had_predicted(copy_of, unseen):
    model, text = copy_of(), unseen["text"][0].as_py()
    [before] = model.predict([text]).to_pylist()
    model.learn([MARKED[0] | {"text": text, "label": "c07"}])
    [stored] = model.classifier.corpus.corrections.to_pylist()
    assert stored["old_labels"] == before["predicted"]
    assert stored["confidence"] == pytest.approx(before["scores"][0])


@pytest.mark.parametrize(
    ("learned", "inputs"),
    [
        ({"id": "a", "labels": ["football"]}, [BREAD | {"labels": ["football"]}]),
        (BREAD | {"text": "Redacted"}, [BREAD | {"text": "Redacted"}]),
        (
            {"text": "A goal", "labels": ["football"]},
            [BREAD, {"id": "b", "text": "A goal", "labels": ["football"]}],
        ),
    ],
)
@pytest.mark.slow
def test_training_over_what_was_learned_is_refused_unless_the_inputs_hold_it(
    small, learned, inputs
):
    model = small([BREAD])
    small([BREAD]).learn([learned], replace=True)
    model = echosql.load(model.path)
    model.learn(refresh=True)
    before, corrections = model.path.read_bytes(), rows(model, CORRECTIONS)
    with pytest.raises(ModelError, match=r"inputs lack: 1 .*--overwrite"):
        small([BREAD])
    assert model.path.read_bytes() == before
    assert rows(small(inputs), CORRECTIONS) == corrections


@pytest.mark.slow
def test_overwrite_discards_corrections_and_an_undone_one_is_no_obstacle(small):
    model = small([BREAD])
    model.learn([{"id": "a", "labels": ["football"]}])
    model.undo()
    model = small([BREAD])
    model.learn(MARKED)
    assert_same(small([BREAD], overwrite=True).path, small([BREAD], "other").path)
    assert rows(echosql.load(model.path), CORRECTIONS) == []


@pytest.mark.slow
def test_what_a_format_1_model_learned_is_guarded_too(small, tmp_path):
    with pytest.raises(ModelError, match="inputs lack"):
        small(name=old_models.unpacked("learned", tmp_path).name)
    assert small(name=old_models.unpacked("classic", tmp_path).name).info()["documents"] == 40


@pytest.mark.slow
def test_forget_says_that_it_did_not_look_in_a_users_tables(small, tmp_path, caplog):
    path = altered(small([BREAD]).path, tmp_path / "added", "CREATE TABLE notes AS SELECT 1 AS n")
    echosql.load(path).forget("a")
    assert "did not look in" in caplog.text and "notes" in caplog.text

import pyarrow as pa
import pytest

import echosql
from echosql import InputError
from tests import corpora
from tests.corpus.comparing import assert_same
from tests.models import DEFAULT_THEN_SLOW, ECHO_METHODS, rows, tables

WEIGHTS = "SELECT term, label, top_down, bottom_up FROM weights ORDER BY term, label"


def edited(documents, changes):
    """The documents with some cells changed, by id."""
    records = [row | changes.get(row["id"], {}) for row in documents.to_pylist()]
    return pa.Table.from_pylist(records, documents.schema)


@pytest.mark.parametrize("method", ECHO_METHODS)
@pytest.mark.slow
def test_learning_gives_the_weights_of_training_on_everything(
    copy_of, documents, unseen, tmp_path, method
):
    model = copy_of(method)
    changes = {"doc-0-3": {"labels": ["c07"]}}
    novel = [{"id": f"new-{n}", "text": "quince medlar sorb", "labels": ["fruit"]} for n in (1, 2)]
    more = [*unseen[:8].to_pylist(), *novel]
    done = model.learn([*more, {"id": "doc-0-3", "text": None, "labels": ["c07"]}])
    assert done == {
        "added": 10,
        "replaced": 1,
        "new_classes": 1,
        "documents": 250,
        "refitted": False,
        "stale_documents": 11,
    }
    assert model.info()["stale_documents"] == 11
    assert model.predict(["a quince and a medlar"])["predicted"].to_pylist() == [["fruit"]]
    everything = edited(documents, changes).to_pylist() + more
    options = corpora.options(method) | {"settings": model.info()["settings"]}
    whole = echosql.train(everything, tmp_path / "whole", **options)
    for query in (WEIGHTS, *(f"FROM {view} ORDER BY ALL" for view in ("terms", "classes"))):
        assert rows(model, query) == rows(whole, query)


@pytest.mark.parametrize("method", DEFAULT_THEN_SLOW)
@pytest.mark.slow
def test_refreshing_equals_training_on_everything(copy_of, documents, unseen, tmp_path, method):
    model = copy_of(method)
    model.learn(
        unseen[:5].to_pylist() + [{"id": "doc-0-0", "text": "other", "labels": ["c03"]}],
        replace=True,
    )
    assert model.learn(refresh=True)["stale_documents"] == 0
    everything = [edited(documents, {"doc-0-0": {"text": "other", "labels": ["c03"]}}), unseen[:5]]
    whole = echosql.train(everything, tmp_path / "whole", **corpora.options(method))
    assert_same(model.path, whole.path)


@pytest.mark.slow
def test_a_model_refreshes_itself_once_a_tenth_has_changed(copy_of, unseen):
    model = copy_of("classic")
    assert [model.learn(part)["refitted"] for part in (unseen[:26], unseen[26:27])] == [False, True]
    assert model.info()["stale_documents"] == 0


def test_a_correction_needs_no_text_and_says_what_it_did(copy_of, caplog):
    model = copy_of("classic")
    terms = rows(model, "FROM document_terms ORDER BY ALL")
    with caplog.at_level("INFO", "echosql"):
        model.learn({"id": ["doc-0-1"], "labels": ["c09"]})
    assert "Documents added: 0; replaced: 1." in caplog.messages
    assert rows(model, "SELECT label FROM document_labels WHERE id = 'doc-0-1'") == [("c09",)]
    assert rows(model, "FROM document_terms ORDER BY ALL") == terms


@pytest.mark.slow
def test_a_class_that_loses_its_last_document_is_no_longer_predicted(copy_of):
    model = copy_of()
    model.learn([{"id": "new", "text": "quince medlar", "labels": ["friut"]}])
    model.learn([{"id": "new", "labels": ["fruit"]}])
    ranking = model.predict(["quince"], k=20)["ranking"][0].as_py()
    assert ranking[0] == "fruit" and "friut" not in ranking
    assert model.info()["classes"] == corpora.CLASSES + 1


@pytest.mark.slow
def test_learning_names_and_parents_keeps_the_others(copy_of):
    model = copy_of("classic")
    model.learn(names={"c00": "Renamed"}, hierarchy=[("branch2", "c00")])
    names = dict(rows(model, "SELECT label, name FROM classes"))
    assert names == corpora.NAMES | {"c00": "Renamed"}
    moved = set(corpora.HIERARCHY) - {("branch0", "c00")} | {("branch2", "c00")}
    assert set(rows(model, "FROM hierarchy")) == moved


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.learn(), "nothing to learn"),
        (lambda model: model.learn({"id": ["doc-0-1", "typo"], "labels": ["c01"] * 2}), "'typo'"),
        (lambda model: model.learn((["text"], [None])), "No labelled row"),
        (lambda model: model.forget(["doc-0-1", "typo"]), r"does not hold: 1 \('typo'\)"),
        (lambda model: model.forget([]), "nothing to forget"),
        (lambda model: model.forget(f"doc-0-{row}" for row in range(240)), "No labelled document"),
        (lambda model: model.relabel({"typo": "c01"}), "changes no label"),
        (lambda model: model.relabel(dict.fromkeys(corpora.LABELS)), "No labelled document"),
    ],
)
def test_a_refused_change_changes_nothing(copy_of, change, message):
    model = copy_of("classic")
    before = model.path.read_bytes()
    with pytest.raises(InputError, match=message):
        change(model)
    assert model.path.read_bytes() == before
    assert list(model.path.parent.iterdir()) == [model.path]


@pytest.mark.parametrize("method", DEFAULT_THEN_SLOW)
@pytest.mark.slow
def test_relabelling_equals_training_on_the_mapped_labels(documents, tmp_path, method):
    mapping = {"c00": "first", "c01": "c02", "c03": None, "c04": "c05", "c05": "c04"}
    options = corpora.options(method) | {"names": None, "hierarchy": None}
    model = echosql.train(documents, tmp_path / "model", **options)
    done = model.relabel(mapping)
    assert (done["renamed"], done["merged"], done["retired"]) == (3, 1, 1)
    labels = [mapping.get(label, label) for [label] in documents["labels"].to_pylist()]
    mapped = documents.set_column(2, "labels", pa.array(labels))
    assert_same(model.path, echosql.train(mapped, tmp_path / "mapped", **options).path)


@pytest.mark.slow
def test_names_and_edges_follow_their_classes(copy_of):
    model = copy_of("classic")
    model.relabel({"c00": "first", "c04": "c01", "branch2": None})
    names = dict(rows(model, "SELECT label, name FROM classes"))
    assert (names["first"], names["c01"], "c04" in names) == ("Topic 00", "Topic 01", False)
    parents = dict(rows(model, "SELECT child, list(parent) FROM hierarchy GROUP BY child"))
    assert [parents[label] for label in ("first", "c01", "c08")] == [["branch0"]] * 2 + [["root"]]


SECRET = {"id": "idQ7K", "text": "Xq9zj " + corpora.word(130), "labels": ["lblW3V"]}
TRACES = (b"idQ7K", b"Xq9zj", b"xq9zj", b"lblW3V")


@pytest.mark.parametrize("method", DEFAULT_THEN_SLOW)
@pytest.mark.slow
def test_forgetting_equals_training_without_and_leaves_no_trace(
    trained, documents, tmp_path, method
):
    records = documents.to_pylist()
    records.insert(7, SECRET)
    model = echosql.train(records, tmp_path / "model", **corpora.options(method))
    assert all(trace in model.path.read_bytes() for trace in TRACES)
    assert model.forget("idQ7K") == {"forgotten": 1, "documents": 240}
    assert_same(model.path, trained(method).path)
    assert not any(trace in model.path.read_bytes() for trace in TRACES)
    assert list(tmp_path.iterdir()) == [model.path]


@pytest.mark.slow
def test_forgetting_also_removes_a_documents_earlier_versions(copy_of, trained):
    model = copy_of("classic")
    model.learn([SECRET])
    model.learn([SECRET | {"text": "harmless", "labels": ["c01"]}], replace=True)
    model.forget("idQ7K")
    assert_same(model.path, trained("classic").path)


@pytest.mark.slow
def test_forgetting_removes_the_branch_that_a_path_label_implied(tmp_path):
    source = {"id": [1, 2, 3], "text": ["a", "b", "c"], "label": ["x/z", "secret/a/b", "x/y"]}
    options = {"method": "classic", "path_separator": "/", "hierarchy": [("top", "unused")]}
    model = echosql.train(source, tmp_path / "model", **options)
    assert "secret" in str(tables(model.path)["stored_hierarchy"])
    model.forget(2.0)  # As pandas holds whole numbers beside a missing one.
    without = {name: column[::2] for name, column in source.items()}
    assert_same(model.path, echosql.train(without, tmp_path / "without", **options).path)
    assert ("top", "unused") in rows(model, "FROM hierarchy")


@pytest.mark.slow
def test_ids_to_forget_may_be_a_column(copy_of):
    model = copy_of("classic")
    model.forget(model.sql("SELECT id FROM document_labels WHERE label = 'c00'")["id"])
    assert model.info()["documents"] == 220


@pytest.mark.slow
def test_refitting_keeps_given_settings_and_tunes_the_rest_again(documents, tmp_path):
    model = echosql.train(documents, tmp_path / "model", pm=33)
    model.forget(documents["id"][120:])
    assert_same(model.path, echosql.train(documents[:120], tmp_path / "half", pm=33).path)
    assert rows(model, "SELECT value, source FROM settings WHERE name = 'pm'") == [
        ("33.0", "given")
    ]

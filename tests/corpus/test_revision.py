import duckdb
import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql import InputError
from tests.models import altered, rows

BREAD = {"id": "a", "text": "Knead the dough\nfor a café loaf of rye", "labels": ["baking"]}
CORRECTIONS = "SELECT id, old_labels, new_labels FROM corrections"


def labels(model, id="a"):
    return sorted(
        label for (label,) in rows(model, "SELECT label FROM document_labels WHERE id = $id", id=id)
    )


def text(model, id="a"):
    return rows(model, "SELECT text FROM documents WHERE id = $id", id=id)[0][0]


def sheet(*marked):
    return [
        {"id": id, "text": text, "rank": 1, "label": label, "accepted": "x"}
        for id, text, label in marked
    ]


def test_text_is_stored_exactly_as_read(small):
    exact = "  Cafe\u0301\r\n\tﬁn \x00'; DROP "
    model = small([BREAD | {"text": exact}])
    model.learn([{"id": "b", "text": exact + "more", "labels": ["baking"]}])
    assert (text(model), text(model, "b")) == (exact, exact + "more")
    corpus = model.classifier.corpus
    assert corpus.texts(np.array([41, 0, 0])).to_pylist() == [exact + "more", exact, exact]
    assert len(corpus.texts()) == corpus.fields().null_count == corpus.vectors().null_count == 42


@pytest.mark.parametrize(
    "other", ["A late goal", BREAD["text"].upper(), BREAD["text"] + "!", "***"]
)
def test_a_known_id_with_another_text_is_refused_with_both_remedies(small, other):
    model = small([BREAD])
    before = model.path.read_bytes()
    with pytest.raises(InputError, match=r"another text: 1 \('a'\).*--replace.*no ids"):
        model.learn([BREAD | {"text": other}, BREAD | {"id": "new"}])
    assert model.path.read_bytes() == before


def test_line_ends_and_composition_make_no_other_text(small):
    model = small([BREAD])
    saved = BREAD["text"].replace("\n", "\r\n").replace("é", "e\u0301") + "\r\n"
    assert model.learn([BREAD | {"text": saved, "labels": ["football"]}])["replaced"] == 1
    assert (text(model), labels(model)) == (BREAD["text"], ["football"])


@pytest.mark.slow
def test_a_document_without_text_compares_by_counts_and_takes_the_text(small, tmp_path):
    model = echosql.load(
        altered(small([BREAD]).path, tmp_path / "bare", "DELETE FROM stored_contents")
    )
    with pytest.raises(InputError, match="another text"):
        model.learn([BREAD | {"text": BREAD["text"] + " rye"}])
    assert model.learn([{"text": BREAD["text"].upper(), "labels": ["baking"]}])["added"] == 0
    model.learn([BREAD])
    model.learn(refresh=True)
    assert rows(model, "SELECT id, text FROM documents WHERE text NOT NULL") == [
        ("a", BREAD["text"])
    ]


def test_numbered_features_compare_by_their_values(tmp_path):
    path = tmp_path / "rows.svm"
    path.write_text("1 1:1 2:0.5\n2 3:1\n")
    model = echosql.train(path, tmp_path / "model", method="classic")
    path.write_text("1 1:1 2:0.5\n1 1:1 2:0.25\n")
    assert model.learn(path)["added"] == 1


@pytest.mark.parametrize("given", [{"labels": ["baking"]}, {"labels": []}])
@pytest.mark.slow
def test_replacing_leaves_no_old_word_or_field_in_the_bytes(small, given):
    secret = BREAD | {"text": "Xq9zj owes", "owner": "Wv7kp"}
    model = small([secret], field_column="owner")
    assert all(trace in model.path.read_bytes() for trace in (b"Xq9zj", b"xq9zj", b"Wv7kp"))
    model.learn([{"id": "a", "text": "[name] owes"} | given], replace=True)
    assert not any(trace in model.path.read_bytes() for trace in (b"q9zj", b"Wv7kp"))
    assert (text(model), labels(model), rows(model, CORRECTIONS)) == ("[name] owes", ["baking"], [])


@pytest.mark.parametrize("cell", [BREAD["text"][:20], "#NAME?", "Knead the dough for a caf? loaf"])
@pytest.mark.slow
def test_a_sheet_changes_labels_only(small, cell):
    model = small([BREAD])
    model.learn(sheet(("a", cell, "football")), replace=cell == "#NAME?")
    assert (text(model), labels(model)) == (BREAD["text"], ["football"])
    assert rows(model, CORRECTIONS) == [("a", ["baking"], ["football"])]


@pytest.mark.parametrize("other", ["Late goal", "The match for a cup of gold"])
def test_a_sheet_of_other_documents_under_the_same_ids_is_refused(small, other):
    with pytest.raises(InputError, match="another text"):
        small([BREAD]).learn(sheet(("a", other, "football")))


@pytest.mark.slow
def test_a_file_without_ids_counts_once(small, caplog):
    model = small()
    texts = ["rye", "a goal", "rye", "thanks", "thanks"]
    file = (texts, ["baking", "football", "baking", "baking", "football"])
    assert model.learn(file)["added"] == 5
    before = model.path.read_bytes()
    assert model.learn(file)["added"] == 0
    assert "already holds with those labels, left out: 5." in caplog.text
    assert model.path.read_bytes() == before


@pytest.mark.slow
def test_a_known_text_with_other_labels_is_a_correction_and_the_latest_wins(small):
    model = small([BREAD])
    for label in ("football", "football", "baking", "football"):
        model.learn(([BREAD["text"]], [label]))
    found = rows(model, CORRECTIONS)
    assert [row[1:] for row in found] == [
        (["baking"], ["football"]),
        (["football"], ["baking"]),
        (["baking"], ["football"]),
    ]
    assert (labels(model), labels(model, found[0][0])) == (["baking"], ["football"])
    assert model.info()["documents"] == 42


@pytest.mark.slow
def test_ordinary_rows_are_no_corrections(small):
    model = small([BREAD])
    model.learn([BREAD, BREAD | {"id": "copy"}, {"id": "b", "text": "Goal", "labels": ["new"]}])
    assert rows(model, CORRECTIONS) == []


@pytest.mark.slow
def test_a_sheet_learned_twice_is_recorded_once(small):
    model, marked = (
        small([BREAD]),
        sheet(("a", BREAD["text"], "baking"), ("b", "A goal", "football")),
    )
    for _ in range(2):
        model.learn(marked)
    assert rows(model, CORRECTIONS) == [("a", ["baking"], ["baking"]), ("b", [], ["football"])]


def test_a_sheet_given_to_train_overrules_the_labels_of_its_ids(tmp_path):
    inputs = [pa.Table.from_pylist(it) for it in ([BREAD], sheet(("a", "Knead the", "football")))]
    model = echosql.train(inputs, tmp_path / "model", method="classic")
    assert (text(model), labels(model)) == (BREAD["text"], ["football"])


@pytest.mark.slow
def test_weights_fields_and_vectors_last_through_every_change(tmp_path):
    records = [
        {
            "id": f"d{n}",
            "text": f"w{n}",
            "label": "xy"[n % 2],
            "trust": 1 + n % 3,
            "tags": ["t", f"u{n}"],
            "v": [n, 1.0],
        }
        for n in range(30)
    ]
    columns = {"weight_column": "trust", "field_column": "tags", "vector_column": "v"}
    model = echosql.train(records[:29], tmp_path / "model", method="classic", **columns)
    assert not model.learn(records[29:])["refitted"]
    model.learn([{"id": "d2", "label": "y"}])
    model.relabel({"x": "z"})
    model.forget("d0")
    corpus = model.classifier.corpus
    assert (
        corpus.weights.tolist()
        == corpus.documents.weights.tolist()
        == [it["trust"] for it in records[1:]]
    )
    assert corpus.vectors().to_pylist() == [it["v"] for it in records[1:]]
    found = rows(model, "SELECT weight, fields['tags'] FROM documents WHERE id = 'd2'")
    assert found == [(3, ["t", "u2"])]
    with pytest.raises(InputError, match="3"):
        model.learn([records[1] | {"id": "long", "v": [1.0, 2.0, 3.0]}])


@pytest.mark.slow
def test_the_order_of_the_vocabulary_does_not_follow_the_documents(small):
    words = [f"rare{number}" for number in range(20)]
    query = "SELECT term FROM stored_terms ORDER BY term_id"
    first = small([BREAD | {"text": " ".join(words)}], "first")
    second = small([BREAD | {"id": word, "text": word} for word in reversed(words)], "second")
    orders = []
    for model in (first, second):
        with duckdb.connect() as connection:
            orders.append(
                connection.execute(
                    f"ATTACH '{model.path}' AS m (READ_ONLY); USE m; {query}"
                ).fetchall()
            )
    assert orders[0] == orders[1]
    assert first.classifier.corpus.is_canonical
    first.learn([BREAD | {"id": "b"}])
    assert not first.classifier.corpus.is_canonical


@pytest.mark.slow
def test_a_document_with_thousands_of_labels_is_stored_and_corrected(small):
    many = [f"l{number}" for number in range(3000)]
    model = small([BREAD | {"labels": many}])
    model.learn([{"id": "a", "labels": many[1:]}])
    assert len(labels(model)) == 2999


def test_a_corpus_is_read_only(small):
    with pytest.raises(AttributeError, match="read-only"):
        small().classifier.corpus.labels = None

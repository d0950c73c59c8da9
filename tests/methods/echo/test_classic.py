"""The classic method against the naive reference."""

import duckdb
import numpy as np
import pytest

import echosql
from echosql.errors import ModelError, SettingError
from echosql.methods.echo import tiles, tune
from tests.methods.echo.cases import awkward, rows, table, texts, train
from tests.reference.echo import Echo

CASES = [
    {},
    {"best_n": 3, "p": 1.4},
    {"pm": 3.7, "pa": 2.3, "p": 0.6, "cn": 1.5, "cl": 0.7, "best_n": 5},
    {"pm": 8.0, "p": 2.0, "cl": 0.0, "best_n": 1},
    {"pa": 4.0, "p": 0.0, "calibration": False},
]
ALL = 100


def close(value):
    return pytest.approx(value, rel=2e-6, abs=0)


@pytest.fixture(scope="module", params=range(len(CASES)))
def pair(request, tmp_path_factory):
    documents, settings = awkward(request.param), CASES[request.param]
    model = train(documents, tmp_path_factory.mktemp("classic") / "model.duckdb", **settings)
    return model, Echo(documents, **settings)


def assert_same_weights(model, reference):
    found = rows(model, "SELECT term, label, top_down, bottom_up FROM weights")
    network = reference.network
    assert sorted(found) == [
        (term, label, close(network.top_down[label][term]), close(weight))
        for term, its in sorted(network.bottom_up.items())
        for label, weight in sorted(its.items())
    ]


def assert_same_distributions(model, reference):
    found = rows(model, "SELECT label, id::INTEGER, member, score FROM distributions")
    expected = sorted((c, number, member, s) for c, s, member, number in reference.distributions)
    assert sorted(found) == [(*entry[:3], close(entry[3])) for entry in expected]


def assert_same_predictions(model, reference, k):
    unseen = [*texts(25, 7, vocabulary=50), ["unknown"], *(d[0] for d in reference.documents[-6:])]
    found = model.predict([" ".join(words) for words in unseen], k=k).to_pylist()
    for words, row in zip(unseen, found, strict=True):
        expected = reference.classify(words)[:k]
        assert row["ranking"] == [label for label, _ in expected]
        assert row["scores"] == close([score for _, score in expected])
        assert row["predicted"] == row["ranking"][:1]


def test_weights(pair):
    assert_same_weights(*pair)


def test_distributions_are_those_of_retraining_without_each_document(pair):
    assert_same_distributions(*pair)


@pytest.mark.parametrize("k", [1, 3, ALL])
def test_predictions(pair, k):
    assert_same_predictions(*pair, k)


def test_a_held_out_document_never_counts_its_own_entry(pair):
    model, reference = pair
    classifier = model.classifier
    ranking, labels = classifier.method.held_out(ALL, classifier.runner), classifier.corpus.labels
    for number, classes in enumerate(ranking.classes):
        expected = reference.held_out(number)
        assert [labels[c].as_py() for c in classes[classes >= 0]] == [c for c, _ in expected]
        assert ranking.scores[number][classes >= 0] == close([s for _, s in expected])


def test_distributions_are_stored_sorted(pair):
    stored = rows(pair[0], "SELECT class_id, score FROM stored_distributions")
    assert stored == sorted(stored)


def test_a_class_of_one_document_does_not_echo_itself(pair):
    query = "SELECT score FROM distributions WHERE member AND label IN ('alone', 'twin-a')"
    assert rows(pair[0], query) == [(0,), (0,)]


def test_exponents_by_class(tmp_path, monkeypatch):
    documents = awkward(11)
    labels = sorted({label for _, its in documents for label in its})
    p = np.linspace(0.5, 1.8, len(labels))
    monkeypatch.setattr(tune.Trials, "vary", lambda self, hits, values: (values, p))
    model = train(documents, tmp_path / "model.duckdb", vary_p=True, p=1, best_n=4)
    reference = Echo(documents, best_n=4, exponents=dict(zip(labels, p, strict=True)))
    assert_same_distributions(model, reference)
    assert_same_predictions(model, reference, 3)


def test_dense_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "LEAST_CLASSES", 1)
    monkeypatch.setattr(tiles, "LEAST_REACH", 0.5)
    documents = awkward(2)
    model = train(documents, tmp_path / "model.duckdb", **CASES[2])
    assert model.classifier.method.network.dense is not None
    reference = Echo(documents, **CASES[2])
    assert_same_distributions(model, reference)
    assert_same_predictions(model, reference, 3)


def test_a_faint_membership_is_one_unit(tmp_path):
    model = train([(["a", "b"], {"x"})], tmp_path / "model.duckdb", pm=1e-12)
    assert rows(model, "SELECT mass FROM stored_connections") == [(1,), (1,)]


@pytest.mark.slow
def test_learning_gives_the_weights_of_retraining(tmp_path):
    documents = awkward(5, n=70)
    model = train(documents, tmp_path / "model.duckdb", pm=3.7)
    before = set(rows(model, "FROM distributions"))
    # Two change their labels, and one is new in every way.
    changed = {
        4: (documents[4][0], {"c0", "new"}),
        len(documents) - 1: (documents[-1][0], {"c2", "apart"}),
    }
    changed[len(documents)] = (["novel", "w0", "w0"], {"newer", "c1"})
    after = [changed.get(n) or documents[n] for n in range(len(documents) + 1)]
    assert not model.learn(table(after).take(list(changed)))["refitted"]

    fresh = train(after, tmp_path / "fresh.duckdb", pm=3.7)
    of_changed = "FROM distributions WHERE id::INTEGER IN $ids"
    assert sorted(rows(model, "FROM weights")) == sorted(rows(fresh, "FROM weights"))
    entries = set(rows(model, of_changed, ids=list(changed)))
    assert entries == set(rows(fresh, of_changed, ids=list(changed)))
    kept = {entry for entry in before if int(entry[3]) not in changed}
    assert set(rows(model, "FROM distributions")) == kept | entries
    stored = rows(model, "SELECT class_id, score FROM stored_distributions")
    assert stored == sorted(stored)
    assert model.predict(["novel"])["ranking"].to_pylist()[0][0] in ("newer", "c1")

    # This takes away the only document of a class and of two terms.
    after[len(documents) - 1] = (["w1"], {"c2"})
    model.learn(table(after).take([len(documents) - 1]), replace=True)
    fresh = train(after, tmp_path / "replaced.duckdb", pm=3.7)
    assert sorted(rows(model, "FROM weights")) == sorted(rows(fresh, "FROM weights"))
    assert model.predict(["private"])["ranking"].to_pylist() == [[]]


def test_an_exported_model_predicts_the_same_without_documents(pair, tmp_path):
    model, reference = pair
    assert model.export(tmp_path / "small.duckdb")["cost"] == 0
    small = echosql.load(tmp_path / "small.duckdb")
    assert_same_predictions(small, reference, 3)
    assert rows(small, "SELECT DISTINCT document_id FROM stored_distributions") == [(-1,)]
    assert small.explain("w0 w1")["classes"][0]["tables"]["similar_documents"] == []


@pytest.mark.parametrize("given", [{"p": 2.1}, {"p": -1}, {"pm": 0}, {"cl": -1}, {"best_n": 0}])
def test_settings_out_of_range(given, tmp_path):
    with pytest.raises(SettingError, match=next(iter(given))):
        train(awkward(0), tmp_path / "model.duckdb", **given)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE stored_connections SET term_id = 1000000 WHERE rowid = 0",
        "UPDATE stored_connections SET class_id = -5 WHERE rowid = 0",
        "UPDATE stored_connections SET class_id = NULL WHERE rowid = 0",
        "UPDATE stored_connections SET mass = -1 WHERE rowid = 0",
        "UPDATE stored_distributions SET class_id = 1000000 WHERE rowid = 0",
        "UPDATE stored_exponents SET p = 'nan' WHERE class_id = 1",
        "DELETE FROM stored_exponents WHERE class_id = (SELECT max(class_id) FROM stored_classes)",
    ],
)
def test_damaged_tables_give_an_error(copy_of, damage):
    with copy_of("classic") as model:
        path = model.path
    with duckdb.connect(path) as connection:
        connection.execute(damage)
    with pytest.raises(ModelError, match="damaged"):
        echosql.load(path).predict(["text"])

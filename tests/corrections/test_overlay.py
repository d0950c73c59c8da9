"""What a correction changes, and what it leaves."""

import shutil
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pytest

import echosql
from echosql.api import change
from echosql.corrections.journal import Correction
from echosql.corrections.overlay import beliefs
from tests import corpora

KINDS = 6


def requests(kind, n, seed):
    """Short texts: three words of one kind, and three that every kind has."""
    random = np.random.default_rng([kind, seed])
    numbers = [
        [*(100 + 12 * kind + random.choice(12, 3, replace=False)), *random.choice(60, 3)]
        for _ in range(n)
    ]
    return [" ".join(corpora.word(int(number)) for number in text) for text in numbers]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A hundred examples of each kind. Kinds 0 and 1 share the class "desk0", and so on."""
    texts = [text for kind in range(KINDS) for text in requests(kind, 100, 0)]
    labels = [f"desk{kind // 2}" for kind in range(KINDS) for _ in range(100)]
    return echosql.train(
        (texts, labels), tmp_path_factory.mktemp("desks") / "model.duckdb", lemmas="none"
    )


def corrections(model, texts, label, start=0, **changed):
    classifier = model.classifier
    ranking = classifier.score(classifier.corpus.block_of_texts(texts), 10)
    believed = beliefs(ranking, classifier.labels, [[label]] * len(texts))
    return [
        Correction(datetime(2030, 1, 1) + timedelta(n), text, [label], *belief._replace(**changed))
        for n, (text, belief) in enumerate(zip(texts, believed, strict=True), start)
    ]


def predicted(model, given, texts):
    """With corrections that are not folded in."""
    classifier = model.classifier
    overlay, block = classifier.overlay.extended(given), classifier.corpus.block_of_texts(texts)
    ranking = overlay.apply(block, classifier.method.score(block, 3))
    labels = overlay.labels.to_pylist()
    rows = zip(ranking.classes, ranking.decided, strict=True)
    return [" ".join(labels[number] for number in row[:decided]) for row, decided in rows]


def share(labels, label):
    return labels.count(label) / len(labels)


@pytest.fixture(scope="module")
def rerouted(model, tmp_path_factory):
    """Ten requests of kind 0 were moved to desk2, and the model was refitted."""
    path = shutil.copy(model.path, tmp_path_factory.mktemp("rerouted") / "model.duckdb")
    change.correct(path, model.budget, corrections(model, requests(0, 10, 1), "desk2"))
    return echosql.load(path)


def test_texts_with_the_same_words_keep_their_own_corrections(model):
    given = corrections(model, ["dog bites man", "?!"], "a")
    given += corrections(model, ["man bites dog", "caf\u00e9 one\r\ntwo"], "b", 2)
    asked = ["dog bites man", "man bites dog", "?!", " cafe\u0301 one\ntwo", ""]
    assert predicted(model, given, asked) == ["a", "b", "a", "b", *predicted(model, [], [""])]


def test_close_variants_follow_and_one_mistake_does_little_harm(model):
    text, others = requests(0, 1, 1)[0], requests(0, 200, 2)
    given = corrections(model, [text], "desk2")
    variants = [text.upper() + "!", f"{text} please", text.rsplit(" ", 1)[0]]
    assert predicted(model, given, variants) == ["desk2"] * 3
    assert share(predicted(model, given, others), "desk2") <= 0.02


@pytest.mark.parametrize("target", ["desk2", "new"])
def test_ten_corrections_move_their_kind_and_no_other(model, target):
    given = corrections(model, requests(0, 10, 1), target)
    assert share(predicted(model, given, requests(0, 100, 2)), target) > 0.75
    assert share(predicted(model, given, requests(1, 100, 2)), "desk0") > 0.95
    assert share(predicted(model, given, requests(2, 100, 2)), "desk1") == 1


def test_near_misses_move_no_kind(model):
    given = corrections(model, requests(0, 10, 1), "desk2", confidence=0.6, new_score=0.3)
    assert share(predicted(model, given, requests(0, 100, 2)), "desk2") <= 0.05


def test_mending_wrong_training_labels_moves_no_kind(model):
    """The stored label was desk0, but the model would have given the new one."""
    given = corrections(model, requests(2, 10, 1), "desk1", predicted=["desk0"])
    assert min(correction.new_score for correction in given) > 0.5
    assert predicted(model, given, requests(0, 100, 2)) == predicted(model, [], requests(0, 100, 2))


def test_later_decisions_outweigh_a_route_and_earlier_ones_do_not(model):
    moved, kept = requests(0, 10, 1), requests(0, 30, 3)
    after = corrections(model, moved, "desk2") + corrections(model, kept, "desk0", 10)
    before = corrections(model, kept, "desk0") + corrections(model, moved, "desk2", 30)
    assert share(predicted(model, after, requests(0, 100, 2)), "desk0") > 0.85
    assert share(predicted(model, before, requests(0, 100, 2)), "desk2") > 0.7


@pytest.mark.slow
def test_stored_corrections_count_alike_in_predict_explain_and_sql(rerouted):
    texts = requests(0, 10, 1) + requests(0, 50, 2)
    rows = rerouted.predict(texts).to_pylist()
    assert all((row["ranking"], row["scores"]) == (["desk2"], [1]) for row in rows[:10])
    assert share([row["predicted"] for row in rows[10:]], ["desk2"]) > 0.75
    assert [rerouted.predict([text], 1)[1][0].as_py() for text in texts] == [
        row["predicted"] for row in rows
    ]
    with duckdb.connect() as connection:
        rerouted.register(connection)
        query = "SELECT classify(unnest(?)).predicted"
        assert connection.execute(query, [texts]).fetchall() == [(it["predicted"],) for it in rows]
    reasons = [rerouted.explain(text)["correction"] or "" for text in texts[9:30]]
    assert reasons[0].startswith("A person corrected this text to desk2 on 2030-01-10")
    assert any("10 corrections moved texts like this one from desk0" in one for one in reasons)


def test_corrections_neither_flatter_a_forecast_nor_hide_from_audit(rerouted):
    assert rerouted.evaluate()["p@1"] <= 1 - 8 / 610
    corrected = set(rerouted.sql("SELECT id FROM corrections")["id"].to_pylist())
    assert len(corrected & set(rerouted.audit()["id"].to_pylist())) >= 8


@pytest.mark.slow
def test_an_export_keeps_the_route_and_nothing_of_one_document(rerouted, tmp_path):
    rerouted.export(tmp_path / "small.duckdb")
    small = echosql.load(tmp_path / "small.duckdb")
    assert share(small.predict(requests(0, 100, 2))["predicted"].to_pylist(), ["desk2"]) > 0.6
    assert share(small.predict(requests(1, 100, 2))["predicted"].to_pylist(), ["desk0"]) > 0.95
    assert not len(small.sql("FROM corrections"))
    words = [word for text in requests(0, 10, 1) for word in set(text.split())]
    (kept,) = small.classifier.store.select("FROM stored_routes")["kind_words"].to_pylist()
    assert len(kept) == len({word for word in words if words.count(word) > 1})

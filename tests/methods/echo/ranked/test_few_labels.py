"""The default method from a vocabulary alone, and what it says when it does not know."""

import numpy as np
import pytest

import echosql
from tests import corpora

SUBJECTS = {
    "s1": "libraries",
    "s2": "public libraries",
    "s3": "mice (animals)",
    "s4": "cheeses",
    "s5": "children",
    "s6": "dairy products",
}
REQUESTS = {
    "card_arrival": ["when will my new card come", "still waiting for the card to be delivered"],
    "exchange_rate": ["how many euros do I get for a pound", "what is the rate for dollars"],
    "closeAccount": ["I want to leave this bank", "please delete my profile"],
}


@pytest.fixture
def train(tmp_path):
    return lambda rows, **options: echosql.train(rows, tmp_path / "model.duckdb", **options)


def first(model, texts):
    return [
        ranking[0] if ranking else None for ranking in model.predict(texts)["ranking"].to_pylist()
    ]


@pytest.mark.slow
def test_names_are_found_as_phrases_in_inflected_text(train):
    model = train(None, names=SUBJECTS, hierarchy={"s6": ["s4"]}, language="en")
    texts = [
        "A mouse ran in",
        "One child was reading",
        "Is the public library open?",
        "A dairy product",
    ]
    assert first(model, texts) == ["s3", "s5", "s2", "s6"]
    found = model.explain("A mouse, and another mouse")["classes"][0]
    assert [(row["name"], row["as"], row["token"]) for row in found["tables"]["matches"]] == [
        ("mice", "mouse", 2),
        ("mice", "mouse", 5),
    ]
    plain = train(None, names=SUBJECTS, lemmas="none").explain(texts[0], "s3")
    assert not any("matches" in found["tables"] for found in plain["classes"])


@pytest.mark.slow
def test_the_language_of_the_lemmas_is_found_in_the_names(train):
    names = {
        "a": "kirjastot",
        "b": "lapset",
        "c": "yleinen mielipide",
        "d": "järvet",
        "e": "tiedontarve",
    }
    model = train(None, names=names)
    assert model.info()["settings"]["lemmas"] == "fi"
    assert first(model, ["Miten lapselle luetaan?"]) == ["b"]
    assert "matches" not in model.explain("Mistä saa tietoa?", "e")["classes"][-1]["tables"]


@pytest.mark.slow
def test_a_link_to_another_class_in_the_text_counts(train):
    names, text = (
        {f"s{n}": corpora.word(n) for n in range(3)},
        " ".join(map(corpora.word, range(3))),
    )
    scores = [
        dict(zip(found["ranking"], found["scores"], strict=True))
        for edges in (None, {"s1": ["s2"]})
        for found in train(None, names=names, hierarchy=edges, lemmas="none")
        .predict([text])
        .to_pylist()
    ]
    assert scores[1]["s2"] / scores[1]["s0"] > 1.03 * scores[0]["s2"] / scores[0]["s0"]


def test_a_description_is_evidence(train):
    names = [
        {"label": "1", "name": "Billing", "description": "Invoices, refunds and double charges"},
        {"label": "2", "name": "Access", "description": "Forgotten passwords and locked accounts"},
    ]
    model = train(None, names=names, lemmas="none", without="ngrams")
    assert first(model, ["my passwords are locked", "two invoices came"]) == ["2", "1"]


def test_a_labels_own_words_and_misspelt_words_count(train):
    rows = [{"text": text, "label": label} for label, texts in REQUESTS.items() for text in texts]
    texts = [
        "any news of its arrival",
        "close the account",
        "wiating to be delivred",
        "dolars or euors",
    ]
    assert first(train(rows, lemmas="none"), texts) == [
        *("card_arrival", "closeAccount", "card_arrival", "exchange_rate")
    ]


@pytest.mark.slow
def test_learning_takes_a_vocabulary_up_to_a_trained_model(train):
    model, rows, unseen = (
        train(None, names=corpora.NAMES, lemmas="none"),
        corpora.topics(240),
        corpora.topics(240, 1),
    )
    found = [model.evaluate(unseen)["p@1"]]
    for start, stop in ((0, 6), (6, 36), (36, 240)):
        model.learn(rows[start:stop])
        found.append(model.evaluate(unseen)["p@1"])
    assert found == sorted(found)
    assert found[-1] > 0.9


@pytest.mark.slow
def test_unlabelled_rows_help(train):
    rows, unseen = corpora.topics(1200).to_pylist(), corpora.topics(480, 1)
    alone = train(rows[:12], lemmas="none").evaluate(unseen)["p@1"]
    blank = [row | {"labels": []} for row in rows[12:]]
    assert train(rows[:12] + blank, lemmas="none").evaluate(unseen)["p@1"] > alone + 0.1


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    rows = corpora.topics(1200).to_pylist()
    rows = [
        row | {"text": row["text"] + " the"} for row in rows if row["labels"] in (["c00"], ["c04"])
    ]
    return echosql.train(rows, tmp_path_factory.mktemp("two") / "model", lemmas="none")


def best_scores(model, texts):
    return np.array(
        [scores[0] if scores else 0 for scores in model.predict(texts)["scores"].to_pylist()]
    )


def test_a_text_of_neither_class_is_not_claimed(two_classes):
    rows = corpora.topics(600, 1).to_pylist()
    own, strays = (
        best_scores(two_classes, [row["text"] for row in rows if row["labels"][0] in labels])
        for labels in (("c00", "c04"), ("c08", "c09", "c10", "c11"))
    )
    assert np.mean(strays >= 0.9) < 0.1 < 0.6 < np.mean(own >= 0.9)
    assert best_scores(two_classes, ["the"])[0] < 0.55


def test_nothing_is_predicted_for_a_text_that_suits_no_class(two_classes):
    stray = " ".join(map(corpora.word, [1, *range(2000, 2030)]))
    found = two_classes.predict([stray]).to_pylist()[0]
    assert found["predicted"] == [] != found["ranking"]


def test_a_text_said_many_times_gets_the_answer_of_one(two_classes):
    text = corpora.topics(1, 1)["text"][0].as_py().replace("\n", " ")
    once, often = two_classes.predict([text, " ".join([text] * 200)]).to_pylist()
    assert often["ranking"] == once["ranking"]
    assert often["scores"] == pytest.approx(once["scores"], abs=0.02)


def test_a_question_is_found_after_a_greeting_and_changes_no_other_score(train):
    rows = [{"text": text, "label": label} for label, texts in REQUESTS.items() for text in texts]
    model, other = train(rows, lemmas="none"), "card card rate rate new new bank bank bank"
    greeting = " ".join(["for the profile rate please", *map(corpora.word, range(16))])
    texts = [f"{greeting} when will my card come", other, "when will my card come"]
    together = model.predict(texts).to_pylist()
    assert together[0]["predicted"] == together[2]["predicted"] == ["card_arrival"]
    classifier = model.classifier
    seen = classifier.method.ensemble.batch(classifier.corpus.block_of_texts(texts)).block
    assert seen.lengths[0] < 10
    assert together[1] == model.predict([other]).to_pylist()[0]


def test_a_source_that_does_not_exist_cannot_be_left_out(train):
    with pytest.raises(echosql.SettingError, match="ngrams.*and not 'ngram'"):
        train(None, names=SUBJECTS, without="ngram")


def test_an_encoder_is_refused_by_a_model_that_has_none(train, tmp_path):
    path = train(None, names=SUBJECTS, lemmas="none").path
    with pytest.raises(echosql.SettingError, match="trained without an encoder"):
        echosql.load(path, encoder=tmp_path).learn([{"text": "cheese", "label": "s4"}])

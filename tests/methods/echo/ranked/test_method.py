"""What users are promised of the default method."""

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql.runtime.runner import Runner
from tests import corpora


@pytest.fixture
def train(tmp_path):
    def train(texts, labels, **options):
        table = pa.table({"text": texts, "labels": labels})
        return echosql.train(table, tmp_path / "model.duckdb", **options)

    return train


def noise(n, seed=0):
    numbers = np.random.default_rng(seed).integers(3000, size=(n, 12))
    return [" ".join(map(corpora.word, row.tolist())) for row in numbers]


def test_ten_documents_of_two_classes_are_enough(train):
    money = [
        "refund my invoice",
        "invoice is wrong",
        "card charged twice",
        "refund the card",
        "tax",
    ]
    faults = ["app crashes", "login crashes", "cannot login", "screen is blank", "app is slow"]
    model = train(money + faults, [["c1"]] * 5 + [["c2"]] * 5)
    found = model.predict(["a refund, please", "the app shows a blank screen"]).to_pydict()
    assert found["predicted"] == [["c1"], ["c2"]]
    assert all(0.5 < scores[0] <= sum(scores) <= 1 for scores in found["scores"])


@pytest.mark.parametrize("size", [2, 5])
def test_classes_of_one_size_do_not_give_away_the_left_out_document(train, size):
    model = train(noise(50 * size * 4), [[f"c{n // size}"] for n in range(50 * size * 4)])
    assert model.evaluate()["p@1"] < 0.03


def test_duplicates_do_not_vouch_for_each_other(train):
    labels = [[f"c{n}"] for n in np.random.default_rng(1).integers(10, size=300)]
    texts = noise(300)
    model = train(texts + [text.upper() + "!" for text in texts], labels * 2)
    assert model.evaluate()["p@1"] < 0.2
    merely_alike = train(texts + [text + " again" for text in texts], labels * 2)
    assert merely_alike.evaluate()["p@1"] > 0.9


def precision(model, texts, labels):
    found = model.predict(texts)["predicted"].to_pylist()
    return np.mean([one == other for one, other in zip(found, labels, strict=True)])


@pytest.mark.parametrize("size", [1, 2])
def test_classes_of_one_or_two_examples_are_found(train, size):
    random, labels = np.random.default_rng(0), [[f"c{n}"] for n in range(400)]
    own = [text.split() for text in noise(400)]

    def texts():
        others = noise(400, random.integers(1, 1000))
        return [" ".join([*random.permutation(a)[:5], b]) for a, b in zip(own, others, strict=True)]

    given, new = [text for _ in range(size) for text in texts()], texts()
    classic = precision(train(given, labels * size, method="classic"), new, labels)
    assert 0.25 < classic < precision(train(given, labels * size), new, labels) + 0.05


@pytest.mark.parametrize("seed", range(3))
def test_texts_that_say_nothing_of_each_other_are_known_again(train, seed):
    labels = [[f"c{n}"] for n in np.random.default_rng(seed).integers(10, size=400)]
    texts = noise(400, seed + 10)
    assert precision(train(texts * 2, labels * 2), texts, labels) > 0.95


def test_a_class_that_is_learned_later_does_not_take_the_others_documents(train):
    rows, unseen = corpora.topics(720).to_pydict(), corpora.topics(240, 1).to_pydict()
    pairs = list(zip(rows["text"], rows["labels"], strict=True))
    model = train(*zip(*(pair for pair in pairs if pair[1] != ["c05"]), strict=True))
    later = [{"text": text, "labels": labels} for text, labels in pairs if labels == ["c05"]]
    assert not model.learn(later)["refitted"]
    assert precision(model, unseen["text"], unseen["labels"]) > 0.95


def test_features_too_small_to_square_still_classify(tmp_path):
    matrix, labels = np.eye(3)[np.arange(30) % 3] * 1e-25, [["a"], ["b"], ["c"]] * 10
    assert precision(echosql.train((matrix, labels), tmp_path / "model"), matrix, labels) == 1


def test_a_class_with_a_name_and_no_example_is_predicted(train, documents):
    names = corpora.NAMES | {"new": "Volcanic eruptions"}
    model = train(documents["text"], documents["labels"], names=names)
    assert model.predict(["Forecasting the volcanic eruption"])["predicted"].to_pylist() == [
        ["new"]
    ]


@pytest.mark.parametrize("most_labels", [1, 2])
def test_a_name_without_examples_outweighs_a_stray_word_but_not_an_example(train, most_labels):
    documents = corpora.topics(240, 0, most_labels)
    names = {"new": "Volcanic eruptions", "root": "Everything"}
    model = train(documents["text"], documents["labels"], names=names, hierarchy=corpora.HIERARCHY)
    stray, example = " ".join(map(corpora.word, (1, 2, 100))), documents["text"][0].as_py()
    texts = [f"{stray} volcanic eruptions", f"{stray} everything", f"{example} volcanic eruptions"]
    found = model.predict(texts, k=20).to_pydict()
    assert found["ranking"][0][0] == "new"
    assert found["ranking"][1][0] in corpora.LABELS  # A parent is not favoured.
    assert found["ranking"][2][0] in documents["labels"][0].as_py()
    assert most_labels > 1 or max(map(sum, found["scores"])) < 1.0001
    assert model.explain(texts[0])["classes"][0]["score"] == found["scores"][0][0]


def test_a_label_made_of_words_is_its_own_name(train):
    model = train(["my card was charged", "it does not start"], [["billing"], ["software faults"]])
    assert model.predict(["a billing question"])["predicted"].to_pylist() == [["billing"]]


@pytest.mark.parametrize("most_labels", [1, 3])
def test_the_forecast_and_the_probabilities_hold_on_new_documents(train, most_labels):
    documents = corpora.topics(2400, 0, most_labels)
    model = train(documents["text"], documents["labels"])
    forecast, found = model.evaluate(), model.evaluate(corpora.topics(2400, 1, most_labels))
    assert 0.7 < found["p@1"] == pytest.approx(forecast["p@1"], abs=0.03)
    assert found["ece"] < 0.04
    sizes = {len(labels) for labels in model.predict(documents)["predicted"].to_pylist()}
    assert (sizes == {1}) == (most_labels == 1)


def test_settings_are_tuned_unless_given(train, documents, unseen):
    model = train(documents["text"], documents["labels"], pm=33, threshold=0.01)
    rows = model.sql("SELECT name, source FROM settings").to_pylist()
    sources = {row["name"]: row["source"] for row in rows}
    assert {name for name, source in sources.items() if source != "tuned"} == {
        *("pm", "threshold", "method", "seed", "language")
    }
    assert max(map(len, model.predict(unseen)["predicted"].to_pylist())) > 1


def test_learning_brings_the_topics_of_its_classes_up_to_date(train):
    documents = corpora.topics(600)
    model = train(documents["text"][:580], documents["labels"][:580])
    assert not model.learn(documents[580:].drop_columns("id"))["refitted"]
    sources = model.classifier.method.sources
    fresh = sources.topics.summing(sources.documents.rows, sources.labelled, Runner(1))
    learned = np.unique(sources.labelled[1][580:])
    assert sources.topics.sums[learned] == pytest.approx(fresh.sums[learned], abs=1e-4)

"""What users are promised of the default method."""

import gc

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql.methods.echo.ranked.source import Source
from tests import corpora


@pytest.fixture
def train(tmp_path):
    def train(texts, labels, **options):
        table = pa.table({"text": texts, "labels": labels})
        return echosql.train(
            table,
            tmp_path / "model.duckdb",
            **(options if "method" in options else {"lemmas": "none"} | options),
        )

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
@pytest.mark.slow
def test_classes_of_one_size_do_not_give_away_the_left_out_document(train, size):
    model = train(noise(50 * size * 4), [[f"c{n // size}"] for n in range(50 * size * 4)])
    assert model.evaluate()["p@1"] < 0.03


@pytest.mark.slow
def test_duplicates_do_not_vouch_for_each_other(train):
    labels = [[f"c{n}"] for n in np.random.default_rng(1).integers(10, size=300)]
    texts = noise(300)
    model = train(texts + [text.upper() + "!" for text in texts], labels * 2)
    assert model.evaluate()["p@1"] < 0.2
    near_copies = train(texts + [text + " again" for text in texts], labels * 2)
    assert near_copies.evaluate()["p@1"] < 0.2
    halves = [
        f"{' '.join(a.split()[:6])} {b[:41]}" for a, b in zip(texts, noise(300, 5), strict=True)
    ]
    merely_alike = train(texts + halves, labels * 2)
    assert merely_alike.evaluate()["p@1"] > 0.9


def precision(model, texts, labels):
    found = model.predict(texts)["predicted"].to_pylist()
    return np.mean([one == other for one, other in zip(found, labels, strict=True)])


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.slow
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
@pytest.mark.slow
def test_texts_that_say_nothing_of_each_other_are_known_again(train, seed):
    labels = [[f"c{n}"] for n in np.random.default_rng(seed).integers(10, size=400)]
    texts = noise(400, seed + 10)
    assert precision(train(texts * 2, labels * 2), texts, labels) > 0.95


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_class_with_a_name_and_no_example_is_predicted(train, documents):
    names = corpora.NAMES | {"new": "Volcanic eruptions"}
    model = train(documents["text"], documents["labels"], names=names)
    assert model.predict(["Forecasting the volcanic eruption"])["predicted"].to_pylist() == [
        ["new"]
    ]


@pytest.mark.parametrize("most_labels", [1, 2])
@pytest.mark.slow
def test_a_name_without_examples_outweighs_a_stray_word_but_not_an_example(train, most_labels):
    documents = corpora.topics(240, 0, most_labels)
    names = {"new": "Volcanic eruptions", "root": "Everything"}
    model = train(documents["text"], documents["labels"], names=names, hierarchy=corpora.HIERARCHY)
    stray, example = " ".join(map(corpora.word, (1, 2, 100))), documents["text"][0].as_py()
    texts = [f"{stray} volcanic eruptions", f"{stray} everything", f"{example} volcanic eruptions"]
    found = model.predict(texts, k=20).to_pydict()
    assert found["ranking"][0][0] == "new"
    assert "root" in found["ranking"][1]  # An inner node can be suggested too.
    assert found["ranking"][2][0] in documents["labels"][0].as_py()
    assert most_labels > 1 or max(map(sum, found["scores"])) < 1.0001
    assert model.explain(texts[0])["classes"][0]["score"] == found["scores"][0][0]


def test_a_label_made_of_words_is_its_own_name(train):
    model = train(["my card was charged", "it does not start"], [["billing"], ["software faults"]])
    assert model.predict(["a billing question"])["predicted"].to_pylist() == [["billing"]]


@pytest.mark.parametrize("most_labels", [1, 3])
@pytest.mark.slow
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
    assert {
        name for name in sources if not name.startswith("encoder") and sources[name] != "tuned"
    } == {*("pm", "threshold", "method", "seed", "language", "cn", "cl", "without", "lemmas")}
    assert max(map(len, model.predict(unseen)["predicted"].to_pylist())) > 1


@pytest.mark.slow
def test_learning_brings_the_topics_of_its_classes_up_to_date(train):
    documents = corpora.topics(600)
    model = train(documents["text"][:580], documents["labels"][:580])
    assert not model.learn(documents[580:].drop_columns("id"))["refitted"]
    ensemble = model.classifier.method.ensemble
    inputs, [topics] = ensemble.inputs, [it for it in ensemble.sources if it.name == "topics"]
    fresh = topics._summed(inputs.vectors, inputs.corpus.labelled, inputs.weights)
    learned = np.unique(inputs.corpus.labelled[1][580:])
    steps = 127 * fresh / np.abs(fresh).max(axis=1, keepdims=True)  # Stored in eight bits.
    assert topics.sums[learned] == pytest.approx(steps[learned], abs=0.501)


@pytest.mark.slow
def test_a_ranking_goes_past_the_shortlist_and_no_score_depends_on_its_length(train):
    texts = [f"{text} shared" for text in noise(600)]
    model = train(texts, [[f"c{n // 2}"] for n in range(600)], common=1000)
    short, long, longer = (model.predict(texts[:1], k).to_pylist()[0] for k in (5, 100, 250))
    assert [len(set(it["ranking"])) for it in (short, long, longer)] == [5, 100, 250]
    assert longer["scores"] == sorted(longer["scores"], reverse=True)
    assert sum(longer["scores"]) <= 1.0001
    for column in ("ranking", "scores"):
        assert longer[column][:100] == long[column]
        assert long[column][:5] == short[column]


@pytest.mark.slow
def test_as_many_labels_are_predicted_as_documents_have(train):
    own, others = [text.split() for text in noise(4, 3)], noise(80)
    texts = [" ".join([*own[n % 4][n % 5 :][:5], other]) for n, other in enumerate(others)]
    labels = [[f"c{n % 4}-{m}" for m in range(70)] for n in range(80)]
    predicted = train(texts, labels).predict([" ".join(own[1])])["predicted"][0].as_py()
    assert sorted(predicted) == sorted(labels[1])


@pytest.mark.slow
def test_one_document_with_thousands_of_labels_leaves_the_others_alone(train):
    rows, unseen = corpora.topics(240).to_pydict(), corpora.topics(120, 1).to_pydict()
    crowd = [f"x{n}" for n in range(3000)]
    model = train([*rows["text"], noise(1)[0]], [*rows["labels"], crowd])
    found = [ranking[:1] for ranking in model.predict(unseen["text"])["ranking"].to_pylist()]
    assert np.mean([a == b for a, b in zip(found, unseen["labels"], strict=True)]) > 0.85


@pytest.mark.slow
def test_heavier_documents_outweigh_more_numerous_ones(tmp_path):
    rows, unseen = corpora.topics(480).to_pylist(), corpora.topics(120, 1)
    rows = [row | {"weight": 1.0} for row in rows]
    for n, row in enumerate(row for row in rows if row["labels"] == ["c00"]):
        row |= {"labels": ["x1"]} if n % 4 == 0 else {"weight": 0.02}
    moved = [row["text"] for row in unseen.to_pylist() if row["labels"] == ["c00"]]
    shares = []
    for options in ({}, {"weight_column": "weight"}):
        model = echosql.train(rows, tmp_path / "model", lemmas="none", **options)
        rankings = model.predict(moved, k=13)["ranking"].to_pylist()
        shares.append(np.mean([it.index("x1") < it.index("c00") for it in rankings]))
    assert shares[0] <= 0.3 and shares[1] >= 0.9


def test_training_frees_each_folds_sources_without_a_collection_of_garbage(tmp_path):
    gc.collect()
    gc.disable()
    try:
        before = sum(Source in type(it).__mro__ for it in gc.get_objects())
        echosql.train(corpora.topics(120), tmp_path / "model", **corpora.options("ranked")).close()
        assert sum(Source in type(it).__mro__ for it in gc.get_objects()) <= before
    finally:
        gc.enable()

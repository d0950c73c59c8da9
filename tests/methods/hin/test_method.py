"""Every command, with each of the five methods."""

import shutil
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql.errors import LimitError, ModelError
from echosql.methods.hin.learners import kernel
from echosql.methods.hin.settings import HinSettings
from echosql.runtime.runner import Runner
from tests import corpora
from tests.methods.hin import fruit

METHODS = ["hin", "link-nb", "link-svm", "knowsim-svm", "indefinite-svm"]
VARIANTS = ["link-svm", "indefinite-svm"]
"""Each differs from another method only in its solver, so most of its tests are marked slow."""
each_method = pytest.mark.parametrize(
    "method", [pytest.param(it, marks=[pytest.mark.slow] * (it in VARIANTS)) for it in METHODS]
)
each_classifier = pytest.mark.parametrize("method", ["hin", "knowsim-svm"])
"""For what differs only between a model that is linear and one that keeps documents."""


def sample(n, seed, most_labels=1):
    """Three classes, with a few entities that side with them."""
    random, names = np.random.default_rng(seed), [name for name, _ in fruit.ENTITIES.values()]
    rows = []
    for row in corpora.topics(4 * n, seed, most_labels).to_pylist():
        classes = sorted({int(label[1:]) // 4 for label in row["labels"]})
        if int(row["labels"][0][1:]) % 4 == 0:
            mentioned = random.choice(names[classes[0] :: 2], 3)
            text = ", ".join([row["text"], *mentioned])
            rows.append(row | {"text": text, "labels": ["abc"[number] for number in classes]})
    return pa.Table.from_pylist(rows)


TRAIN, TEST = sample(60, 0), sample(30, 1)


def train(folder, kb, rows, method, **settings):
    """``hin`` is given its corpus path, which it would leave out on so few texts."""
    return fruit.train(
        folder, kb, rows, method, **settings, **{"corpus": 0.5} if method == "hin" else {}
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, kb):
    return cache(lambda method: train(tmp_path_factory.mktemp(method), kb, TRAIN, method))


def answers(model):
    return model.predict(TEST).to_pydict()


def copy(model, folder):
    return shutil.copy(model.path, folder / "copy.duckdb")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_it_learns_and_judges_itself(fitted, method):
    model = fitted(method)
    assert model.evaluate(TEST)["accuracy"] > 0.85
    assert model.evaluate()["accuracy"] > 0.85
    assert model.predict(["", "qqq"])["ranking"].to_pylist() == [[], []]


@each_classifier
@pytest.mark.slow
def test_it_has_a_report(fitted, method, tmp_path):
    fitted(method).report(path=tmp_path / "report.html")
    assert method in (tmp_path / "report.html").read_text()


@each_method
@pytest.mark.slow
def test_results_do_not_depend_on_threads_or_batch(fitted, method, tmp_path, kb):
    model = fitted(method)
    alone = [model.predict([text])["scores"][0].as_py() for text in TEST["text"].to_pylist()]
    assert alone == answers(model)["scores"]
    pieces = pa.Table.from_batches(TRAIN.to_batches(7))
    assert answers(train(tmp_path, kb, pieces, method, threads=3)) == answers(model)


@each_method
def test_the_explanation_adds_up_to_the_prediction(fitted, method):
    model, text = fitted(method), TEST["text"][0].as_py()
    explained = model.explain(text)["classes"]
    assert [each["score"] for each in explained] == model.predict([text])["scores"][0].as_py()
    for each in explained:
        facts = each["facts"]
        total = {
            name: sum(row["contribution"] for row in rows)
            for name, rows in each["tables"].items()
            if name != "relations"
        }
        assert each["tables"]["entities"]
        assert total["meta_paths"] + facts["bias"] == pytest.approx(facts["decision"])
        nodes = total["terms"] + total["entities"] + facts.get("corpus_centre", 0)
        assert nodes == pytest.approx(total["meta_paths"])


@each_classifier
@pytest.mark.slow
def test_learn_relabel_and_forget_equal_training(fitted, method, tmp_path, kb):
    gone = shutil.copytree(kb, tmp_path / "kb")
    old = pa.array([[label.upper() for label in each] for each in TRAIN["labels"].to_pylist()])
    rows = TRAIN.set_column(2, "labels", old)
    secret = pa.table({"id": ["secret"], "text": ["zebracorn quince"], "labels": [["D"]]})
    model = train(tmp_path, gone, pa.concat_tables([secret, rows[:-3]]), method)
    shutil.rmtree(gone)
    model.learn(rows[-3:])
    model.relabel({"A": "a", "B": "b", "C": "c"})
    model.forget("secret")
    assert answers(model) == answers(fitted(method))
    assert fruit.rows(model, "FROM mentions") == fruit.rows(fitted(method), "FROM mentions")
    assert b"zebracorn" not in model.path.read_bytes()


@each_classifier
@pytest.mark.slow
def test_an_export_predicts_alike_without_documents(fitted, method, tmp_path):
    fitted(method).export(tmp_path / "small.duckdb")
    small = echosql.load(tmp_path / "small.duckdb")
    assert answers(small) == answers(fitted(method))
    assert fruit.rows(small, "FROM mentions") == fruit.rows(small, "FROM documents") == []
    assert small.explain("pear")["classes"] == fitted(method).explain("pear")["classes"]


@each_classifier
@pytest.mark.slow
def test_audit_finds_a_wrong_label(method, tmp_path, kb):
    rows = TRAIN.to_pylist()
    rows[0]["labels"] = ["c"]
    suspect = fruit.train(tmp_path, kb, pa.Table.from_pylist(rows), method).audit().to_pylist()[0]
    assert (suspect["id"], suspect["label"], suspect["suggested"]) == (rows[0]["id"], "c", "a")


@each_method
@pytest.mark.slow
def test_documents_may_have_several_labels(method, tmp_path, kb):
    model, test = fruit.train(tmp_path, kb, sample(90, 2, 2), method), sample(60, 3, 2)
    assert {1, 2} == {len(labels) for labels in model.predict(test)["predicted"].to_pylist()}
    assert model.evaluate(test)["micro_f1"] > 0.75


@each_method
@pytest.mark.parametrize("labels", ["a", "ab"])
def test_the_least_corpus_is_learned(method, labels, tmp_path):
    texts = ["ripe pear", "Oracle shares"][: len(labels)]
    model = fruit.train(tmp_path, "none", (texts, list(labels)), method)
    assert model.predict(texts)["predicted"].to_pylist() == [[label] for label in labels]


@each_classifier
@pytest.mark.slow
def test_numbered_features_are_words(method, tmp_path, kb):
    path = tmp_path / "rows.svm"
    path.write_text("1 1:0.5 2:3\n1 1:2\n2 3:0.25 4:1\n2 4:2\n")
    model = fruit.train(tmp_path, kb, path, method)
    assert model.predict(path)["predicted"].to_pylist() == [["1"], ["1"], ["2"], ["2"]]


@pytest.mark.slow
def test_hin_learns_from_unlabelled_rows(tmp_path):
    rows, test = sample(600, 4).to_pylist(), sample(300, 5)
    rows = pa.Table.from_pylist(rows[:3] + [row | {"labels": []} for row in rows[3:]])
    alone, beside = (
        fruit.train(tmp_path, "none", given).evaluate(test)["accuracy"]
        for given in (rows[:3], rows)
    )
    assert beside > alone + 0.1


def test_a_small_corpus_without_unlabelled_rows_has_no_corpus_path(fitted):
    grounded = fitted("hin").classifier.method.grounded()
    assert grounded.train(HinSettings(), Runner(1))[1].corpus == 0


def test_the_scores_of_hin_are_probabilities(fitted):
    assert np.sum(answers(fitted("hin"))["scores"], axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("method", "size", "limit", "installed", "advice"),
    [
        ("knowsim-svm", 20_001, None, None, "Use --method hin"),
        ("knowsim-svm", 10_000, "1GB", None, r"10,000 such.*--memory-limit 1\d{3}MB"),
        ("indefinite-svm", 5_000, None, 10**9, "Use --method hin"),
    ],
)
def test_a_kernel_too_large_is_refused(
    method, size, limit, installed, advice, tmp_path, monkeypatch
):
    monkeypatch.setattr(kernel, "_installed_memory", lambda: installed)
    with pytest.raises(LimitError, match=advice):
        fruit.train(tmp_path, "none", (["pear"] * size, ["a"] * size), method, memory_limit=limit)


@pytest.mark.parametrize(("method", "needed"), [("hin", "700MB"), ("link-nb", "650MB")])
def test_the_memory_limit_counts_the_weights_of_each_class(method, needed, tmp_path):
    words = [corpora.word(number) for number in range(12_000)]
    source = [" ".join(words[at::300]) for at in range(300)], list(range(300))
    with pytest.raises(LimitError, match=f"Training on 300 such.*--memory-limit {needed}"):
        fruit.train(tmp_path, "none", source, method, memory_limit="550MB", threads=1)


@pytest.mark.slow
def test_the_memory_limit_counts_the_knowledge_base(tmp_path):
    with pytest.raises(LimitError, match="--memory-limit 600MB"):
        fruit.train(tmp_path, "wordnet", memory_limit="550MB", threads=1)


def test_the_memory_limit_counts_the_lists_of_a_model(fitted, tmp_path):
    path = copy(fitted("link-nb"), tmp_path)
    with duckdb.connect(path) as connection:
        many = "SELECT 0, range(1000) FROM range(5000)"
        connection.execute(f"INSERT INTO stored_feature_weights {many}")
    with pytest.raises(LimitError, match="This model.*--memory-limit 600MB"):
        echosql.load(path, memory_limit="500MB", threads=1).predict(["pear"])


@pytest.mark.parametrize(
    ("method", "damage"),
    [
        ("hin", "UPDATE stored_phrases SET entities = [99], priors = [1]"),
        ("hin", "UPDATE stored_entities SET types = [-1]"),
        ("hin", "UPDATE stored_triples SET tail = 99"),
        ("hin", "INSERT INTO stored_type_context VALUES (99, 1)"),
        ("hin", "UPDATE stored_features SET sources = [1000000], forth = [1], back = [1]"),
        ("hin", "UPDATE stored_features SET forth = []"),
        ("hin", "UPDATE stored_features SET path_id = 9"),
        ("hin", "UPDATE stored_machines SET class_id = 9"),
        ("hin", "UPDATE stored_machines SET bias = 'nan'"),
        ("hin", "UPDATE stored_loadings SET loadings = [1]"),
        ("hin", "UPDATE stored_meta_paths SET kind = NULL"),
        ("hin", "UPDATE stored_phrases SET phrase = NULL"),
        ("link-nb", "UPDATE stored_feature_weights SET feature_id = -5"),
        ("hin", "UPDATE stored_triples SET relation = NULL"),
        ("link-nb", "DELETE FROM stored_decision"),
        ("link-nb", "DELETE FROM stored_entities WHERE entity_id = 3"),
        ("knowsim-svm", "UPDATE stored_support SET nodes = [1000000], counts = [1]"),
        ("knowsim-svm", "UPDATE stored_support SET weights = NULL"),
    ],
)
def test_a_damaged_table_is_an_error(fitted, method, damage, tmp_path):
    path = copy(fitted(method), tmp_path)
    with duckdb.connect(path) as connection:
        connection.execute(damage)
    with pytest.raises(ModelError, match="damaged"):
        echosql.load(path).predict(["pear"])


def test_no_number_of_labels_or_of_ranked_classes_is_cut_off(tmp_path):
    many = [f"class{number}" for number in range(70)]
    rows = [("apple pie", many), ("pear tart", [f"other{number}" for number in range(40)])]
    rows = [(f"{text} {corpora.word(at)}", labels) for at in range(10) for text, labels in rows]
    model = fruit.train(tmp_path, "none", tuple(map(list, zip(*rows, strict=True))))
    (found,) = model.predict(["apple pie"], k=100).to_pylist()
    assert (sorted(found["predicted"]), len(found["ranking"])) == (sorted(many), 100)


@pytest.mark.slow
def test_documents_without_text_keep_their_mentions_through_a_refit(model, tmp_path):
    with duckdb.connect(path := copy(model, tmp_path)) as connection:
        connection.execute("DELETE FROM stored_contents")
    old = echosql.load(path)
    old.learn([{"id": "new", "text": "a quince is a fruit", "label": "food"}])
    old.forget("food0")
    others = "WHERE id NOT IN ('new', 'food0')"
    for view in ("mentions", "relations"):
        assert fruit.rows(old, f"FROM {view} {others}") == fruit.rows(
            model, f"FROM {view} {others}"
        )
    assert fruit.rows(old, "SELECT id FROM relations") == [("food1",), ("new",)]


@pytest.mark.parametrize(
    ("length", "vocabulary", "share"), [(40, 100_000, 0), (4, 100, 0), (4, 100_000, 0.3)]
)
@pytest.mark.slow
def test_entities_get_a_share_only_where_words_are_scarce(tmp_path, kb, length, vocabulary, share):
    words = np.random.default_rng(0).integers(vocabulary, size=(200, length))
    texts = [" ".join(map(corpora.word, row)) + ", pear, Oracle" for row in words]
    model = fruit.train(tmp_path, kb, (texts, [["a"], ["b"], *[[]] * 198]))
    assert model.classifier.method.settings.knowledge == share


def test_short_texts_keep_the_words_that_only_one_of_them_has(tmp_path):
    texts = [f"{corpora.word(number)} thing" for number in range(600)]
    model = fruit.train(tmp_path, "none", (texts, ["a", "b"] * 300), "link-nb")
    assert model.predict(texts[:2])["predicted"].to_pylist() == [["a"], ["b"]]

import doctest
import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from echosql import EchoClassifier, estimator
from tests import corpora


def xy(table):
    return table["text"].to_pylist(), [labels[0] for labels in table["labels"].to_pylist()]


@pytest.fixture(scope="module")
def fitted(documents):
    taxonomy = {"names": corpora.NAMES, "hierarchy": corpora.HIERARCHY}
    return EchoClassifier(**taxonomy, settings={"lemmas": "none"}).fit(*xy(documents))


def test_it_predicts_as_the_model_does(fitted, trained, unseen):
    texts, expected = xy(unseen)[0], trained().predict(unseen)["predicted"].to_pylist()
    for source in (texts, pd.Series(texts), pd.DataFrame({"text": texts}), np.array(texts)):
        assert fitted.predict(source)[:, None].tolist() == expected


def test_probabilities_sum_to_one_and_agree_with_predict(fitted, unseen):
    texts = [*xy(unseen)[0], "", None]
    found = fitted.predict_proba(texts)
    assert found.sum(axis=1) == pytest.approx(1)
    assert (fitted.classes_[found.argmax(axis=1)] == fitted.predict(texts)).all()


@pytest.mark.slow
def test_a_pickle_holds_the_model_and_files_go_with_their_estimator(fitted, unseen):
    texts, copy = xy(unseen)[0], pickle.loads(pickle.dumps(fitted))
    assert (copy.predict_proba(texts) == fitted.predict_proba(texts)).all()
    folder = copy.model_.path.parent
    del copy
    gc.collect()
    assert not folder.exists() and fitted.model_.path.exists()


def test_it_works_in_a_pipeline_under_cross_validation(documents):
    pipeline = make_pipeline(CountVectorizer(), EchoClassifier("classic"))
    assert cross_val_score(pipeline, *xy(documents), cv=2).min() > 0.5


@pytest.mark.slow
def test_a_grid_search_sets_the_methods_settings(documents):
    search = GridSearchCV(EchoClassifier("classic"), {"p": [0.0, 1.5]}, cv=2).fit(*xy(documents))
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_estimator_.model_.info()["settings"]["p"] == str(search.best_params_["p"])


@pytest.mark.slow
def test_several_labels_go_in_and_out_as_a_matrix():
    documents = corpora.topics(300, most_labels=2)
    texts = documents["text"].to_pylist()
    members = MultiLabelBinarizer().fit_transform(documents["labels"].to_pylist())
    found = EchoClassifier().fit(texts[:240], members[:240]).predict(texts[240:])
    assert found.shape == members[240:].shape and found.sum(axis=1).max() > 1
    assert (found & members[240:]).sum() > 0.5 * found.sum()


@pytest.mark.parametrize(("no", "yes"), [(-1, 1), (1.0, 2.0)])
@pytest.mark.slow
def test_a_label_matrix_may_be_written_with_other_numbers(no, yes):
    documents = corpora.topics(120, most_labels=2)
    texts = documents["text"].to_pylist()
    members = MultiLabelBinarizer().fit_transform(documents["labels"].to_pylist())
    other = np.where(members, yes, no)
    usual, found = (EchoClassifier("classic").fit(texts, y) for y in (members, other))
    assert (found.predict(texts) == usual.predict(texts)).all()
    assert found.score(texts, other) == usual.score(texts, members) > 0


def test_a_row_of_zeros_teaches_that_a_document_has_no_class():
    texts = ["ripe apple", "fast car", "good morning"] * 2
    members = [[1, 0], [0, 1], [0, 0]] * 2
    assert EchoClassifier("classic").fit(texts, members).predict(texts).tolist() == members


@pytest.mark.parametrize(
    "labels", [["(none)", "a"], [10, 2], [True, False], [1.0, 2.0], ["a", "a "], ["", "b"]]
)
def test_labels_come_back_as_they_were_given(labels):
    found = EchoClassifier("classic").fit(["apple", "car"], labels).predict(["apple", "car"])
    assert found.tolist() == labels and type(found.tolist()[0]) is type(labels[0])


@pytest.mark.slow
def test_a_data_frame_gives_its_fields_vectors_and_weights(documents):
    texts, labels = xy(documents)
    frame = pd.DataFrame({"body": texts, "shelf": [label[-1] for label in labels], "trust": 2.0})
    frame["point"] = [[1.0, float(label[1:])] for label in labels]
    columns = {"text_column": "body", "field_column": "shelf", "vector_column": "point"}
    fitted = EchoClassifier(**columns, weight_column="trust").fit(frame, labels)
    stored = fitted.model_.sql("FROM documents LIMIT 1").to_pylist()[0]
    assert (stored["text"], stored["weight"]) == (texts[0], 2)
    wordless = frame.drop(columns="trust").assign(body="")
    assert fitted.score(wordless, labels) > 0.7
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy.predict_proba(frame) == fitted.predict_proba(frame)).all()


def test_a_named_class_without_examples_is_not_among_the_answers(fitted):
    named = clone(fitted).set_params(names={"z": "quince"}).fit(["a", "b", "b"], ["x", "y", "y"])
    assert named.predict(["quince"]).tolist() == ["y"]


def test_the_example_in_the_docstring():
    assert doctest.testmod(estimator) == (0, 2)


@pytest.mark.slow
@parametrize_with_checks([EchoClassifier(threads=1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)

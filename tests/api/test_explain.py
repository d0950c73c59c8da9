import json

import pytest

import echosql
from echosql import InputError
from tests.models import EVERY_METHOD


@pytest.mark.parametrize("method", EVERY_METHOD)
@pytest.mark.slow
def test_an_explanation_has_the_scores_that_predict_gave(trained, unseen, method):
    model, text = trained(method), "Ünheard <b>of</b> " + unseen["text"][0].as_py()
    [predicted] = model.predict([text], k=3).to_pylist()
    found = model.explain(text)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert found["predicted"] == predicted["predicted"]
    assert found["unknown_terms"] == ["ünheard", "b", "of"]
    for key, column in (("label", "ranking"), ("score", "scores"), ("name", "names")):
        assert [one[key] for one in found["classes"]] == predicted[column]
    assert [one["rank"] for one in found["classes"]] == [1, 2, 3]
    best = found["classes"][0]
    assert best["spans"]
    for start, end, share in best["spans"]:
        assert best["highlights"][text[start:end].lower()] == share
    assert best["label"] in str(found)
    assert "<b>of" not in found._repr_html_()


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_a_class_that_lost_is_shown_beside_the_winner(trained, unseen, method):
    model, text = trained(method), unseen["text"][0].as_py()
    ranking = model.predict([text], k=12)["ranking"][0].as_py()
    winner, loser = model.explain(text, label=ranking[-1])["classes"]
    assert (winner["label"], winner["predicted"]) == (ranking[0], True)
    assert (loser["label"], loser["rank"], loser["predicted"]) == (ranking[-1], len(ranking), False)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_empty_text_is_explained_too(trained, method):
    model = trained(method)
    assert model.explain("")["classes"] == []
    [asked] = model.explain("", label="Topic 03")["classes"]
    assert (asked["label"], asked["rank"], asked["spans"]) == ("c03", None, [])


def test_an_unknown_label_gets_a_suggestion(trained):
    with pytest.raises(InputError, match="no class 'c033'. Did you mean 'c03'"):
        trained("classic").explain("text", label="c033")


@pytest.mark.parametrize("spelling", ["C03", "topic 03", "Ｔopic 03"])
def test_a_class_is_found_in_any_case_where_none_matches_exactly(trained, spelling):
    assert trained("classic").explain("", label=spelling)["classes"][0]["label"] == "c03"


def test_several_documents_are_refused(trained):
    with pytest.raises(InputError, match="one document"):
        trained("classic").explain(["one", "two"])


def test_highlights_in_unspaced_scripts_do_not_overlap(tmp_path):
    model = echosql.train((["天气很好", "烤鸭"], ["a", "b"]), tmp_path / "model", method="classic")
    [best] = model.explain("今天天气 ok", k=1)["classes"]
    assert [span[:2] for span in best["spans"]] == [[1, 2], [2, 4]]

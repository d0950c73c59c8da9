import pytest

import echosql
from echosql import InputError
from echosql.types import NO_CLASS
from tests.models import rows

VOCABULARY = """
@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <x:> .
:food a s:Concept; s:prefLabel "Food"@en, "Essen"@de .
:bake a s:Concept; s:prefLabel "Backen"@de, "Baking"@en-GB; s:altLabel "Bread"@en; s:broader :food;
    s:hiddenLabel "Bakeing"@en; s:notation "641.8"; s:related :ball;
    s:definition "Im Ofen"@de, "In an oven"@en .
:ball a s:Concept; s:prefLabel "Fußball"@de; s:altLabel "Kicken"@de .
"""
DOCUMENTS = (["rye loaf", "late goal"], ["x:bake", "x:ball"])


@pytest.fixture
def train(tmp_path):
    (names := tmp_path / "names.ttl").write_text(VOCABULARY)

    def trained(source=DOCUMENTS, **options):
        return echosql.train(
            source, tmp_path / "model", **{"method": "classic", "names": names, **options}
        )

    return trained


@pytest.mark.slow
def test_every_language_is_kept_and_names_fall_back_to_another(train):
    model = train()
    assert rows(model, "SELECT label, name, notation, description FROM classes ORDER BY label") == [
        ("x:bake", "Baking", "641.8", "In an oven"),
        ("x:ball", "Fußball", None, None),
        ("x:food", "Food", None, None),
    ]
    model.learn(refresh=True)
    corpus = model.classifier.corpus
    assert corpus.shown_names_in("de-AT").to_pylist() == ["Backen", "Fußball", "Essen"]
    assert corpus.shown_names_in("fi").to_pylist() == ["Baking", "Fußball", "Food"]
    assert (len(corpus.names), len(corpus.related), corpus.languages) == (8, 1, ["de", "en"])


def test_a_models_language_chooses_the_names_that_are_evidence(train):
    corpus = train(language="en").classifier.corpus
    names = {"Baking", "Bread", "Bakeing", "Food", "Fußball", "Kicken"}
    assert set(corpus.names["name"].to_pylist()) == names
    assert corpus.descriptions["description"].to_pylist() == ["In an oven"]


def test_a_look_up_folds_only_where_nothing_matches_exactly(train):
    corpus = train((["a", "b", "c"], ["x:bake", "Windows", "windows"])).classifier.corpus
    wanted = ["FUSSBALL", "Ｂｒｅａｄ", "641.8", "windows", "WINDOWS", "other"]
    found = [["x:ball"], ["x:bake"], ["x:bake"], ["windows"], ["Windows", "windows"], []]
    assert [corpus.find_classes(name) for name in wanted] == found


@pytest.mark.slow
def test_a_label_that_is_one_classs_name_means_that_class(train, caplog):
    model = train((DOCUMENTS[0], ["Backen", "x:ball"]))
    model.learn((["a kick", "a cake"], ["Kicken", "BAKING"]))
    counts = dict(rows(model, "SELECT label, n_documents FROM classes"))
    assert counts == {"x:bake": 1, "x:ball": 2, "x:food": 0, "BAKING": 1}
    assert "look like another class's label or name" in caplog.text


def test_a_name_of_several_classes_is_refused(train):
    with pytest.raises(InputError, match=r"'Bank' is no class.* 2 classes \('a', 'b'\)"):
        train((["money"], ["Bank"]), names={"a": "Bank", "b": "Bank"})


@pytest.mark.parametrize(("flag", "line"), [("names", "101\tBread"), ("hierarchy", "food\tbread")])
def test_a_file_that_shares_no_label_with_the_documents_is_refused(train, tmp_path, flag, line):
    (path := tmp_path / "other.tsv").write_text(line)
    with pytest.raises(
        InputError, match=r"other.tsv shares no label.*they have 'x:bake', 'x:ball'"
    ):
        train(**{"names": None, flag: path})


def test_a_hierarchy_may_be_written_in_the_classes_names(train):
    model = train(names={"x:bake": "Baking", "x:ball": "Ball"}, hierarchy=[("Food", "Baking")])
    model.learn(hierarchy=[("Sport", "Ball")])
    assert rows(model, "FROM hierarchy ORDER BY parent") == [
        ("Food", "x:bake"),
        ("Sport", "x:ball"),
    ]


def test_names_for_the_inner_nodes_alone_make_them_classes(train, tmp_path):
    (path := tmp_path / "inner.tsv").write_text("top\tAll things")
    model = train(names=path, hierarchy=[("top", "x:bake")])
    assert ("top", 0) in rows(model, "SELECT label, n_documents FROM classes")


@pytest.mark.slow
def test_a_retired_class_stays_retired_until_relabel_gives_it_anew(train, tmp_path, caplog):
    model = train((["a", "b", "c"], ["x:bake", "x:ball", "old"]))
    model.relabel({"x:ball": None, "old": "new"})
    model.learn((["d", "e"], [["x:ball", "x:bake"], ["old"]]), names=tmp_path / "names.ttl")
    counts = dict(rows(model, "SELECT label, n_documents FROM classes"))
    assert counts == {"x:bake": 2, "x:food": 0, "new": 2}
    assert "Labels of retired classes, left out: 1 ('x:ball')" in caplog.text
    model.relabel({"x:ball": "x:ball"})
    assert model.learn((["f"], ["x:ball"]))["new_classes"] == 1


def test_no_class_cannot_stand_beside_a_class(train):
    with pytest.raises(InputError, match="means no class"):
        train({"id": [1, 1], "text": ["a", "a"], "label": [NO_CLASS, "x:ball"]})


def test_a_method_that_needs_labels_says_so_when_given_names_alone(train):
    with pytest.raises(InputError, match="No labelled row.*default method"):
        train(None)


@pytest.mark.slow
def test_a_model_of_names_alone_learns_its_way_up(train):
    model = train(None, method="ranked", lemmas="none")
    assert (model.info()["documents"], model.info()["classes"]) == (0, 3)
    assert model.predict(["all about bread"])["ranking"][0].as_py()[0] == "x:bake"
    model.learn([{"id": 1, "text": "late goal"}, {"id": 2, "text": "rye loaf"}])
    model.learn([{"id": 1, "label": "x:ball"}])
    assert rows(model, "FROM corrections") == []
    assert model.predict(["a goal"])["ranking"][0].as_py()[0] == "x:ball"
    assert model.forget([1, 2])["documents"] == 0

import pyarrow as pa
import pytest

from echosql.methods.hin.knowledge.grounding import Grounder
from tests.methods.hin import fruit


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("the New York Times in new york, York", ["New York", "New York Times", "York"]),
        (
            "pears, cherries, peaches and software companies",
            ["cherry", "peach", "pear", "software company"],
        ),
        ("PEAR Pear pear", ["pear"] * 3),
        ("the sap of an oracle", []),
        ("SAP and Oracle", ["Oracle", "SAP"]),
        ("Does it? Don't.", []),
        ("a doe by the Don", ["Don", "doe"]),
        ("私は東京都に住む", ["東京都"]),
        ("", []),
        (None, []),
    ],
)
def test_the_leftmost_longest_alias_matches(model, text, phrases):
    grounder = model.classifier.method.grounder
    spans = grounder(pa.array(["software", text, "company"], pa.large_string())).spans
    assert set(spans.documents) <= {1}
    assert sorted(grounder.base.phrases.take(spans.phrases).to_pylist()) == phrases


TEXTS = {
    "firms": "apple Oracle SAP",
    "fruit": "apple pear",
    "mostly": "apple pear pear pear pear Oracle SAP",
    "alone": "apple",
    "other": "Oracle SAP software company",
}


def apples(model, filter_name, texts):
    """What each "apple" in some texts is taken for, by a filter on the model's base."""
    method = model.classifier.method
    grounder = Grounder(method.grounder.base, method.corpus.tokeniser, "", filter_name)
    passage = grounder(pa.array(texts, pa.large_string()))
    names = model.sql("SELECT entity FROM stored_entities ORDER BY entity_id")["entity"]
    return [name for name in names.take(passage.entities).to_pylist() if name.startswith("apple")]


@pytest.mark.parametrize(
    ("name", "firms"), [("prior", []), ("fbsf", ["firms"]), ("cbsf", ["firms", "mostly"])]
)
def test_each_filter_takes_its_context_from_its_own_place(model, name, firms):
    found = zip(list(TEXTS)[:-1], apples(model, name, list(TEXTS.values())), strict=True)
    assert [key for key, entity in found if entity == "apple-firm"] == firms


def test_the_context_of_the_whole_corpus_is_kept_with_the_model(tmp_path, kb):
    documents = pa.table({"id": list(TEXTS), "text": list(TEXTS.values()), "label": list("abaab")})
    model = fruit.train(tmp_path, kb, documents, filter="dfbsf")
    stored = fruit.rows(model, "SELECT entity FROM mentions WHERE alias = 'apple'")
    assert stored == [("apple-firm",)] * 4
    found = model.explain(TEXTS["fruit"])["classes"][0]["tables"]["entities"]
    assert [row["entity"] for row in found if row["alias"] == "apple"] == ["apple-firm"]


def test_conceptualization_heeds_only_the_related_entities(tmp_path):
    firms = "Oracle, SAP, Adobe Systems, Lotus, software company, New York Times. "
    unlinked = {name: rows for name, rows in fruit.TABLES.items() if name != "triples"}
    unlinked["entities"] = [*unlinked["entities"], ("lotus", "Lotus")]
    unlinked["types"] = [*unlinked["types"], ("lotus", "organisation/software company")]
    kb, text = fruit.write(tmp_path / "kb", unlinked), firms * 2 + "pear apple"
    model = fruit.train(tmp_path, kb, ([text, "York"], ["a", "b"]))
    assert fruit.rows(model, "SELECT entity FROM mentions WHERE alias = 'apple'") == [
        ("apple-fruit",)
    ]
    assert apples(model, "fbsf", [text]) == ["apple-firm"]

import pyarrow as pa
import pytest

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


@pytest.mark.parametrize(
    ("name", "firms"),
    [
        ("prior", []),
        ("fbsf", ["firms"]),
        ("dfbsf", ["alone", "firms", "fruit", "mostly"]),
        ("cbsf", ["firms", "mostly"]),
    ],
)
def test_each_filter_takes_its_context_from_its_own_place(tmp_path, kb, name, firms):
    documents = pa.table({"id": list(TEXTS), "text": list(TEXTS.values()), "label": list("abaab")})
    model = fruit.train(tmp_path, kb, documents, filter=name)
    stored = dict(fruit.rows(model, "SELECT id, entity FROM mentions WHERE alias = 'apple'"))
    assert [key for key, entity in stored.items() if entity == "apple-firm"] == firms
    for key, entity in stored.items():
        found = model.explain(TEXTS[key])["classes"][0]["tables"]["entities"]
        assert [row["entity"] for row in found if row["alias"] == "apple"] == [entity]


@pytest.mark.parametrize(("name", "entity"), [("fbsf", "apple-firm"), ("cbsf", "apple-fruit")])
def test_conceptualization_heeds_only_the_related_entities(tmp_path, name, entity):
    firms = "Oracle, SAP, Adobe Systems, Lotus, software company, New York Times. "
    unlinked = {name: rows for name, rows in fruit.TABLES.items() if name != "triples"}
    unlinked["entities"] = [*unlinked["entities"], ("lotus", "Lotus")]
    unlinked["types"] = [*unlinked["types"], ("lotus", "organisation/software company")]
    kb = fruit.write(tmp_path / "kb", unlinked)
    model = fruit.train(tmp_path, kb, ([firms * 2 + "pear apple", "York"], ["a", "b"]), filter=name)
    assert fruit.rows(model, "SELECT entity FROM mentions WHERE alias = 'apple'") == [(entity,)]

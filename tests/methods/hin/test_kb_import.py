import duckdb
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import echosql
from echosql.errors import InputError, SettingError
from tests.methods.hin import fruit

VIEWS = ("entities", "aliases", "types", "triples")
SKOS = """
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <urn:> .
:fruit a skos:Concept ; skos:prefLabel "Fruit"@en, "Obst"@de ; skos:narrower :pear .
:pear a skos:Concept ; skos:prefLabel "Pears"@en, "Birne"@de ; skos:altLabel "Perry"@en .
:cherry a skos:Concept ; skos:prefLabel "Cherries"@en ; skos:broader :fruit .
"""
TRIPLES = """
<urn:oracle> <http://www.w3.org/2000/01/rdf-schema#label> "Oracle" .
<urn:oracle> <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <urn:kinds/Company> .
<urn:oracle> <urn:facts/issues> <urn:share> .
<urn:share> <http://www.w3.org/2000/01/rdf-schema#label> "share" .
"""


def contents(model):
    return [fruit.rows(model, f"FROM {view}") for view in VIEWS]


def test_the_four_tables_come_back_as_given(model):
    entities, aliases, types, triples = contents(model)
    assert entities == sorted(fruit.TABLES["entities"][1:])
    assert triples == sorted(fruit.TABLES["triples"][1:])
    assert set(fruit.TABLES["types"][1:]) < {row[:2] for row in types}
    assert ("apple-firm", "apple", pytest.approx(0.45)) in aliases
    assert ("apple-firm", "Apple Inc", 1.0) in aliases


def imported(source, folder):
    echosql.kb(source, folder / "kb.duckdb")
    with duckdb.connect(folder / "kb.duckdb", read_only=True) as base:
        return [set(base.sql(f"FROM {name}").fetchall()) for name in VIEWS]


@pytest.fixture(scope="module")
def plain(kb, tmp_path_factory):
    return imported(kb, tmp_path_factory.mktemp("plain"))


def test_parquet_gives_the_same(tmp_path, kb, plain):
    for name in VIEWS:
        pq.write_table(pyarrow.csv.read_csv(kb / f"{name}.csv"), tmp_path / f"{name}.parquet")
    assert imported(tmp_path, tmp_path) == plain


def test_files_from_a_spreadsheet_give_the_same(tmp_path, plain):
    def saved(header, *rows):
        cells = [
            [f" {cell} " if isinstance(cell, str) else str(cell).replace(".", ",") for cell in row]
            for row in rows
        ]
        return [["My table"], [], [name.title() for name in header], *cells[::-1], [], cells[0]]

    tables = {name.title(): saved(*rows) for name, rows in fruit.TABLES.items()}
    kb = fruit.write(tmp_path / "kb", tables, "utf-8-sig", delimiter=";")
    assert imported(kb, tmp_path) == plain


def test_names_alone_are_a_knowledge_base(tmp_path):
    model = fruit.train(
        tmp_path,
        fruit.write(
            tmp_path / "kb",
            {"entities": fruit.TABLES["entities"], "triples": fruit.TABLES["triples"][:1]},
        ),
    )
    assert fruit.rows(model, "SELECT DISTINCT type FROM types") == [("entity",)]
    assert fruit.rows(model, "SELECT entity FROM mentions WHERE id = 'tech3'") == [("oracle",)]


@pytest.mark.slow
def test_a_skos_thesaurus_matches_singular_and_lower_case_text(tmp_path):
    (tmp_path / "kb.ttl").write_text(SKOS)
    model = fruit.train(tmp_path, tmp_path / "kb.ttl", language="en_GB")
    entities, aliases, types, triples = contents(model)
    assert entities == [("urn:cherry", "Cherries"), ("urn:fruit", "Fruit"), ("urn:pear", "Pears")]
    assert {alias for _, alias, _ in aliases} == {
        "Cherries",
        "Cherry",
        "Fruit",
        "Pear",
        "Pears",
        "Perry",
    }
    assert ("urn:pear", "concept/Fruit", False) in types
    assert triples == [("urn:cherry", "broader", "urn:fruit"), ("urn:pear", "broader", "urn:fruit")]
    found = fruit.rows(model, "SELECT id, name FROM mentions WHERE name <> 'Fruit'")
    assert found == [
        ("food0", "Pears"),
        ("food1", "Cherries"),
        ("food2", "Pears"),
        ("food3", "Cherries"),
    ]


@pytest.mark.slow
def test_n_triples_give_types_and_relations(tmp_path):
    (tmp_path / "kb.nt").write_text(TRIPLES)
    model = fruit.train(tmp_path, tmp_path / "kb.nt")
    assert contents(model)[2] == [("urn:oracle", "company", True), ("urn:share", "entity", True)]
    found = fruit.rows(model, "SELECT id, head_name, relation, tail_name FROM relations")
    assert found == [(key, "Oracle", "issues", "share") for key in ("tech1", "tech3")]


@pytest.mark.slow
def test_wordnet_is_the_default_and_ties_words_that_no_document_has(tmp_path):
    model = fruit.train(tmp_path, None, (["a poodle", "a violin"], ["dogs", "music"]))
    assert model.predict(["my terriers", "two cellos"])["predicted"].to_pylist() == [
        ["dogs"],
        ["music"],
    ]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({}, "no name or alias"),
        ({"entities": [("id", "name"), ("a", "pear")]}, "no column 'entity'"),
        ({"aliases": [("entity", "alias", "prior"), ("a", "pear", "high")]}, "prior must be"),
        ({"aliases": [("entity", "alias", "prior"), ("a", "pear", -1)]}, "prior must be"),
        ({"aliases": [("entity", "alias", "prior"), ("a", "pear", "nan")]}, "prior must be"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        imported(fruit.write(tmp_path / "kb", tables), tmp_path)
    assert not (tmp_path / "kb.duckdb").exists()


def test_a_missing_knowledge_base_is_refused(tmp_path):
    with pytest.raises(SettingError, match="not a knowledge base"):
        fruit.train(tmp_path, "wordnett")

"""The facts that the parser reads, and what becomes of them."""

import shutil

import pyarrow as pa
import pytest

import echosql
from tests.methods.hin import fruit, people

AGAIN = "They say that Ada Quill first saw the light in Aldwick."
SECRET = "Dario Fenn zebracorn quietly Dunmere."


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    documents = people.documents((*people.STATED, *people.UNRELATED, AGAIN, SECRET))
    triples = [*people.TABLES["triples"], ("Cleo Marsh", "deathPlace", "Calder")]
    kb = fruit.write(folder / "kb", people.TABLES | {"triples": triples})
    return fruit.train(folder, kb, documents)


def facts(model, text):
    found = model.explain(text)["classes"][0]["tables"]["relations"]
    return [(row["head"], row["relation"], row["tail"], row["known"]) for row in found]


def walks(model, start, end):
    """Whether the path D-E+-D leads from one entity to another."""
    query = f"""
        WITH node AS (SELECT entity, entity_id + (SELECT count(*) FROM stored_terms) AS n
                      FROM stored_entities)
        SELECT 1 FROM stored_features, node AS one, node AS other
        WHERE one.entity = '{start}' AND other.entity = '{end}'
            AND middle = other.n AND list_contains(sources, one.n)"""
    return bool(fruit.rows(model, query))


def test_each_sentence_gives_its_fact_and_those_that_the_base_lacks_are_marked(parsed):
    stated = people.STATED | {AGAIN: people.MISSING[0], SECRET: people.BORN[3]}
    wanted = [(text, *fact, fact not in people.MISSING) for text, fact in stated.items()]
    query = "SELECT id, head, relation, tail, known FROM relations"
    assert fruit.rows(parsed, query) == sorted(wanted)


def test_the_lexicon_holds_the_phrases_that_the_corpus_taught(parsed):
    query = """SELECT phrase, place, arg_max(relation, weight) FROM lexicon
        WHERE place LIKE 'between%' AND phrase LIKE '% the %' AND weight > 0 GROUP BY ALL"""
    assert fruit.rows(parsed, query) == [
        ("first saw the light in", "between, head first", "birthPlace"),
        ("pays the wages of", "between, tail first", "employer"),
    ]


def test_explain_shows_the_phrase_behind_a_fact(parsed):
    reasons = parsed.explain("Quorra pays the wages of Ada Quill.")["classes"][0]["reasons"]
    assert reasons[0].startswith("Its words speak for this class")
    assert reasons[-1] == (
        'It states employer(Ada Quill, Quorra) by the words "pays the wages of", '
        "which the knowledge base lacks."
    )


@pytest.mark.parametrize("text", ["", "...", "qqq", "Calder", "Calder. Calder"])
def test_a_text_without_two_entities_states_nothing(parsed, text):
    passage = parsed.classifier.method.grounder(pa.array([text]))
    assert len(parsed.classifier.method.fact_reader(passage)) == 0


def test_types_constrain_the_arguments(parsed):
    assert facts(parsed, "Ada Quill first saw the light in Calder.")[0][1] == "birthPlace"
    assert facts(parsed, "Orbix first saw the light in Calder.") == []


def test_a_relations_own_name_is_enough_to_start_from(tmp_path):
    texts = ["Ada Quill's birth place is Aldwick.", "Cleo Marsh waved to Aldwick."]
    kb = fruit.write(tmp_path / "kb", people.TABLES)
    model = fruit.train(tmp_path, kb, people.documents(texts))
    found = fruit.rows(model, "SELECT head, relation, tail, known FROM relations")
    assert found == [(*people.MISSING[0], False)]


def test_of_two_triples_between_a_pair_the_words_choose(parsed):
    assert facts(parsed, "Cleo Marsh first saw the light in Calder.")[0][1] == "birthPlace"
    assert facts(parsed, "The death place of Cleo Marsh is Calder.")[0][1] == "deathPlace"


def test_a_new_fact_becomes_an_edge_once_two_documents_state_it(parsed):
    edges = fruit.rows(parsed, "SELECT source, relation, target FROM edges")
    assert people.MISSING[0] in edges and walks(parsed, "Ada Quill", "Aldwick")
    assert people.MISSING[1] not in edges and not walks(parsed, "Bruno Vance", "Pellam")


@pytest.mark.parametrize("how", ["forget", "replace"])
@pytest.mark.slow
def test_a_fact_goes_with_its_document(parsed, tmp_path, how):
    model = echosql.load(shutil.copy(parsed.path, tmp_path / "copy.duckdb"))
    if how == "forget":
        model.forget(AGAIN)
    else:
        model.learn(
            pa.table({"id": [AGAIN], "text": ["Redacted"], "label": ["life"]}), replace=True
        )
    assert fruit.rows(model, f"FROM relations WHERE id = '{AGAIN}'") == []
    assert not walks(model, "Ada Quill", "Aldwick")


def test_an_export_reads_facts_but_holds_no_documents_own(parsed, tmp_path):
    parsed.export(tmp_path / "small.duckdb")
    small = echosql.load(tmp_path / "small.duckdb")
    assert fruit.rows(small, "FROM stored_relations") == []
    assert fruit.rows(small, "FROM stored_lexicon WHERE cue LIKE '%zebra%'") == []
    assert facts(small, "Pellam pays the wages of Bruno Vance.") == [(*people.MISSING[1], False)]


NAMES = [
    *("Antares (rocket)", "Austin, Texas", "Agremiação Sportiva", "A.S. Roma", "Łódź"),
    *("1923-11-18", "2013-03-04", "3500.0", "703.95 (square kilometres)", "88.0", "703"),
    *("United States", "English language", "Paris (France)", "Paris (Texas)", "Seine", "Buch"),
    *("fireman", "wolf"),
]
LINKS = [
    ("United States", "language", "English language"),
    ("Austin, Texas", "country", "United States"),
    ("Seine", "flows through", "Paris (France)"),
    ("Paris (Texas)", "country", "United States"),
]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    entities = [("entity", "name"), *zip(NAMES, NAMES, strict=True)]
    tables = {"entities": entities, "triples": [("head", "relation", "tail"), *LINKS]}
    return fruit.write(folder / "kb", tables)


MENTIONS = {
    "The Antares rose over Austin": ["Antares (rocket)", "Austin, Texas"],
    "Agremiacao Sportiva met AS Roma in Lodz": ["A.S. Roma", "Agremiação Sportiva", "Łódź"],
    "on November 18th, 1923": ["1923-11-18"],
    "on the 18th of Nov. 1923": ["1923-11-18"],
    "on 11/18/1923 and 4.3.2013": ["1923-11-18", "2013-03-04"],
    "3,500 metres long and 88m high": ["3500.0", "88.0"],
    "an area of 703.950, not 88.5": ["703.95 (square kilometres)"],
    "Paris on the Seine": ["Paris (France)", "Seine"],
    "Paris in the United States": ["Paris (Texas)", "United States"],
    "Austin is in the U.S.": ["Austin, Texas", "United States"],
    "The United States speak English": ["English language", "United States"],
    "Firemen and wolves": ["fireman", "wolf"],
    "English by the Seine, in the US": ["Seine"],
}


@pytest.mark.slow
def test_mentions_survive_their_spelling_and_are_settled_by_links(tmp_path, named):
    model = fruit.train(tmp_path, named, people.documents(list(MENTIONS)))
    found = fruit.rows(model, "SELECT id, list_sort(list(entity)) FROM mentions GROUP BY id")
    assert dict(found) == MENTIONS


@pytest.mark.slow
def test_in_another_language_mentions_survive_inflection(tmp_path, named):
    model = fruit.train(tmp_path, named, people.documents(["in den Büchern"]), language="de")
    assert fruit.rows(model, "SELECT entity FROM mentions") == [("Buch",)]

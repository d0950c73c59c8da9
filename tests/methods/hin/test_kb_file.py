"""``echosql kb``, and models that keep only the part of its file that their corpus reaches."""

import bz2
import gzip
import json
import shutil
import subprocess
import sys

import duckdb
import pyarrow as pa
import pytest

import echosql
from echosql.cli.app import run
from echosql.errors import InputError, ModelError, SettingError
from echosql.methods.hin.knowledge import dumps, importing
from tests.methods.hin import fruit

PREFIXES = {
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
    "wdtn": "http://www.wikidata.org/prop/direct-normalized/",
    "data": "https://www.wikidata.org/wiki/Special:EntityData/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "schema": "http://schema.org/",
    "ns": "http://rdf.freebase.com/ns/",
    "key": "http://rdf.freebase.com/key/",
}
WIKIDATA = r"""
wd:Q1 rdfs:label "Ada \"Ace\" Qu\u00EDll"@en
wd:Q1 schema:name "Ada \"Ace\" Qu\u00EDll"@en
wd:Q1 rdfs:label "Ada Feder"@de
wd:Q1 skos:altLabel "The Countess"@en-gb
wd:Q1 schema:description "a writer"@en
data:Q1 rdf:type schema:Dataset
data:Q1 schema:about wd:Q1
wd:Q1 rdf:type <http://wikiba.se/ontology#Item>
wd:Q1 wdt:P18 <http://commons.wikimedia.org/wiki/Special:FilePath/Ada.jpg>
wd:Q1 wdt:P31 wd:Q5
wd:Q1 wdt:P19 wd:Q2
wd:Q1 wdt:P569 "1952-03-11T00:00:00Z"^^<http://www.w3.org/2001/XMLSchema#dateTime>
wd:Q1 wdt:P214 "113230702"
wd:Q1 wdtn:P214 wd:Q9
wd:Q2 rdfs:label "Aldwick"@mul
wd:Q2 wdt:P31 wd:Q6
wd:Q3 rdfs:label "Calder"@en
wd:Q3 wdt:P31 wd:Q7
wd:Q4 rdfs:label "Dunmere"@en
wd:Q4 wdt:P31 wd:Q7
wd:Q5 rdfs:label "human"@en
wd:Q6 rdfs:label "port"@en
wd:Q6 wdt:P279 wd:Q7
wd:Q7 rdfs:label "town"@en
wd:Q7 wdt:P279 wd:Q6
wd:P19 rdfs:label "place of birth"@en
"""
FREEBASE = """
ns:m.01 ns:type.object.name "Ada Quill"@en
ns:m.01 rdfs:label "Ada Quill"@en
ns:m.01 ns:common.topic.alias "The Countess"@en
ns:m.01 ns:type.object.type ns:people.person
ns:m.01 rdf:type ns:common.topic
ns:m.01 key:wikipedia.en "Ada_Quill"
ns:m.01 ns:common.topic.notable_types ns:m.09
ns:m.01 ns:people.person.place_of_birth ns:m.02
ns:m.01 ns:people.person.height_meters 1.75
ns:m.02 ns:type.object.name "Aldwick"@en
ns:people.person ns:type.object.name "Person"@en
ns:people.person ns:type.type.instance ns:m.01
"""


def n_triples(short, gap=" "):
    def whole(term):
        prefix, _, name = term.partition(":")
        return f"<{PREFIXES[prefix]}{name}>" if prefix in PREFIXES else term

    lines = (map(whole, line.split(" ", 2)) for line in short.strip().splitlines())
    return "".join(gap.join([*terms, ".\n"]) for terms in lines).encode()


def tables_of(path):
    with duckdb.connect(path, read_only=True) as base:
        tables = ("entities", "(SELECT entity, alias FROM aliases)", "types", "triples")
        return [sorted(set(base.sql(f"FROM {name}").fetchall())) for name in tables]


def imported(folder, name, data, **options):
    (folder / name).write_bytes(data)
    counts = echosql.kb(folder / name, folder / "kb.duckdb", **options)
    return counts, tables_of(folder / "kb.duckdb")


@pytest.fixture(scope="module")
def fruit_file(tmp_path_factory, kb):
    path = tmp_path_factory.mktemp("file") / "fruit.duckdb"
    assert not run(["kb", *map(str, sorted(kb.iterdir())), "-o", str(path)])
    return path


@pytest.mark.slow
def test_wikidatas_truthy_dump(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "MOST_DOMAINS", 2)
    counts, tables = imported(tmp_path, "truthy.nt.bz2", bz2.compress(n_triples(WIKIDATA)))
    entities, aliases, types, _ = tables
    assert (counts["aliases"], counts["triples"]) == (len(aliases), 8)
    assert entities[:3] == [("1952-03-11",) * 2, ("Q1", 'Ada "Ace" Quíll'), ("Q2", "Aldwick")]
    assert [alias for key, alias in aliases if key == "Q1"] == ['Ada "Ace" Quíll', "The Countess"]
    assert types == [("Q1", "human"), ("Q2", "town/port"), ("Q3", "town"), ("Q4", "town")]
    texts = ["The Countess came from Aldwick on 11 March 1952.", "A town"]
    model = fruit.train(tmp_path, tmp_path / "kb.duckdb", (texts, ["a", "b"]))
    found = fruit.rows(model, "SELECT head, relation, tail FROM relations")
    assert found == [("Q1", "P569", "1952-03-11"), ("Q1", "place of birth", "Q2")]


@pytest.mark.slow
def test_a_dump_can_come_through_a_pipe(tmp_path):
    command = [sys.executable, "-m", "echosql", "kb", "-", "-o", tmp_path / "kb.duckdb"]
    done = subprocess.run(command, input=n_triples(FREEBASE), capture_output=True, check=True)
    assert json.loads(done.stdout)["triples"] == 2


def test_a_chosen_language(tmp_path):
    entities = imported(tmp_path, "truthy.nt", n_triples(WIKIDATA), language="de-AT")[1][0]
    assert entities[1:] == [("Q1", "Ada Feder"), ("Q2", "Aldwick")]


def test_freebases_dump(tmp_path):
    dump = gzip.compress(n_triples(FREEBASE, "\t"))
    counts, (entities, aliases, types, triples) = imported(tmp_path, "freebase-rdf-latest.gz", dump)
    assert entities == [("/m/01", "Ada Quill"), ("/m/02", "Aldwick"), ("1.75", "1.75")]
    assert ("/m/01", "The Countess") in aliases and counts["bad_lines"] == 0
    assert types == [("/m/01", "people/person")]
    assert triples == [
        ("/m/01", "/people/person/height_meters", "1.75"),
        ("/m/01", "/people/person/place_of_birth", "/m/02"),
    ]


def test_a_folder_of_parts_and_n_quads_give_the_same(tmp_path):
    lines = n_triples(WIKIDATA).splitlines(keepends=True)
    quads = b"nonsense\n" + b"".join(lines).replace(b" .\n", b" <urn:graph> .\n")
    counts, _ = imported(tmp_path, "all.nq", quads)
    (parts := tmp_path / "parts").mkdir()
    (parts / "1.nt").write_bytes(b"".join(lines[:10]))
    (parts / "2.nt.gz").write_bytes(gzip.compress(b"".join(lines[10:])))
    echosql.kb(parts, tmp_path / "parts.duckdb")
    assert tables_of(tmp_path / "parts.duckdb") == tables_of(tmp_path / "kb.duckdb")
    assert (counts["triples"], counts["bad_lines"]) == (8, 1)


def test_utf_16_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="UTF-16"):
        imported(tmp_path, "saved.nt", n_triples(FREEBASE).decode().encode("utf-16"))


@pytest.mark.slow
def test_bad_lines_are_counted_and_change_nothing_else(tmp_path, monkeypatch, caplog):
    clean = imported(tmp_path, "clean.nt", n_triples(WIKIDATA))[1]
    bad = [b"<a> <b> .", b'<a> <b> "open .', b'<a> <b> "\xff" .', b"nonsense"]
    lines = n_triples(WIKIDATA).splitlines()
    lines[3:3] = [b"", b"# a comment", *bad]
    monkeypatch.setattr(dumps, "CHUNK_BYTES", 700)
    counts, tables = imported(tmp_path, "saved.nt", b"\xef\xbb\xbf  " + b"\r\n".join(lines))
    assert (counts["bad_lines"], tables) == (4, clean)
    assert "skipped 4 lines that are not N-Triples, such as line 6" in caplog.text


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_a_truncated_file_is_an_error_and_leaves_nothing(tmp_path, pack):
    with pytest.raises(InputError, match="cut short"):
        imported(tmp_path, "cut.nt", pack(n_triples(WIKIDATA))[:-12])
    assert [path.name for path in tmp_path.iterdir()] == ["cut.nt"]


def test_an_interrupted_import_leaves_the_old_file_and_nothing_else(
    tmp_path, kb, fruit_file, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = shutil.copy(fruit_file, tmp_path / "kb.duckdb")
    monkeypatch.setattr(importing, "_add_aliases", interrupt)
    with pytest.raises(KeyboardInterrupt):
        echosql.kb(kb, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == fruit_file.read_bytes()


@pytest.mark.slow
def test_a_killed_import_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "echosql", "kb", "-", "-o", tmp_path / "kb.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as importer:
        importer.stdin.write(b"# more than a pipe holds\n" * 50_000)
        assert any(tmp_path.iterdir())
        importer.kill()
        importer.stderr.read()  # It ends when the process that clears up does.
    assert not any(tmp_path.iterdir())


def test_a_model_and_a_base_are_never_taken_for_each_other(tmp_path, kb, model, fruit_file):
    with pytest.raises(ModelError, match="not a knowledge base"):
        echosql.kb(kb, shutil.copy(model.path, tmp_path / "copy.duckdb"))
    with pytest.raises(SettingError, match="not a knowledge base"):
        fruit.train(tmp_path, model.path)
    with pytest.raises(ModelError, match="not a model"):
        echosql.train(fruit.DOCUMENTS, fruit_file)


def entities_of(model):
    return {entity for (entity,) in fruit.rows(model, "SELECT entity FROM entities")}


@pytest.mark.slow
def test_a_model_keeps_what_its_corpus_reaches_as_that_changes(tmp_path, kb, model, fruit_file):
    path = shutil.copy(fruit_file, tmp_path / "kb.duckdb")
    part = fruit.train(tmp_path, path)
    unreached = {"sap", "quince", "york", "new-york", "times", "tokyo", "doe", "don"}
    reached = set(fruit.ENTITIES) - unreached
    assert entities_of(part) == reached
    assert fruit.rows(part, "FROM mentions") == fruit.rows(model, "FROM mentions")
    part.learn(
        pa.table(
            {"id": ["a", "b"], "text": ["a quince", "the New York Times"], "label": ["food"] * 2}
        )
    )
    assert entities_of(part) == reached | {"quince", "times", "new-york", "york"}
    part.forget("a")
    assert entities_of(part) == reached | {"times", "new-york", "york"}
    assert b"quince" not in part.path.read_bytes()

    path.unlink()
    assert part.predict(["peaches", "Oracle"])["predicted"].to_pylist() == [["food"], ["tech"]]
    part.forget("b")
    assert entities_of(part) == reached and b"New York Times" not in part.path.read_bytes()

    echosql.kb(kb, path)  # It is not the file that the model was trained with.
    part.learn([{"id": "new", "text": "New York", "label": "tech"}])
    assert entities_of(part) == reached


@pytest.mark.slow
def test_a_corpus_that_mentions_nothing_is_learned_from_its_words(tmp_path, fruit_file):
    model = fruit.train(tmp_path, fruit_file, (["red", "blue"], ["a", "b"]))
    assert entities_of(model) == set()
    assert model.predict(["blue"])["predicted"].to_pylist() == [["b"]]

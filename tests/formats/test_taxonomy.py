import pandas as pd
import pyarrow as pa
import pytest

from echosql.errors import InputError
from echosql.formats.taxonomy import read_ids, read_label_map, read_taxonomy
from echosql.types import Name

SKOS = """
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix dct: <http://purl.org/dc/terms/> .
<u:b> skos:broader <u:a> ; skos:prefLabel "bee"@en, "Biene"@de ; skos:altLabel "apis"@en .
<u:a> skos:narrower <u:c> .
<u:old> owl:deprecated true ; dct:isReplacedBy <u:older> ; skos:broader <u:a> .
<u:older> owl:deprecated true ; dct:isReplacedBy <u:b> .
<u:gone> owl:deprecated true ; skos:prefLabel "gone"@en .
"""
XML = """<?xml version="1.0"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
  xmlns:skos="http://www.w3.org/2004/02/skos/core#">
<skos:Concept rdf:about="u:b"><skos:broader rdf:resource="u:a"/></skos:Concept></rdf:RDF>"""


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.txt", "a b\nb  c\n"),
        ("a.txt", "\ufeff# the tree\r\na b c\r\n\r\na b\r\n"),
        ("a.txt", "parent child\na b\nb c\n"),
        ("a.txt.gz", '"a"\t"b"\t\nb\tc\t\n'),
        ("a.tsv", "a;b\nb;c\n"),
        ("a.csv", "a, b\nb, c\n"),
        ("a.csv", "Our tree\n\nChild;Note;Parent\nb;x;a\nc;y;b\na;z;\n"),
        ("a.jsonl", '{"parent": "a", "child": "b"}\n{"parent": "b", "child": "c"}'),
    ],
)
def test_hierarchies(file, name, text):
    assert read_taxonomy(file(name, text)).edges == [("a", "b"), ("b", "c")]


def test_only_tabs_separate_where_there_are_any(file):
    path = file("a.txt", 'daily life\tfood, drink\n"two\nlines"\tx y\n')
    assert read_taxonomy(path).edges == [("daily life", "food, drink"), ("two\nlines", "x y")]


def test_hierarchies_in_memory():
    for source in ({1: [2]}, [(1, 2)], pa.table({"child": [2], "parent": [1]})):
        assert read_taxonomy(source).edges == [("1", "2")]


@pytest.mark.parametrize("text, message", [("", "no edges"), ("a\nb\n", "no edges")])
def test_what_is_no_hierarchy(file, text, message):
    with pytest.raises(InputError, match=message):
        read_taxonomy(file("a.txt", text))


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.tsv", 'u:a\t"Café" society\nu:a\tsecond\n'),
        ("a.tsv", '<u:a>\t"Cafe\u0301" society\t12.3\n<u:a>\tsecond\n'),
        ("a.csv", 'Label,Name\nu:a,"""Café"" society"\nu:a,second\n'),
    ],
)
def test_names(file, name, text):
    names = read_taxonomy(names=file(name, text)).names
    assert names == [Name("u:a", '"Café" society'), Name("u:a", "second")]


def test_skos(file, caplog):
    path = file("a.ttl", "\ufeff" + SKOS)
    found = read_taxonomy(path, language="en-GB")
    assert found.edges == [("u:a", "u:b"), ("u:a", "u:c")]
    assert found.names == [
        Name("u:b", "Biene", "de"),
        Name("u:b", "bee", "en"),
        Name("u:b", "apis", "en", "alternative"),
    ]
    assert dict(found.retired) == {"u:old": "u:b", "u:older": "u:b", "u:gone": None}
    assert read_taxonomy(names=path, language="de") == read_taxonomy(path, path) == found
    assert read_taxonomy(file("a.rdf.gz", XML)).edges == [("u:a", "u:b")]
    assert read_taxonomy(path, language="fi") == found
    assert "a name in 'fi', so others are shown: de, en" in caplog.text
    with pytest.raises(InputError, match="not valid Turtle"):
        read_taxonomy(file("b.ttl", SKOS[:-9]))


def test_label_maps(file):
    expected = [("007", "b c"), ("d", None)]
    assert read_label_map(file("a.tsv", "007\tb c\nd\n")) == expected
    assert read_label_map(file("a.csv", "New;Old\nb c;'007\n;d\n")) == expected
    assert read_label_map(dict(expected)) == expected
    with pytest.raises(InputError, match="would retire every label"):
        read_label_map(file("a.txt", "a b\n"))
    with pytest.raises(InputError, match="two ways"):
        read_label_map(file("a.txt", "a\tb\na\tc\n"))


def test_label_maps_in_memory():
    for source in (pd.Series({"a": "b"}), [{"new": "b", "old": "a"}], {"old": ["a"], "new": ["b"]}):
        assert read_label_map(source) == [("a", "b")]
    assert read_label_map({"old": "a", "new": "b"}) == [("old", "a"), ("new", "b")]


@pytest.mark.parametrize(
    "source, message",
    [
        (("a", "b"), "must be a pair"),
        (pd.DataFrame({"new": ["b"]}, index=["a"]), "one column"),
        ({"a": {"b": "c"}}, "may not hold dicts"),
        (pa.table({"old": ["a"], "new": [["b"]]}), "'new' holds lists"),
    ],
)
def test_what_is_no_map_retires_nothing(source, message):
    with pytest.raises(InputError, match=message):
        read_label_map(source)


def test_a_json_object_of_names_is_not_taken_for_a_row(file):
    with pytest.raises(InputError, match="keys 'a', 'b', which name no column"):
        read_taxonomy(names=file("a.json", '{"a": "Apple", "b": "Bee"}'))


def test_ids(file):
    assert read_ids(file("a.txt", "\ufeff007\r\n\r\n a,b \n007\n")) == ["007", "a,b"]
    assert read_ids(file("a.txt", "# 1\nb\n")) == ["# 1", "b"]
    assert read_ids(file("a.csv", "label,id\nx,'007\n")) == ["007"]

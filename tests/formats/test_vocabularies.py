"""Hierarchies and names in the layouts that people have, told apart by the documents' labels."""

import pyarrow as pa
import pytest

from echosql.errors import InputError
from echosql.formats.taxonomy import read_ids, read_label_map, read_taxonomy
from echosql.types import Description, Name

WORDS, CODES = ["oak", "rose"], ["11", "21"]
PLANTS = {("tall trees", "oak"), ("flowers", "rose")}


def names_in(taxonomy):
    return {name.label: name.name for name in reversed(taxonomy.names)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Kind,Parent kind\noak,tall trees\nrose,flowers\n"),
        ("a.csv", "Art;parent\noak;tall trees\nrose;flowers\nflowers;NULL\n"),
        ("a.tsv", "note\tbroaderTopic\ttopic\nx\ttall trees\toak\ny\tflowers\trose\n"),
        (
            "a.csv",
            "conceptType,conceptUri,broaderType,broaderUri\nC,oak,C,tall trees\nC,rose,C,flowers",
        ),
        ("a.csv", "subcategory,category\noak,tall trees\nrose,flowers\n"),
        ("a.csv", "Level 2,Level 1\n,tall trees\noak,\nrose,flowers\n"),
        ("a.csv", "tall trees,oak\nflowers,rose\n"),
        ("a.txt", "tall trees\n  oak\n\nflowers\n    rose\n"),
        ("a.txt", "tall trees\r\n\toak\r\nflowers\r\n\trose\r\n"),
        ("a.md", "- tall trees\n  * oak\n- flowers\n  * rose\n"),
        ("a.csv", "tall trees,\n,oak\nflowers,\n,rose\n"),
        ("a.csv", '"tall trees"\n  oak\nflowers\n  rose\n'),
        ("a.txt", "tall trees -> oak\nflowers -> rose\n"),
        ("a.txt", "tall trees > oak\nflowers\nflowers > rose\n"),
    ],
)
def test_hierarchies(file, name, text):
    assert set(read_taxonomy(file(name, text), labels=WORDS).edges) == PLANTS


def test_uris_in_brackets_are_no_paths(file):
    found = read_taxonomy(file("a.txt", "<u:a> <u:b>\n<u:a> <u:c>\n")).edges
    assert found == [("u:a", "u:b"), ("u:a", "u:c")]


def test_an_outline_of_several_depths(file):
    found = read_taxonomy(file("a.txt", "a b\n  c\n    d\n  e\nf\n  g\n")).edges
    assert found == [("a b", "c"), ("c", "d"), ("a b", "e"), ("f", "g")]


def test_stray_indentation_is_no_outline(file):
    path = file("a.txt", "trees oak\n flowers rose\n")
    assert read_taxonomy(path, labels=WORDS).edges == [("trees", "oak"), ("flowers", "rose")]
    with pytest.raises(InputError, match="may be an outline"):
        read_taxonomy(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "source,target\ntrees,oak\nflowers,rose\n"),
        ("a.csv", "Gruppe;Art\ntrees;oak\nflowers;rose\n"),
        ("a.tsv", "von\tnach\n10\t11\n20\t21\n"),
        ("a.csv", "oak,trees\nrose,flowers\n"),
        ("a.txt", "oak plants\nrose plants\n"),
    ],
)
def test_where_nothing_says_which_is_the_parent(file, name, text):
    with pytest.raises(InputError, match="header that names the columns 'parent' and 'child'"):
        read_taxonomy(file(name, text), labels=WORDS)


@pytest.mark.parametrize("flag", ["hierarchy", "names"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.txt",
            "# v1\n10 - Trees, tall\n11 - Trees, tall > Oak\n20 - Flowers\n21 - Flowers > Rose",
        ),
        ("a.tsv", "10\tTrees, tall\n11\tTrees, tall > Oak\n20\tFlowers\n21\tFlowers > Rose\n"),
        ("a.csv", '10,"Trees, tall",\n11,"Trees, tall",Oak\n20,Flowers,\n21,Flowers,Rose\n'),
        ("a.txt", "10 Trees, tall\n  11 Oak\n20 Flowers\n  21 Rose\n"),
        ("a.csv", 'id,name,parent_id\n10,"Trees, tall",\n11,Oak,10.0\n20,Flowers,\n21,Rose,20.0'),
        ("a.csv", 'code,level 1,level 2\n10,"Trees, tall",\n11,,Oak\n20,Flowers,\n21,Flowers,Rose'),
    ],
)
def test_codes_names_and_hierarchy_in_one_file(file, flag, name, text):
    found = read_taxonomy(**{flag: file(name, text)}, labels=CODES)
    assert set(found.edges) == {("10", "11"), ("20", "21")}
    assert names_in(found) == {"10": "Trees, tall", "11": "Oak", "20": "Flowers", "21": "Rose"}


def test_paths_are_the_classes_where_documents_have_paths(file):
    found = read_taxonomy(file("a.txt", "A > Other\nB > Other\n"), labels=["A > Other"])
    assert found.edges == [("A", "A > Other"), ("B", "B > Other")]
    assert names_in(found)["B > Other"] == "Other"


@pytest.mark.parametrize("labels", [CODES, []])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Nimi;Koodi\nOak;11\nRose;21\n"),
        ("a.csv", "Our classes\n\nNummer,Bezeichnung\n11,Oak\n21,Rose\n"),
        ("a.csv", ",category_name,category_id\n0,Oak,11\n1,Rose,21\n"),
        ("a.csv", "Wort,Zahl\nNimi,Koodi\nOak,11\nRose,21\n"),
        ("a.csv", "label,id\nOak,11\nRose,21\n"),
        ("a.tsv", "11.0\tOak\n21.0\tRose\n"),
        ("a.txt", "11 - Oak\n21 - Rose\n"),
    ],
)
def test_which_column_is_the_label(file, name, text, labels):
    found = read_taxonomy(names=file(name, text), labels=labels)
    assert found.names == [Name("11", "Oak"), Name("21", "Rose")]


def test_documents_with_names_as_labels_do_not_turn_a_vocabulary_round(file):
    for text in ("<u:a>\tOak\n", "uri,label\nu:a,Oak\n"):
        found = read_taxonomy(names=file("a.csv", text), labels=["Oak"])
        assert found.names == [Name("u:a", "Oak")]


def test_names_first_without_a_header(file):
    found = read_taxonomy(names=file("a.tsv", "Tall oak\toak\nRed rose\trose\n"), labels=WORDS)
    assert names_in(found) == {"oak": "Tall oak", "rose": "Red rose"}


def test_a_first_row_that_may_be_a_header_is_refused(file):
    with pytest.raises(InputError, match="'Art', 'Titel', which may be a header"):
        read_taxonomy(names=file("a.csv", "Art;Titel\noak;Oak\nrose;Rose\n"), labels=WORDS)


@pytest.mark.parametrize(
    ("labels", "classes"), [([], WORDS), (["0", "1"], ["0", "1"]), (["1", "2"], ["1", "2"])]
)
def test_a_bare_list_of_names(file, labels, classes):
    for source in (file("a.txt", "oak\nrose\n"), file("a.csv", "name\noak\nrose\n"), WORDS):
        assert read_taxonomy(names=source, labels=labels).names == list(map(Name, classes, WORDS))


def test_a_thesaurus_as_a_table(file):
    text = (
        "conceptType,conceptUri,preferredLabel,altLabels,hiddenLabels,code,scopeNote,description\n"
        'Concept,u:a,oak,"oak tree\nQuercus",oke,1.10,,"Tall, old."\n'
    )
    found = read_taxonomy(names=file("a.csv", text))
    assert found.names == [
        Name("u:a", "oak"),
        *(Name("u:a", name, kind="alternative") for name in ("oak tree", "Quercus")),
        Name("u:a", "oke", kind="hidden"),
    ]
    assert found.descriptions == [Description("u:a", "Tall, old.")]
    assert found.notations == [("u:a", "1.10")]
    table = pa.table({"label": ["a"], "synonyms": [["b", "c"]], "description_fi": ["puu"]})
    found = read_taxonomy(names=table)
    assert [name.name for name in found.names] == ["b", "c"]
    assert found.descriptions == [Description("a", "puu", "fi")]


def test_annif_vocabularies(file):
    found = read_taxonomy(names=file("a.tsv", "<u:a>\tOak\t1.10\n<u:b>\t\t\n<u:c>\n"))
    assert (found.names, found.notations) == ([Name("u:a", "Oak")], [("u:a", "1.10")])
    assert found.retired == [("u:b", None), ("u:c", None)]
    text = "uri,notation,label_fi,label_no,label_en-GB\nu:a,1,tammi,eik,\nu:b,,,,\nu:c,,,,Rose\n"
    found = read_taxonomy(names=file("a.csv", text), labels=["Rose"])
    assert [name[:3] for name in found.names] == [
        *[("u:a", "tammi", "fi"), ("u:a", "eik", "no"), ("u:c", "Rose", "en-gb")]
    ]
    assert (found.notations, found.retired) == ([("u:a", "1")], [("u:b", None)])


SKOS = """
@prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
<u:all> s:prefLabel "Plants"@en ; s:hasTopConcept <u:top> .
<u:set> a s:OrderedCollection ; s:prefLabel "Set"@en ; s:broader <u:top> ; s:inScheme <u:all> .
<u:owner> a <u:Agency> ; s:prefLabel "The owner"@en .
s:Concept s:definition "An idea."@en .
<u:top> a s:Concept ; xl:prefLabel <u:l1> ; xl:altLabel [ xl:literalForm "Flora"@la ] .
<u:l1> a xl:Label ; xl:literalForm "Växter"@sv .
<u:old> a s:Concept ; owl:deprecated true ; s:broader <u:top> ; s:prefLabel "Old"@en .
<u:older> owl:deprecated true ; s:broader <u:old> .
<u:oak> a s:Concept ; s:broader <u:older> ; s:prefLabel "Oak"@en ; s:hiddenLabel "oke"@en ;
  s:notation "1.10"^^<u:type> ; s:related <u:top>, <u:old> ; s:scopeNote "Not its wood."@en ;
  s:definition [ rdf:value "A tree."@en ] .
"""


@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_skos_gives_concepts_only_and_all_that_is_said_of_them(file, encoding):
    found = read_taxonomy(names=file("a.ttl", SKOS.encode(encoding or "utf-8")), encoding=encoding)
    assert found.edges == [("u:top", "u:oak")]
    assert set(found.names) == {
        *(Name("u:oak", "Oak", "en"), Name("u:oak", "oke", "en", "hidden")),
        *(Name("u:top", "Växter", "sv"), Name("u:top", "Flora", "la", "alternative")),
    }
    assert [it[:2] for it in found.descriptions] == [
        ("u:oak", "A tree."),
        ("u:oak", "Not its wood."),
    ]
    assert (found.notations, found.related) == ([("u:oak", "1.10")], [("u:oak", "u:top")])
    assert found.retired == [("u:old", None), ("u:older", None)]


def test_maps_and_ids_that_pandas_wrote(file):
    assert read_label_map(file("a.csv", ",old,new\n0,1,2.0\n1,3,\n")) == [("1", "2"), ("3", None)]
    assert read_label_map(file("a.tsv", "1.0\t1\n")) == [("1.0", "1")]
    assert read_ids(file("a.csv", "Export\n\nID,note\n1.0,a\n,b\n")) == ["1"]

"""The network's tables, in a DuckDB connection that knows nothing of this package."""

import shutil

import duckdb
import pytest


@pytest.fixture(scope="module")
def ask(model, tmp_path_factory):
    path = shutil.copy(model.path, tmp_path_factory.mktemp("views") / "fruit.duckdb")
    with duckdb.connect(path, read_only=True) as connection:
        yield lambda query: sorted(connection.execute(query).fetchall())


def test_a_document_has_edges_to_its_words_and_typed_entities(ask):
    assert ask("SELECT relation, target, target_type FROM edges WHERE source = 'tech0'") == [
        ("contains", "apple", "word"),
        ("contains", "oracle", "word"),
        ("contains", "sued", "word"),
        ("mentions", "apple-firm", "organisation"),
        ("mentions", "oracle", "organisation"),
    ]


def test_relations_join_the_entities_of_one_document(ask):
    assert ask("SELECT id, head, relation, tail FROM relations") == [
        ("food1", "cherry", "is_a", "fruit")
    ]


def test_the_schema_has_each_kind_of_edge(ask):
    assert ask("SELECT source_type, relation, target_type FROM network_schema") == [
        ("document", "contains", "word"),
        ("document", "mentions", "food"),
        ("document", "mentions", "organisation"),
        ("food", "is_a", "food"),
        ("organisation", "is_a", "organisation"),
    ]


def test_the_nodes_are_the_ends_of_the_edges(ask):
    ends = "SELECT source, source_type FROM edges UNION SELECT target, target_type FROM edges"
    assert ask("SELECT node, type FROM nodes") == ask(ends)
    assert ask("SELECT name FROM nodes WHERE node = 'apple-firm'") == [("Apple Inc",)]


def test_the_meta_paths_have_their_weights(ask):
    weights = dict(ask("SELECT meta_path, weight FROM meta_paths"))
    assert weights == pytest.approx({"D-W-D": 0.7, "D-E-D": 0.15, "D-E+-D": 0.15})
    assert ask("SELECT DISTINCT laplacian_score FROM meta_paths") == [(None,)]

from echosql.taxonomy import editing
from echosql.types import Description, Name, Taxonomy


def test_successors_follow_chains_and_end_in_cycles():
    retired = [("b", "c"), ("a", "b"), ("x", "y"), ("y", "x"), ("z", "x"), ("gone", None)]
    assert editing.successors(retired) == dict.fromkeys("ab", "c") | dict.fromkeys([*"xyz", "gone"])


def test_new_names_replace_only_those_of_their_language():
    old = Taxonomy(names=[Name("a", "Bread", "en"), Name("a", "Brot", "de"), Name("b", "Ball")])
    new = Taxonomy(names=[Name("a", "Laib", "de-AT"), Name("b", "Kugel", "de")])
    assert [it.name for it in editing.extended(old, new).names] == ["Bread", "Laib", "Kugel"]
    assert editing.extended(old, old).names == old.names


def test_all_that_is_known_of_a_class_follows_it():
    taxonomy = Taxonomy(
        descriptions=[Description("a", "First"), Description("b", "Second"), Description("c", "-")],
        notations=[("a", "1"), ("c", "3")],
        related=[("a", "b"), ("a", "c"), ("a", "d")],
    )
    merged = editing.relabelled(taxonomy, {"a": "b", "c": None})
    assert merged.descriptions == [Description("b", "Second"), Description("b", "First")]
    assert (merged.notations, merged.related) == ([("b", "1")], [("b", "d")])
    assert merged.retired == [("a", "b"), ("c", None)]

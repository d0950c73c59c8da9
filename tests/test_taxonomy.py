from itertools import pairwise

from echosql.taxonomy import Hierarchy


def test_several_roots_and_parents():
    tree = Hierarchy([("b", "d"), ("a", "c"), ("c", "d"), ("a", "e")])
    assert tree.roots == ["a", "b"]
    assert tree.order == ["a", "c", "d", "e", "b"]
    assert tree.ancestors("d") == ["b", "c", "a"]
    assert (tree.depth("d"), tree.depth("unknown"), tree.ancestors("unknown")) == (1, 0, [])


def test_cycles():
    tree = Hierarchy([("x", "y"), ("y", "x"), ("y", "a"), ("a", "a")])
    assert tree.roots == ["x"]
    assert tree.order == ["x", "y", "a"]
    assert tree.ancestors("x") == ["y"]


def test_ten_thousand_levels():
    labels = [str(level) for level in range(10_001)]
    tree = Hierarchy(pairwise(labels))
    assert tree.order == labels
    assert tree.depth("10000") == len(tree.ancestors("10000")) == 10_000

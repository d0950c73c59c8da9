from itertools import pairwise

from echosql.taxonomy.hierarchy import Hierarchy


def test_several_roots_and_parents():
    tree = Hierarchy([("b", "d"), ("a", "c"), ("c", "d"), ("a", "e")])
    assert tree.roots == ["a", "b"]
    assert tree.order == ["a", "c", "d", "e", "b"]
    assert list(tree.steps_up(["d"]).items()) == [("d", 0), ("b", 1), ("c", 1), ("a", 2)]
    assert (tree.depth("d"), tree.depth("z"), tree.steps_up(["z"])) == (1, 0, {"z": 0})


def test_cycles():
    tree = Hierarchy([("x", "y"), ("y", "x"), ("y", "a"), ("a", "a")])
    assert tree.roots == ["x"]
    assert tree.order == ["x", "y", "a"]
    assert tree.steps_up(["x"]) == {"x": 0, "y": 1}


def test_ten_thousand_levels():
    labels = [str(level) for level in range(10_001)]
    tree = Hierarchy(pairwise(labels))
    assert tree.order == labels
    assert tree.depth("10000") == tree.steps_up(["10000"])["0"] == 10_000

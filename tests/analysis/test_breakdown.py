from echosql.analysis import breakdown
from tests.analysis.cases import outcome

TRUTH = [["cat"], ["cat"], ["oak"], ["new"]]
RANKING = [["cat"], ["oak", "cat"], ["oak"], ["oak"]]


def rates(table):
    columns = ("group", "labels", "precision", "recall", "recall@5")
    return list(zip(*(table[name].to_pylist() for name in columns), strict=True))


def test_classes_are_grouped_by_their_training_documents():
    found = outcome(TRUTH, RANKING, sizes={"cat": 4, "oak": 10_000, "elm": 7})
    assert rates(breakdown.by_size(found)) == [
        ("0", 1, 0, 0, 0),
        ("2–4", 2, 1, 0.5, 1),
        ("10,000+", 1, 1 / 3, 1, 1),
    ]


def test_branches_start_where_the_hierarchy_divides():
    edges = [("top", "life"), ("life", "a"), ("life", "p"), ("a", "cat"), ("p", "t"), ("t", "oak")]
    found = outcome(TRUTH, RANKING, edges=edges, names={"a": "Animals"})
    assert rates(breakdown.by_branch(found)) == [("Animals", 2, 1, 0.5, 1), ("p", 1, 1 / 3, 1, 1)]


def test_without_a_hierarchy_there_are_no_branches():
    assert not len(breakdown.by_branch(outcome(TRUTH, RANKING)))


def test_the_coverage_curve_follows_the_threshold():
    found = outcome(TRUTH, RANKING, scores=[[0.9], [0.6, 0.3], [0.8], [0.2]])
    assert breakdown.coverage(found).to_pydict() == {
        "threshold": [0.9, 0.8, 0.6, 0.2],
        "precision_of_best": [1, 1, 2 / 3, 0.5],
        "precision_of_all": [1, 1, 2 / 3, 0.6],
        "coverage": [0.25, 0.5, 0.75, 1],
    }

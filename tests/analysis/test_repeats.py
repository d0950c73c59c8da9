import numpy as np
import pyarrow as pa
import pytest

from echosql.analysis import audit
from echosql.analysis.repeats import Repeats
from tests.analysis.cases import outcome


def repeats(truth, groups, corrected=()):
    """Held out, every document is surely of the class z."""
    n = len(truth)
    found = outcome(truth, [["z", "y"]] * n, scores=[[0.9, 0.01]] * n)
    return Repeats(found, np.array(groups), ~np.isin(np.arange(n), corrected))


def listed(found):
    table = audit.suspects(found.outcome, pa.array(range(len(found.groups))), found)
    return sorted((row["id"], row["label"] or "", row["suggested"]) for row in table.to_pylist())


def test_copies_that_agree_vouch_for_their_label():
    found = repeats([["a"]] * 3 + [["b"]] * 2 + [["c"]], [0, 0, 0, 1, 1, 2])
    assert listed(found) == [(3, "b", "z"), (4, "b", "z"), (5, "c", "z")]
    assert found.measures() == {"repeats": 3, "repeat_agreement": 1}


def test_a_slip_among_copies_is_listed_with_their_label():
    found = repeats([["a"]] * 9 + [["b"]], [0] * 10)
    assert listed(found) == [(9, "b", "a")]
    assert found.measures()["repeat_agreement"] == pytest.approx(0.9)


def test_a_label_that_most_copies_have_is_missing():
    assert listed(repeats([["a", "b"]] * 4 + [["a"]], [0] * 5)) == [(4, "", "b")]


def test_near_copies_of_two_kinds_are_left_alone():
    assert listed(repeats([["a"]] * 9 + [["b"]] * 3, [0] * 12)) == []


def test_corrections_do_not_vouch_for_each_other():
    found = repeats([["a"]] * 3, [0] * 3, corrected=[0, 1, 2])
    assert [row[0] for row in listed(found)] == [0, 1, 2]
    found = repeats([["a"]] * 3 + [["b"]] * 5, [0] * 8, corrected=range(3, 8))
    assert listed(found) == [(row, "b", "a") for row in range(3, 8)]

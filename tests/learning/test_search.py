"""The coordinate search."""

from echosql.learning.search import climb

LADDERS = {"x": (0, 1, 2, 3, 4), "y": (0, 1, 2, 3, 4)}


def test_it_moves_each_setting_up_or_down_and_measures_nothing_twice():
    tried = []

    def measure(values):
        tried.append(values)
        return -abs(values["x"] - 4) - abs(values["y"])

    assert climb(measure, {"x": 2, "y": 2, "z": 7}, LADDERS) == {"x": 4, "y": 0, "z": 7}
    assert len(set(tried)) == len(tried) == 6


def test_slight_gains_and_spent_trials_end_it():
    start = {"x": 0, "y": 0}
    assert climb(lambda values: values["x"] / 100, start, LADDERS, least_gain=0.02) == start
    assert climb(lambda values: values["x"], start, LADDERS, most_trials=3) == {"x": 2, "y": 0}

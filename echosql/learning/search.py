"""Coordinate search over ladders of values: the one way in which any method tunes a setting."""

import math
from collections.abc import Callable, Mapping, Sequence

type Values = frozendict[str, float]


def climb(
    measure: Callable[[Values], float],
    start: Mapping[str, float],
    ladders: Mapping[str, Sequence[float]],
    least_gain: float = 0.0,
    most_trials: float = math.inf,
) -> Values:
    """The values reached by moving one setting at a time while ``measure`` rises.

    Each setting with a ladder starts on the rung that ``start`` gives, and moves up for as long
    as each step gains more than ``least_gain``; if its first step up does not, it moves down
    instead. Settings without a ladder stay. No values are measured twice, and the search ends
    after ``most_trials`` measurements.

    >>> climb(lambda values: -abs(values["x"] - 3), {"x": 1}, {"x": (0, 1, 2, 4, 8)})["x"]
    2
    """
    measured: dict[Values, float] = {}

    def gains(trial: Values, best: Values) -> bool:
        if len(measured) >= most_trials:
            return False
        for values in (best, trial):
            if values not in measured:
                measured[values] = measure(values)
        return measured[trial] > measured[best] + least_gain

    best = frozendict(start)
    for name, ladder in ladders.items():
        rung = ladder.index(start[name])
        for steps in (ladder[rung + 1 :], ladder[:rung][::-1]):
            for value in steps:
                if not gains(trial := best | {name: value}, best):
                    break
                best = trial
            if best[name] != start[name]:
                break
    return best

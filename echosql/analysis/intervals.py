"""95% confidence intervals for rates that are ratios of sums over documents."""

from typing import NamedTuple

import numpy as np

from echosql.types import Array

Z = 1.96


class Rate(NamedTuple):
    """A measure as ``parts.sum() / wholes.sum()``, with an entry for each document."""

    parts: Array
    wholes: Array

    @property
    def value(self) -> float:
        return float(self.parts.sum() / self.wholes.sum())

    @property
    def influences(self) -> Array:
        """How far each document pulls the value. Their squares add up to its variance."""
        return np.asarray((self.parts - self.value * self.wholes) / self.wholes.sum())

    def interval(self) -> tuple[float, float]:
        """Wilson's, for as many trials as would give the variance that the documents show."""
        value, variance = min(self.value, 1.0), np.square(self.influences).sum()
        varies = variance > 1e-18
        trials = value * (1 - value) / variance if varies else np.count_nonzero(self.wholes)
        low, high = wilson(np.array(value), np.array(trials))
        return max(min(float(low), value), 0.0), min(max(float(high), value), 1.0)


def wilson(share: Array, trials: Array, z: float = Z) -> tuple[Array, Array]:
    """The lower and upper ends of Wilson's score interval, for a share of at least one trial."""
    spread = z * np.sqrt(trials * share * (1 - share) + z**2 / 4)
    centre, scale = trials * share + z**2 / 2, trials + z**2
    return (centre - spread) / scale, (centre + spread) / scale


def paired(first: Rate, second: Rate) -> tuple[float, float]:
    """The interval of the first rate less the second, where both are of the same documents."""
    difference = first.value - second.value
    variance = np.square(first.influences - second.influences).sum()
    if not all(map(np.array_equal, first, second)):
        # As if one more document had differed, since a few differences understate the variance.
        variance += 1 / np.count_nonzero(first.wholes) ** 2
    margin = Z * float(np.sqrt(variance))
    return max(difference - margin, -1.0), min(difference + margin, 1.0)

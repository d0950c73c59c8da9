"""The negative eigenpairs of a diagonal matrix after a rank-one update, by the secular equation.

None of this may be compiled with fastmath: the order of the subtractions carries the precision.
"""

import numpy as np

from echosql.runtime.jit import helper, kernel
from echosql.types import Array

NEGLIGIBLE = 1e-24
"""A squared component below this share of the whole leaves its eigenvalue where it is."""
PRECISION = 1e-14


@helper
def _other_terms(
    poles: Array, masses: Array, n_poles: int, origin: int, offset: float
) -> tuple[float, float]:
    """s(μ) = 1 + Σ mass / (pole - μ) and its slope, less the origin's term, at origin + offset."""
    value, slope = 1.0, 0.0
    for pole in range(n_poles):
        if pole != origin:
            inverse = 1.0 / ((poles[pole] - poles[origin]) - offset)
            value += masses[pole] * inverse
            slope += masses[pole] * inverse * inverse
    return value, slope


@helper
def _root(poles: Array, masses: Array, n_poles: int, below: int) -> tuple[int, float]:
    """The root of s just above a pole, as the nearer pole and the offset from it."""
    origin, low = below, 0.0
    if below == n_poles - 1:
        high = 0.0
        for pole in range(n_poles):
            high += masses[pole]
    else:
        high = (poles[below + 1] - poles[below]) / 2
        if _other_terms(poles, masses, n_poles, below, high)[0] < masses[below] / high:
            origin, low, high = below + 1, -high, 0.0
    # Newton's method on offset · s, which has no pole at the origin, guarded by bisection.
    offset = 0.0
    for _ in range(200):
        value, slope = _other_terms(poles, masses, n_poles, origin, offset)
        residual = offset * value - masses[origin]
        if offset * residual > 0:
            high = offset
        elif offset * residual < 0:
            low = offset
        step = residual / (value + offset * slope)
        if abs(step) <= PRECISION * abs(offset):
            break
        offset = offset - step if low < offset - step < high else (low + high) / 2
    return origin, offset


@kernel
def negative_part(eigenvalues: Array, z: Array, sigma: float) -> tuple[float, Array, Array]:
    """Σ μ², Σ μ q qᵀz and Σ q qᵀz, over the eigenpairs (μ < 0, q) of diag(eigenvalues) + σ z zᵀ.

    The eigenvalues ascend, and those that count as equal are exactly equal.
    """
    size = len(z)
    floor = 0.0
    for index in range(size):
        floor += NEGLIGIBLE * z[index] * z[index]
    poles, masses = np.zeros(size), np.zeros(size)
    n_poles, squares = 0, 0.0
    for index in range(size):
        moves = z[index] * z[index] > floor
        if moves and (n_poles == 0 or eigenvalues[index] > poles[n_poles - 1]):
            poles[n_poles] = eigenvalues[index]
            n_poles += 1
        elif eigenvalues[index] < 0:
            squares += eigenvalues[index] * eigenvalues[index]
        if moves:
            masses[n_poles - 1] += sigma * z[index] * z[index]

    scaled, projected, direction = np.zeros(size), np.zeros(size), np.zeros(size)
    for below in range(n_poles):
        if poles[below] >= 0:
            break
        origin, offset = _root(poles, masses, n_poles, below)
        root = poles[origin] + offset
        if root >= 0:
            break
        squares += root * root
        length = 0.0
        for index in range(size):
            if z[index] * z[index] > floor:
                direction[index] = z[index] / ((eigenvalues[index] - poles[origin]) - offset)
                length += direction[index] * direction[index]
        # At a root, directionᵀz = -1/σ.
        factor = -1.0 / (sigma * length)
        for index in range(size):
            projected[index] += factor * direction[index]
            scaled[index] += root * factor * direction[index]
    return squares, scaled, projected

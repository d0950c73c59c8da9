"""Luss and d'Aspremont's SVM, which learns a positive semi-definite proxy of its kernel.

It maximises f(α) = min over K ⪰ 0 of 1ᵀα - ½ vᵀKv + ρ‖K - K₀‖², where v = y∘α, 0 ≤ α ≤ C and
yᵀα = 0. The best K is K₀ + σvvᵀ, with σ = 1/(4ρ), less its negative eigenpairs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from multiprocessing.pool import ThreadPool

import numpy as np
from scipy.optimize import brentq

from echosql.kernels.secular import negative_part
from echosql.types import Array

ZERO = 1e-9
"""Eigenvalues nearer than this to zero are rounding errors."""
TOLERANCE = 1e-3
MOST_STEPS = 20_000


@dataclass(frozen=True)
class Point:
    """The objective at one α."""

    alpha: Array
    value: float
    gradient: Array


@dataclass(frozen=True)
class Solution:
    """A trained machine: a document with kernel row k scores kᵀ coefficients + bias."""

    coefficients: Array
    bias: float
    point: Point
    steps: int
    converged: bool


class Definite:
    """A kernel matrix without negative eigenvalues. The update adds none, so nothing is clipped."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    @cached_property
    def greatest(self) -> float:
        """Gershgorin's bound on the eigenvalues."""
        return float(np.linalg.norm(self.matrix, np.inf))

    def proxy(self, v: Array, rho: float) -> tuple[float, Array]:
        """As ``Spectrum.proxy``."""
        product = self.matrix @ v
        return -(v @ product) / 2 - (v @ v) ** 2 / (16 * rho), product + v @ v / (4 * rho) * v

    def positive_part(self, v: Array, rho: float) -> Array:
        return v


class Spectrum:
    """A kernel matrix, decomposed once for all classes and all steps."""

    def __init__(self, matrix: Array) -> None:
        values, self.vectors = _interruptibly(np.linalg.eigh, matrix)
        values[np.abs(values) < ZERO] = 0
        fresh = np.diff(values, prepend=-np.inf) > 1e-14 * np.abs(values).max()
        self.values = values[fresh][np.cumsum(fresh) - 1]
        self.greatest = self.values[-1]

    def proxy(self, v: Array, rho: float) -> tuple[float, Array]:
        """ρ‖K - K₀‖² - ½ vᵀKv and Kv at the best K, in O(n²) operations."""
        z = v @ self.vectors
        squares, scaled, _ = negative_part(self.values, z, 1 / (4 * rho))
        value = rho * squares - z @ (self.values * z) / 2 - (z @ z) ** 2 / (16 * rho)
        return value, self.vectors @ ((self.values + z @ z / (4 * rho)) * z - scaled)

    def positive_part(self, v: Array, rho: float) -> Array:
        """v without the directions that the proxy clips, so that rows of K₀ can be scored."""
        kept: Array = (
            v - self.vectors @ negative_part(self.values, v @ self.vectors, 1 / (4 * rho))[2]
        )
        return kept


def prepared(matrix: Array) -> Definite | Spectrum:
    """Cholesky's factorisation shows a matrix definite in a small part of the eigenvalues' time."""
    return Definite(matrix) if _interruptibly(_is_definite, matrix) else Spectrum(matrix)


def _is_definite(matrix: Array) -> bool:
    shifted = matrix.copy()
    shifted[np.diag_indices(len(matrix))] += ZERO
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def _interruptibly[R](decompose: Callable[[Array], R], matrix: Array) -> R:
    with ThreadPool(1) as pool:  # Ctrl-C need not wait for LAPACK.
        return pool.apply(decompose, (matrix,))


@dataclass(frozen=True)
class Problem:
    """One class against the rest."""

    spectrum: Definite | Spectrum
    signs: Array
    """y: +1 or -1 for each document; both occur."""
    cost: float
    rho: float

    def at(self, alpha: Array) -> Point:
        value, product = self.spectrum.proxy(self.signs * alpha, self.rho)
        return Point(alpha, alpha.sum() + value, 1 - self.signs * product)

    def project(self, target: Array) -> Array:
        """The nearest feasible α: clip(target - θy, 0, C), with θ such that yᵀα = 0."""
        # brentq leaves its function in a reference cycle, which must not keep the kernel alive.
        signs, cost = self.signs, self.cost

        def clipped(theta: float) -> Array:
            return np.minimum(np.maximum(target - theta * signs, 0), cost)

        bound = np.abs(target).max() + cost
        return clipped(
            brentq(lambda theta: signs @ clipped(theta), -bound, bound, xtol=1e-15, disp=False)
        )

    def gap(self, point: Point) -> float:
        """A bound on f* - f: the most that f's tangent plane gains on the feasible set."""
        members = -np.sort(-point.gradient[self.signs > 0])
        others = -np.sort(-point.gradient[self.signs < 0])
        pairs = members[: len(others)] + others[: len(members)]
        return float(self.cost * np.maximum(pairs, 0).sum() - point.gradient @ point.alpha)

    def bias(self, point: Point) -> float:
        residuals = self.signs * point.gradient
        at_zero, at_cost = point.alpha < 1e-8 * self.cost, point.alpha > (1 - 1e-8) * self.cost
        free = ~(at_zero | at_cost)
        if free.any():
            return float(residuals[free].mean())
        from_below = at_zero == (self.signs > 0)
        return float((residuals[from_below].max() + residuals[~from_below].min()) / 2)


def nesterov(problem: Problem) -> Iterator[Point]:
    """The paper's scheme (Nesterov 2005), whose step comes from a bound on the curvature."""
    size = len(problem.signs)
    curvature = max(problem.spectrum.greatest, 0) + size * problem.cost**2 / problem.rho
    alpha, history = np.zeros(size), np.zeros(size)
    for step in count():
        gradient = problem.at(alpha).gradient
        history += (step + 1) / 2 * gradient
        ascent = problem.project(alpha + gradient / curvature)
        yield problem.at(ascent)
        alpha = (2 * problem.project(history / curvature) + (step + 1) * ascent) / (step + 3)


def fista(problem: Problem) -> Iterator[Point]:
    """Accelerated projected gradient, which finds its own step and restarts when f falls."""
    last = start = problem.at(np.zeros(len(problem.signs)))
    curvature, momentum = 1.0, 1.0
    while True:
        curvature *= 0.9
        while True:
            point = problem.at(problem.project(start.alpha + start.gradient / curvature))
            move = point.alpha - start.alpha
            promised = start.value + start.gradient @ move - curvature * (move @ move) / 2
            if point.value >= promised - 1e-12 * (1 + abs(promised)):
                break
            curvature *= 2
        yield point
        if point.value < last.value:
            momentum = 1.0
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        start = problem.at(point.alpha + (momentum - 1) / following * (point.alpha - last.alpha))
        last, momentum = point, following


SOLVERS: dict[str, Callable[[Problem], Iterator[Point]]] = {"fista": fista, "nesterov": nesterov}


def solve(problem: Problem, solver: str = "fista", tolerance: float = TOLERANCE) -> Solution:
    """Ascend until the gap is under ``tolerance`` times Σα."""
    steps = 0
    for point in islice(SOLVERS[solver](problem), MOST_STEPS):
        steps += 1
        if converged := bool(problem.gap(point) < tolerance * point.alpha.sum()):
            break
    coefficients = problem.spectrum.positive_part(problem.signs * point.alpha, problem.rho)
    return Solution(coefficients, problem.bias(point), point, steps, converged)

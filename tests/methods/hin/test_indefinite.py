import weakref

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.svm import SVC

from echosql.methods.hin.learners.indefinite import Definite, Problem, Spectrum, prepared, solve
from tests.methods.hin.dense import DenseSpectrum

SIZE = 14
SIGNS = np.resize([1.0, -1.0, -1.0], SIZE)


def matrix(kind, random):
    rotation = np.linalg.qr(random.normal(size=(SIZE, SIZE)))[0]
    values = {
        "mixed": random.normal(size=SIZE),
        "repeated": random.choice([-2.0, -0.5, 0.0, 1.0], SIZE),
        "close": -1 + 1e-11 * random.normal(size=SIZE),
        "negative": -random.random(SIZE),
        "definite": random.random(SIZE),
        "diagonal": random.choice([-1.0, -0.3, 2.0], SIZE),
    }[kind]
    return np.diag(values) if kind == "diagonal" else (rotation * values) @ rotation.T


@pytest.mark.parametrize("kind", ["mixed", "repeated", "close", "negative", "definite", "diagonal"])
@pytest.mark.parametrize("rho", [0.1, 10, 1000])
def test_objective_and_gradient_match_a_dense_computation(kind, rho):
    random = np.random.default_rng(1)
    for share in (0, 0.3, 1, 1, 1):
        kernel = matrix(kind, random)
        alpha = 3 * random.random(SIZE) * (random.random(SIZE) < share)
        fast, slow = prepared(kernel), DenseSpectrum(kernel)
        found, wanted = (Problem(each, SIGNS, 3, rho).at(alpha) for each in (fast, slow))
        assert found.value == pytest.approx(wanted.value, rel=1e-9, abs=1e-9)
        assert found.gradient == pytest.approx(wanted.gradient, abs=1e-8)
        v = SIGNS * alpha
        assert fast.positive_part(v, rho) == pytest.approx(slow.positive_part(v, rho), abs=1e-8)


@pytest.mark.parametrize(("least", "kind"), [(0.1, Definite), (0, Definite), (-1e-7, Spectrum)])
def test_only_an_indefinite_kernel_is_decomposed(least, kind):
    kernel = matrix("definite", np.random.default_rng(4))
    values = np.linalg.eigvalsh(kernel)
    found = prepared(kernel + (least - values[0]) * np.eye(SIZE))
    assert isinstance(found, kind) and found.greatest >= values[-1] - values[0] + least - 1e-12


def test_solving_keeps_no_hold_on_the_kernel():
    kernel = matrix("definite", np.random.default_rng(4))
    solve(Problem(prepared(kernel), SIGNS, 3, 2.0))
    held = weakref.ref(kernel)
    del kernel
    assert held() is None


def test_the_gradient_is_the_slope_of_the_objective():
    random = np.random.default_rng(2)
    problem = Problem(Spectrum(matrix("mixed", random)), SIGNS, 3, 2.0)
    alpha = random.random(SIZE)
    slopes = [
        (problem.at(alpha + step).value - problem.at(alpha - step).value) / 2e-6
        for step in 1e-6 * np.eye(SIZE)
    ]
    assert problem.at(alpha).gradient == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("solver", ["fista", "nesterov"])
@pytest.mark.parametrize(("seed", "cost", "rho"), [(0, 1, 1), (1, 3, 100), (2, 0.1, 1000)])
def test_the_optimum_is_that_of_a_general_solver(solver, seed, cost, rho):
    kernel = matrix("mixed", np.random.default_rng(seed))
    dense = Problem(DenseSpectrum(kernel), SIGNS, cost, rho)
    origin = dense.at(np.zeros(SIZE)).value
    general = minimize(
        lambda alpha: origin - dense.at(alpha).value,
        np.zeros(SIZE),
        method="SLSQP",
        bounds=[(0, cost)] * SIZE,
        constraints={"type": "eq", "fun": lambda alpha: SIGNS @ alpha},
        options={"ftol": 1e-10},
    )
    solution = solve(Problem(Spectrum(kernel), SIGNS, cost, rho), solver, tolerance=1e-4)
    alpha = solution.point.alpha
    assert solution.converged
    assert abs(SIGNS @ alpha) < 1e-9 and alpha.min() >= 0 and alpha.max() <= cost
    assert solution.point.value - origin == pytest.approx(-general.fun, rel=2e-4)


@pytest.mark.parametrize("cost", [0.01, 3])
@pytest.mark.parametrize("kind", [Definite, Spectrum])
def test_a_definite_kernel_and_a_stiff_penalty_give_the_plain_svm(cost, kind):
    signs = np.resize([1.0, -1.0], SIZE)
    points = np.random.default_rng(3).normal(size=(SIZE, 20))
    kernel = points @ points.T / 20
    solution = solve(Problem(kind(kernel), signs, cost, 1e9), tolerance=1e-6)
    plain = SVC(C=cost, kernel="precomputed", tol=1e-8).fit(kernel, signs)
    found = kernel @ solution.coefficients + solution.bias
    assert found == pytest.approx(plain.decision_function(kernel), abs=1e-4)

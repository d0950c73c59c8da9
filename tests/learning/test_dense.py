"""Vectors held as bytes, against NumPy's products."""

import numpy as np
import pytest

from echosql.learning.dense import Codes


@pytest.mark.parametrize("length", [1, 31, 32, 33, 100, 384])
@pytest.mark.parametrize("n", [1, 4, 7])
def test_products_are_exact_for_any_shape(n, length):
    random = np.random.default_rng(n * length)
    left, right = (random.integers(-128, 128, (rows, length), np.int8) for rows in (3, n))
    found = Codes(left, np.ones(3, "f4")).products(Codes(right, np.ones(n, "f4")))
    assert np.array_equal(found, left.astype(int) @ right.astype(int).T)


def test_vectors_may_be_given_in_any_layout():
    vectors = np.random.default_rng(0).normal(size=(40, 5)).astype("f4").T
    codes = Codes.of(vectors)
    np.testing.assert_allclose(codes.products(codes), vectors @ vectors.T, atol=0.4)

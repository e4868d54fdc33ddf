import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parzen._core.dense import divided, factor, matern

import oracles

pytestmark = pytest.mark.usefixtures("simd")


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 5), st.integers(0, 3))
def test_a_block_is_the_formula_at_any_shape(n, m, p, n_coded):
    rng = np.random.default_rng([n, m, p, n_coded])
    A, B = (np.c_[rng.normal(1e4, 1, (k, p)), rng.integers(3, size=(k, n_coded))] for k in (n, m))
    costs = rng.uniform(0, 2, n_coded)
    squares = oracles.squared_distances(A[:, :p], B[:, :p]) + (A[:, None, p:] != B[:, p:]) @ costs
    np.testing.assert_allclose(matern(A, B, costs), oracles.matern(squares), atol=1e-5)


@given(st.integers(1, 40), st.integers(0, 4), st.integers(1, 3))
def test_a_factor_solves(n, rank, k):
    rng = np.random.default_rng([n, rank, k])
    Z, A, B = (rng.normal(size=(n, width)) for width in (2, rank, k))
    K, noise = matern(Z, Z, np.zeros(0)), rng.uniform(0.5, 1, n)
    L = factor(K, noise, (1, A), (-1, A / 2))
    exact = np.linalg.solve(K + np.diag(noise) + 0.75 * A @ A.T, B)
    np.testing.assert_allclose(divided(L, divided(L, B), by_transpose=True), exact, atol=1e-3)


def test_a_matrix_that_rounding_left_indefinite_is_still_factored():
    K = np.ones((30, 30), np.float32) - np.eye(30, dtype=np.float32) * 1e-4
    L = np.tril(factor(K, np.zeros(30)))
    np.testing.assert_allclose(L @ L.T, K, atol=0.01)

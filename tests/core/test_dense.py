import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parzen._core.dense import differing_sums, matern

import oracles


@pytest.mark.usefixtures("simd")
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 5), st.integers(0, 3))
def test_a_block_is_the_formula_at_any_shape(n, m, p, n_coded):
    rng = np.random.default_rng([n, m, p, n_coded])
    A, B = (np.c_[rng.normal(1e4, 1, (k, p)), rng.integers(3, size=(k, n_coded))] for k in (n, m))
    costs, values = rng.uniform(0, 2, n_coded), rng.normal(size=(n, n))
    squares = oracles.squared_distances(A[:, :p], B[:, :p]) + (A[:, None, p:] != B[:, p:]) @ costs
    K, decay = matern(A, B, costs, with_decay=True)
    np.testing.assert_allclose(K, oracles.matern(squares), atol=1e-5)
    np.testing.assert_allclose(decay, np.exp(-np.sqrt(squares)), atol=2e-3)  # steep at 0
    exact = np.einsum("ij,ijf->f", values, A[:, None, p:] != A[:, p:])
    np.testing.assert_allclose(differing_sums(values, A[:, p:]), exact, atol=1e-4)

"""The neighbours' search and the filling of gaps, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parzen._core import gaps
from parzen._outliers.neighbours import LEAF, Neighbours


def distances(Z, n_coded, tags, queries, query_tags):
    steps = np.nan_to_num(queries[:, None] - Z)
    steps[..., Z.shape[1] - n_coded :] = steps[..., Z.shape[1] - n_coded :] != 0
    return np.where(query_tags[:, None] == tags, np.inf, np.linalg.norm(steps, axis=2))


@pytest.mark.usefixtures("simd")
@given(
    st.integers(1, 300), st.integers(0, 5), st.integers(1, 3), st.integers(1, 32), st.integers(0)
)
def test_within_one_leaf_the_nearest_rows_are_exact(n, n_measured, n_coded, k, seed):
    rng = np.random.default_rng(seed)
    Z = np.c_[rng.normal(size=(n + 9, n_measured)), rng.integers(4, size=(n + 9, n_coded))]
    tags, (Z, queries) = rng.integers(9, size=n), np.split(Z, [n])
    queries[rng.random(queries.shape) < 0.2], queries[0, :n_measured] = np.nan, 1e100
    found, lengths = Neighbours(Z, n_coded, tags)(queries, np.arange(9), k, 2)
    every = np.c_[distances(Z, n_coded, tags, queries, np.arange(9)), np.full((9, k), np.inf)]
    np.testing.assert_allclose(lengths, np.sort(every)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(np.take_along_axis(every, found, axis=1), lengths, rtol=1e-12)


@pytest.mark.parametrize("n", [LEAF + 1, 20 * LEAF])
def test_a_query_beside_a_cut_sees_past_it(rng, n):
    Z, tags = rng.normal(size=(n, 2)), np.arange(n)
    lengths = Neighbours(Z, 0, tags)(Z[:300], tags[:300], 8, None)[1]
    exact = np.sort(distances(Z, 0, tags, Z[:300], tags[:300]))[:, :8]
    assert np.mean(np.isclose(lengths, exact).all(axis=1)) > 0.95


@given(st.integers(1, 7), st.integers(0))
def test_gaps_are_filled_from_the_conditional_gaussian(p, seed):
    rng = np.random.default_rng(seed)
    covariance = np.atleast_2d(np.cov(rng.normal(size=(p, 12))))
    precision, x, m = np.linalg.inv(covariance), rng.normal(size=p), rng.random(p) < 0.5
    inverse = np.linalg.inv(covariance[np.ix_(~m, ~m)])
    slopes = covariance[np.ix_(m, ~m)] @ inverse
    spread = covariance[np.ix_(m, m)] - slopes @ covariance[np.ix_(~m, m)]

    X, lost = np.tile(np.where(m, np.nan, x), (p + 1, 1)), np.zeros((p + 1, p))
    log_volumes = gaps.fill(X, precision, np.eye(p + 1, p, -1), lost)
    np.testing.assert_allclose(X[0, m], slopes @ x[~m], atol=1e-9)
    np.testing.assert_array_equal(X[0, ~m], x[~m])
    np.testing.assert_allclose((X - X[0])[:, m].T @ (X - X[0])[:, m], spread, atol=1e-9)
    np.testing.assert_allclose(log_volumes, -np.linalg.slogdet(spread)[1] / 2, atol=1e-9)
    np.testing.assert_allclose((precision.diagonal() - lost[0])[~m], inverse.diagonal())

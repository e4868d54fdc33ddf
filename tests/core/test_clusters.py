"""Expectation-maximisation and the bins of a line, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from parzen._core import line, runtime


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize(("p", "n_images"), [(1, 1), (1, 3), (4, 2)])
def test_one_step_equals_the_textbooks(rng, p, n_images):
    images, weights, blur = rng.normal(size=(n_images, 37, p)), rng.random(37), rng.random(37) / 9
    shares, means = np.array([0.2, 0.8]), rng.normal(size=(2, p))
    covariances = np.array([np.atleast_2d(np.cov(rng.normal(size=(p, 9)))) for _ in range(2)])
    terms = np.array(
        [
            share
            * stats.multivariate_normal(m, C).pdf(images.reshape(-1, p)).reshape(n_images, -1)
            * np.exp(-blur * np.linalg.inv(C).trace() / 2)
            for share, m, C in zip(shares, means, covariances, strict=True)
        ]
    ).swapaxes(0, 1)
    sample = runtime.vectorised("clusters").Sample(images, weights, blur)
    *_, logs, found = sample.refined(shares, means, covariances, 0, 0, 0)
    np.testing.assert_allclose(logs, np.log(terms.sum(axis=(0, 1))), atol=1e-9)
    np.testing.assert_allclose(found, terms := terms / terms.sum(axis=(0, 1)), atol=1e-9)

    after = sample.refined(shares, means, covariances, 1, 0, 1e-12)
    for k, (share, mean, covariance) in enumerate(zip(*after[:3], strict=True)):
        own, rows = (terms[:, k] * weights).ravel(), images.reshape(-1, p)
        spread = np.cov(rows.T, aweights=own, ddof=0) + np.eye(p) * np.average(
            np.tile(blur, n_images), weights=own
        )
        assert share == pytest.approx(own.sum() / weights.sum())
        np.testing.assert_allclose(mean, np.average(rows, axis=0, weights=own), 1e-7)
        np.testing.assert_allclose(covariance, spread, 1e-7)


@given(
    x=arrays(float, st.integers(1, 300), elements=st.floats(-1e6, 1e6), unique=True),
    is_weighted=st.booleans(),
)
def test_bins_keep_the_weight_the_mean_and_the_variance(x, is_weighted):
    x, weights = np.sort(x), 1.0 + np.arange(len(x)) % 5 * is_weighted
    before = np.r_[0, weights.cumsum()] if is_weighted else None
    ends = line.bins(x, before, 1, 16, 64)
    assert (ends[0], ends[-1], np.diff(ends).min() > 0) == (0, len(x), True)
    totals, means, variances, spans = line.moments(x, weights if is_weighted else None, ends)
    found = [totals.sum(), totals @ means, totals @ (means**2 + variances * spans**2)]
    np.testing.assert_allclose(found, [weights @ x**k for k in range(3)], 1e-9, 1e-4)


def test_the_shortfall_is_where_counts_pass_their_expectation():
    counts = np.where(abs(np.arange(50) - 31) < 3, 40.0, 10.0)
    first, last, excess = line.shortfall(np.arange(50.0), counts, np.full(50, 10.0))
    assert 27 <= first < last <= 35
    assert excess == pytest.approx(135, abs=20)

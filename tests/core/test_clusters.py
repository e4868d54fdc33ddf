"""Expectation-maximisation and the bins of a line, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.special import logsumexp

from parzen._core import cells, line, mixtures, runtime
from parzen._core.gaussians import Gaussians
from parzen._density.model.axis import Axis
from parzen._density.model.mixture import Mixture

import oracles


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
    totals, means, blurs, _ = line.moments(x, weights if is_weighted else None, ends)
    found = [totals.sum(), totals @ means, totals @ (means**2 + blurs**2)]
    np.testing.assert_allclose(found, [weights @ x**k for k in range(3)], 1e-9, 1e-4)


def test_the_shortfall_is_where_counts_pass_their_expectation():
    counts = np.where(abs(np.arange(50) - 31) < 3, 40.0, 10.0)
    first, last, excess = mixtures.shortfall(np.arange(50.0), counts, np.full(50, 10.0))
    assert 27 <= first < last <= 35
    assert excess == pytest.approx(135, abs=20)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("p", [1, 2, 7, 27])
def test_gaussians_of_their_own_shapes_are_summed_exactly_on_any_threads(rng, p):
    means, heights = rng.normal(size=(23, p)), rng.normal(0, 9, 23)
    whiteners = np.tril(rng.normal(size=(23, p, p))) * rng.lognormal(0, 3, (23, 1, 1))
    X = rng.standard_cauchy((3001, p))
    steps = np.einsum("kfg,kig->kif", whiteners, X - means[:, None])
    found = (mixture := Gaussians(means, whiteners, heights)).log_sums(X, 1)
    oracles.assert_contract(found, logsumexp(heights[:, None] - (steps**2).sum(axis=2) / 2, 0))
    np.testing.assert_array_equal(mixture.log_sums(X, 3), found)
    assert mixture.log_sums(np.full((1, p), 1e200), 1) == -np.inf


@pytest.mark.parametrize(("p", "n"), [(1, 1024), (1, 1025), (2, 12)])
def test_a_mixture_is_the_same_on_either_side_of_the_engines_threshold(rng, p, n):
    centres, weights, widths = rng.normal(size=(n, p)), rng.random(n), rng.lognormal(size=n)
    parts = np.repeat([0, 1, 2], [4, 5, 3]) if p > 1 else None
    shapes = np.tril(rng.random((3, p, p)) + 0.2) if p > 1 else None
    sigma, X = np.full(p, 0.3), rng.normal(0, 3, (1024, p))
    mixture = Mixture(
        centres, weights, sigma, [Axis()] * p, widths=widths, shapes=shapes, parts=parts
    )
    factors = 0.3 * widths[:, None, None] * (shapes[parts] if p > 1 else 1)
    logs = [
        stats.multivariate_normal(c, S @ S.T).logpdf(X)
        for c, S in zip(centres, factors, strict=True)
    ]
    exact = logsumexp(logs, 0, weights[:, None] / weights.sum())
    oracles.assert_contract(mixture.log_density(X, None), exact)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("n", [1, 7, 300])
def test_sums_on_a_line_are_right_to_a_thousandth(rng, n):
    x, centres = np.sort(rng.uniform(0, 2, (2, n)))
    deviations, shares = np.exp(centres) / 9, rng.random(n)
    maps = np.array([[1.0, 0, 0], [-1, 0, 0], [1, 0, 2]])
    found = runtime.vectorised("clusters").line_sums(x, centres, deviations, shares, maps)
    exact = sum(stats.norm.pdf(y[:, None], centres, deviations) @ shares for y in (x, -x, x + 2))
    np.testing.assert_allclose(found, exact, 3e-3, 1e-3 * exact.max())


@given(arrays(float, st.integers(1, 200), elements=st.integers(-30, 30).map(lambda k: k / 7)))
def test_runs_are_as_long_as_their_width_allows(x):
    ends = line.runs(x := np.sort(x), 0.5)
    assert (ends[0], ends[-1]) == (0, len(x))
    assert (x[ends[1:] - 1] - x[ends[:-1]] <= 0.5).all()
    assert (x[ends[1:-1]] - x[ends[:-2]] > 0.5).all()


@pytest.mark.parametrize("n", [50, 400_000])
@pytest.mark.parametrize("digits", [1, 15])
def test_cells_hold_the_means_of_their_values(rng, n, digits):
    x, weights = rng.normal(size=n).round(digits), rng.random(n)
    means, totals, outside, is_exact, has_ties = cells.means(x, weights, -1.01, 0.05, 40, 2)
    is_in = abs(x + 0.01) < 1
    places = np.unique((x[is_in] + 1.01) // 0.05, return_inverse=True)[1]
    np.testing.assert_allclose(totals, np.bincount(places, weights[is_in]))
    np.testing.assert_allclose(means * totals, np.bincount(places, (weights * x)[is_in]), atol=1e-9)
    np.testing.assert_array_equal(outside, np.flatnonzero(~is_in))
    assert is_exact == has_ties == (digits == 1)
    np.testing.assert_array_equal(cells.means(x, weights, -1.01, 0.05, 40, 1)[0], means)

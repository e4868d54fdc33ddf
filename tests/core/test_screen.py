"""`predict` screens in float32, yet its labels are those of the float64 rule."""

import numpy as np
import pytest

from parzen import PNNClassifier, Smoothing

import oracles

pytestmark = pytest.mark.usefixtures("simd")


@pytest.mark.parametrize(
    ("p", "sigma", "gap"), [(1, 0.001, 0), (2, 1, 0), (2, 0.5, 1e6), (15, 0.5, 1e3), (400, 1, 0)]
)
def test_the_bound_holds(rng, p, sigma, gap):
    X = rng.normal(size=(7400, p)) + gap * rng.integers(2, size=(7400, 1)) + 1e9
    smoothing = Smoothing(sigma, widths={0: 0.7})
    model = PNNClassifier(smoothing).fit(X[:7000], rng.integers(2, size=7000), rng.random(7000))
    exact = np.empty((2, 400))
    for block in model._model.layer.sums(X[7000:], None):
        exact[:, block.rows] = block.sums[0]
    screened = list(model._model.layer.screened(X[7000:], None))
    assert screened
    for block, error in screened:
        assert (abs(block.sums[0] - exact[:, block.rows]) <= error).all()
        assert np.median(error) < 2 or gap > 1e5  # float32 cannot resolve such clusters


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize(
    ("priors", "loss"),
    [(None, None), ([1, 2, 5], [3, 1, 1]), ([2, 1, 1], [[0, 1, 4], [2, 0, 1], [1, 3, 0]])],
)
def test_near_ties(rng, priors, loss, offset, dtype):
    y = rng.integers(3, size=3000)
    X = (rng.normal(size=(3000, 3)) + np.eye(3)[y] + offset).astype(dtype)
    model = PNNClassifier(0.4, priors=priors, loss=loss).fit(X, y)
    costs = np.ones(3) if loss is None else np.array(loss)
    costs = costs if costs.ndim == 2 else costs[:, None] * (1 - np.eye(3))

    def rule(queries):
        return (model.predict_proba(queries.astype(float)) @ costs).argmin(axis=1)

    a, b = X[:500].astype(float), X[500:1000].astype(float)
    first = rule(a)
    for _ in range(24):  # bisect toward the boundaries between decisions
        middle = (a + b) / 2
        same = (rule(middle) == first)[:, None]
        a, b = np.where(same, middle, a), np.where(same, b, middle)
    queries = np.r_[a, b].astype(dtype)
    np.testing.assert_array_equal(model.predict(queries), rule(queries))


def test_values_beyond_float32(rng):
    X, y = rng.normal(size=(4000, 2)), rng.integers(2, size=4000)
    queries = rng.normal(size=(600, 2)) * np.logspace(0, 12, 600)[:, None]
    queries[-1] = 1e60
    for patterns in (X, np.r_[X[1:], [[1e45, 0]]]):
        exact = oracles.class_log_density(queries[:-1], patterns, y, 1) + np.log(np.bincount(y))
        labels = PNNClassifier(1.0).fit(patterns, y).predict(queries)
        np.testing.assert_array_equal(labels[:-1], exact.argmax(axis=1))


def test_codes_and_gaps(rng):
    X = np.c_[rng.normal(size=(6000, 2)), rng.integers(5, size=(6000, 3))]
    y = X[:, 0] + (X[:, 2] == 1) + rng.normal(size=6000) > 0
    X[5000:][rng.random((1000, 5)) < 0.05] = np.nan
    model = PNNClassifier(0.3, categorical_features=[2, 3, 4]).fit(X[:4000], y[:4000])
    assert list(model._model.layer.screened(X[4000:], None))
    np.testing.assert_array_equal(
        model.predict(X[4000:]), model.predict_proba(X[4000:])[:, 1] > 0.5
    )

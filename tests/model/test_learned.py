"""The whole learned model, against oracles that share no code with it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parzen import GRNNRegressor, PNNClassifier, Smoothing
from parzen.search import Gradient

import oracles

pytestmark = pytest.mark.usefixtures("simd")
PARTS = ["warp", "correlation", "pull", "widths", "offsets", "ridge"]


def draw(parts, n, p):
    """Rows, weights, queries, and a smoothing that has the given parts."""
    rng = np.random.default_rng([n, p])
    X = rng.standard_t(4, size=(n + 20, p)) * rng.uniform(0.5, 2, p) + rng.normal(0, 5, p)
    every = {
        "warp": {"centre": X[0], "knee": rng.uniform(0.5, 3, p)},
        "correlation": {"correlation": np.atleast_2d(np.corrcoef(rng.normal(size=(p, p + 9))))},
        "pull": {"pull": 0.3},
        "widths": {"widths": {0: 0.6, 2: 1.7}},
        "offsets": {"offsets": {1: 0.8, 2: -2.0}},
        "ridge": {"ridge": 0.2},
    }
    chosen = {name: value for part in parts for name, value in every[part].items()}
    return X[:n], rng.uniform(0.2, 3, n), X[n:], Smoothing(rng.uniform(0.5, 2, p), **chosen)


@given(st.sets(st.sampled_from(PARTS[:5])), st.integers(3, 400), st.sampled_from([1, 2, 5, 19]))
def test_any_classifier(parts, n, p):
    X, weights, queries, smoothing = draw(parts, n, p)
    rows = X, np.arange(n) % 3, weights
    model = PNNClassifier(smoothing).fit(*rows)
    exact = oracles.learned_log_density(queries, *rows, smoothing)
    oracles.assert_contract(model.class_log_density(queries), exact, relative=1e-11)
    exact = oracles.learned_log_posterior(queries, *rows, smoothing)
    oracles.assert_contract(model.predict_log_proba(queries), exact, 1e-8)
    np.testing.assert_array_equal(model.predict(queries), exact.argmax(axis=1))


@given(
    st.sets(st.sampled_from(["warp", "correlation", "ridge"])),
    st.integers(30, 400),
    st.sampled_from([1, 2, 5, 19]),
)
def test_any_regressor(parts, n, p):
    X, weights, queries, smoothing = draw(parts, n, p)
    y = np.c_[np.sin(X[:, 0]), X[:, -1]]
    model = GRNNRegressor(smoothing, degree=int("ridge" in parts)).fit(X, y, weights)
    exact = oracles.learned_fit(queries, X, y, weights, smoothing)
    np.testing.assert_allclose(model.predict(queries), exact, atol=1e-7)


def test_what_the_search_learns(table):
    X, y, queries = table
    model = PNNClassifier(Gradient()).fit(X, y)
    exact = oracles.learned_log_posterior(queries, X, y, np.ones(150), model.smoothing_)
    oracles.assert_contract(model.predict_log_proba(queries), exact)
    y = X[:, 0] + np.sin(X[:, 1])
    model = GRNNRegressor(Gradient()).fit(X, y)
    exact = oracles.learned_fit(queries, X, y, np.ones(150), model.smoothing_)
    assert model.degree_ == 1
    np.testing.assert_allclose(model.predict(queries), exact.clip(y.min(), y.max()), atol=1e-8)

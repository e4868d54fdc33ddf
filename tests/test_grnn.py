import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from parzen import GRNNRegressor
from parzen.search import Gradient, Grid

import oracles


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "biweight"])
@pytest.mark.parametrize("degree", [0, 1])
def test_equals_weighted_least_squares(table, rng, degree, kernel):
    X, queries, weights = table[0] + 1e6, table[2] + 1e6, rng.random(150)
    y = np.c_[np.sin(X[:, 0]), rng.normal(size=150)]
    model = GRNNRegressor([1, 2, 1, 3], degree=degree, kernel=kernel).fit(X, y, weights)
    exact = oracles.local_fit(queries, X, y, np.array([1, 2, 1, 3]), weights, degree, kernel)
    np.testing.assert_allclose(model.predict(queries), exact, atol=1e-6 if degree else 1e-9)


def test_far_from_the_data(rng):
    model = GRNNRegressor(1, degree=0).fit([[0], [1]], [100, 200])
    np.testing.assert_allclose(model.predict([[0], [1000]]), [137.754, 200], atol=1e-3)
    X = rng.random((200, 2))
    model = GRNNRegressor(Gradient()).fit(X, X @ [1, 2])
    assert model.degree_ == 1
    far = model.predict([[1e6, 1e6], [-1e3, 5]])
    assert ((far >= 0) & (far <= 3)).all()


def test_the_default_finds_the_features_that_matter():
    X, y = make_friedman1(1300, noise=0.5, random_state=0)
    X = X * np.logspace(-6, 6, 10)
    model = GRNNRegressor().fit(X[:800], y[:800] * 1e9)
    assert model.score(X[800:], y[800:] * 1e9) > 0.93
    assert model.feature_importances_[:5].min() > model.feature_importances_[5:].max()


@pytest.mark.parametrize("shape", [(), (1,), (7,)])
def test_targets_keep_their_shape(table, rng, shape):
    X, _, queries = table
    y = np.multiply.outer(X[:, 0], rng.uniform(1, 9, shape))
    model = GRNNRegressor().fit(X, y)
    assert model.predict(queries).shape == (40, *shape)
    assert model.score(X, y) > 0.99


def test_constant_targets(table):
    assert (GRNNRegressor().fit(table[0], np.full(150, 3.0)).predict(table[2]) == 3).all()


@pytest.mark.parametrize("degree", [0, 1])
def test_grid_scores_are_leave_one_out_errors(table, degree):
    X, y = table[0][:40], np.cos(table[0][:40, :1])
    search = Grid(3, bounds=(1, 2), scale=False)
    results = GRNNRegressor(search, degree=degree).fit(X, y).search_results_
    for sigma, score in zip(results["sigma"], results["score"], strict=True):
        fits = [
            oracles.local_fit(X[[i]], X, y, sigma, 1 - np.eye(40)[i], degree) for i in range(40)
        ]
        assert score == pytest.approx(np.square(np.vstack(fits) - y).mean(), rel=1e-5)


def test_too_many_features_for_an_exact_plane_are_refused(rng):
    with pytest.raises(ValueError, match="limit"):
        GRNNRegressor(1.0, degree=1).fit(rng.random((9, 500)), rng.random(9))


def test_one_wild_target_does_not_steer_the_search():
    X, y = make_friedman1(600, random_state=0)
    y[0] = 5000
    assert GRNNRegressor().fit(X, y).smoothing_ == GRNNRegressor().fit(X[1:], y[1:]).smoothing_


@pytest.mark.slow
def test_many_linear_targets_fit_by_default(rng):
    X, slopes = rng.normal(size=(320, 16)), rng.normal(size=(16, 1000))
    model = GRNNRegressor().fit(X[:300], X[:300] @ slopes)
    assert model.degree_ == 1
    assert model.score(X[300:], X[300:] @ slopes) > 0.99


def test_rows_past_a_planes_limit_are_refused_and_change_nothing(rng):
    X, y = rng.normal(size=(19_000, 170)), rng.normal(size=19_000)
    model = GRNNRegressor(9.0, degree=1).fit(X[:200], y[:200])
    before = model.predict(X[:2])
    with pytest.raises(ValueError, match="limit"):
        model.partial_fit(X[200:], y[200:])
    np.testing.assert_array_equal(model.predict(X[:2]), before)


@pytest.mark.parametrize(
    ("sigma", "degree", "kept"),
    [(0.1, "auto", 0), (0.1, 1, 1), ("auto", "auto", 1), ("auto", 0, 0)],
)
def test_condense_keeps_the_degree(rng, sigma, degree, kept):
    X = rng.random((300, 2))
    small = GRNNRegressor(sigma, degree=degree).fit(X, X @ [1, 2]).condense(30)
    assert small.degree_ == kept == (small.smoothing_.ridge is not None)

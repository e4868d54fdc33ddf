"""A model searches again when its rows have changed enough."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from parzen import GRNNRegressor, PNNClassifier
from parzen.search import Grid


def assert_as_good_as_a_fit(model, X, y, queries, truth):
    assert model.score(queries, truth) > PNNClassifier().fit(X, y).score(queries, truth) - 0.02


@pytest.mark.slow
def test_one_class_after_the_other():
    X, y = load_breast_cancer(return_X_y=True)
    model = PNNClassifier()
    for batch in np.array_split(2 * np.argsort(y[::2], kind="stable"), 8):
        model.partial_fit(X[batch], y[batch])
    assert_as_good_as_a_fit(model, X[::2], y[::2], X[1::2], y[1::2])


def test_a_feature_that_starts_to_vary(rng):
    X = rng.normal(size=(1100, 3))
    y = np.where(np.arange(1100) < 400, rng.random(1100) < 0.5, X[:, 0] > 0)
    X[:400, 0] = 0
    model = PNNClassifier().fit(X[:400], y[:400])
    for start in range(400, 700, 50):
        model.partial_fit(X[start : start + 50], y[start : start + 50])
    assert_as_good_as_a_fit(model, X[:700], y[:700], X[700:], y[700:])


@pytest.mark.slow
def test_a_sliding_window_follows_a_rule_that_drifts(rng):
    X, angles = rng.normal(size=(3000, 4)), np.linspace(0, np.pi / 2, 1000)
    angles = np.r_[angles, np.full(2000, np.pi / 2)]
    y = X[:, 0] * np.cos(angles) + X[:, 1] * np.sin(angles) > 0
    model = PNNClassifier().fit(X[:300], y[:300])
    for start in range(300, 1000, 50):
        model.partial_fit(X[start : start + 50], y[start : start + 50])
        model.forget(np.arange(start - 300, start - 250))
    assert_as_good_as_a_fit(model, X[700:1000], y[700:1000], X[1000:], y[1000:])


@pytest.mark.parametrize(("n_changed", "searches"), [(30, False), (50, True)])
def test_rows_that_come_and_rows_that_go_both_count(n_changed, searches, rng):
    X, y = rng.normal(size=(150, 2)), rng.normal(size=150)
    model = GRNNRegressor(Grid(8)).fit(X[:100], y[:100])
    before, n = model.search_results_["score"], n_changed // 2
    model.partial_fit(X[100 : 100 + n], y[100 : 100 + n]).forget(np.arange(n))
    assert np.array_equal(before, model.search_results_["score"]) != searches


@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])
def test_a_changed_committee_equals_a_fresh_fit_with_its_smoothing(kind, clinic):
    X, y = clinic(260)
    model = kind().fit(X[:200], y[:200]).partial_fit(X[200:230], y[200:230]).forget(range(10))
    fresh = kind(model.smoothing_).fit(X[10:230], y[10:230])
    ours, theirs = (getattr(m, "predict_proba", m.predict)(X[230:]) for m in (model, fresh))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)

"""Adding, forgetting, condensing and explaining."""

import pickle

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1

from parzen import GRNNRegressor, PNNClassifier
from parzen.search import Gradient, Grid

import oracles

both = pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])


def answers(model, X):
    return getattr(model, "predict_log_proba", model.predict)(X)


def assert_fresh(model, X, y, queries):
    fresh = clone(model).set_params(sigma=model.smoothing_).fit(X, y)
    np.testing.assert_allclose(answers(model, queries), answers(fresh, queries), atol=1e-9)


@both
def test_partial_fit_equals_a_fresh_fit_and_searches_as_it_grows(table, kind):
    X, y, queries = table
    model, searched = kind(Gradient()), []
    for i in range(len(X)):
        before = getattr(model, "smoothing_", None)
        if model.partial_fit(X[[i]], y[[i]]).smoothing_ is not before:
            searched.append(i + 1)
    assert searched[:3] == [1, 2, 3]
    assert max(np.diff(np.log(searched[3:]))) < np.log(1.7)
    assert sum(searched) < 8 * len(X)
    assert_fresh(model, X, y, queries)


def test_partial_fit_takes_new_classes(table):
    X, y, queries = table
    labels = np.array(["m", "z", "a longer name"])[y]
    model = PNNClassifier().fit(X[y < 2], labels[y < 2]).partial_fit(X[y == 2], labels[y == 2])
    assert model.classes_.tolist() == ["a longer name", "m", "z"]
    assert_fresh(model, X, labels, queries)
    with pytest.raises(ValueError, match="cannot join"):
        model.partial_fit(X[:1], [3])
    assert_fresh(model, X, labels, queries)


def test_declared_classes_wait_with_probability_zero(table):
    X, y, queries = table
    model = PNNClassifier().partial_fit(X[y > 0], y[y > 0], classes=[0, 1, 2])
    assert (model.predict_proba(queries)[:, 0] == 0).all()
    assert set(model.condense(9).predict(X)) == {1, 2}
    assert_fresh(model.partial_fit(X[y == 0], y[y == 0]), X, y, queries)


@both
def test_forget_leaves_nothing_and_indices_never_shift(table, kind):
    X, y, queries = table
    model = kind().fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    smoothing = model.smoothing_
    model.forget([3, 120]).forget(121).forget([3])
    kept = np.delete(np.arange(150), [3, 120, 121])
    assert model.smoothing_ is smoothing
    assert_fresh(model, X[kept], y[kept], queries)
    assert X[120].tobytes() not in pickle.dumps(model)
    assert set(model.explain(queries, top=999)[0][0]) == set(kept)
    for bad in ([150], [-1], [0.5], kept):
        with pytest.raises(ValueError, match=r"index|integers|none"):
            model.forget(bad)
    assert len(model.patterns_) == 147


def test_forgetting_a_whole_class(table):
    X, y, queries = table
    model = PNNClassifier().fit(X, y).forget(np.flatnonzero(y == 0))
    assert model.classes_.tolist() == [1, 2]
    assert_fresh(model, X[y > 0], y[y > 0], queries)


@pytest.mark.usefixtures("simd")
@both
def test_explain_gives_the_largest_shares(table, rng, kind):
    X, y, queries = table
    weights = rng.random(150) * (np.arange(150) != 7)
    shares = softmax(oracles.log_kernel(queries, X, 0.3), axis=1) * weights
    shares /= shares.sum(axis=1, keepdims=True)
    indices, found = kind(0.3).fit(X, y, weights).explain(queries)
    np.testing.assert_array_equal(indices, np.argsort(-shares)[:, :5])
    np.testing.assert_allclose(found, np.take_along_axis(shares, indices, 1), 1e-8)


def test_a_pure_models_shares_add_up_to_the_probabilities(table):
    X, y, queries = table
    model = PNNClassifier(Gradient(), priors=[1, 2, 3]).fit(X, y)
    indices, shares = model.explain(queries, top=150)
    by_class = np.einsum("nt,ntk->nk", shares, np.eye(3)[y[indices]])
    np.testing.assert_allclose(by_class, model.predict_proba(queries), atol=1e-9)


@pytest.mark.parametrize("model", [PNNClassifier(), PNNClassifier(Grid(), kernel="exponential")])
def test_condense_keeps_accuracy_and_priors(model):
    X, y = load_digits(return_X_y=True)
    model = clone(model).fit(X[:1200:2], y[:1200:2])
    small = model.condense(60)
    assert (len(small.patterns_), len(model.patterns_)) == (60, 600)
    np.testing.assert_allclose(small.priors_, model.priors_)
    assert small.score(X[1:1200:2], y[1:1200:2]) > model.score(X[1:1200:2], y[1:1200:2]) - 0.04
    with pytest.raises(ValueError, match="number of classes"):
        model.condense(9)


def test_condense_a_regressor():
    X, y = make_friedman1(2000, noise=0.5, random_state=0)
    model = GRNNRegressor().fit(X[:1500], y[:1500])
    assert model.condense(150).score(X[1500:], y[1500:]) > 0.9
    np.testing.assert_array_equal(model.condense(9999).predict(X[:9]), model.predict(X[:9]))


def test_forgetting_a_class_drops_its_prior_and_losses(table):
    X, y, queries = table
    model = PNNClassifier(1.0, priors=[1, 2, 6], loss=[[0, 1, 2], [3, 0, 4], [5, 1, 0]]).fit(X, y)
    model.forget(set(np.flatnonzero(y == 0)))
    np.testing.assert_allclose(model.priors_, [0.25, 0.75])
    assert set(model.predict(queries)) == {1, 2}
    fresh = PNNClassifier(1.0, priors=[2, 6], loss=[[0, 4], [1, 0]]).fit(X[y > 0], y[y > 0])
    np.testing.assert_array_equal(model.predict(queries), fresh.predict(queries))


def test_labels_keep_their_type_and_constants_their_value(table):
    X, y = np.c_[table[0], np.full(150, 5.0)], table[1] > 0
    model = PNNClassifier().fit(X, y).partial_fit(X[:1], [1])
    assert model.classes_.dtype == bool
    assert (model.condense(6).patterns_[:, -1] == 5).all()


def test_a_condensed_classifier_imitates_the_whole_ones_probabilities():
    X, y = load_digits(return_X_y=True)
    model, queries = PNNClassifier().fit(X[:1200:2], y[:1200:2]), X[1:1200:2]
    whole, small = (m.predict_log_proba(queries) for m in (model, model.condense(30)))
    # Clusters that stay where k-means left them diverge by 0.21.
    assert (np.exp(whole) * (whole - small)).sum(axis=1).mean() < 0.13

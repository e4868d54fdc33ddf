import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from parzen import PNNClassifier
from parzen.kernels import Taylor
from parzen.search import Grid

import oracles


def test_equals_the_papers_unit_length_form(table):
    X, y, queries = table
    W, x = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (X, queries))
    sums = np.exp((x @ W.T - 1) / 0.3**2) @ np.eye(3)[y]
    model = make_pipeline(Normalizer(), PNNClassifier(0.3)).fit(X, y)
    np.testing.assert_allclose(
        model.predict_proba(queries), sums / sums.sum(1, keepdims=True), 1e-8
    )


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        ("uniform", [1, 1, 1]),
        ([0.2, 0.7, 0.1], [2, 7, 1]),
        ({2: 1, 0: 2, 1: 7}, [2, 7, 1]),
        (pd.Series({2: 1, 0: 2, 1: 7}), [2, 7, 1]),
    ],
)
def test_priors(table, priors, expected):
    X, y, queries = table
    exact = oracles.log_posterior(oracles.class_log_density(queries, X, y, 0.8), expected)
    model = PNNClassifier(0.8, priors=priors).fit(X, y)
    oracles.assert_contract(model.predict_log_proba(queries), exact)
    np.testing.assert_allclose(model.predict_proba(queries), np.exp(exact), 1e-8)


def test_priors_reweight_a_learned_posterior_by_bayes_rule(table):
    X, y, queries = table
    plain = PNNClassifier().fit(X, y).predict_log_proba(queries)
    expected = oracles.log_posterior(plain, np.array([1, 5, 2]) / np.bincount(y))
    found = PNNClassifier(priors=[1, 5, 2]).fit(X, y).predict_log_proba(queries)
    oracles.assert_contract(found, expected)


def test_a_class_with_no_prior_is_never_chosen(table):
    X, y, _ = table
    for kernel in ("gaussian", "tophat", Taylor(3)):
        assert 1 not in PNNClassifier(0.1, kernel=kernel, priors=[1, 0, 1]).fit(X, y).predict(X)


def test_losses(table):
    X, y, queries = table
    probabilities = PNNClassifier(1.0).fit(X, y).predict_proba(queries)
    by_class = PNNClassifier(1.0, loss=[1, 6, 2]).fit(X, y)
    np.testing.assert_array_equal(by_class.predict(queries), (probabilities * [1, 6, 2]).argmax(1))
    np.testing.assert_array_equal(by_class.predict_proba(queries), probabilities)
    matrix = np.array([[0, 1, 9], [4, 0, 1], [1, 2, 0]])
    for loss in (matrix, pd.DataFrame(matrix).iloc[::-1]):
        labels = PNNClassifier(1.0, loss=loss).fit(X, y).predict(queries)
        np.testing.assert_array_equal(labels, (probabilities @ matrix).argmin(1))


def test_a_loss_matrix_decides_between_risks_that_underflow():
    model = PNNClassifier(0.01, loss=[[0, 0], [5, 1]]).fit([[0], [1]], [0, 1])
    assert model.predict([[0]]) == [1]


def test_a_far_query_has_finite_log_probabilities():
    model = PNNClassifier(1).fit([[0], [1], [5], [6]], [0, 0, 1, 1])
    assert model.predict([[100]]) == [1]
    np.testing.assert_allclose(model.predict_log_proba([[100]]), [[-482.5, 0]])
    assert model.predict_proba([[1e4]])[0, 0] == np.finfo(float).tiny


def test_unscaled_digits_do_not_underflow():
    X, y = load_digits(return_X_y=True)
    assert PNNClassifier(0.5).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.975


def test_the_prior_counts_once(rng):
    X = np.tile(rng.normal(size=(10, 2)), (10, 1))
    model = PNNClassifier(1.0).fit(X, np.arange(100) >= 90)
    np.testing.assert_allclose(model.predict_proba(X[:5] + 1)[:, 0], 0.9)


@pytest.mark.parametrize(
    "y",
    [
        [7, 7, -2, -2],
        [7.0, 7.0, -2.0, -2.0],
        ["<b>", "<b>", "$x_$", "$x_$"],
        [True, True, False, False],
        np.array([7, 7, -2, -2], object),
        pd.Series(["b", "b", "a", "a"], dtype="category"),
        pd.Series([7, 7, -2, -2], dtype="Int64"),
        pd.Series([True, True, False, False], dtype="boolean"),
        pd.Series(["b", "b", "a", "a"], dtype="string"),
    ],
)
def test_the_same_labels_come_back(y):
    X = [[0], [1], [5], [6]]
    labels, given = PNNClassifier().fit(X, y).predict(X).tolist(), np.asarray(y).tolist()
    assert labels == given
    assert type(labels[0]) is type(given[0])


@pytest.mark.parametrize("y", [["a", None], [1, "a"], [1, np.nan], [0.5, 1.5], ["a", np.nan]])
def test_missing_mixed_or_continuous_labels_are_refused(y):
    with pytest.raises(ValueError, match=r"label type|NaN"):
        PNNClassifier().fit([[0], [1]], y)


@pytest.mark.parametrize("sigma", ["auto", Grid(), 1.0])
def test_degenerate_tables(rng, sigma):
    y = np.r_[np.arange(20) % 2, 2]
    signal = 8 * y[:, None] + rng.normal(size=(21, 1))
    X = np.c_[signal, 2 * signal, np.full(21, 3.0), signal + rng.normal(size=(21, 40))]
    model = PNNClassifier(sigma).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert np.isfinite(model.predict_log_proba(X + 1)).all()
    for rows, labels in (([[1.0]], ["a"]), ([[1.0]] * 3, ["a", "a", "b"]), ([[1], [2]], ["a"] * 2)):
        assert PNNClassifier(sigma).fit(rows, labels).predict([[0]]) == ["a"]


def test_a_weight_of_zero_drops_the_row_and_its_class():
    model = PNNClassifier().fit([[0], [1], [5]], ["a", "b", "c"], [1, 1, 0])
    dropped = PNNClassifier().fit([[0], [1]], ["a", "b"])
    np.testing.assert_array_equal(model.predict_proba([[4]]), dropped.predict_proba([[4]]))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sigma": 0}, "sigma must be positive"),
        ({"sigma": np.nan}, "sigma must be finite"),
        ({"sigma": None}, "sigma must be"),
        ({"sigma": [1, 2]}, "4 features"),
        ({"sigma": np.ones((4, 4))}, "positive definite"),
        ({"sigma": "scott"}, "'auto'"),
        ({"kernel": "box"}, "tophat"),
        ({"priors": [1, 1]}, "3 classes"),
        ({"priors": {0: 1, 1: 1}}, "no entry for class 2"),
        ({"priors": [1, -1, 1]}, "negative"),
        ({"priors": [0, 0, 0]}, "positive"),
        ({"loss": np.ones((3, 2))}, "loss has shape"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_bad_parameters_are_named(table, parameters, message):
    with pytest.raises(ValueError, match=message):
        PNNClassifier(**parameters).fit(*table[:2])


def test_a_distance_that_overflows_is_an_error(table):
    model = PNNClassifier(1.0).fit(*table[:2])
    for method in (model.predict, model.predict_proba):
        with pytest.raises(ValueError, match=r"Row 1 .* overflows"):
            method([[0] * 4, [1e200] * 4])


def test_grid_search_reaches_nested_parameters(table):
    model = PNNClassifier(Grid(), kernel=Taylor())
    search = GridSearchCV(model, {"sigma__knots": [3, 9], "kernel__order": [1, 3]}, cv=2)
    best = search.fit(*table[:2]).best_estimator_
    assert len(best.search_results_["score"]) == search.best_params_["sigma__knots"]

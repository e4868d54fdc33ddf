"""Grid, MonteCarlo and Genetic."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from parzen import PNNClassifier
from parzen.kernels import Taylor
from parzen.search import Genetic, Grid, MonteCarlo

import oracles


def assert_scores(model, X, y, hidden, criterion="brier", kernel="gaussian", rows=slice(None)):
    results = model.search_results_
    exact = [
        oracles.holdout_losses(X, y, sigma * X.std(axis=0), hidden, criterion, kernel)[rows].mean()
        for sigma in results["sigma"]
    ]
    np.testing.assert_allclose(results["score"], exact, rtol=1e-8, atol=1e-12)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("criterion", ["brier", "log_loss", "error"])
@pytest.mark.parametrize("spacing", ["geometric", "linear"])
def test_leave_one_out_scores(table, criterion, spacing):
    X, y, _ = table
    model = PNNClassifier(Grid(24, criterion=criterion, spacing=spacing)).fit(X, y)
    assert_scores(model, X, y, np.eye(150, dtype=bool), criterion)
    sigmas, ranks = model.search_results_["sigma"], model.search_results_["rank"]
    np.testing.assert_allclose(model.sigma_, sigmas[ranks == 1].max() * X.std(axis=0))
    steps = np.diff(np.log(sigmas) if spacing == "geometric" else sigmas)
    np.testing.assert_allclose(steps, steps[0])


@pytest.mark.parametrize("kernel", oracles.KERNELS[1:])
def test_other_kernels(table, kernel):
    X, y, _ = table
    model = PNNClassifier(Grid(20), kernel=kernel).fit(X, y)
    assert_scores(model, X, y, np.eye(150, dtype=bool), kernel=kernel)


def test_a_taylor_search_counts_the_errors_of_predict(table):
    X, y = table[0][:40], table[1][:40]
    search = Grid(4, bounds=(0.5, 4), scale=False)
    results = PNNClassifier(search, kernel=Taylor(3)).fit(X, y).search_results_
    for sigma, score in zip(results["sigma"], results["score"], strict=True):
        model = PNNClassifier(sigma, kernel=Taylor(3))
        labels = [model.fit(X, y, 1 - np.eye(40)[i]).predict(X[[i]])[0] for i in range(40)]
        assert score == pytest.approx(np.mean(labels != y))


def test_holdouts(table, rng):
    X, y, _ = table
    groups, folds = rng.integers(30, size=150), np.arange(150) // 50
    model = PNNClassifier(Grid(5)).fit(X, y, groups=groups.astype(str))
    assert_scores(model, X, y, groups[:, None] == groups)
    for holdout, given in ((KFold(3), None), (GroupKFold(3), folds)):
        model = PNNClassifier(Grid(5, holdout=holdout)).fit(X, y, groups=given)
        assert_scores(model, X, y, folds[:, None] == folds)
    model = PNNClassifier(Grid(5, holdout=TimeSeriesSplit(2))).fit(X, y)
    assert_scores(model, X, y, np.maximum(folds, 1)[:, None] <= folds, rows=slice(50, None))
    model = PNNClassifier(Grid(5, holdout="resubstitution")).fit(X, y)
    assert_scores(model, X, y, np.zeros((150, 150), bool))


def test_a_fold_may_lack_a_class(table):
    X, y, _ = table
    order = np.argsort(y)
    results = PNNClassifier(Grid(5, holdout=KFold(2))).fit(X[order], y[order]).search_results_
    assert np.isfinite(results["score"]).all()


def test_given_bounds_are_the_first_and_last_knots(table):
    model = PNNClassifier(Grid(7, bounds=(0.2, 3), scale=False)).fit(*table[:2])
    np.testing.assert_allclose(model.search_results_["sigma"], np.geomspace(0.2, 3, 7))
    assert isinstance(model.sigma_, float)


@pytest.mark.parametrize("search", [Grid(), MonteCarlo(), Genetic()], ids=str)
def test_each_search_comes_within_a_percent_of_a_fine_grid(search, capsys):
    X, y = load_breast_cancer(return_X_y=True)
    fine = PNNClassifier(Grid(2000)).fit(X, y).search_results_["score"].min()
    assert not capsys.readouterr().err
    model = PNNClassifier(search, random_state=0, verbose=True).fit(X, y)
    assert model.search_results_["score"].min() <= 1.01 * fine
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("kind", [MonteCarlo, Genetic])
def test_per_feature_searches_widen_useless_features(rng, kind):
    X = rng.normal(size=(200, 3))
    y = np.sin(3 * X[:, 0]) > 0
    first, second = (PNNClassifier(kind(per_feature=True, random_state=1)).fit(X, y) for _ in "12")
    assert first.smoothing_ == second.smoothing_
    assert first.sigma_[0] < first.sigma_[1:].min() / 3
    first.search_results_ = {key: column[-3:] for key, column in first.search_results_.items()}
    assert_scores(first, X, y, np.eye(200, dtype=bool))


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (Grid(0), "knots"),
        (Grid(10**9), "knots"),
        (Grid(bounds=(2, 1)), "bounds"),
        (Grid(bounds=(0, 1)), "bounds"),
        (Grid(spacing="log"), "spacing"),
        (Grid(criterion="auc"), "criterion"),
        (Grid(holdout="kfold"), "holdout"),
        (MonteCarlo(0), "draws"),
        (Genetic(population=2), "population"),
    ],
)
def test_bad_parameters_are_named(table, search, message):
    with pytest.raises(ValueError, match=message):
        PNNClassifier(search).fit(*table[:2])


@pytest.mark.parametrize("bounds", [(1e-200, 1e-199), (1, 1e200)])
@pytest.mark.parametrize("search", [Grid(), MonteCarlo(), Genetic(), Genetic(per_feature=True)])
def test_every_search_refuses_impossible_bounds_alike(table, search, bounds):
    with pytest.raises(ValueError, match="within 1e100"):
        PNNClassifier(clone(search).set_params(bounds=bounds)).fit(*table[:2])

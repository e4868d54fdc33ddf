"""Choosing the smoothing."""

from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from parzen import GRNNRegressor, PNNClassifier, compare_kernels
from parzen.kernels import Taylor
from parzen.search import Gradient, Grid

import peers
from tables import blobs


@pytest.mark.parametrize("who", ["parzen", "jax"])
@pytest.mark.parametrize(("spacing", "target"), [("linear", 3), ("geometric", 6)])
def test_grid(race, spacing, target, who):
    X, y, _ = blobs(4096, 15)
    model = PNNClassifier(Grid(32, spacing=spacing))
    call = partial(model.fit, X, y)
    if who == "jax":
        call = peers.jax_grid(X / X.std(axis=0), y, call().search_results_["sigma"])
    race(f"fit Grid(32), {spacing}", who, call, target)


@pytest.mark.parametrize("who", ["parzen", "one Gaussian pass"])
def test_taylor_grid(race, who):
    X, y, _ = blobs(4096, 15)
    call = partial(PNNClassifier(Grid(100), kernel=Taylor(8)).fit, X, y)
    if who != "parzen":
        call = partial(PNNClassifier(1.0).fit(X, y).predict_log_proba, X)
    race("fit Taylor(8), Grid(100)", who, call, 1 / 3)


@pytest.mark.parametrize("who", ["parzen", "numpy"])
def test_compare_kernels(race, who):
    X, y, _ = blobs(300, 15)
    sigmas = PNNClassifier(Grid()).fit(X, y).search_results_["sigma"]
    call = (
        partial(compare_kernels, X, y)
        if who == "parzen"
        else peers.numpy_kernel_study(X, y, sigmas)
    )
    race("compare_kernels 300x15", who, call, 20)


@pytest.mark.parametrize("who", ["parzen", "forest"])
@pytest.mark.parametrize(
    ("n", "p", "k", "target"),
    [(2000, 15, 4, 2), (30_000, 15, 4, 1), (200, 8, 2, None), (3000, 200, 10, None)],
)
def test_gradient(race, n, p, k, target, who):
    X, y, _ = blobs(n, p, n_classes=k)
    model = PNNClassifier(Gradient()) if who == "parzen" else RandomForestClassifier(n_jobs=-1)
    race(f"Gradient fit {n}x{p}, {k} classes", who, partial(model.fit, X, y), target)


@pytest.mark.parametrize("who", ["parzen", "forest"])
@pytest.mark.parametrize("n", [2000, 30_000])
def test_gradient_regression(race, n, who):
    X = blobs(n, 15)[0]
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(0, 0.3, n)
    model = GRNNRegressor(Gradient()) if who == "parzen" else RandomForestRegressor(n_jobs=-1)
    race(f"Gradient regression fit {n}x15", who, partial(model.fit, X, y))

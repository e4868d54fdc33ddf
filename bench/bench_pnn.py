"""Prediction with a given sigma."""

from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from parzen import PNNClassifier
from parzen._core import packing
from parzen._core.geometry import Geometry
from parzen._core.signed import SignedPatterns
from parzen._core.sums import Patterns
from parzen.kernels import NAMED, Sharpened
from parzen.search import Gradient

import peers
from tables import blobs, read_table

SIGMA = {2: 0.5, 15: 1.0, 64: 1.0, 784: 2.0}  # wide enough that little can be skipped


def usual(p, dtype=np.float64):
    return blobs(8192, p, 1024, dtype) if p > 100 else blobs(16384, p, 4096, dtype)


def entrant(who, method, X, y, queries, sigma):
    if who == "parzen":
        return partial(getattr(PNNClassifier(sigma).fit(X, y), method), queries)
    return getattr(peers, f"{who}_sums")(X, y, queries, sigma)


@pytest.mark.parametrize("who", ["parzen", "numpy", "jax"])
@pytest.mark.parametrize(("p", "target"), [(2, 2.5), (15, 2), (64, 1.35), (784, 1)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_predict_log_proba(race, dtype, p, target, who):
    X, y, queries = usual(p, dtype)
    call = entrant(who, "predict_log_proba", X, y, queries, SIGMA[p])
    race(f"predict_log_proba {dtype} p={p}", who, call, target, 2 * X.size * len(queries))


@pytest.mark.parametrize("who", ["parzen", "numpy", "jax"])
@pytest.mark.parametrize(("p", "target"), [(2, 5), (15, 4), (64, 2.5), (784, 1.8)])
def test_predict(race, p, target, who):
    race(f"predict float64 p={p}", who, entrant(who, "predict", *usual(p), SIGMA[p]), target)


@pytest.mark.parametrize("who", ["parzen", "numpy", "jax"])
@pytest.mark.parametrize(
    ("n", "p", "m", "k"),
    [(300, 5, 128, 3), (3001, 31, 1024, 7), (160_000, 15, 4096, 4), (10_000, 10, 2048, 500)],
)
def test_other_sizes(race, n, p, m, k, who):
    if who == "jax" and k > 100:
        pytest.skip("JAX would compile once for each class")
    call = entrant(who, "predict_log_proba", *blobs(n, p, m, n_classes=k), 0.7)
    race(f"predict_log_proba {n}x{p}, {m} rows, {k} classes", who, call)


@pytest.mark.parametrize("who", ["parzen", "sklearn", "scipy"])
@pytest.mark.parametrize("p", [2, 15])
def test_against_todays_kde(race, p, who):
    call = entrant(who, "class_log_density", *blobs(16384, p, 512), SIGMA[p])
    race(f"class_log_density p={p}, 512 rows", who, call)


@pytest.mark.parametrize("who", ["parzen", "k-NN"])
@pytest.mark.parametrize(("sigma", "target"), [(1.0, 2), (Gradient(), 2), ("auto", 1)], ids=str)
def test_one_row(race, sigma, target, who):
    X, y, query = blobs(1000, 15, 1)
    model = PNNClassifier(sigma) if who == "parzen" else KNeighborsClassifier(algorithm="brute")
    race(f"one row, sigma={sigma}", who, partial(model.fit(X, y).predict_proba, query), target)


@pytest.mark.parametrize("who", ["parzen", "one thread"])
@pytest.mark.parametrize(("n", "m", "target"), [(16384, 4096, 1.8), (1_000_000, 1, 1.5)])
def test_threads(race, n, m, target, who):
    X, y, queries = blobs(n, 15, m)
    model = PNNClassifier(1.0, n_threads=2 if who == "parzen" else 1).fit(X, y)
    race(f"two threads, {m} rows against {n}", who, partial(model.predict_proba, queries), target)


@pytest.mark.parametrize("who", ["parzen", "gaussian"])
@pytest.mark.parametrize("p", [4, 15])  # with fewer, only the Gaussian has a transform
@pytest.mark.parametrize(
    "kernel", [Sharpened(2, 1), "epanechnikov", "biweight", "tophat", "exponential"], ids=str
)
def test_kernels(race, kernel, p, who):
    X, y, queries = usual(p)
    model = PNNClassifier(1.0, kernel=kernel if who == "parzen" else who).fit(X, y)
    target = 0.6 if kernel == "exponential" else 0.9
    race(f"kernel {kernel} p={p}", who, partial(model.predict_log_proba, queries), target)


@pytest.mark.parametrize("who", ["parzen", "dense"])
@pytest.mark.parametrize("name", ["shuttle", "letter", "normal, p=15", "normal, p=64"])
def test_skipping(race, data, monkeypatch, name, who):
    if who == "dense":
        monkeypatch.setattr(packing, "MAX_BOXED", 0)
    if name.startswith("normal"):  # wide enough to be ordered, but not to skip anything
        model, (X, y, queries) = PNNClassifier(0.9), usual(int(name[-2:]))
    else:
        X, queries, y, _ = train_test_split(
            *read_table(data / f"tabular/{name}.csv.gz"), random_state=0
        )
        model = PNNClassifier(Gradient())
    race(f"skipping, {name}", who, partial(model.fit(X, y).predict_proba, queries), 1 / 1.05)


@pytest.mark.parametrize("who", ["parzen", "the bare pass"])
def test_products_with_new_values(race, who):
    X = blobs(8000, 15)[0]
    rng = np.random.default_rng(0)
    knots = NAMED["gaussian"].knots(np.ones(1))[0]
    geometry = Geometry(X, np.full(15, 0.85))
    patterns = Patterns(geometry)
    calls = {
        "parzen": lambda: SignedPatterns(geometry, rng.normal(size=(8000, 1))).sums(None, knots),
        "the bare pass": lambda: list(patterns.blocks(None, knots)),
    }
    race("K·v with new values, 8000x15", who, calls[who], 1 / 1.1)

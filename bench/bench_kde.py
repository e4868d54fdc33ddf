"""Density estimation."""

from functools import partial

import numpy as np
import pytest
from KDEpy import FFTKDE
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

from parzen import KDE


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("who", ["parzen", "KDEpy"])
@pytest.mark.parametrize("n", [100, 10_000, 1_000_000])
def test_default_grid(race, n, who):
    x = normal(n)
    calls = {
        "parzen": lambda: KDE().fit(x).grid(1024),
        "KDEpy": lambda: FFTKDE(bw="ISJ").fit(x).evaluate(1024),
    }
    race(f"KDE().fit(x).grid(1024), n={n}", who, calls[who], 2)


@pytest.mark.parametrize("who", ["parzen", "KDEpy"])
def test_plane_grid(race, who):
    X = normal(1_000_000, 2)
    calls = {
        "parzen": lambda: KDE(0.1).fit(X).grid(256),
        "KDEpy": lambda: FFTKDE(bw=0.1).fit(X).evaluate(256),
    }
    race("256 x 256 grid of 1,000,000 points", who, calls[who], 3)


@pytest.mark.parametrize("who", ["parzen", "scipy"])
@pytest.mark.parametrize("bandwidth", ["scott", "auto"])
def test_score_samples(race, bandwidth, who):
    X, queries = normal(16_000, 2), normal(2000, 2, seed=1)
    call = partial(KDE(bandwidth).fit(X).score_samples, queries)
    if who == "scipy":
        call = partial(gaussian_kde(X.T).logpdf, queries.T)
    race(f"score_samples 16000x2, {bandwidth}", who, call, 40)


def mlpack_density(X, queries, h):
    mlpack = pytest.importorskip("mlpack")
    return mlpack.kde(reference=X, query=queries, bandwidth=h, rel_error=1e-6, copy_all_inputs=True)


TREES = {
    "parzen": lambda X, queries, h: KDE(h).fit(X).score_samples(queries),
    "mlpack": mlpack_density,
    "sklearn": lambda X, queries, h: (
        KernelDensity(bandwidth=h, rtol=1e-6).fit(X).score_samples(queries)
    ),
}


@pytest.mark.parametrize("who", [*TREES, "parzen at ten times the size"])
@pytest.mark.parametrize(("p", "h"), [(2, 0.02), (3, 0.05)])
def test_narrow_kernels(race, p, h, who):
    k = 1 if who in TREES else 10
    call = TREES.get(who, TREES["parzen"])
    inputs = normal(200_000 * k, p), normal(20_000 * k, p, seed=1), h * k ** (-1 / p)
    race(f"fit and score 200000x{p}, h={h}", who, partial(call, *inputs), 4)


@pytest.mark.parametrize("n", [100, 1_000_000])
@pytest.mark.parametrize(
    "what", ["sj", "isj", "iterative", "silverman", "scott", "lscv", "mlcv", "cdf", "ppf", "sample"]
)
def test_each_call(race, what, n):
    x = normal(n)
    calls = {
        "cdf": lambda: KDE().fit(x).cdf(x),
        "ppf": lambda: KDE().fit(x).ppf(np.linspace(0, 1, n)),
        "sample": lambda: KDE().fit(x).sample(n),
    }
    race(f"fit and {what}, n={n}", "parzen", calls.get(what, partial(KDE(what).fit, x)))

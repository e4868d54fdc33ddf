"""Density estimation."""

from functools import partial

import numpy as np
import pytest
from KDEpy import FFTKDE
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity, LocalOutlierFactor

from parzen import KDE, ParzenOutlierDetector

from peers import best_mixture
from samples import LINES, curved, line


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("who", ["parzen", "KDEpy"])
@pytest.mark.parametrize("shape", LINES)
@pytest.mark.parametrize("n", [100, 1000, 100_000, 1_000_000])
def test_default_grid(race, n, shape, who):
    x, weights, options = line(shape, n)
    calls = {
        "parzen": lambda: KDE(**options).fit(x, sample_weight=weights).grid(1024),
        "KDEpy": lambda: FFTKDE(bw="ISJ").fit(x, weights).evaluate(1024),
    }
    race(f"fit and grid, {shape}, n={n}", who, calls[who], 1.5 if n > 100_000 else 1, seconds=0.1)


@pytest.mark.parametrize("who", ["parzen", "KDEpy"])
@pytest.mark.parametrize("shape", ["lognormal", "exponential", "rounded", "weighted", "bounded"])
@pytest.mark.parametrize("rule", ["isj", "sj", "iterative"])
@pytest.mark.parametrize("n", [100_000, 1_000_000])
def test_plug_in_grid(race, n, rule, shape, who):
    x, weights, options = line(shape, n)
    calls = {
        "parzen": lambda: KDE(rule, **options).fit(x, sample_weight=weights).grid(1024),
        "KDEpy": lambda: FFTKDE(bw="ISJ").fit(x, weights).evaluate(1024),
    }
    race(f"{rule} and grid, {shape}, n={n}", who, calls[who], 2, seconds=0.2)


@pytest.mark.parametrize("who", ["parzen", "Gaussian mixtures"])
@pytest.mark.parametrize("n", [2000, 200_000])
def test_default_fit(race, n, who):
    X = curved(n, 8)
    race(f"KDE().fit, {n}x8", who, partial(KDE().fit if who == "parzen" else best_mixture, X), 3)


@pytest.mark.parametrize("who", ["parzen", "scipy"])
@pytest.mark.parametrize(("n", "p"), [(2000, 8), (20_000, 2)])
def test_default_score_samples(race, n, p, who):
    X, queries = curved(n, p), curved(n, p, seed=1)
    call = partial(KDE().fit(X).score_samples, queries)
    if who == "scipy":
        call = partial(gaussian_kde(X.T).logpdf, queries.T)
    race(f"KDE().score_samples {n}x{p}", who, call, 10)


@pytest.mark.parametrize("who", ["parzen", "GetDist"])
def test_corner(race, who):
    import matplotlib.pyplot as plt
    from getdist import MCSamples, plots

    X, weights = curved(100_000, 6), np.random.default_rng(0).random(100_000)

    def call():
        if who == "parzen":
            KDE().fit(X, sample_weight=weights).corner()
        else:
            samples = MCSamples(samples=X, weights=weights, names=list("abcdef"))
            plots.get_subplot_plotter().triangle_plot([samples], filled=True)
        plt.close("all")

    race("fit and corner, 100000x6", who, call, 2)


@pytest.mark.parametrize("who", ["parzen", "LocalOutlierFactor", "parzen at 40 times the size"])
def test_detector(race, who):
    X = curved(400_000 if "size" in who else 10_000, 20)
    detector = ParzenOutlierDetector() if "parzen" in who else LocalOutlierFactor()
    race("fit_predict of outliers, 10000x20", who, partial(detector.fit_predict, X), 2)


@pytest.mark.parametrize("who", ["parzen", "KDEpy"])
def test_plane_grid(race, who):
    X = normal(1_000_000, 2)
    calls = {
        "parzen": lambda: KDE(0.1).fit(X).grid(256),
        "KDEpy": lambda: FFTKDE(bw=0.1).fit(X).evaluate(256),
    }
    race("256 x 256 grid of 1,000,000 points", who, calls[who], 3)


@pytest.mark.parametrize("who", ["parzen", "scipy"])
def test_score_samples(race, who):
    X, queries = normal(16_000, 2), normal(2000, 2, seed=1)
    call = partial(KDE("scott").fit(X).score_samples, queries)
    if who == "scipy":
        call = partial(gaussian_kde(X.T).logpdf, queries.T)
    race("score_samples 16000x2, scott", who, call, 40)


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


@pytest.mark.parametrize("who", ["parzen", "one fit"])
@pytest.mark.parametrize("shape", ["normal", "lognormal"])
def test_band(race, shape, who):
    x = line(shape, 10_000)[0]
    call = (lambda: KDE().fit(x).band(x)) if who == "parzen" else partial(KDE().fit, x)
    race(f"fit and band at every value, {shape}, n=10000", who, call, 1 / 30)

"""How time grows with the rows and the features, and what a busy machine does to it."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from joblib import cpu_count
from sklearn.datasets import load_breast_cancer

from parzen import KDE, ParzenOutlierDetector, PatrickFischerProjection, PNNClassifier
from parzen.search import Grid

from peers import nufft_density
from samples import curved

TENFOLD = "parzen at ten times the size"


@pytest.mark.parametrize("who", ["parzen", "FINUFFT", TENFOLD])
@pytest.mark.parametrize(("p", "target"), [(1, 2), (2, 1.5), (3, 2)])
def test_gauss_transform(race, p, target, who):
    n = 2_000_000 if who == TENFOLD else 200_000
    (X, queries), h = np.random.default_rng(0).normal(size=(2, n, p)), n ** (-1 / (p + 4))
    peer = partial(nufft_density, X, queries, h)
    call = peer if who == "FINUFFT" else lambda: KDE(h).fit(X).pdf(queries)
    race(f"KDE(h).fit(X).pdf(Q), 200000x{p}", who, call, target)


@pytest.mark.parametrize("who", ["parzen", TENFOLD])
@pytest.mark.parametrize("p", [1, 2])
def test_default_density(race, p, who):
    X = curved(2_000_000 if who == TENFOLD else 200_000, p)
    race(f"KDE().fit(X).pdf(X), 200000x{p}", who, lambda: KDE().fit(X).pdf(X))


@pytest.mark.parametrize("who", ["parzen", TENFOLD])
def test_detector(race, who):
    X = curved(1_000_000 if who == TENFOLD else 100_000, 5)
    race("fit_predict of outliers, 100000x5", who, partial(ParzenOutlierDetector().fit_predict, X))


@pytest.mark.parametrize("who", ["parzen", TENFOLD])
def test_density_with_levels(race, who):
    X = curved(1_000_000 if who == TENFOLD else 100_000, 5)
    X[:, 3:] = np.ceil(X[:, 3:]).clip(-2, 3)
    kde = KDE(categorical_features=[3, 4])
    race("KDE().fit(X).pdf(X) with levels, 100000x5", who, lambda: kde.fit(X).pdf(X))


@pytest.mark.parametrize("who", ["parzen", TENFOLD])
def test_grid_search(race, who):
    X, queries, noise = np.random.default_rng(0).normal(
        size=(3, 20_000 * (1 + 9 * (who == TENFOLD)), 2)
    )
    y = X.prod(axis=1) > 0.3 * noise[:, 0]
    race(
        "Grid() and predict, 20000x2", who, lambda: PNNClassifier(Grid()).fit(X, y).predict(queries)
    )


@pytest.mark.parametrize("who", ["parzen", TENFOLD])
def test_wide_fit(race, who):
    X = np.random.default_rng(0).normal(size=(1000, 5000 if who == TENFOLD else 500))
    race("default fit, 1000x500", who, partial(PNNClassifier().fit, X, X[:, :20].sum(axis=1) > 0))


@pytest.fixture
def crowded():
    hogs = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cpu_count())
    ]
    yield
    for hog in hogs:
        hog.kill()
        hog.wait()


@pytest.mark.usefixtures("crowded")
@pytest.mark.parametrize("who", ["parzen", "one thread"])
@pytest.mark.parametrize("what", ["fit", "predict_proba", "projection"])
def test_busy_machine(race, what, who):
    (X, y), n_threads = load_breast_cancer(return_X_y=True), None if who == "parzen" else 1
    model = PNNClassifier(n_threads=n_threads).fit(X, y)
    calls = {
        "fit": lambda: [model.fit(X, y) for _ in range(5)],
        "predict_proba": lambda: [model.predict_proba(X) for _ in range(200)],
        "projection": lambda: [
            PatrickFischerProjection(n_threads=n_threads).fit(X, y) for _ in range(10)
        ],
    }
    race(f"{what} on a busy machine", who, calls[what], 1 / 1.5)

"""Every public call over sizes, shapes of data and seeds: its median, its worst case and its peer.

Usage: python bench/sweep.py [--seeds 2] [--memory] [--match TEXT]

A case's *excess* is its time over the median of that call at that size. The calls are listed with
the greatest excess first, so a cliff comes to the top.
"""

import argparse
import tracemalloc
import warnings
from itertools import product
from time import perf_counter

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neighbors import LocalOutlierFactor

import parzen
from parzen.search import Genetic, Gradient, Grid, MonteCarlo

from samples import SHAPES, table

SIZES = [(30, 3), (2000, 1), (2000, 2), (2000, 12), (20_000, 2), (300, 300)]


def supervised(X, y, weights, Q):
    """Names, calls and peers. Later calls use the models that earlier ones fitted."""
    pnn, grnn, labels = parzen.PNNClassifier(), parzen.GRNNRegressor(), y > np.median(y)
    trees, curve = HistGradientBoostingClassifier(), HistGradientBoostingRegressor()
    yield "PNN fit", lambda: pnn.fit(X, labels, weights), lambda: trees.fit(X, labels, weights)
    for name in ("predict", "predict_proba"):
        yield f"PNN {name}", *(lambda m=m, name=name: getattr(m, name)(Q) for m in (pnn, trees))
    for name in ("class_log_density", "explain", "typicality"):
        yield f"PNN {name}", lambda name=name: getattr(pnn, name)(Q), None
    yield "PNN evidence", lambda: pnn.evidence(Q[:5]), None
    yield "PNN partial_fit", lambda: pnn.partial_fit(X[:1], labels[:1]).predict(Q[:1]), None
    yield "PNN forget", lambda: pnn.forget([0]).predict(Q[:1]), None
    yield "PNN condense", lambda: pnn.condense(len(y) // 100 + 4), None
    for search in (Gradient(), Grid(), MonteCarlo(), Genetic()):
        model = parzen.PNNClassifier(search)
        yield f"PNN fit, {search}", lambda model=model: model.fit(X, labels, weights), None
    yield "GRNN fit", lambda: grnn.fit(X, y, weights), lambda: curve.fit(X, y, weights)
    yield "GRNN predict", lambda: grnn.predict(Q), lambda: curve.predict(Q)
    yield "GRNN predict_quantiles", lambda: grnn.predict_quantiles(Q, [0.1, 0.9]), None
    projection, lda = parzen.PatrickFischerProjection(1), LinearDiscriminantAnalysis()
    yield "projection fit", lambda: projection.fit(X, labels), lambda: lda.fit(X, labels)
    yield "projection transform", lambda: projection.transform(Q), lambda: lda.transform(Q)
    detector = parzen.ParzenOutlierDetector()
    yield "outliers", lambda: detector.fit_predict(X), lambda: LocalOutlierFactor().fit_predict(X)
    yield "compare_kernels", lambda: parzen.compare_kernels(X[:500], labels[:500], cv=2), None
    models = {"PNN": parzen.PNNClassifier(1.0)}
    yield "compare_stability", lambda: parzen.compare_stability(models, X[:500], labels[:500]), None


def densities(X, y, weights, Q, support):
    kde, p, labels = parzen.KDE(support=support), X.shape[1], y > np.median(y)
    yield "KDE fit", lambda: kde.fit(X, sample_weight=weights), None
    yield "KDE pdf", lambda: kde.score_samples(Q), lambda: gaussian_kde(X.T).logpdf(Q.T)
    for rule in ("sj", "mlcv"):
        model = parzen.KDE(rule, support=support)
        yield f"KDE {rule}, pdf", lambda m=model: m.fit(X, sample_weight=weights).pdf(Q), None
    yield "KDE sample", lambda: kde.sample(len(X)), None
    yield "KDE marginal, hdi", lambda: kde.marginal(0).hdi(0.9), None
    yield "KDE marginal, ppf", lambda: kde.marginal(0).ppf(np.linspace(0, 1, 99)), None
    yield "distance", lambda: parzen.patrick_fischer_distance(X[:, :3], labels), None
    if p < 20:
        yield "KDE typicality", lambda: kde.typicality(Q), None
        yield "KDE level", lambda: kde.level(0.9), None
        yield "KDE probability", lambda: kde.probability(high=np.median(X, axis=0)), None
        yield "KDE modes", kde.modes, None
        yield "KDE corner", lambda: (kde.marginal(range(min(p, 3))).corner(), plt.close()), None
    if p > 1:
        yield "KDE conditional", lambda: kde.conditional({0: X[0, 0]}), None
    if p < 4:
        yield "KDE grid", kde.grid, None


def seconds(call):
    started = perf_counter()
    call()
    return perf_counter() - started


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peer_cost(cost, peer):
    """NaN where there is no peer, or it refuses the table."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return cost(peer) if peer else np.nan
    except ValueError, TypeError, np.linalg.LinAlgError:
        return np.nan


def cases(cost, n_seeds, match):
    for (n, p), shape, seed in product(SIZES, SHAPES, range(n_seeds)):
        X, y, weights, support = table(shape, n + n // 5, p, seed)
        rows = X[:n], y[:n], None if weights is None else weights[:n], X[n:]
        families = {"supervised": supervised(*rows)}
        families |= {} if shape == "mixed" else {"densities": densities(*rows, support)}
        for family, calls in families.items():
            for name, call, peer in calls if match in f"{family} {n}x{p} {shape}" else ():
                yield name, f"{n}x{p}", f"{shape} {seed}", cost(call), peer_cost(cost, peer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--memory", action="store_true", help="peak megabytes instead of seconds")
    parser.add_argument("--match", default="", help="as in 'densities' or 'supervised 2000x12'")
    options = parser.parse_args()
    plt.switch_backend("agg")
    found = cases(megabytes if options.memory else seconds, options.seeds, options.match)
    costs = pd.DataFrame(found, columns=["call", "size", "case", "cost", "peer"])
    by_call = costs.groupby(["call", "size"])
    costs["median"], costs["peer's median"] = (
        by_call[c].transform("median") for c in ("cost", "peer")
    )
    worst = costs.loc[by_call["cost"].idxmax()].rename(columns={"cost": "worst"})
    worst["excess"] = worst["worst"] / worst["median"]
    columns = ["call", "size", "median", "peer's median", "worst", "peer", "case", "excess"]
    print(worst.sort_values("excess", ascending=False)[columns].round(4).to_string(index=False))

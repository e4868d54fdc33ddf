"""Time and peak memory of every public call, at tiny, usual and extreme sizes.

Usage: python bench/sweep.py
"""

import tracemalloc
from time import perf_counter

import pandas as pd
from sklearn.base import clone

import parzen
from parzen.search import Genetic, Grid, MonteCarlo

from tables import blobs

SIZES = [(20, 3, 2), (5000, 15, 4), (50_000, 15, 4), (5000, 15, 500), (5000, 1, 2), (1000, 2000, 2)]


def calls(X, y, queries):
    """Later calls use the models that earlier ones fitted."""
    pnn, grnn, kde = parzen.PNNClassifier(), parzen.GRNNRegressor(), parzen.KDE()
    projection, n = parzen.PatrickFischerProjection(min(2, X.shape[1])), len(y)
    yield "PNN fit", lambda: pnn.fit(X, y)
    for name in ("predict", "predict_proba", "class_log_density", "explain"):
        yield f"PNN {name}", lambda name=name: getattr(pnn, name)(queries)
    yield "PNN condense", lambda: pnn.condense(max(n // 10, len(pnn.classes_)))
    yield "PNN 100 partial_fit", lambda: [pnn.partial_fit(X[:1], y[:1]) for _ in range(100)]
    yield "PNN forget", lambda: pnn.forget([0])
    for search in (Grid(), MonteCarlo(), Genetic()):
        yield (
            f"PNN fit, {search}",
            lambda search=search: clone(pnn).set_params(sigma=search).fit(X, y),
        )
    yield "GRNN fit", lambda: grnn.fit(X, X[:, 0] ** 2 + y / y.max())
    yield "GRNN predict", lambda: grnn.predict(queries)
    yield "GRNN condense", lambda: grnn.condense(n // 10)
    yield "KDE fit", lambda: kde.fit(X)
    yield "KDE pdf", lambda: kde.score_samples(queries)
    yield "KDE sample", lambda: kde.sample(n)
    yield "projection fit", lambda: projection.fit(X, y)
    yield "projection transform", lambda: projection.transform(X)
    yield "distance", lambda: parzen.patrick_fischer_distance(X[:, :3], y % 2)
    yield "compare_kernels", lambda: parzen.compare_kernels(X[:2000], y[:2000], cv=2)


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


if __name__ == "__main__":
    for cost, digits in ((seconds, 3), (megabytes, 0)):  # apart, since tracing slows Python down
        columns = {
            f"{n}x{p}, {k} classes": {
                name: cost(call) for name, call in calls(*blobs(n, p, n // 5, n_classes=k))
            }
            for n, p, k in SIZES
        }
        print(cost.__name__, pd.DataFrame(columns).round(digits).to_string(), sep="\n", flush=True)

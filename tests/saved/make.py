"""Saves one small model of each kind, with its answers. Run it once for each new format."""

import pickle
from pathlib import Path

import numpy as np

import parzen
from parzen._base import FORMAT
from parzen.kernels import Taylor
from parzen.search import Grid

rng = np.random.default_rng(0)
y = np.arange(40) % 2
X, queries = rng.normal(size=(40, 2)) + y[:, None], rng.normal(size=(5, 2))
labels, outline = np.array(["no", "yes"])[y], rng.normal(size=(1, 9, 2))
cases = {
    "pnn": (
        parzen.PNNClassifier(loss=[1, 2]).fit(X, labels).forget(3),
        "predict_log_proba",
        queries,
    ),
    "taylor": (parzen.PNNClassifier(Grid(4), kernel=Taylor(3)).fit(X, y), "class_scores", queries),
    "grnn": (parzen.GRNNRegressor().fit(X, X[:, 0] ** 2), "predict", queries),
    "kde": (parzen.KDE(support=(0, None)).fit(abs(X[:, 0])), "cdf", abs(queries[:, 0])),
    "kde-plane": (parzen.KDE(np.cov(X.T), kernel="biweight").fit(X), "pdf", queries),
    "projection": (parzen.PatrickFischerProjection().fit(X, y), "transform", queries),
    "descriptors": (parzen.FourierDescriptors(4).fit(outline), "transform", outline),
}
for name, (model, method, rows) in cases.items():
    with (Path(__file__).parent / f"format{FORMAT}-{name}.pickle").open("xb") as file:
        pickle.dump((model, method, rows, getattr(model, method)(rows)), file, protocol=4)

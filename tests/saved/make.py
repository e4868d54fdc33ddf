"""Saves one small model of each kind, with its answers. Files that exist are never rewritten."""

import pickle
from pathlib import Path

import numpy as np

import parzen
from parzen._estimator.saved import FORMAT
from parzen.kernels import Taylor
from parzen.search import Genetic, Gradient, Grid, MonteCarlo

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
    "kde-adaptive": (parzen.KDE(adaptive=True).fit(X**3), "score_samples", queries),
    "condensed": (parzen.PNNClassifier().fit(X, labels).condense(6), "predict_proba", queries),
    "condensed-grnn": (parzen.GRNNRegressor().fit(X, X**2).condense(9), "predict", queries),
    "priors": (
        parzen.PNNClassifier(1.0, priors=[1, 3], loss=[[0, 1], [4, 0]]).fit(X, labels),
        "predict_proba",
        queries,
    ),
}
ward, gapped = np.array(["north", "south", "east", "south"])[(X[:, 0] > 0) + 2 * y], X[:, 1].copy()
gapped[::5], days = np.nan, np.arange(40).astype("M8[D]").tolist()
mixed = np.array([X[:, 0], gapped, ward, days, y * X[:, 0] > 0.5], object).T
cases["mixed-pnn"] = parzen.PNNClassifier().fit(mixed, labels), "predict_log_proba", mixed[:5]
cases["mixed-grnn"] = parzen.GRNNRegressor().fit(mixed, y + X[:, 0]), "predict", mixed[:5]
cases["mixed-projection"] = parzen.PatrickFischerProjection().fit(mixed, y), "transform", mixed[:5]
cases["outliers"] = parzen.ParzenOutlierDetector().fit(mixed), "decision_function", mixed[:5]
cases["kde-counts"] = (
    parzen.KDE().fit(np.c_[X[:, 0], X[:, 1].round()]).marginal(1),
    "cdf",
    [-1, 0, 1],
)
cases["kde-mixed"] = parzen.KDE(nan_policy="marginalize").fit(mixed), "score_samples", mixed[:6]
cases["kde-cycle"] = parzen.KDE(period=[9, None]).fit(X), "typicality", queries
cells = rng.integers(2, size=(200, 3))
cases["twins"] = (
    parzen.PNNClassifier().fit(cells, cells.sum(axis=1) % 2),
    "predict_proba",
    cells[:5],
)
visits = rng.normal(X[:20].repeat(6, axis=0), 0.2)
cases["subjects"] = (
    parzen.GRNNRegressor().fit(visits, np.exp(2 * X[:20, 0]).repeat(6)),
    "predict",
    2 * queries,
)
notes = [f"{['late', 'early'][i % 2]} train {i}" for i in range(125)]
times = [f"{i % 28 + 1}/03/2021 {i * 7 % 24}:30" for i in range(125)]
wordy = np.array([notes, times, [f"{i % 13 or '<1'} kg" for i in range(125)]], object).T
delays = np.arange(120) % 2 + np.arange(120) * 7 % 24 / 9
cases["wordy"] = parzen.GRNNRegressor().fit(wordy[:120], delays), "predict", wordy[120:]
searches = Gradient("full"), Grid(6), MonteCarlo(9, per_feature=True), Genetic(2, population=5)
for search in searches:
    model = parzen.PNNClassifier(search, random_state=0).fit(X, y, groups=np.arange(40) // 4)
    cases[type(search).__name__.lower()] = model, "predict_log_proba", queries
board = np.c_[rng.integers(5, size=(305, 2)), rng.random(305)]
heights = rng.normal(rng.normal(size=(5, 5))[*board[:, :2].astype(int).T], 0.2)
corrected = parzen.GRNNRegressor().fit(board[5:], heights[5:])
assert corrected.smoothing_.corrections
cases["corrected"] = corrected, "predict", board[:5]
cases["sets"] = cases["mixed-pnn"][0], "predict_set", mixed[:5]
cases["condensed-mixed"] = cases["mixed-grnn"][0].condense(8), "predict", mixed[:5]
spiked = np.c_[np.where(y, 0, np.exp(X[:, 0])), X[:, 1]]
cases["kde-scores"] = parzen.KDE().fit(spiked), "pdf", spiked[:5]
assert any(member.axes[0].spline for member in cases["kde-scores"][0]._density.members)
for name, (model, method, rows) in cases.items():
    path = Path(__file__).parent / f"format{FORMAT}-{name}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps((model, method, rows, getattr(model, method)(rows)), 4))

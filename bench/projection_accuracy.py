"""Test error in percent of PF-Bayes, beside LDA and NCA followed by the same classifier.

Usage: python bench/projection_accuracy.py [folder of .csv.gz tables]
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parzen import PatrickFischerProjection, PNNClassifier, datasets
from parzen.search import Gradient

from tables import read_table, splits

# Each takes the number of components and of classes.
PROJECTIONS = {
    "PF": lambda d, k: [PatrickFischerProjection(d)],
    "PF, paper's form": lambda d, k: [
        PatrickFischerProjection(d, basis="trigonometric", criterion="l2", order=4)
    ],
    "LDA": lambda d, k: [LinearDiscriminantAnalysis(n_components=min(d, k - 1))],
    "NCA": lambda d, k: [StandardScaler(), NeighborhoodComponentsAnalysis(d, random_state=0)],
}


def errors(d, X, X_test, y, y_test):
    k = len(np.unique(y))
    models = {
        name: make_pipeline(*make(d, k), PNNClassifier(Gradient()))
        for name, make in PROJECTIONS.items()
    }
    return {name: 100 - 100 * m.fit(X, y).score(X_test, y_test) for name, m in models.items()}


def simulated(make, d, draws):
    samples = (make(6000, random_state=seed) for seed in range(draws))
    return pd.DataFrame(errors(d, X[:1000], X[1000:], y[:1000], y[1000:]) for X, y in samples)


def problems():
    modes = simulated(partial(datasets.make_hidden_modes, n_features=20, mixed_units=True), 1, 20)
    yield "hidden modes, median", modes.median()
    yield "hidden modes, draws below 11%", (modes < 11).sum()
    yield "rings", simulated(partial(datasets.make_rings, mixed_units=True), 2, 5).mean()
    for case in "ab":
        yield f"case {case}", simulated(partial(datasets.make_gaussian_case, case), 1, 5).mean()
    digits = load_digits(return_X_y=True)
    for d in (2, 3):
        parts = (train_test_split(*digits, test_size=0.3, random_state=seed) for seed in range(5))
        yield f"digits, d = {d}", pd.DataFrame(errors(d, *part) for part in parts).mean()


def public_tables(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        X, y = read_table(path)
        found = [errors(2, X[a], X[b], y[a], y[b]) for a, b in list(splits(len(y)))[:2]]
        yield path.name.split(".")[0], pd.DataFrame(found).mean()


if __name__ == "__main__":
    print(pd.DataFrame(dict(problems())).T.round(2))
    if sys.argv[1:]:
        table = pd.DataFrame(dict(public_tables(Path(sys.argv[1])))).T
        table.loc["mean"] = table.mean()
        print(table.round(1))

"""Simulated samples of many shapes."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

LINES = ["normal", "lognormal", "exponential", "uniform", "t", "rounded", "weighted", "bounded"]


def line(shape, n, seed=0):
    """Values, their weights, and the options of a KDE for them."""
    rng = np.random.default_rng(seed)
    draws = {
        "lognormal": lambda: rng.lognormal(size=n),
        "exponential": lambda: rng.exponential(size=n),
        "bounded": lambda: rng.exponential(size=n),
        "uniform": lambda: rng.random(n),
        "t": lambda: rng.standard_t(3, n),
        "rounded": lambda: rng.lognormal(3, 0.5, n).round(),
    }
    x = draws.get(shape, lambda: rng.normal(size=n))()
    options = {"support": (0, None)} if shape == "bounded" else {}
    return x, rng.random(n) if shape == "weighted" else None, options


def curved(n, p, seed=0):
    """Correlated features, of which one is skewed and one follows a parabola."""
    X = np.random.default_rng(seed).normal(size=(n, p)).cumsum(axis=1) / np.sqrt(np.arange(p) + 1)
    X[:, -1] += X[:, 0] ** 2
    X[:, 1:-1:3] = np.exp(X[:, 1:-1:3] / 2)
    return X


SHAPES = ["normal", "skewed", "heavy", "tied", "weighted", "bounded", "clustered", "mixed"]


def table(shape, n, p, seed=0):
    """Features, a target, weights, and the features' support."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p))
    y = np.sin(2 * Z[:, 0]) + Z[:, -1] * Z[:, p // 2] + rng.normal(0, 0.3, n)
    if shape == "mixed":
        X = pd.DataFrame(np.where(rng.random((n, p)) < 0.1, np.nan, Z)).add_prefix("x")
        return X.assign(x0=pd.Categorical(np.rint(2 * Z[:, 0]).astype(int))), y, None, None
    forms = {
        "skewed": lambda: np.exp(1.5 * Z),
        "heavy": lambda: Z / np.sqrt(rng.chisquare(1.5, (n, 1))),
        "tied": lambda: np.rint(2 * Z),
        "bounded": lambda: ndtr(Z) ** 1.3,
        "clustered": lambda: Z + rng.normal(0, 30, (12, p))[rng.integers(12, size=n)],
    }
    weights = rng.lognormal(size=n) if shape == "weighted" else None
    return forms.get(shape, lambda: Z)(), y, weights, (0, 1) if shape == "bounded" else None

"""Simulated samples of many shapes."""

import numpy as np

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

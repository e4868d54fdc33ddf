"""Simulated classification problems. Each generator returns shuffled, balanced ``(X, y)``."""

from typing import Any

import numpy as np
from scipy.stats import ortho_group

from parzen._data.parameters import as_generator, check_count, check_option

__all__ = ["make_gaussian_case", "make_hidden_modes", "make_rings"]

# Features, then each class's mean and variances.
CASES: dict[str, tuple[int, list[Any], list[Any]]] = {
    "a": (10, [[1], [1.5]], [[1], [1]]),
    "b": (10, [[0], [2]], [[1], [2]]),
    "c": (10, [[0], [0]], [[1], [2]]),
    "d": (3, [[0], [0.1]], [[0.06, 0.01, 0.01], [0.01, 0.06, 0.05]]),
}


def _labels(n_samples: int, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(np.arange(check_count("n_samples", n_samples)) % n_classes)


def _buried(
    signal: np.ndarray, n_features: int, mixed_units: bool, rng: np.random.Generator
) -> np.ndarray:
    """Among standard normal axes, and rotated at random."""
    n, d = signal.shape
    X = np.c_[signal, rng.normal(size=(n, check_count("n_features", n_features, low=d) - d))]
    X = X @ ortho_group.rvs(n_features, random_state=rng) if n_features > 1 else X
    return X * 10 ** rng.uniform(-3, 3, n_features) if mixed_units else X


def make_gaussian_case(
    case: str, n_samples: int = 2000, *, radius: float | None = None, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """One of the four pairs of normal classes in table 1 of Ben Othman et al. (2015).

    Parameters
    ----------
    case : {"a", "b", "c", "d"}
        In ten features: "a" differs in mean, "b" in mean and variance, and "c" in variance alone.
        "d" has three features; the paper's figures for it are read as variances.
    n_samples : int, default=2000
    radius : float, optional
        The paper truncates case "d" so that one class surrounds the other, but does not say how.
        By default nothing is truncated. A radius keeps class 0 inside that ball around the origin,
        and class 1 outside it.
    random_state : int, RandomState or Generator, optional
    """
    check_option("case", case, CASES)
    p, means, variances = CASES[case]
    rng = as_generator(random_state)
    y = _labels(n_samples, 2, rng)
    X, wanted = np.empty((len(y), p)), np.arange(len(y))
    for _ in range(2000):
        labels = y[wanted]
        X[wanted] = rng.normal(
            np.array(means)[labels], np.sqrt(variances)[labels], (len(wanted), p)
        )
        if radius is not None:
            wanted = wanted[(np.linalg.norm(X[wanted], axis=1) > radius) != labels]
        if radius is None or not len(wanted):
            return X, y
    raise ValueError(f"radius={radius} leaves almost nothing of one class in case {case!r}.")


def make_hidden_modes(
    n_samples: int = 1000,
    n_features: int = 10,
    *,
    mixed_units: bool = False,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Two classes with the same mean and covariance, whose modes interleave along one direction.

    Class 0 sits at ±1. Class 1 sits at −2, 0 and 2, with weights ⅛, ¾ and ⅛. Both have noise 0.3.
    The least possible error is 8.1%. `mixed_units` scales each feature by 0.001 to 1,000.
    """
    rng = as_generator(random_state)
    y = _labels(n_samples, 2, rng)
    modes = np.where(
        y, rng.choice([-2, 0, 2], len(y), p=[1 / 8, 3 / 4, 1 / 8]), rng.choice([-1, 1], len(y))
    )
    return _buried(rng.normal(modes, 0.3)[:, None], n_features, mixed_units, rng), y


def make_rings(
    n_samples: int = 1000,
    n_features: int = 12,
    *,
    mixed_units: bool = False,
    random_state: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Three classes on rings of radius 1, 2 and 3 in one plane, with radial noise 0.15."""
    rng = as_generator(random_state)
    y = _labels(n_samples, 3, rng)
    radii, angles = rng.normal(y + 1, 0.15), rng.uniform(0, 2 * np.pi, len(y))
    return _buried(
        radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], n_features, mixed_units, rng
    ), y

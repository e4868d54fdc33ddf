"""Directions to climb from. Each family sees one way in which classes can differ."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from parzen._projection.criterion import Criterion

MAX_ICA_CLASSES = 3
MAX_ICA_FEATURES = 64
ICA_ROWS, ICA_STEPS = 1000, 20  # a start need only be near a hill, not on top of it
FARTHEST = 4  # times the mean squared distance: no row counts for more in a kurtosis
ICA_RIDGE = 1e-3  # on a class's variances, so that a flat direction is not blown up


def _leading(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(matrix)[1].T[::-1]


def moment_directions(Z: np.ndarray, y: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """Rows in order of merit, from the classes' means, their covariances, and their kurtoses.

    The first family is LDA's, continued past its rank by the second, which is SAVE's.
    """
    Z = Z - (Z @ shares)[:, None]
    fourth = np.minimum(np.square(Z).sum(axis=0) / len(Z), FARTHEST)
    whole = [(Z * (shares * factor)) @ Z.T for factor in (1, fourth)]
    means, spreads, kurtoses = np.zeros((3, len(Z), len(Z)))
    for k in np.unique(y):
        rows, weights = Z[:, y == k], shares[y == k]
        prior = weights.sum()
        mean = rows @ weights / prior
        means += prior * np.outer(mean, mean)
        for total, overall, factor in (
            (spreads, whole[0], 1),
            (kurtoses, whole[1], fourth[y == k]),
        ):
            gap = (rows * (weights * factor / prior)) @ rows.T - overall
            total += prior * gap @ gap
    tie_break = 1e-6 * means.trace() / (spreads.trace() + 1e-300)
    return [_leading(means + tie_break * spreads), _leading(spreads + means), _leading(kurtoses)]


def independent_directions(Z: np.ndarray, y: np.ndarray, seed: int) -> list[np.ndarray]:
    """The least normal directions of the largest classes, where modes hide."""
    from sklearn.decomposition import FastICA  # slow to import

    found, counts = [], np.bincount(y)
    for k in np.argsort(-counts, kind="stable")[:MAX_ICA_CLASSES]:
        rows = Z[:, y == k][:, :: counts[k] // ICA_ROWS + 1].T
        if 1 < len(Z) <= MAX_ICA_FEATURES and len(rows) > 3 * len(Z):
            rows = rows - rows.mean(axis=0)
            variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
            axes = axes * (abs(variances) + ICA_RIDGE) ** -0.5
            with warnings.catch_warnings():  # normal directions never settle, and need not
                warnings.simplefilter("ignore", ConvergenceWarning)
                ica = FastICA(whiten=False, fun="exp", max_iter=ICA_STEPS, random_state=seed).fit(
                    rows @ axes
                )
            directions = ica.components_ @ axes.T
            found.append(directions / np.linalg.norm(directions, axis=1, keepdims=True))
    return found


def starts(
    criterion: Criterion,
    y: np.ndarray,
    n_components: int,
    order: int,
    d: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """LDA's `n_components` rows, then orthonormal sets of d from the most promising down."""
    Z = criterion.Z
    families = moment_directions(Z, y, criterion.shares)
    pool = np.vstack(
        [
            *(rows[: d + 1] for rows in families),
            *independent_directions(Z, y, int(rng.integers(2**31))),
        ]
    )
    pool = pool[np.argsort([-criterion.value(row[None], order) for row in pool], kind="stable")]
    sets = [rows[:d] for rows in families[1:]]
    sets += [_distinct(pool[first:], d, rng) for first in range(min(3, len(pool)))]
    sets.append(_distinct(pool[:0], d, rng))
    sets.sort(key=lambda W: -criterion.value(W, order))
    return [families[0][:n_components], *sets]


def _distinct(pool: np.ndarray, d: int, rng: np.random.Generator) -> np.ndarray:
    """The first d rows that are not much like earlier ones, made orthonormal."""
    chosen = pool[:0]
    for row in pool:
        rest = row - row @ chosen.T @ chosen
        if len(chosen) < d and rest @ rest > 0.5:
            chosen = np.vstack((chosen, rest / np.linalg.norm(rest)))
    filling = rng.normal(size=(d - len(chosen), pool.shape[1]))
    return np.linalg.qr(np.vstack((chosen, filling)).T)[0].T

"""Whitening that ignores units, gross outliers, and constant or collinear columns."""

import numpy as np

from parzen._data.summaries import mean_and_spread, median_and_deviation, quantile

WILD = 5  # times the third quartile of the rows' distances from their median: a gross outlier
RIDGE = 0.01  # on a variance of 1, so that no direction is blown up over ten times


def whitening(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, a matrix by (direction, feature) in order of rising variance, and which rows are
    not gross outliers."""
    median, deviation = median_and_deviation(X, weights, 0.75)
    with np.errstate(over="ignore"):
        norms = np.linalg.norm((X - median) / np.where(deviation > 0, deviation, 1), axis=1)
    tame = norms <= WILD * (quantile(norms, weights, 0.75) or np.inf)
    mean, spread = mean_and_spread(X[tame], weights[tame])
    spread = np.where(spread > 0, spread, np.where(deviation > 0, deviation, np.inf))
    standard = (X[tame] - mean) / spread * np.sqrt(weights[tame] / weights[tame].sum())[:, None]
    n, p = standard.shape
    if n > p:
        variances, axes = np.linalg.eigh(standard.T @ standard)
    else:
        _, roots, rows = np.linalg.svd(standard, full_matrices=False)
        variances, axes = roots[::-1] ** 2, rows[::-1].T
    kept = variances > 1e-10
    if not kept.any():
        raise ValueError("Every feature is constant, so there is no direction to project on.")
    variances, axes = variances[kept], axes[:, kept]
    # Few rows for each feature make small variances unreliable, so they are not blown up.
    gains = (variances + RIDGE + (p / n) ** 2) ** -0.5
    gains /= np.sqrt((gains**2 * variances).max())
    axes *= np.sign(np.cos(np.arange(p)) @ axes)
    return mean, (axes * gains).T / spread, tame

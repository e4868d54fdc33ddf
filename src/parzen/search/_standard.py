"""The standardised features that a metric is learned in, and the way back to the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from parzen._data.features import FeatureMap
from parzen._data.rows import Rows
from parzen._data.summaries import mean_and_spread, median_and_deviation
from parzen._data.warps import Warp, choose_warp
from parzen.search._metric import Metric
from parzen.smoothing import Smoothing

IGNORED = 1e9  # a constant feature's sigma, in units of its size


class Standardiser:
    """Its `features` are warped, rid of the constant ones, and divided by their spread."""

    def __init__(self, rows: Rows, *, warp: bool, scale: bool, plain_spread: bool) -> None:
        X, weights, chosen = rows.X, rows.weights, None
        mean, spread = mean_and_spread(X, weights)
        self.varies = spread > 1e-290
        self.ignoring = Smoothing(IGNORED * abs(mean).clip(1, 1e290))  # every feature
        if warp:
            centre, knee = choose_warp(rows, spread)
            chosen = Warp(centre, np.where(self.varies, knee, self.ignoring.sigma))
            self.ignoring = replace(self.ignoring, **chosen._asdict())
            mean, spread = mean_and_spread(X := chosen(X), weights)
        if not plain_spread:  # a rare value's standard deviation understates its size
            spread = np.maximum(spread, 0.6 * median_and_deviation(X, weights, 0.75)[1])
        unit = spread[self.varies] if scale else np.full(self.varies.sum(), spread.max())
        self.features = FeatureMap(unit, chosen, mean, kept=self.varies)

    def smoothing(self, metric: Metric, labels: list[Any]) -> Smoothing:
        """The same kernel in the user's units, with widths and offsets for the given labels."""
        sigma, correlation, varies = self.ignoring.sigma.copy(), None, self.varies
        if metric.matrix.ndim == 2:
            correlation = np.eye(len(sigma))
            sigma[varies], correlation[np.ix_(varies, varies)] = _covariance(metric.matrix)
        else:
            sigma[varies] = 1 / metric.matrix
        sigma[varies] *= self.features.sigma
        smoothing = replace(self.ignoring, sigma=sigma, correlation=correlation)
        return metric.terms.written(smoothing, labels, len(sigma))


def _covariance(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard deviations and correlations of the kernel that `matrix` makes round."""
    lengths = np.linalg.norm(matrix, axis=1)
    rows = matrix / lengths[:, None]
    covariance = np.linalg.inv(rows @ rows.T + 1e-9 * np.eye(len(rows)))
    deviations = np.sqrt(covariance.diagonal())
    correlation = (covariance + covariance.T) / 2 / deviations / deviations[:, None]
    return deviations / lengths, correlation

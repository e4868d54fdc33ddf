"""The standardised features that a metric is learned in, and the way back to the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from parzen._statistics import mean_and_spread, median_and_deviation
from parzen.search._holdout import Side, sample
from parzen.search._metric import Metric
from parzen.smoothing import Smoothing

IGNORED = 1e9  # a constant feature's sigma, in units of its size
KNEE = 2.0  # median absolute deviations
ONE_SIDED_KNEE = 0.4
GAIN = 0.15  # nats a row by which a one-sided warp must be the more nearly normal


class Frame:
    """Warps features, drops the constant ones, and divides the rest by their spread."""

    def __init__(self, rows: Side, *, warp: bool, scale: bool, plain_spread: bool) -> None:
        X, weights = rows.X, rows.weights
        self.mean, spread = mean_and_spread(X, weights)
        self.varies = spread > 1e-290
        self.ignoring = Smoothing(IGNORED * abs(self.mean).clip(1, 1e290))  # every feature
        if warp:
            centre, knee = _choose_warp(rows, spread)
            knee = np.where(self.varies, knee, self.ignoring.sigma)
            self.ignoring = replace(self.ignoring, centre=centre, knee=knee)
            self.mean, spread = mean_and_spread(X := self.ignoring.warp(X), weights)
        if not plain_spread:  # a rare value's standard deviation understates its size
            spread = np.maximum(spread, 0.6 * median_and_deviation(X, weights, 0.75)[1])
        self.unit = spread[self.varies] if scale else np.full(self.varies.sum(), spread.max())

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (self.ignoring.warp(X) - self.mean)[:, self.varies] / self.unit

    def smoothing(self, metric: Metric, labels: list[Any]) -> Smoothing:
        """The same kernel in the user's units, with widths and offsets for the given labels."""
        sigma, correlation, varies = self.ignoring.sigma.copy(), None, self.varies
        if metric.matrix.ndim == 2:
            correlation = np.eye(len(sigma))
            sigma[varies], correlation[np.ix_(varies, varies)] = _covariance(metric.matrix)
        else:
            sigma[varies] = 1 / metric.matrix
        sigma[varies] *= self.unit
        # The loss leaves each class's normaliser inside its offset.
        offsets = metric.offsets + len(sigma) * metric.log_widths
        return replace(
            self.ignoring,
            sigma=sigma,
            correlation=correlation,
            pull=1 - metric.keep,
            widths=dict(zip(labels, np.exp(metric.log_widths).tolist(), strict=False)),
            offsets=dict(zip(labels, offsets.tolist(), strict=False)),
        )


def _covariance(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard deviations and correlations of the kernel that `matrix` makes round."""
    lengths = np.linalg.norm(matrix, axis=1)
    rows = matrix / lengths[:, None]
    covariance = np.linalg.inv(rows @ rows.T + 1e-9 * np.eye(len(rows)))
    deviations = np.sqrt(covariance.diagonal())
    correlation = (covariance + covariance.T) / 2 / deviations / deviations[:, None]
    return deviations / lengths, correlation


def _choose_warp(rows: Side, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and knees that compress both tails, or take the logarithm of a skewed feature."""
    median, deviation = median_and_deviation(rows.X, rows.weights)
    deviation = np.where(spread > 1e-290, np.maximum(deviation, 1e-100 * spread), 1)
    rows = sample(rows, 1024, stratify=False)
    shares = rows.weights / rows.weights.sum()
    ordered = np.sort(rows.X, axis=0)
    low, high = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]
    centres = np.stack((median, low, high))
    knees = np.outer([KNEE, ONE_SIDED_KNEE, ONE_SIDED_KNEE], deviation)

    costs = np.empty_like(centres)  # minus the log likelihood of a normal law after the warp
    for cost, centre, knee in zip(costs, centres, knees, strict=True):
        t = (rows.X - centre) / knee
        warped = np.arcsinh(t)
        variance = shares @ np.square(warped - shares @ warped)
        cost[:] = np.log(knee) + (np.log(variance + 1e-300) + shares @ np.log1p(t * t)) / 2
    costs[1:] += np.where((np.diff(ordered, axis=0) > 0).sum(axis=0) > 1, GAIN, np.inf)
    chosen = costs.argmin(axis=0), np.arange(len(median))
    return centres[chosen], knees[chosen]

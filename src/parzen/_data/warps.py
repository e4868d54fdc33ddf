"""The warp that tames a feature's long tails, and how it is chosen."""

from typing import NamedTuple

import numpy as np

from parzen._data.holdout import sample
from parzen._data.rows import Rows
from parzen._data.summaries import median_and_deviation

# Knees are in median absolute deviations.
KNEE = 2.0  # about the median: the bulk stays nearly linear, and both tails are compressed
ONE_SIDED_KNEE = 0.4  # about the 1st or 99th percentile: so short that the warp is nearly a log
GAIN = 0.15  # nats a row by which a one-sided warp must be the more nearly normal
N_ROWS = 1024  # that choose among the warps


class Warp(NamedTuple):
    """knee × arcsinh((x − centre) / knee): linear near the centre, and logarithmic beyond."""

    centre: np.ndarray
    knee: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.knee * np.arcsinh((X - self.centre) / self.knee)

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        return self.centre + self.knee * np.sinh((Z / self.knee).clip(-300, 300))

    def log_slopes(self, X: np.ndarray) -> np.ndarray:
        return -np.log(np.hypot(1, (X - self.centre) / self.knee))


def choose_warp(rows: Rows, spread: np.ndarray) -> Warp:
    """Centres and knees that compress both tails, or take the logarithm of a skewed feature."""
    median, deviation = median_and_deviation(rows.X, rows.weights)
    deviation = np.where(spread > 1e-290, np.maximum(deviation, 1e-100 * spread), 1)
    rows = sample(rows, N_ROWS, stratify=False)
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
    return Warp(centres[chosen], knees[chosen])

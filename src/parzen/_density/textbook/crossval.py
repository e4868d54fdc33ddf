"""Bandwidths and widths chosen on held-out rows, in any dimension, with the engine's sums."""

import math

import numpy as np
from scipy.interpolate import CubicSpline

from parzen._core.geometry import Geometry
from parzen._data.holdout import capped, sample
from parzen._data.rows import Rows
from parzen._data.summaries import effective_size, quantile
from parzen._density.options import Given
from parzen._density.sample.observed import distinct
from parzen._model.ladder import log_sums
from parzen.kernels import NAMED

MAX_PATTERNS, MAX_QUERIES, MAX_PILOTS = 16_384, 2048, 1024
GAUSSIAN = NAMED["gaussian"]
FACTORS = 2 ** np.arange(2, -5.01, -0.25)  # on a first guess
MOST_OWN = 0.9  # of the weight, that one row is taken to hold when it is left out
REMOTE = 8  # nats, and one for each feature, below most rows: such a row would set the width alone
PILOT = 1.5  # times the bandwidth, so that widths vary smoothly


def _log_density(
    rows: Rows,
    X: np.ndarray,
    tags: np.ndarray | None,
    factors: np.ndarray,
    widths: np.ndarray | None,
    n_threads: int | None,
) -> np.ndarray:
    """By (factor, row), for kernels of width factor × widths, short of rows left out."""
    p, weights = X.shape[1], rows.weights / rows.weights.sum()
    stretch, log_scale = None, 0.0
    if widths is not None:
        logs = -p * np.log(widths)
        stretch, log_scale, weights = widths**-2.0, logs.max(), weights * np.exp(logs - logs.max())
    geometry = Geometry(rows.X, np.ones(p), stretch=stretch, tags=rows.groups)
    logs = log_sums(geometry, weights, X, GAUSSIAN, factors, tags=tags, n_threads=n_threads)[:, 0]
    return logs + (GAUSSIAN.log_normaliser(p) - p * np.log(factors) + log_scale)[:, None]


def _least(factors: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The factor with the least score, between the knots, and that score."""
    best = scores.argmin()
    near = slice(max(best - 3, 0), best + 4)
    logs = np.log(factors[near][::-1])
    fine = np.linspace(logs[0], logs[-1], 301)
    curve = CubicSpline(logs, scores[near][::-1])(fine)
    return math.exp(fine[curve.argmin()]), curve.min()


class CrossValidation:
    """Scores multiples of a first guess, for rows Z that are in units of that guess.

    A row is scored without its twins or its group. Large samples are thinned, and the answer scaled
    back.
    """

    def __init__(
        self, given: Given, n_threads: int | None, steps: np.ndarray | None = None
    ) -> None:
        """`steps` are those of the features' lattices. Their ties would reward narrow kernels."""
        whole = distinct(given, n_threads)
        Z = whole.X
        if steps is not None and steps.any():
            Z = Z + steps * np.random.default_rng(0).uniform(-0.5, 0.5, Z.shape)
        whole = whole._replace(X=Z, weights=capped(whole.weights))
        self.patterns = sample(whole, MAX_PATTERNS, stratify=False)
        self.queries = sample(self.patterns, MAX_QUERIES, stratify=False)
        self.shrinkage = (len(self.patterns.y) / len(Z)) ** (1 / (Z.shape[1] + 4))
        self.factors, self.n_threads = FACTORS / self.shrinkage, n_threads

    def _held_out(self, factors: np.ndarray, widths: np.ndarray | None = None) -> np.ndarray:
        X, weights, tags = self.queries.X, self.queries.weights, self.queries.groups
        logs = _log_density(self.patterns, X, tags, factors, widths, self.n_threads)
        return logs - np.log1p(
            -(weights / weights.sum() * len(X) / len(self.patterns.y)).clip(0, MOST_OWN)
        )

    def mlcv(self, widths: np.ndarray | None = None) -> tuple[float, float]:
        """The factor of greatest likelihood, and minus its mean log likelihood.

        Rows that even the widest kernel leaves far less likely than most rows do not count.
        """
        logs = self._held_out(self.factors, widths).clip(-1e100)
        weights = self.queries.weights
        if widths is None:
            typical = quantile(logs[0], weights, 0.75)
            self._counted = weights * (logs[0] > typical - REMOTE - self.queries.X.shape[1])
        factor, score = _least(self.factors, -np.average(logs, axis=1, weights=self._counted))
        return factor * self.shrinkage, score

    def lscv(self) -> float:
        """The factor of least integrated squared error."""
        p, weights = self.queries.X.shape[1], self.queries.weights
        factors = np.r_[self.factors[:2] * math.sqrt(2), self.factors]
        own = 1 / effective_size(self.patterns.weights)
        logs = self._held_out(factors)
        top = logs.max(axis=1)
        means = top + np.log(np.average(np.exp(logs - top[:, None]), axis=1, weights=weights))
        peaks = GAUSSIAN.log_normaliser(p) - p * np.log(factors) + math.log(own)
        squares = np.logaddexp(means + math.log1p(-min(own, MOST_OWN)), peaks)[:-2]
        unit = means.max()
        scores = np.exp((squares - unit).clip(max=300)) - 2 * np.exp(means[2:] - unit)
        return _least(self.factors, scores)[0] * self.shrinkage

    def adapt(self, Z: np.ndarray, factor: float, power: float) -> np.ndarray:
        """Abramson's widths for some rows: a pilot density to the power −`power`."""
        pilots = sample(self.patterns, MAX_PILOTS, stratify=False)
        p = Z.shape[1]
        factor *= PILOT / self.shrinkage * (len(self.patterns.y) / len(pilots.y)) ** (1 / (p + 4))

        def log_pilot(X: np.ndarray) -> np.ndarray:
            # With a kernel of its own added, a row fares alike whether or not it is a pilot.
            logs = _log_density(pilots, X, None, np.array([factor]), None, self.n_threads)[0]
            own = GAUSSIAN.log_normaliser(p) - p * math.log(factor) - math.log(len(pilots.y))
            return np.maximum(logs, own)

        typical = np.average(log_pilot(pilots.X), weights=pilots.weights)
        return np.exp((-power * (log_pilot(Z) - typical)).clip(-math.log(3), math.log(3)))

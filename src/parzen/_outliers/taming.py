"""Each column on a scale where its ordinary values are near 1, whatever its skew or its codes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from parzen._model.typicality import CONSTANT_WIDTH

POWERS = np.linspace(0, 1, 21)  # Box and Cox's, from the logarithm to no change
SKEW_AT, SKEW_NOISE = 0.05, 1.5  # the quantile that shows skew; and over √n, what chance makes
NEGATIVE = 0.05  # of a column's values: with more below 0, it holds no amounts
MIDDLE, MEDIAN = 2 * ndtri(0.9), ndtri(0.75)  # a normal law's middle 80%, and its median deviation
# A far value is a wrong cell in this share of the rows, and a code for "unknown" in that share.
WRONG, CODE = 0.01, 0.04
FEW_ROWS = 200  # added to the rows in that share, since a short table has few of either
FAR = 5.0  # standard deviations of the other values, from which a common one is far
LARGEST = 1e100  # of a tamed value, so that its square is a number


def _quantiles(x: np.ndarray, weights: np.ndarray, levels: list[float]) -> np.ndarray:
    """Of ascending values."""
    ranks = weights.cumsum()
    return x[ranks.searchsorted(np.multiply(levels, ranks[-1]))]


def _powered(x: np.ndarray, power: float) -> np.ndarray:
    return np.expm1(power * np.log(x)) / power if power else np.log(x)


class Unskewing(NamedTuple):
    """A power of (x + shift) / unit, which goes on below 0 as a straight line."""

    power: float = 1.0
    shift: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray, n: int) -> Unskewing:
        """The mildest that leaves the positive values no more skewed than chance would."""
        is_positive = x > 0
        if is_positive.sum() < 3 or weights[x < 0].sum() > NEGATIVE * weights.sum():
            return cls()
        shift = np.diff(x).min() / 2  # so that a count of 0 is not infinitely far from 1
        ends = _quantiles(x[is_positive], weights[is_positive], [SKEW_AT, 0.5, 1 - SKEW_AT]) + shift
        with np.errstate(all="ignore"):
            logs = np.log(ends[::2] / ends[1])
            below, above = np.expm1(np.outer(logs, POWERS.clip(1e-9)))
            is_even = ~((above + below) / (above - below) > SKEW_NOISE / math.sqrt(n))
        return cls(float(POWERS[is_even].max(initial=0)), float(shift), float(ends[1]))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return x
        amounts = ((np.maximum(x, 0) + self.shift) / self.unit).clip(1 / LARGEST)
        return _powered(amounts, self.power) + np.minimum(x, 0) / self.unit


class Taming(NamedTuple):
    """z = (unskewed value − centre) / unit, but for a few common values that are far out."""

    unskewed: Unskewing
    centre: float
    unit: float
    codes: dict[float, float]  # z for each of those: NaN for a code, and nearer than it is if rarer
    values: np.ndarray  # the others, ascending

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> Taming:
        is_known = ~np.isnan(column)
        x, places = np.unique(column[is_known], return_inverse=True)
        if len(x) < 2:
            centre = float(x.sum())
            return cls(Unskewing(), centre, CONSTANT_WIDTH * abs(centre) or CONSTANT_WIDTH, {}, x)
        weights, n = np.bincount(places, weights[is_known]), len(places)
        shares = weights / weights.sum() * n / (n + FEW_ROWS)
        capped = np.minimum(shares, WRONG)  # so that no common value decides whether it is far
        unskewed = Unskewing.of(x, capped, n)
        y = unskewed(x)
        is_code = shares > WRONG
        if is_code.any():
            centre, deviation = _centre_and_deviation(y, capped)
            is_code &= abs(y - centre) > FAR * deviation
        kept, weights = y[~is_code], weights[~is_code]
        centre, deviation = _centre_and_deviation(kept, weights)
        low, high = _quantiles(kept, weights, [0.1, 0.9])
        unit = max((high - low) / MIDDLE, deviation) or CONSTANT_WIDTH
        z = (y[is_code] - centre) / unit
        doubts = 1 - np.log(shares[is_code] / WRONG) / math.log(CODE / WRONG)
        z = np.where(doubts > 0, np.sign(z) * abs(z) ** doubts.clip(0), np.nan)
        codes = dict(zip(x[is_code].tolist(), z.tolist(), strict=True))
        return cls(unskewed, centre, unit, codes, x[~is_code])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = ((self.unskewed(x) - self.centre) / self.unit).clip(-LARGEST, LARGEST)
        for code, place in self.codes.items():
            z[x == code] = place
        return z

    def nearest(self, z: np.ndarray) -> np.ndarray:
        """The value of the column that is nearest to each of some tamed ones."""
        if not len(self.values):
            return np.full(len(z), np.nan)
        tamed = self(self.values)
        return self.values[(tamed[1:] / 2 + tamed[:-1] / 2).searchsorted(z)]


def _centre_and_deviation(y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The median of ascending values, and a standard deviation from those that differ from it. So a
    column of yes or no has about the same, however rare the yes."""
    (centre,) = _quantiles(y, weights, [0.5])
    deviations = abs(y - centre)
    order = np.argsort(deviations, kind="stable")[1:]
    if not len(order):
        return centre, 0.0
    return centre, _quantiles(deviations[order], weights[order], [0.5])[0] / MEDIAN

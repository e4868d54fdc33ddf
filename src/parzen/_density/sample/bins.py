"""A long column as a few hundred bins, which are narrow wherever its density changes."""

from typing import NamedTuple

import numpy as np

from parzen._core import line
from parzen._data.holdout import MOST_TWINS
from parzen._density.model.axis import Axis
from parzen._density.sample.resolution import CHI2_MEDIAN, Resolution
from parzen._density.sample.tally import given_weights, nearest

FIRST_BINS = 96  # of equal weight; enough for a smooth density, and the rest are made by halving
MAX_BINS = 2048
HEAVIEST = 4.0  # times the usual observation: what a noisy cell loses when one is held out
LEAST_CLUMPS = 25  # fewer clumps than this are clusters, as are clumps too large to be twins
N_RUNS = 64  # of neighbouring values, which are examined for clumps
CHANCE_CLUMPING = 2.0  # what the estimate from so few runs may reach with no clumps at all
LEAST_RUNS = 12  # that fit in the sample end to end, so that its own shape is smooth within one


class Bins(NamedTuple):
    x: np.ndarray  # the means, ascending
    counts: np.ndarray  # of independent observations
    blur: np.ndarray  # the standard deviation within each
    own: np.ndarray  # the count that goes when one of a bin's observations is held out

    @classmethod
    def of(cls, values: Resolution) -> Bins:
        x, counts, unit = values.x, values.counts, values.unit
        weights = given_weights(counts)
        before = None if weights is None else np.concatenate(([0], weights.cumsum()))
        clumping = _clumping(x) if values.cells is None else 1.0
        ends = line.bins(x, before, unit * clumping, FIRST_BINS, MAX_BINS)
        totals, means, variances, spans = line.moments(x, weights, ends)
        blur, own = np.sqrt(variances) * spans, np.ones(len(means))
        if weights is not None:
            own = np.add.reduceat(np.square(weights / unit), ends[:-1]) / (totals / unit)
        if values.cells is not None:  # a cell holds separate observations, unless counts are noisy
            own = own.clip(1, min(max(unit / CHANCE_CLUMPING, 1), HEAVIEST))
            blur = np.hypot(blur, values.cells[ends[:-1]] / 12**0.5)
        elif weights is not None:  # one heavy value must not draw a cluster onto itself
            gaps = np.diff(means)
            closest = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
            blur = np.maximum(blur, closest * (own - 1).clip(0, 1))
        totals /= unit * clumping
        return cls(means, totals, blur, np.minimum(own, totals))

    def totals(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight of some values that is nearest to each bin."""
        return np.bincount(nearest(self.x, x), weights, len(self.x))

    def warped(self, axis: Axis) -> Bins:
        if not axis.is_warped:
            return self
        return self._replace(x=axis.warp(self.x), blur=self.blur * np.exp(axis.log_slope(self.x)))


def _clumping(x: np.ndarray) -> float:
    """How many values come together as one, as repeated readings of the same thing do.

    On a line, such twins lie among other sets of twins, so no jump in distance gives them away.
    But in a run of values, the number in the middle half of the span then varies more than a
    binomial would, by that factor.
    """
    length = min(2 * MOST_TWINS, len(x) // LEAST_RUNS)
    if length < 4:
        return 1.0
    starts = np.arange(N_RUNS) * (len(x) - length - 2) // (N_RUNS - 1)
    low, high = x[starts], x[starts + length + 1]
    middle = x.searchsorted(0.25 * low + 0.75 * high) - x.searchsorted(0.75 * low + 0.25 * high)
    noise = np.sort(np.square(2 * middle - length))[N_RUNS // 2] / length / CHI2_MEDIAN
    are_clusters = noise > min(MOST_TWINS, len(x) / LEAST_CLUMPS)
    return 1.0 if are_clusters else max(noise + 1 - CHANCE_CLUMPING, 1.0)

"""A long column as a few hundred bins, which are narrow wherever its density changes."""

from typing import NamedTuple

import numpy as np

from parzen._core import line
from parzen._density.model.axis import Axis
from parzen._density.sample.resolution import Resolution
from parzen._density.sample.tally import given_weights, nearest

FIRST_BINS = 96  # of equal weight; enough for a smooth density, and the rest are made by halving
MAX_BINS = 2**14  # before each is cut into pieces: enough for a few thousand peaks
HEAVIEST = 4.0  # observations: the most that go with one of a tied value's when it is held out
MET = 0.25  # of a tied value's weight: it is spread until one side of it holds this much


class Bins(NamedTuple):
    x: np.ndarray  # the means, ascending
    counts: np.ndarray  # of independent observations
    blur: np.ndarray  # the standard deviation within each
    own: np.ndarray  # the count that goes when one of a bin's observations is held out

    @classmethod
    def between(cls, values: Resolution, ends: np.ndarray) -> Bins:
        """Runs of the values, with every row taken for an observation."""
        totals, means, blur, own = line.moments(values.x, given_weights(values.counts), ends)
        if values.cells is not None:
            blur = np.hypot(blur, values.cells[ends[:-1]] / 12**0.5)
        return cls(means, totals, blur, own)

    @classmethod
    def of(cls, values: Resolution, unit: float) -> Bins:
        """With `unit` rows to an observation."""
        weights = given_weights(values.counts)
        before = None if weights is None else line.before(weights)
        x, totals, blur, own = cls.between(
            values, line.bins(values.x, before, unit, FIRST_BINS, MAX_BINS)
        )
        if weights is not None and values.cells is None:  # no value may draw a cluster to itself
            cells = _distance_to_meet(x, totals, MET * own) * (own - 1).clip(0, 1)
            blur = np.maximum(blur, cells / 12**0.5)
        if values.has_ties:  # rows share a value by chance, unless they come in clumps
            own = own.clip(max=unit * min(unit, HEAVIEST))
        return cls(x, totals / unit, blur, np.minimum(np.maximum(own, unit), totals) / unit)

    def totals(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight of some values that is nearest to each bin."""
        return np.bincount(nearest(self.x, x), weights, len(self.x))

    def warped(self, axis: Axis) -> Bins:
        if not axis.is_warped:
            return self
        y = axis.warp(self.x)  # beside an edge the slope is no guide to a wide bin, so it is capped
        blur = np.minimum(self.blur * np.exp(axis.log_slope(self.x)), y[-1] - y[0])
        return self._replace(x=y, blur=blur)


def _distance_to_meet(x: np.ndarray, totals: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """From each bin, until the bins on one side of it hold a given weight, or half of the rest."""
    after = totals.cumsum()
    needed = np.minimum(needed, (after[-1] - totals) / 2)
    places, padded = np.arange(len(x)), np.concatenate(([-np.inf], x, [np.inf]))
    below = np.minimum((after - totals).searchsorted(after - totals - needed, "right"), places)
    above = np.maximum(after.searchsorted(after + needed), places + 1)
    return np.minimum(np.minimum(x - padded[below], padded[above + 1] - x), x[-1] - x[0])

"""A feature of whole numbers, as a step function of the smooth one that the density describes.

The value k stands for an interval of the smooth feature, at first k ± ½. But smoothing blurs the
frequencies of neighbouring values. So the steps around the commonest values are moved, until the
distribution function there is

    F(k) = trust × (the share of the rows up to k) + (1 − trust) × (the smooth mass below k + ½)

where the trust makes held-out rows most likely. It is near 1 for a few values that are seen often,
and near 0 for values that hardly repeat. Nor may F stray from the rows by more than chance would.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from parzen._core import line
from parzen._data.summaries import are_whole
from parzen._density.answers.cdf import Cdf
from parzen._density.answers.regions import TILT, Summits, joined_at_seam
from parzen._density.model.axis import INF, Axis
from parzen._density.model.density import Density
from parzen._density.sample.tally import Tally

LARGEST = 2.0**51  # beyond it, float64 has no halves between its whole numbers
COMMONEST, SCORED = 512, 4096  # values whose steps are moved; and values that choose the trust
STRETCHES = 16  # of about equal weight, among which a column's gaps are shared out
ERRORS = 1.5  # standard errors of the share of the rows up to a value: how far F may be from it
# If so few values hold so much, hdi ranks half by their own mass and half by the smooth density.
FEW_VALUES, MOST, SHARPNESS = 20, 0.9, 8


def are_counts(x: np.ndarray, axis: Axis) -> bool:
    x = x[~np.isnan(x)] if np.isnan(x.min()) else x
    has_whole_turns = not axis.wraps or (axis.high - axis.low).is_integer()
    return has_whole_turns and are_whole(x) and bool(-LARGEST < x.min() <= x.max() < LARGEST)


def cut_between_counts(density: Density, features: list[int]) -> Density:
    """The same density, with the seam of each cycle of counts half a step before its first."""
    if not (cycles := [f for f in features if density.axes[f].wraps]):
        return density
    axes = {}
    for f in cycles:
        low, high = density.axes[f][:2]
        axes[f] = Axis(start := math.ceil(low) - 0.5, start + (high - low), wraps=True)
    members = [
        replace(member, axes=[axes.get(f, axis) for f, axis in enumerate(member.axes)])
        for member in density.members
    ]
    return Density(members, density.shares)


def completed(tally: Tally, known: float, smooth: Cdf) -> Tally:
    """The values that were seen, which are this share of a column, with the gaps shared out among
    them. Those go to the stretches where the density has more than the values account for."""
    shares = tally.counts / tally.size
    stretches = np.unique(line.before(shares)[:-1] * STRETCHES // 1, return_inverse=True)[1]
    last = np.flatnonzero(np.diff(stretches))
    below = smooth.cdf(tally.x[last] / 2 + tally.x[last + 1] / 2)
    seen = known * np.bincount(stretches, shares)
    lacking = np.maximum(np.diff(below, prepend=0, append=1) - seen, 1e-12)
    growth = 1 + lacking * ((1 - known) / lacking.sum()) / seen
    return Tally(tally.x, tally.counts * growth[stretches])


def _mapped(x: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Linearly between the knots, and at a slope of 1 beyond them."""
    return np.interp(x, knots, images) + (x - x.clip(knots[0], knots[-1]))


class Steps(NamedTuple):
    first: float  # the least whole value that is possible
    last: float
    wraps: bool
    halves: np.ndarray  # some of the values k + ½, ascending
    places: np.ndarray  # where the step at each was moved to

    @classmethod
    def of(cls, tally: Tally, n: float, smooth: Cdf) -> Steps:
        """For values that are worth n rows. If none of them is negative, no count can be."""
        x, shares, axis = tally.x, tally.counts / tally.size, smooth.axis
        first, last = np.ceil(axis.low) + 0.0, np.floor(axis.high)
        first = 0.0 if first == -INF and x[0] >= 0 else first
        plain = cls(float(first), float(last), axis.wraps, np.zeros(1), np.zeros(1))

        some = slice(None, None, len(x) // SCORED + 1)
        seen = np.maximum(shares[some] * n - 1, 0) / max(n - 1, 1)
        masses = np.maximum(plain.masses(smooth, x[some]), 1e-300)
        trust = minimize_scalar(
            lambda trust: -shares[some] @ np.log(trust * seen + (1 - trust) * masses),
            bounds=(0, n / (n + 1)),  # so that a value that was never seen keeps some chance
        ).x

        common = x[np.argsort(-shares, kind="stable")[:COMMONEST]]
        halves = np.unique(np.concatenate((common - 0.5, common + 0.5)))
        if not len(halves := halves[(halves > first) & (halves < last)]):
            return plain
        below = line.before(shares)[x.searchsorted(halves)].clip(max=1)
        errors = ERRORS * np.sqrt((below * (1 - below) + 1 / n) / n)
        strays = ((1 - trust) * (smooth.cdf(halves) - below)).clip(-errors, errors)
        places = smooth.ppf(below + strays)
        places = np.where(np.isfinite(places), places, halves)
        return plain._replace(halves=halves, places=np.maximum.accumulate(places))

    def folded(self, k: np.ndarray) -> np.ndarray:
        if not self.wraps:
            return k
        finite = np.where(np.isinf(k), 0, k)
        turned = self.first + (finite - self.first) % (self.last - self.first + 1)
        return np.where(np.isinf(k), k, turned)

    def after(self, k: np.ndarray) -> np.ndarray:
        """The smooth value at the step from each whole value to the next."""
        places = _mapped(k + 0.5, self.halves, self.places)
        return np.where(k < self.first, -INF, np.where(k >= self.last, INF, places))

    def whole(self, x: np.ndarray) -> np.ndarray:
        """The value that each smooth one stands for."""
        moved = _mapped(x, self.places, self.halves)
        return np.ceil(moved - 0.5).clip(self.first, self.last) + 0.0  # which is never −0

    def span(self, low: float, high: float) -> tuple[float, float]:
        """The smooth interval for the whole values between two ends, with both included."""
        length, period = np.floor(high) - np.ceil(low) + 1, self.last - self.first + 1
        if self.wraps and (length if low <= high else length + period) >= period:
            return -INF, INF
        if not length:
            return 0.0, 0.0
        first, last = self.folded(np.array([np.ceil(low), np.floor(high)]))
        ends = self.after(np.array([first - 1, last]))
        return tuple(ends.clip(self.first - 0.5, self.last + 0.5) if self.wraps else ends)

    def masses(self, smooth: Cdf, k: np.ndarray) -> np.ndarray:
        ends = smooth.cdf(self.after(np.concatenate((k - 1, k))))
        return ends[len(k) :] - ends[: len(k)]


class CountCdf(NamedTuple):
    """Of a density with one feature, which is a count."""

    steps: Steps
    smooth: Cdf

    def cdf(self, x: np.ndarray) -> np.ndarray:
        steps, k = self.steps, np.floor(x)
        is_end = x == steps.last + 1  # of a cycle, which is not taken for its start
        return self.smooth.cdf(steps.after(np.where(is_end, k, steps.folded(k))))

    def ppf(self, q: np.ndarray) -> np.ndarray:
        """The least value whose cdf reaches q. Rounding can leave the first guess one away."""
        steps, k = self.steps, self.steps.whole(self.smooth.ppf(q))
        below, at = self.smooth.cdf(steps.after(np.concatenate((k - 1, k)))).reshape(2, -1)
        k = (k - ((below >= q) & (q < 1)) + (at < q)).clip(steps.first, steps.last)
        return np.where(q == 0, steps.first, k)

    def intervals(self, summits: Summits, mass: float) -> np.ndarray:
        """The likeliest whole values that hold at least this mass, as runs with both ends included.

        Among many values, the frequency of each is mostly chance or heaping, so they are ranked by
        the smooth density.
        """
        steps = self.steps
        near = np.concatenate((summits.x, steps.halves, steps.halves + 1))
        # Each of these values stands for all up to the next. The commonest stand alone.
        low = np.unique(np.floor(near).clip(steps.first, steps.last))
        high = np.append(low[1:] - 1, low[-1])
        masses = np.diff(self.smooth.cdf(steps.after(np.append(low[0] - 1, high))))
        alone = np.sort(masses[low == high])[::-1].cumsum()
        n_values = alone.searchsorted(MOST) + 1 if alone[-1] > MOST else INF
        share = 1 / (1 + (n_values / FEW_VALUES) ** SHARPNESS)
        heights = (1 - share) * np.interp(low / 2 + high / 2, summits.x, summits.heights, 0, 0)
        heights += share * masses / (high - low + 1)

        starts, stops = likeliest_runs(heights, masses, mass)
        found = np.column_stack((low[starts], high[stops - 1]))
        period = steps.last - steps.first + 1
        return joined_at_seam(found, steps.first, steps.last, period) if steps.wraps else found


def likeliest_runs(heights: np.ndarray, masses: np.ndarray, mass: float) -> np.ndarray:
    """The starts and the stops of the runs of highest items that together hold this mass."""
    order = np.argsort(-heights * np.linspace(1 + TILT, 1, len(heights)), kind="stable")
    is_held = np.zeros(len(heights) + 2, bool)
    is_held[1 + order[: masses[order].cumsum().searchsorted(mass) + 1]] = True
    return np.flatnonzero(np.diff(is_held)).reshape(-1, 2).T

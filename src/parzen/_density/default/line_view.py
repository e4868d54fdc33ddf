"""Clusters on a line, added one at a time, and the kernels that they give each bin."""

import copy
import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import find_peaks

from parzen._core import mixtures, runtime
from parzen._data.summaries import means_by
from parzen._density.default.clustering import SPLIT, Clustering, Frame, Scale, Size, Term
from parzen._density.model.axis import NO_IMAGES, imaged
from parzen._density.model.mixture import Mixture
from parzen._density.sample.bins import Bins
from parzen.kernels import Kernel

MAX_CLUSTERS = 24  # that are added one at a time
MAX_TERMS = 2**23  # of a cluster at a bin, which bounds the memory. More peaks are left to kernels
CLEAR_PEAK = 1.5  # three standard errors above its valleys
ROWS_EACH = 5  # observations that each cluster needs, so that they cannot all become needles
STEPS, GAIN = 20, 0.1  # of expectation-maximisation: at most so many, each gaining so many nats
SETTLED = 4  # times less than a cluster must gain: a step that gains no more is the last
PRIOR = 3.0  # observations; see clusters.pyx
PATIENCE = 2  # clusters in a row that do not pay, before growth stops
HOPE = 2.0  # times what the last two clusters gained: the most that all later ones are good for
BROAD = 0.45  # of the length between two edges: a start from which a flat density is found
LEAST_GAIN = 5e-5  # nats a row, for a cluster to pay. Less moves under 0.5% of the mass
SMOOTH = 3.6  # times a bin's variance: the narrowest kernel whose ripple over such bins is below 1%
REACH = 1.0  # of the distance from a lone value to its second-nearest neighbour
UNIT = 1e-6  # of the range, so that no square overflows or falls below the least variance
FAINT = 100.0  # nats below its peak at which a kernel is nothing, yet is not subnormal
ALONE = 1e-9  # the least share of its density that a row keeps when it is held out: rounding


class Grown(NamedTuple):
    """A clustering, and how it fits the bins."""

    clustering: Clustering
    logs: np.ndarray  # the log density at each bin
    terms: np.ndarray  # the shares of that density, by (image, cluster, bin)
    optimism: np.ndarray  # by bin, how much of its log density an observation owes to itself
    score: float  # the log likelihood in the user's units, less that


class LineView:
    """The bins on one scale, in units near 1. Using the scale has a cost, in nats.

    `shares` are the kernels' weights by bin, if those are not the bins' own.
    """

    def __init__(
        self, bins: Bins, scale: Scale, cost: float = 0.0, shares: np.ndarray | None = None
    ) -> None:
        (axis,), self.bins, self.counts, self.own = scale.axes, bins, bins.counts, bins.own
        self.n, warped = float(bins.counts.sum()), bins.warped(axis)
        self.shares = self.counts / self.n if shares is None else shares / shares.sum()
        self.least = LEAST_GAIN * self.n
        origin, unit = warped.x[len(warped.x) // 2], (warped.x[-1] - warped.x[0]) * UNIT
        self.frame = Frame(scale, np.array([origin]), np.array([unit]))
        self.x, self.blur = (warped.x - origin) / unit, (warped.blur / unit) ** 2
        log_slopes = axis.log_slope(bins.x)
        self.mean_log_slopes = np.array([self.counts @ log_slopes / self.n])
        self.offsets = log_slopes - (math.log(unit) + cost / self.n)
        self.offset = self.counts @ self.offsets
        low, high = axis.mirrors
        self.length, self.maps, self.images = (high - low) / unit, NO_IMAGES, self.x[None]
        if axis.is_folded:
            signs, pivots, shifts = axis.images(low, low).T
            self.maps = np.column_stack(
                (signs, (pivots - origin) / unit * (signs < 0), shifts / unit)
            )
            self.images = imaged(self.maps[:, None], self.x)
        # A lone value's kernel reaches toward its second-nearest neighbour, so it makes no mode.
        x = np.concatenate(([-np.inf] * 2, self.x, [np.inf] * 2))
        second = np.minimum(self.x - x[:-4], x[4:] - self.x)
        second = np.minimum(second, np.maximum(self.x - x[1:-3], x[3:-1] - self.x))
        self.reaches = np.square(
            np.minimum(second, self.x[-1] - self.x[0]) * REACH / np.maximum(self.counts, 1)
        )
        compiled = runtime.vectorised("clusters").Sample
        self.sample = compiled(self.images[..., None], self.counts, self.blur)
        self.points = compiled(self.images[..., None], self.counts, None)
        mean = self.counts @ self.x / self.n
        variance = self.counts @ (np.square(self.x - mean) + self.blur) / self.n
        self.whole = self._refined([1.0], [mean], [variance])
        if math.isfinite(self.length):
            broad = self._refined([1.0], [mean], [(BROAD * self.length) ** 2])
            self.whole = max(self.whole, broad, key=lambda grown: grown.score)

    def _refined(self, shares: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Grown:
        start = np.array(shares), np.array(means)[:, None], np.array(variances)[:, None, None]
        *found, logs, terms = self.sample.refined(*start, STEPS, GAIN + self.least / SETTLED, PRIOR)
        optimism = mixtures.optimism(found[0], terms, self.own, self.n)
        score = self.counts @ (logs - optimism) + self.offset
        return Grown(Clustering(*found), logs, terms, optimism, score)

    def grown(self, rival: float, most: float) -> list[Grown]:
        """Clusterings that each add a cluster where the last fell shortest.

        The second may instead come from halving the first, which two like modes need. Growth is
        given up once it has little hope of reaching a rival's score, or has `most` clusters
        and is still short of it.
        """
        mean, variance = (each.item() for each in self.whole.clustering.gaussians[1:])
        step, narrower = SPLIT * math.sqrt(variance), variance * (1 - SPLIT**2)
        rivals = [self._refined([0.5, 0.5], [mean - step, mean + step], [narrower] * 2)]
        found, best, misses = [self.whole], self.whole.score, 0
        while misses < PATIENCE and len(found) + 1 <= min(self.n / ROWS_EACH, MAX_CLUSTERS):
            if len(found) >= most and best < rival:
                break
            if not (rivals := rivals + self._added(found[-1])):
                break
            found.append(last := max(rivals, key=lambda grown: grown.score))
            misses = (misses + 1) * (last.score <= best + self.least)
            rivals, best = [], max(best, last.score)
            if len(found) > 2 and best + HOPE * (best - found[-3].score) < rival:
                break
        return found

    def _added(self, last: Grown) -> list[Grown]:
        first, end, excess = mixtures.shortfall(self.x, self.counts, self.n * np.exp(last.logs))
        if not excess:
            return []
        share, low, high = excess / self.n, self.x[first], self.x[end]
        shares = [*(last.clustering.shares * (1 - share)).tolist(), share]
        means = [*last.clustering.means.ravel().tolist(), (low + high) / 2]
        variances = [*last.clustering.covariances.ravel().tolist(), (high - low) ** 2 / 12]
        return [self._refined(shares, means, variances)]

    def seeded(self, size: Size) -> Grown | None:
        """With a cluster for each clear peak of the estimate that has kernels of some size."""
        shares, centres, variances = self._kernels(self.whole.clustering, size, self.whole.terms)
        x = np.interp(np.arange(2 * len(self.x) - 1) / 2, np.arange(len(self.x)), self.x)
        rows = self._sums(x, centres, variances, shares) * (self.n * size.h * self.deviation)
        roots = np.sqrt(2 * math.sqrt(math.pi) * rows)  # their standard error is a half
        peaks = find_peaks(np.pad(roots, 1), prominence=CLEAR_PEAK)[0] - 1
        if not 1 < len(peaks) <= MAX_TERMS / self.images.size:
            return None
        valleys = [first + roots[first:last].argmin() for first, last in pairwise(peaks.tolist())]
        owners = x[valleys].searchsorted(self.x)
        means = means_by(owners, self.x[:, None], shares)[:, 0]
        squares = np.square(self.x - means[owners]) + self.blur + (size.h * self.deviation / 2) ** 2
        totals = np.bincount(owners, shares)
        return self._refined(totals, means, np.bincount(owners, shares * squares) / totals)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.whole.clustering.covariances.item())

    def finished(self, clustering: Clustering | None, shrinkage: float) -> Clustering:
        return clustering or self.whole.clustering

    def resampled(self, multipliers: np.ndarray) -> LineView:
        """For `refitted` and `members`."""
        other, counts = copy.copy(self), self.counts * multipliers
        other.shares = counts / counts.sum()
        other.sample = runtime.vectorised("clusters").Sample(
            self.images[..., None], counts, self.blur
        )
        return other

    def refitted(self, term: Term) -> Clustering:
        gaussians = term.clustering.gaussians
        return Clustering(*self.sample.refined(*gaussians, STEPS, GAIN, PRIOR, by_row=False))

    def _kernels(
        self, clustering: Clustering, size: Size, terms: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """Shares, centres and variances. A bin has its clusters' pulls and widths, averaged."""
        shares, means, variances = clustering.gaussians
        if not size.spread:
            return shares, means[:, 0], variances.ravel() * size.h**2
        terms = self.sample.refined(*clustering.gaussians, 0, 0, 0)[4] if terms is None else terms
        moves = self.maps[:, 0] @ ((means - self.images[:, None]) * terms).sum(axis=1)
        widths = np.exp(np.log(variances.ravel()) @ terms.sum(axis=0))
        widths = np.maximum(widths * size.h**2, np.minimum(self.reaches, widths))
        widths = np.maximum(widths + self.blur, SMOOTH * self.blur)
        return self.shares, self.x + (1 - size.spread) * moves, widths

    def _sums(
        self, x: np.ndarray, centres: np.ndarray, variances: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        compiled = runtime.vectorised("clusters")
        return compiled.line_sums(x, centres, np.sqrt(variances), shares, self.maps)

    def members(self, terms: list[Term], kernel: Kernel) -> list[Mixture]:
        parts = [self._kernels(clustering, size) for _, clustering, size, _ in terms]
        weights = np.concatenate(
            [term.weight * own[0] for term, own in zip(terms, parts, strict=True)]
        )
        centres, variances = (np.concatenate([part[k] for part in parts]) for k in (1, 2))
        scale, origin, unit = self.frame
        centres, widths = centres[:, None] * unit + origin, np.sqrt(variances)
        mixture = Mixture(centres, weights, unit, list(scale.axes), kernel, widths)
        return [mixture if weights.all() else mixture.take(weights > 0)]

    def held_out(self, grown: Grown, size: Size) -> np.ndarray:
        """The log density, in the user's units, at each bin without one of its observations."""
        if not size.spread:
            shares, means, covariances = grown.clustering.gaussians
            logs = self.points.refined(shares, means, covariances * size.h**2, 0, 0, 0)[3]
        else:
            shares, centres, variances = self._kernels(grown.clustering, size, grown.terms)
            variances = variances + self.blur  # that observation lies anywhere in its bin
            sums = self._sums(self.x, centres, variances, shares)
            exponents = np.maximum(np.square(self.images - centres) / (-2 * variances), -FAINT)
            own = np.exp(exponents).sum(axis=0) / np.sqrt(2 * math.pi * variances)
            rest = np.maximum(sums - own * self.own / self.n, ALONE * own / self.n)
            logs = np.log(rest / np.maximum(1 - self.own / self.n, 0.5))
        # Kernels owe the clusters a share h² of their variance, and wider ones barely fit them.
        return logs + self.offsets - grown.optimism * min(size.h, 1 / size.h) ** 2

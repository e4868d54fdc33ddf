"""The distribution function of a mixture on a line, and its inverse."""

import math
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize.elementwise import find_root

from parzen._core.cumulative import window_sums
from parzen._core.knots import Profile
from parzen._core.runtime import matmul, thread_count
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.model.mixture import Mixture

NODES = 16  # a panel, which is two of the narrowest kernels wide: exact to about 1e-12
POINTS = chebyshev.chebpts1(NODES)
TO_INTEGRAL = chebyshev.chebint(chebyshev.chebfit(POINTS, np.eye(NODES), NODES - 1), lbnd=-1)
MAX_PANELS = 2**18
FEW = 64  # kernels that are always summed one by one
UNLIKE = 16.0  # a ratio of widths at which a wide kernel would need too many narrow panels
MARKS = 64, 4096  # the least and the most values that bracket the quantiles
ROOTS = 2**15  # quantiles that are solved for at a time
TOLERANCES = {"frtol": 1e-14}
FARTHEST = 1e6  # panels from the middle, beyond which rounding would blur their nodes
SHARED_TERMS = 5000  # with fewer, waking a second thread costs more than it saves
CACHED, RUN_TERMS = 8192, 2**25  # values at a time on panels, and terms at a time without


class Cdf:
    """Of a density with one feature. If it `is_brief`, it is asked little, and only to 1e-9."""

    def __init__(self, density: Density, n_threads: int | None, is_brief: bool = False) -> None:
        (self.axis,), self.profile = density.axes, density.profile
        self.members, self.shares = [], []
        for member, share in zip(density.members, density.shares.tolist(), strict=True):
            whole = MixtureCdf(member, n_threads, is_brief)
            parts = [member] if is_brief or whole.panels else _alike(member)
            for some in parts:
                self.members.append(whole if some is member else MixtureCdf(some, n_threads, False))
                self.shares.append(share * some.weights.sum() / member.weights.sum())

    def below(self, x: np.ndarray) -> np.ndarray:
        inside = (x > self.axis.low) & (x < self.axis.high)
        mass = (x >= self.axis.high).astype(np.float64)
        for member, share in zip(self.members, self.shares, strict=True):
            mass[inside] += share * member.below(x[inside])
        return mass

    def cdf(self, x: np.ndarray) -> np.ndarray:
        if self.axis.wraps:  # the end of the turn is not taken for its start
            is_kept = np.isinf(x) | (x == self.axis.high)
            x = np.where(is_kept, x, self.axis.folded(np.where(is_kept, 0, x)))
        x, places = np.unique(x, return_inverse=True)
        return np.maximum.accumulate(self.below(x).clip(0, 1))[places]  # rounding must not lower it

    def ppf(self, q: np.ndarray) -> np.ndarray:
        n_marks = int(np.clip(len(q), *MARKS))
        marks = np.unique(np.concatenate([member.marks(n_marks) for member in self.members]))
        levels = np.maximum.accumulate(self.below(marks))
        above = np.searchsorted(levels, q).clip(1, len(marks) - 1)
        x = np.where(q < 0.5, marks[above - 1], marks[above])  # stands where rounding hides a root
        for start in range(0, len(q), ROOTS):
            some = slice(start, start + ROOTS)
            bracket = marks[above[some] - 1], marks[above[some]]
            root = find_root(
                lambda x, q: self.below(x) - q, bracket, args=(q[some],), tolerances=TOLERANCES
            )
            x[some] = np.where(root.success, root.x, x[some])
        if not self.profile.is_compact:
            x[q == 0], x[q == 1] = self.axis[:2]
        return x


def _alike(mixture: Mixture) -> list[Mixture]:
    """Its kernels, in sets that can share panels: of like widths, and not too far apart."""
    if len(mixture.weights) <= FEW:
        return [mixture]
    y, widths = mixture.centres[:, 0], mixture.deviations(0)
    narrowest = widths.min()
    if widths.max() < UNLIKE * narrowest and np.ptp(y) < FARTHEST * narrowest:
        return [mixture]
    kinds = np.log(widths / narrowest) // math.log(UNLIKE)
    is_far = abs(y - np.median(y)) > FARTHEST / 2 * narrowest * UNLIKE**kinds
    keys = 2 * kinds + is_far
    return [mixture.take(keys == key) for key in np.unique(keys)]


class MixtureCdf:
    """Of one mixture. Kernels within reach are summed directly. Where many Gaussians overlap, their
    exact density is integrated once, as a polynomial on each of a row of panels."""

    def __init__(self, mixture: Mixture, n_threads: int | None, is_brief: bool) -> None:
        self.is_direct = is_brief or mixture.kernel.profile != Profile.GAUSSIAN
        self.mixture, self.n_threads, (self.axis,) = mixture, n_threads, mixture.axes
        order = np.argsort(mixture.centres[:, 0], kind="stable")
        # Measured from the middle, so that a large offset does not blur the panels' nodes.
        self.origin = mixture.centres[order[len(order) // 2], 0]
        self.centres = mixture.centres[order, 0] - self.origin
        self.weights = (mixture.weights * np.exp(-mixture.log_kept([0])))[order]
        self.weights /= mixture.weights.sum()
        self.widths = mixture.deviations(0)[order] / mixture.sigma[0]
        self.before = np.concatenate(([0], self.weights.cumsum()))
        self.scales = mixture.kernel.unit(1) / mixture.sigma[0] / self.widths
        lost = 1e-300 if len(order) <= FEW else 1e-18  # of a kernel
        reach = mixture.kernel.reach(1, 1e-9 if is_brief else lost) * mixture.sigma[0] * self.widths
        # Kernels before a place in `ends` lie wholly below it; from one in `starts`, above it.
        self.ends = np.maximum.accumulate(self.centres + reach)
        self.starts = np.minimum.accumulate((self.centres - reach)[::-1])[::-1].copy()

    @cached_property
    def panels(self) -> tuple[float, np.ndarray, np.ndarray, np.ndarray] | None:
        """Their width and places, the mass before each, and each one's integral by coefficient."""
        mixture = self.mixture
        if self.is_direct or len(self.centres) <= FEW:
            return None
        width = 2 * mixture.sigma[0] * self.widths.min()
        breaks = np.flatnonzero(self.starts[1:] > self.ends[:-1] + 2 * width)
        first = np.floor(self.starts[np.r_[0, breaks + 1]] / width)
        counts = np.ceil(self.ends[np.r_[breaks, -1]] / width) - first
        if counts.sum() > min(MAX_PANELS, 4 * len(self.centres)) or abs(first).max() > FARTHEST:
            return None
        counts = counts.astype(np.intp)
        places = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        centred = Mixture(
            self.centres[:, None], self.weights, mixture.sigma, [Axis()], widths=self.widths
        )
        points = (places[:, None] + (POINTS + 1) / 2) * width
        density = np.exp(centred.unfolded_log_density(points.reshape(-1, 1), self.n_threads))
        integrals = matmul(TO_INTEGRAL, density.reshape(-1, NODES).T)
        masses = integrals.sum(axis=0).cumsum()
        unit = self.before[-1] / masses[-1]
        return width, places, np.r_[0, masses[:-1]] * unit, integrals * unit

    def _unfolded(self, y: np.ndarray) -> np.ndarray:
        if self.panels is not None:
            width, places, before, integrals = self.panels
            y = y.clip(self.starts[0] - 2 * width, self.ends[-1] + 2 * width)
            panel = (np.searchsorted(places, y / width, side="right") - 1).clip(0)
            t = (2 * (y / width - places[panel]) - 1).clip(-1, 1)
            inside = chebyshev.chebval(t, integrals.take(panel, axis=1), tensor=False)
            return before[panel] + np.where(t > -1, inside, 0)
        starts = np.searchsorted(self.ends, y)
        stops = np.searchsorted(self.starts, y, side="right")
        n_threads = thread_count(self.n_threads) if (stops - starts).sum() > SHARED_TERMS else 1
        kernels = self.mixture.kernel.profile, self.centres, self.scales, self.weights
        return self.before[starts] + window_sums(*kernels, y, starts, stops, n_threads)

    def below(self, x: np.ndarray) -> np.ndarray:
        """The mass from the lower edge to each x, summed over their images."""
        total = np.zeros(len(x) + 1)
        y = np.concatenate((self.axis.mirrors[:1], self.axis.warp(x.clip(*self.axis[:2]))))
        y -= self.origin
        step = CACHED if self.panels else max(FEW, RUN_TERMS // len(self.centres))
        for sign, pivot, shift in self.mixture.images[0].tolist():
            pivot = pivot - self.origin if sign < 0 else 0
            for start in range(0, len(y), step):
                image = pivot + shift + sign * (y[start : start + step] - pivot)
                total[start : start + step] += sign * self._unfolded(image)
        return total[1:] - total[0]

    def marks(self, n: int) -> np.ndarray:
        """Some values from one end of the mass to the other."""
        y = np.r_[
            np.linspace(self.starts[0], self.ends[-1], n),
            self.centres[:: len(self.centres) // n + 1],
        ]
        return self.axis.inverse((y + self.origin).clip(*self.axis.mirrors)).clip(-1e308, 1e308)

"""The distribution function of a mixture on a line, and its inverse."""

from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize.elementwise import find_root

from parzen._core.cumulative import window_sums
from parzen._core.knots import Profile
from parzen._core.runtime import matmul, thread_count
from parzen._density.mixture import Mixture

NODES = 16  # a panel, which is two of the narrowest kernels wide: exact to about 1e-12
MAX_PANELS = 2**18
FEW = 64  # kernels that are always summed one by one


class Distribution:
    """Kernels within reach are summed directly. Where many Gaussians overlap, their exact density
    is integrated once, as a polynomial on each of a row of panels."""

    def __init__(self, mixture: Mixture, n_threads: int | None) -> None:
        self.mixture, self.n_threads, (self.axis,) = mixture, n_threads, mixture.axes
        order = np.argsort(mixture.centres[:, 0], kind="stable")
        # Measured from the middle, so that a large offset does not blur the panels' nodes.
        self.origin = mixture.centres[order[len(order) // 2], 0]
        self.centres = mixture.centres[order, 0] - self.origin
        self.weights = mixture.weights[order] / mixture.weights.sum()
        self.widths = np.ones(len(order)) if mixture.widths is None else mixture.widths[order]
        self.before = np.r_[0, self.weights.cumsum()]
        self.scales = mixture.kernel.unit(1) / mixture.smoothing.sigma[0] / self.widths
        reach = mixture.reach(1e-300 if len(order) <= FEW else 1e-18)[0] * self.widths
        # Kernels before a place in `ends` lie wholly below it; from one in `starts`, above it.
        self.ends = np.maximum.accumulate(self.centres + reach)
        self.starts = np.minimum.accumulate((self.centres - reach)[::-1])[::-1].copy()

    @cached_property
    def _panels(self) -> tuple[float, np.ndarray, np.ndarray, np.ndarray] | None:
        """Their width and places, the mass before each, and each one's integral by coefficient."""
        mixture = self.mixture
        if mixture.kernel.profile != Profile.GAUSSIAN or len(self.centres) <= FEW:
            return None
        width = 2 * mixture.smoothing.sigma[0] / mixture.kernel.sharpness * self.widths.min()
        breaks = np.flatnonzero(self.starts[1:] > self.ends[:-1] + 2 * width)
        first = np.floor(self.starts[np.r_[0, breaks + 1]] / width)
        counts = np.ceil(self.ends[np.r_[breaks, -1]] / width) - first
        if counts.sum() > min(MAX_PANELS, 4 * len(self.centres)) or abs(first).max() > 1e6:
            return None
        counts = counts.astype(np.intp)
        places = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        nodes = chebyshev.chebpts1(NODES)
        centred = Mixture(
            self.centres[:, None],
            self.weights,
            self.widths,
            mixture.smoothing,
            mixture.kernel,
            mixture.axes,
        )
        points = (places[:, None] + (nodes + 1) / 2) * width
        density = np.exp(centred.unfolded_log_density(points.reshape(-1, 1), self.n_threads))
        to_integral = chebyshev.chebint(chebyshev.chebfit(nodes, np.eye(NODES), NODES - 1), lbnd=-1)
        integrals = matmul(to_integral, density.reshape(-1, NODES).T)
        masses = integrals.sum(axis=0).cumsum()
        return width, places, np.r_[0, masses[:-1]] / masses[-1], integrals / masses[-1]

    def _unfolded(self, y: np.ndarray) -> np.ndarray:
        if self._panels is not None:
            width, places, before, integrals = self._panels
            panel = (np.searchsorted(places, y / width, side="right") - 1).clip(0)
            t = (2 * (y / width - places[panel]) - 1).clip(-1, 1)
            inside = chebyshev.chebval(t, integrals.take(panel, axis=1), tensor=False)
            return before[panel] + np.where(t > -1, inside, 0)
        starts = np.searchsorted(self.ends, y)
        stops = np.searchsorted(self.starts, y, side="right")
        n_threads = thread_count(self.n_threads) if (stops - starts).sum() > 5000 else 1
        kernels = self.mixture.kernel.profile, self.centres, self.scales, self.weights
        return self.before[starts] + window_sums(*kernels, y, starts, stops, n_threads)

    def _folded(self, y: np.ndarray) -> np.ndarray:
        """The mass from the lower edge to y, summed over their images."""
        total = np.zeros(len(y) + 1)
        y = np.r_[self.axis.mirrors[0] - self.origin, y]
        step = 8192 if self._panels else max(64, 2**25 // len(self.centres))
        for sign, mirror, shift in self.mixture.images[0]:
            mirror = mirror - self.origin if sign < 0 else 0
            for start in range(0, len(y), step):
                image = mirror + shift + sign * (y[start : start + step] - mirror)
                total[start : start + step] += sign * self._unfolded(image)
        return total[1:] - total[0]

    def cdf(self, x: np.ndarray) -> np.ndarray:
        order = np.argsort(x)
        x, result = x[order], np.empty(len(x))
        inside = (x > self.axis.low) & (x < self.axis.high)
        mass = (x >= self.axis.high).astype(np.float64)
        mass[inside] = self._folded(self.axis.warp(x[inside]) - self.origin)
        result[order] = np.maximum.accumulate(mass.clip(0, 1))  # rounding must not make it fall
        return result

    def ppf(self, q: np.ndarray) -> np.ndarray:
        low, high = np.array(self.axis.mirrors) - self.origin
        ends = max(self.starts[0], low), min(self.ends[-1], high)
        n_marks = int(np.clip(len(q), 8, 4096))
        marks = np.r_[
            np.linspace(*ends, n_marks), self.centres[:: len(self.centres) // n_marks + 1]
        ]
        marks = np.unique(marks)
        levels = np.maximum.accumulate(self._folded(marks))
        above = np.searchsorted(levels, q).clip(1, len(marks) - 1)
        y = np.where(q < 0.5, marks[above - 1], marks[above])  # stands where rounding hides a root
        tolerances = {"xatol": 1e-13 / self.scales.max(), "frtol": 1e-14}
        for start in range(0, len(q), 2**15):
            some = slice(start, start + 2**15)
            bracket = marks[above[some] - 1], marks[above[some]]
            root = find_root(
                lambda y, q: self._folded(y) - q, bracket, args=(q[some],), tolerances=tolerances
            )
            y[some] = np.where(root.success, root.x, y[some])
        if not self.mixture.kernel.profile.is_compact:
            y[q == 0], y[q == 1] = low, high
        x = self.axis.inverse(y + self.origin)
        return np.where(y == low, self.axis.low, np.where(y == high, self.axis.high, x))

"""The mass of a box, and the regions of highest density that hold a given mass."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from parzen._core.knots import Profile
from parzen._density.answers.cdf import Cdf
from parzen._density.answers.grid import light, marks, on_axes, spaced
from parzen._density.model.axis import Axis, imaged
from parzen._density.model.density import Density
from parzen._density.model.mixture import Mixture
from parzen._density.model.slices import marginal

# Powers of 2. The errors that these give are stated in KDE's docstrings.
BOX_POINTS, COUNTED_DRAWS, LEVEL_DRAWS = 17, 20, 15
BEYOND = 1e-3  # of the mass: the most that may lie past the ends of the grid
LINE_POINTS = 8192
TILT = 1e-9  # across the line, so that no stretch of a flat density ties with another
LOST = 1e-12  # of a kernel: less than this in a box is left out


def _spans(axis: Axis, low: float, high: float) -> list[tuple[float, float]]:
    """An interval as pieces within the edges. On a cycle it runs upward from `low`."""
    if not axis.wraps:
        return [(max(low, axis.low), min(high, axis.high))]
    if high - low >= (period := axis.high - axis.low):
        return [(axis.low, axis.high)]
    start = float(axis.folded(np.array(low)))
    stop = start + (high - low) % period
    return [(start, min(stop, axis.high)), (axis.low, stop - period)]


def box_mass(density: Density, low: np.ndarray, high: np.ndarray, n_threads: int | None) -> float:
    spans = [
        [(a, b) for a, b in _spans(*each) if a < b]
        for each in zip(density.axes, low.tolist(), high.tolist(), strict=True)
    ]
    if not all(spans):
        return 0.0
    bound = [f for f, axis in enumerate(density.axes) if spans[f] != [axis[:2]]]
    if not bound:
        return 1.0
    boxes = np.array(list(itertools.product(*(spans[f] for f in bound))))
    if density.profile != Profile.GAUSSIAN and len(spans) > 1:
        X = density.even_sample(COUNTED_DRAWS - (len(spans) // 16).bit_length())[:, None, bound]
        return float(((boxes[..., 0] < X) & (boxes[..., 1] >= X)).all(axis=2).sum() / len(X))
    density = marginal(density, bound)
    if len(bound) == 1:
        return float(np.diff(Cdf(density, n_threads).cdf(boxes.ravel()))[::2].sum())
    masses = [sum(_mixture_mass(member, box) for box in boxes) for member in density.members]
    return min(float(density.shares @ masses), 1.0)


def _mixture_mass(mixture: Mixture, box: np.ndarray) -> float:
    """Summed over the images of a box, which is given by (feature, side)."""
    features, box = range(len(box)), box.clip(*mixture.edges[..., None])
    ends = np.array([axis.warp(x) for axis, x in zip(mixture.axes, box, strict=True)])
    deviations = np.column_stack([mixture.deviations(f) for f in features])
    shares = mixture.weights * np.exp(-mixture.log_kept(features)) / mixture.weights.sum()
    images = np.sort(imaged(mixture.image_maps(features)[:, :, None], ends), axis=2)

    def sides() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each image, its offsets from the kernels, and their masses along each axis."""
        for image in images:
            low, high = (side - mixture.centres for side in image.T)
            yield low, high, _between(low / deviations, high / deviations)[1]

    if mixture.shapes is None:
        return sum(by_axis.prod(axis=1) @ shares for *_, by_axis in sides())
    # Each kernel and image gets its share of the points, by a bound on its mass.
    total, most = 0.0, sum(by_axis.min(axis=1) @ shares for *_, by_axis in sides())
    for low, high, by_axis in sides():
        if (is_near := (bounds := by_axis.min(axis=1) * shares) > LOST * most).any():
            points = np.ceil(2**BOX_POINTS * bounds[is_near] / most)
            masses = _correlated(mixture.take(is_near), low[is_near], high[is_near], points)
            total += masses @ shares[is_near]
    return total


def _between(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard normal's mass beyond an interval, on the side of its nearer tail, and in it."""
    is_upper = low > -high
    beyond = ndtr(np.where(is_upper, -high, low))
    return beyond, ndtr(np.where(is_upper, -low, high)) - beyond


def _correlated(
    mixture: Mixture, low: np.ndarray, high: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Each kernel's mass between offsets from its centre, by Genz's method on so many points.

    Each feature in turn is drawn within its bounds, given those before it. The mass is the mean
    product of the chances of falling within them.
    """
    owner, p = np.arange(len(counts)).repeat(counts.astype(np.intp)), low.shape[1]
    units = mixture.sigma * (1 if mixture.widths is None else mixture.widths[:, None])
    low, high, parts = low / units, high / units, np.asarray(mixture.parts)[owner]
    levels = qmc.Sobol(p, rng=0).random_base2(math.ceil(math.log2(len(owner))))[: len(owner)]
    masses, Z = np.ones(len(owner)), np.zeros((len(owner), p))
    for f in range(p):
        factors = np.asarray(mixture.shapes)[:, f, : f + 1][parts]
        moved = np.einsum("ij,ij->i", factors[:, :f], Z[:, :f])
        a, b = ((side[owner, f] - moved) / factors[:, f] for side in (low, high))
        beyond, within = _between(a, b)
        masses *= within
        Z[:, f] = ndtri((beyond + levels[:, f] * within).clip(1e-300, 1 - 1e-16)) * np.where(
            a > -b, -1, 1
        )
    return np.bincount(owner, masses) / counts


def ranked_logs(density: Density, n_threads: int | None, power: int = LEVEL_DRAWS) -> np.ndarray:
    """The log density at 2 ** power evenly spread draws, ascending."""
    return np.sort(density.log_density(density.even_sample(power), n_threads))


def drawn_levels(logs: np.ndarray, masses: np.ndarray) -> np.ndarray:
    return np.exp(np.interp(1 - masses, (np.arange(len(logs)) + 0.5) / len(logs), logs))


class Summits:
    """The highest regions of a density on a line. Their mass is exact, and their ends are where the
    density crosses one level, as read from a fine grid."""

    def __init__(self, density: Density, distribution: Cdf, n_threads: int | None) -> None:
        self.distribution, (self.axis,) = distribution, density.axes
        found = marks(rough := light(density), 0)
        self.x = spaced(found, max(LINE_POINTS, 4 * len(found)))
        self.heights = on_axes(rough, [self.x], n_threads)
        if np.ptp(distribution.cdf(self.x[[0, -1]])) < 1 - BEYOND:
            raise ValueError("The density reaches past the range of float64. Lower adjust.")

    def level(self, mass: float) -> float:
        def excess(share: float) -> float:
            ends = self.distribution.cdf(runs_above(self.x, self.heights, share * top).ravel())
            return float(np.diff(ends)[::2].sum()) - mass

        top = self.heights.max() * (1 + TILT)
        return top * brentq(excess, 0, 1, xtol=1e-300, maxiter=2000) if excess(0) > 0 else 0.0

    def intervals(self, mass: float) -> np.ndarray:
        found, (low, high) = runs_above(self.x, self.heights, self.level(mass)), self.axis[:2]
        return joined_at_seam(found, low, high, high - low) if self.axis.wraps else found


def runs_above(x: np.ndarray, heights: np.ndarray, level: float) -> np.ndarray:
    """The ends of the stretches above a level. One that reaches an end of the grid stops there."""
    x = np.concatenate((x[:1], x, x[-1:]))
    heights = np.concatenate(([-1], heights * np.linspace(1 + TILT, 1, len(heights)), [-1]))
    at = np.flatnonzero(np.diff(heights > level))
    shares = (level - heights[at]) / (heights[at + 1] - heights[at])
    return (x[at] + shares * (x[at + 1] - x[at])).reshape(-1, 2)


def joined_at_seam(runs: np.ndarray, first: float, last: float, period: float) -> np.ndarray:
    """On a cycle, a run that reaches the last value goes on into one that starts at the first."""
    if len(runs) > 1 and (runs[0, 0], runs[-1, 1]) == (first, last):
        runs[-1, 1] = runs[0, 1] + period
        return runs[1:]
    return runs

"""The local maxima of a density."""

import numpy as np
from scipy.optimize import minimize
from scipy.optimize.elementwise import find_minimum
from scipy.signal import find_peaks
from scipy.spatial import KDTree
from scipy.stats import rankdata

from parzen._density.answers.regions import Summits
from parzen._density.model.density import Density

HELD = 0.999  # of the mass: a bump outside the highest region that holds so much is no mode
DRAWS = 12  # a power of 2: points among which the climbs start, in several dimensions
NEIGHBOURS, MOST_NEIGHBOURS = 6, 64  # for each feature: a draw higher than so many starts a climb
PROBES = np.geomspace(1e-9, 4, 33)  # of the distance to those: steps that find a hill's width
DROP = 0.1  # nats: the change over that width
STEP = 1e-3  # of that width, for finite differences
PINNED = 1e-7  # of the gap between a grid's points: how closely a bracketed peak is found
ROUNDS = 5  # of finding the width and climbing
DIP = 1e-7  # nats: a shallower valley is rounding, and parts no two modes
RIPPLE = 0.05  # nats: the same for the default, whose clusters leave a flat top slightly uneven
WALL = 1e10  # nats below the start, which stand for a density of 0
ALONG = np.r_[0, np.geomspace(1e-3, 0.1, 8), np.linspace(0.15, 1, 18)]  # a path, to look for one


def drawn_starts(density: Density, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The draws that are higher than all their neighbours, and the distance to those."""
    X = density.even_sample(DRAWS)
    logs, ranks = density.log_density(X, n_threads), rankdata(X, axis=0)
    near = KDTree(ranks).query(ranks, min(NEIGHBOURS * X.shape[1], MOST_NEIGHBOURS))[1]
    peaks = np.flatnonzero((logs >= logs[near].max(axis=1)) & (logs >= np.quantile(logs, 1 - HELD)))
    return X[peaks], np.ptp(X[near[peaks]], axis=1)


class Climber:
    def __init__(self, density: Density, dip: float, n_threads: int | None) -> None:
        self.density, self.dip, self.n_threads, self.axes = density, dip, n_threads, density.axes

    def _logs(self, X: np.ndarray) -> np.ndarray:
        if not X.size:
            return np.empty(X.shape[:-1])
        logs = self.density.log_density(X.reshape(-1, len(self.axes)), self.n_threads)
        return logs.clip(-WALL).reshape(X.shape[:-1])

    def on_line(self, summits: Summits) -> np.ndarray:
        """From the peaks on a fine grid. Those that their neighbours bracket are found at once."""
        x, heights = summits.x, summits.heights
        logs = np.pad(np.log(heights + 1e-300), 1, constant_values=-WALL)
        peaks = find_peaks(logs, prominence=self.dip)[0] - 1
        peaks = peaks[heights[peaks] >= min(summits.level(HELD), heights.max())]
        starts, gaps = x[peaks], np.gradient(x)[peaks]
        is_found = (peaks > 0) & (peaks < len(x) - 1)
        inner = peaks[is_found]
        with np.errstate(invalid="ignore"):  # on a flat top, SciPy's parabola is 0 / 0
            found = find_minimum(
                lambda z, start, gap: -self._logs((start + z * gap)[..., None]),
                tuple((x[inner + step] - x[inner]) / gaps[is_found] for step in (-1, 0, 1)),
                args=(x[inner], gaps[is_found]),
                tolerances={"xatol": PINNED},
            )
        tops = (x[inner] + found.x * gaps[is_found])[found.success, None]
        is_found[is_found.copy()] = found.success
        return self.modes(starts[~is_found, None], gaps[~is_found, None] * NEIGHBOURS, tops)

    def modes(
        self, starts: np.ndarray, scales: np.ndarray, known: np.ndarray | None = None
    ) -> np.ndarray:
        """Those that are known and those that are climbed to from some starts, highest first."""
        order = np.argsort(-self._logs(starts), kind="stable")
        found = starts[:0] if known is None else known
        scales = np.maximum(scales, np.spacing(abs(starts)) / STEP).clip(1e-300)
        for start, scale in zip(starts[order], scales[order], strict=True):
            if not self._is_on_slope(start, found, scale):
                top = self._top(start, scale)
                if top is not None and not self._is_on_slope(top, found, scale):
                    found = np.vstack((found, top))
        if not len(found):
            return starts[order[:1]]
        for x, axis in zip(found.T, self.axes, strict=True):
            x[:] = axis.folded(x) if axis.wraps else x
        return found[np.argsort(-self._logs(found), kind="stable")]

    def _is_on_slope(self, x: np.ndarray, tops: np.ndarray, scale: np.ndarray) -> bool:
        """Whether the straight path from a point to the nearest of some maxima has no valley."""
        if not len(tops):
            return False
        steps = tops - x
        for step, axis in zip(steps.T, self.axes, strict=True):
            if axis.wraps:
                step -= np.rint(step / (axis.high - axis.low)) * (axis.high - axis.low)
        with np.errstate(over="ignore"):
            step = steps[abs(steps / scale).max(axis=1).argmin()]
        logs = self._logs(x + ALONG[:, None] * step)
        return bool((np.maximum.accumulate(logs) - logs).max() <= self.dip)

    def _top(self, x: np.ndarray, scale: np.ndarray) -> np.ndarray | None:
        """Climbs in units of the hill's width until that gains nothing. None if it never stops."""
        edges = np.array([(-np.inf, np.inf) if axis.wraps else axis[:2] for axis in self.axes]).T
        for member in self.density.members:  # the density may jump at its edges
            own = np.where([axis.wraps for axis in member.axes], edges, member.edges)
            if (x.clip(*own) == x).all():
                edges = edges.clip(*own)
        for _ in range(ROUNDS):
            steps = np.multiply.outer(np.outer([1, -1], PROBES), np.diag(scale))
            changes = abs(self._logs((x + steps).clip(*edges)) - self._logs(x[None])).max(axis=0)
            scale = (
                scale * PROBES[np.minimum((changes.cumsum(axis=0) < DROP).sum(0), len(PROBES) - 1)]
            )
            scale = np.maximum(scale, np.spacing(abs(x)) / STEP).clip(1e-300)
            x, gain = self._climbed(x, scale, edges)
            if gain < DIP:
                return x
        return None

    def _climbed(
        self, start: np.ndarray, scale: np.ndarray, edges: np.ndarray
    ) -> tuple[np.ndarray, float]:
        p, base = len(start), self._logs(start[None])[0]
        stencil = np.vstack((np.zeros(p), np.eye(p), -np.eye(p))) * STEP

        def depth(z: np.ndarray) -> tuple[float, np.ndarray]:
            X = (start + (z + stencil) * scale).clip(*edges)
            depths, lengths = base - self._logs(X), np.diagonal(X[1 : p + 1] - X[p + 1 :]) / scale
            return depths[0], (depths[1 : p + 1] - depths[p + 1 :]) / np.maximum(lengths, STEP / 2)

        with np.errstate(over="ignore"):
            bounds = ((edges - start) / scale).T
        options = {"ftol": 1e-13, "gtol": 1e-9}
        end = minimize(
            depth, np.zeros(p), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return (start + end.x * scale).clip(*edges), -end.fun

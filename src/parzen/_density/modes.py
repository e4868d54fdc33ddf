"""The local maxima of a density."""

import numpy as np
from scipy.optimize import minimize
from scipy.signal import find_peaks
from scipy.spatial import KDTree
from scipy.stats import rankdata

from parzen._density.density import Density
from parzen._density.regions import Summits

DRAWS = 12  # a power of 2: points among which the climbs start, in several dimensions
NEIGHBOURS = 6  # for each feature: a draw starts a climb if it is higher than so many
STEP = 1e-4  # of the distance to those, for finite differences
DIP = 1e-7  # nats: a shallower valley is rounding, and parts no two modes
WALL = 1e10  # nats below the start, which stand for a density of 0
ALONG = np.r_[0, np.geomspace(1e-3, 0.1, 8), np.linspace(0.15, 1, 18)]  # a path, to look for one


def line_starts(summits: Summits) -> tuple[np.ndarray, np.ndarray]:
    """The peaks on a fine grid, and the distance to their neighbours."""
    x, logs = summits.x, np.log(summits.heights + 1e-300)
    peaks = find_peaks(np.pad(logs, 1, constant_values=-WALL), prominence=DIP)[0] - 1
    return x[peaks, None], 8 * np.gradient(x)[peaks, None]


def drawn_starts(density: Density, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The draws that are higher than all their neighbours, and the distance to those."""
    X = density.even_sample(DRAWS)
    logs, ranks = density.log_density(X, n_threads), rankdata(X, axis=0)
    near = KDTree(ranks).query(ranks, min(NEIGHBOURS * X.shape[1], 2**DRAWS // 64))[1]
    peaks = np.flatnonzero(logs >= logs[near].max(axis=1))
    return X[peaks], np.ptp(X[near[peaks]], axis=1)


def modes(
    density: Density, starts: np.ndarray, scales: np.ndarray, n_threads: int | None
) -> np.ndarray:
    """The maxima that are climbed to from some starts, highest first."""
    order = np.argsort(-density.log_density(starts, n_threads), kind="stable")
    found = np.empty((0, starts.shape[1]))
    for start, scale in zip(starts[order], scales[order], strict=True):
        if not _is_on_slope(density, start, found, scale, n_threads):
            top = _climbed(density, start, scale, n_threads)
            if not _is_on_slope(density, top, found, scale, n_threads):
                found = np.vstack((found, top))
    for x, axis in zip(found.T, density.axes, strict=True):
        x[:] = axis.folded(x) if axis.wraps else x
    return found[np.argsort(-density.log_density(found, n_threads), kind="stable")]


def _is_on_slope(
    density: Density, x: np.ndarray, tops: np.ndarray, scale: np.ndarray, n_threads: int | None
) -> bool:
    """Whether the straight path from a point to the nearest of some maxima has no valley."""
    if not len(tops):
        return False
    steps = tops - x
    for step, axis in zip(steps.T, density.axes, strict=True):
        if axis.wraps:
            step -= np.rint(step / (axis.high - axis.low)) * (axis.high - axis.low)
    step = steps[np.square(steps / scale).sum(axis=1).argmin()]
    logs = density.log_density(x + ALONG[:, None] * step, n_threads).clip(-WALL)
    return bool((np.maximum.accumulate(logs) - logs).max() <= DIP)


def _climbed(
    density: Density, start: np.ndarray, scale: np.ndarray, n_threads: int | None
) -> np.ndarray:
    edges = np.array([(-np.inf, np.inf) if axis.wraps else axis[:2] for axis in density.axes])
    p, base = len(start), density.log_density(start[None], n_threads)[0]
    stencil = np.vstack((np.zeros(p), np.eye(p), -np.eye(p)))
    steps = np.maximum(STEP * scale, 4 * np.spacing(abs(start)))

    def depth(z: np.ndarray) -> tuple[float, np.ndarray]:
        X = (start + z * scale + stencil * steps).clip(*edges.T)
        depths = np.minimum(base - density.log_density(X, n_threads), WALL)
        lengths = np.diagonal(X[1 : p + 1] - X[p + 1 :]) / scale
        return depths[0], (depths[1 : p + 1] - depths[p + 1 :]) / lengths

    bounds = (edges - start[:, None]) / scale[:, None]
    options = {"ftol": 1e-13, "gtol": 1e-8}
    z = minimize(depth, np.zeros(p), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return (start + z * scale).clip(*edges.T)

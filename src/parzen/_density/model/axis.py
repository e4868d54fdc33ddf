"""One feature's range, and the warp under which kernels are laid along it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from parzen._density.model.spline import LOG_LIMIT, Spline

INF = math.inf
NO_IMAGES = np.array([[1.0, 0, 0]])  # but the point itself; see `Axis.images`
STEEPEST = 600  # the logarithm of a slope, which leaves room for a density to multiply it
TINY = 1e-300
MAX_TILES = 1e4  # of images on one side: past any limit on them, yet small enough to list


class Axis(NamedTuple):
    """y = log(x − low + low_shift) − log(high − x + high_shift), less any term with no shift.

    An infinite shift stands for none. An edge that stays finite is a *mirror*, at which mass is
    folded back, unless the axis wraps around. An axis with no shifts may have one or two *bends*
    instead: y = Σ arcsinh((x − centre) / knee); or a spline. With none of these, y = x.
    """

    low: float = -INF
    high: float = INF
    low_shift: float = INF
    high_shift: float = INF
    wraps: bool = False
    bends: tuple[tuple[float, float], ...] = ()
    spline: Spline | None = None

    def saved(self) -> tuple[Any, ...]:
        return *self[:-1], self.spline and (self.spline.x, self.spline.log_slopes)

    @classmethod
    def load(cls, state: Sequence[Any]) -> Axis:
        axis: Any = cls(*state)
        return axis._replace(spline=axis.spline and Spline(*axis.spline))

    @property
    def is_warped(self) -> bool:
        return bool(self.bends or self.spline) or min(self.low_shift, self.high_shift) < INF

    @property
    def is_folded(self) -> bool:
        return self.mirrors != (-INF, INF)

    @property
    def is_bounded(self) -> bool:
        return (self.low, self.high) != (-INF, INF)

    @property
    def unwarped(self) -> Axis:
        return Axis(self.low, self.high, wraps=self.wraps)

    def within(self, support: Axis) -> Axis:
        """With the edges of a support wherever it has none of its own."""
        return self._replace(low=max(self.low, support.low), high=min(self.high, support.high))

    def _distances(self, x: np.ndarray) -> list[tuple[int, np.ndarray]]:
        terms = [(1, x - self.low + self.low_shift)] if self.low_shift < INF else []
        return terms + ([(-1, self.high - x + self.high_shift)] if self.high_shift < INF else [])

    def inside(self, x: np.ndarray) -> np.ndarray:
        """Values brought within the edges, and just off any that the warp sends to infinity."""
        low = self.low if self.low_shift else self.low + max(np.spacing(abs(self.low)), TINY)
        high = self.high if self.high_shift else self.high - max(np.spacing(abs(self.high)), TINY)
        return x.clip(low, high)

    def warp(self, x: np.ndarray) -> np.ndarray:
        if not self.is_warped:
            return x
        if self.spline:
            return self.spline(x)
        with np.errstate(divide="ignore", over="ignore"):
            terms = [np.arcsinh((x - centre) / knee) for centre, knee in self.bends]
            terms += [sign * np.log(distance) for sign, distance in self._distances(x)]
        return np.asarray(sum(terms[1:], terms[0]))

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        if self.spline:
            return self.spline.log_slope(x)
        lengths = [np.hypot(x - centre, knee) for centre, knee in self.bends]
        logs = [-np.log(length) for length in lengths or [d for _, d in self._distances(x)]]
        return np.logaddexp(*logs) if len(logs) > 1 else logs[0] if logs else np.zeros(np.shape(x))

    def slope(self, x: np.ndarray) -> np.ndarray:
        """Finite even on an edge."""
        return np.exp(self.log_slope(self.inside(x)).clip(max=STEEPEST))

    def inverse(self, y: np.ndarray) -> np.ndarray:
        if self.spline:
            return self.spline.inverse(y).clip(self.low, self.high)
        if self.bends:
            return self._unbent(np.clip(y, -LOG_LIMIT, LOG_LIMIT)).clip(self.low, self.high)
        low, high = self.low - self.low_shift, self.high + self.high_shift
        if max(self.low_shift, self.high_shift) < INF:
            y = np.where(y < 0, low + (high - low) * expit(y), high - (high - low) * expit(-y))
        elif self.low_shift < INF:
            y = self.low + (np.exp(np.minimum(y, LOG_LIMIT)) - self.low_shift)
        elif self.high_shift < INF:
            y = self.high - (np.exp(np.minimum(-y, LOG_LIMIT)) - self.high_shift)
        return np.clip(y, self.low, self.high)

    def _unbent(self, y: np.ndarray) -> np.ndarray:
        """With two bends, the exponential of the first one's term solves a quadratic."""
        (centre, knee), *second = self.bends
        if second:
            apart, ratio = (second[0][0] - centre) / knee, second[0][1] / knee
            first, last = 1 + np.exp(np.minimum(math.log(ratio) + np.array([-y, y]), LOG_LIMIT))
            y = np.log((apart + np.hypot(apart, np.sqrt(first) * np.sqrt(last))) / first)
        with np.errstate(over="ignore"):
            return centre + knee * np.sinh(y)

    @property
    def mirrors(self) -> tuple[float, float]:
        """The edges on the warped scale."""
        return _mirrors(self) if self.is_warped and self.is_bounded else (self.low, self.high)

    def folded(self, y: np.ndarray) -> np.ndarray:
        """The image of each warped value that lies between the edges."""
        if self.wraps:
            is_inside = (y >= self.low) & (y < self.high)
            return np.where(is_inside, y, self.low + (y - self.low) % (self.high - self.low))
        return fold(y, *self.mirrors)

    def images(self, least: float, most: float) -> np.ndarray:
        """The maps from a point between the edges to its images in a span, or nearest to it.

        A row (sign, pivot, shift) takes y to `pivot + shift + sign * (y - pivot)`.
        """
        low, high = self.mirrors
        if not math.isfinite(length := high - low):
            edges = [edge for edge in (low, high) if math.isfinite(edge)]
            return np.array([(1, 0, 0), *((-1, edge, 0) for edge in edges)], np.float64)
        first, last = (min(max((y - low) / length, -MAX_TILES), MAX_TILES) for y in (least, most))
        maps: list[tuple[float, float, float]] = []
        for tile in range(min(math.floor(first), -1), max(math.floor(last), 1) + 1):
            if self.wraps or tile % 2 == 0:
                maps.append((1, 0, tile * length))
            elif tile < 0:
                maps.append((-1, low, (tile + 1) * length))
            else:
                maps.append((-1, high, (tile - 1) * length))
        return np.array(maps, np.float64)


@lru_cache(maxsize=256)
def _mirrors(axis: Axis) -> tuple[float, float]:
    low, high = (
        float(axis.warp(np.array(edge))) if math.isfinite(edge) else edge for edge in axis[:2]
    )
    return low, high


def imaged(images: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For maps along the last axis of `images`, as `Axis.images` gives them."""
    sign, pivot, shift = images[..., 0], images[..., 1], images[..., 2]
    return pivot + shift + sign * (y - pivot)


def fold(y: np.ndarray, low: float, high: float) -> np.ndarray:
    """Reflect values at the mirrors until they lie between them."""
    if math.isfinite(high - low):
        folded = high - abs((y - low) % (2 * (high - low)) - (high - low))
        return np.where((y < low) | (y > high), folded, y)
    if math.isfinite(low):
        return np.maximum(y, 2 * low - y)
    return np.minimum(y, 2 * high - y) if math.isfinite(high) else y


def inside(axes: Sequence[Axis], X: np.ndarray) -> np.ndarray:
    X = X.copy()
    for axis, x in zip(axes, X.T, strict=True):
        x[:] = axis.inside(x)
    return X


def within_turn(axes: Sequence[Axis], X: np.ndarray) -> np.ndarray:
    """Any columns past those of the axes stay as they are."""
    if not (cycles := [f for f, axis in enumerate(axes) if axis.wraps]):
        return X
    X = X.copy()
    for f in cycles:
        X[:, f] = axes[f].folded(X[:, f])
    return X


def warped(axes: list[Axis], X: np.ndarray) -> np.ndarray:
    if not any(axis.is_warped for axis in axes):
        return X
    return np.column_stack([axis.warp(x) for axis, x in zip(axes, X.T, strict=True)])


def log_slopes(axes: list[Axis], X: np.ndarray) -> np.ndarray | float:
    """What the warps add to each row's log density."""
    return sum(axis.log_slope(x) for axis, x in zip(axes, X.T, strict=True) if axis.is_warped)

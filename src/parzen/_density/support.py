"""Bounded features: a logarithmic warp that sends an edge to infinity, or a mirror at it."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from parzen._density.column import Column

INF = math.inf


class Axis(NamedTuple):
    """y = log(x − low + low_shift) − log(high − x + high_shift), less any term with no shift.

    An infinite shift stands for none; with neither, y = x. An edge that stays finite is a mirror.
    """

    low: float = -INF
    high: float = INF
    low_shift: float = INF
    high_shift: float = INF

    @property
    def is_warped(self) -> bool:
        return min(self.low_shift, self.high_shift) < INF

    def _distances(self, x: np.ndarray) -> list[tuple[int, np.ndarray]]:
        terms = [(1, x - self.low + self.low_shift)] if self.low_shift < INF else []
        return terms + ([(-1, self.high - x + self.high_shift)] if self.high_shift < INF else [])

    def warp(self, x: np.ndarray) -> np.ndarray:
        if not self.is_warped:
            return x
        with np.errstate(divide="ignore"):
            return np.asarray(sum(sign * np.log(d) for sign, d in self._distances(x)))

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        logs = [-np.log(distance) for _, distance in self._distances(x)]
        return np.logaddexp.reduce(logs) if logs else np.zeros(np.shape(x))

    def inverse(self, y: np.ndarray) -> np.ndarray:
        low, high = self.low - self.low_shift, self.high + self.high_shift
        if max(self.low_shift, self.high_shift) < INF:
            y = np.where(y < 0, low + (high - low) * expit(y), high - (high - low) * expit(-y))
        elif self.low_shift < INF:
            y = self.low + (np.exp(np.minimum(y, 709)) - self.low_shift)
        elif self.high_shift < INF:
            y = self.high - (np.exp(np.minimum(-y, 709)) - self.high_shift)
        return np.clip(y, self.low, self.high)

    @property
    def mirrors(self) -> tuple[float, float]:
        """The edges on the warped scale."""
        if not self.is_warped:
            return self.low, self.high
        low, high = (
            float(self.warp(np.array(edge))) if math.isfinite(edge) else edge
            for edge in (self.low, self.high)
        )
        return low, high


def fold(y: np.ndarray, low: float, high: float) -> np.ndarray:
    """Reflect values at the mirrors until they lie between them."""
    if math.isfinite(high - low):
        folded = high - abs((y - low) % (2 * (high - low)) - (high - low))
        return np.where((y < low) | (y > high), folded, y)
    if math.isfinite(low):
        return np.maximum(y, 2 * low - y)
    return np.minimum(y, 2 * high - y) if math.isfinite(high) else y


def check_support(support: Any, boundary: str, n_features: int) -> np.ndarray:
    """Edges by (feature, side)."""
    if support is None:
        if boundary == "reflect":
            raise ValueError("boundary='reflect' needs a support to reflect at.")
        implied = {"log": (0, INF), "logit": (0, 1)}.get(boundary, (-INF, INF))
        return np.array([implied] * n_features, np.float64)
    try:
        pairs = support if any(np.ndim(item) for item in support) else [support] * n_features
        edges = np.array([(None, None) if pair is None else pair for pair in pairs], object)
        edges = np.where(edges == np.array(None), [-INF, INF], edges).astype(np.float64)
        valid = edges.shape == (n_features, 2) and (edges[:, 0] < edges[:, 1]).all()
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise ValueError(
            f"support must be (low, high) with low < high, or one such pair for each of the "
            f"{n_features} features; got {support!r}."
        )
    return edges


def check_within(X: np.ndarray, edges: np.ndarray, boundary: str, names: list[str]) -> None:
    for x, (low, high), name in zip(X.T, edges.tolist(), names, strict=True):
        if (low, high) == (-INF, INF):
            continue
        axis = given_axis(low, high, boundary)
        for value in (float(x.min()), float(x.max())):
            if not low <= value <= high:
                raise ValueError(
                    f"{name!r} has the value {value}, outside its support {low, high}."
                )
            if (value, 0) in ((low, axis.low_shift), (high, axis.high_shift)):
                raise ValueError(
                    f"{name!r} has the value {value} on the edge of its support, which "
                    f"boundary={boundary!r} cannot take. Use 'auto' or 'reflect'."
                )


def given_axis(low: float, high: float, boundary: str) -> Axis:
    """The paper's logarithm, its two-sided form, or plain mirrors."""
    if boundary not in ("log", "logit"):
        return Axis(low, high)
    at_high = high < INF and (boundary == "logit" or low == -INF)
    return Axis(low, high, 0 if low > -INF else INF, 0 if at_high else INF)


def chosen_axis(low: float, high: float, column: Column) -> Axis:
    """A plain logarithm where the density vanishes or diverges at an edge; otherwise a mirror.

    A mirror is biased by the density's slope there, which a shifted logarithm takes most of away.
    """
    x, counts = column.x, column.counts
    step = 0.0 if column.is_even else column.untied().step
    distances = np.minimum(x - low, high - x)
    inside = distances > 0
    if not inside.any():
        distances, inside = np.full(len(x), (high - low) / 2), ~inside
    shift = float(
        Column.of(distances[inside], None if column.is_even else counts[inside]).quartiles[1]
    )
    if math.isfinite(high - low):  # a flat density, whose median distance is a quarter, needs none
        shift /= max(1 - (4 * shift / (high - low)) ** 2, 0.02)
    shift = max(shift, 5 * step)

    def shift_at(distance: np.ndarray, counts: np.ndarray) -> float:
        if distance[0] == INF:
            return INF
        if distance[0] > step and _is_power_law(distance, counts):
            return 0.0
        return shift

    return Axis(low, high, shift_at(x - low, counts), shift_at((high - x)[::-1], counts[::-1]))


def _is_power_law(distance: np.ndarray, counts: np.ndarray) -> bool:
    """Whether Hill's estimate of a in F(d) ∝ d ** a, near the edge, is clearly other than 1."""
    totals = counts.cumsum()
    last = np.searchsorted(totals, min(totals[-1] / 3, 6 * totals[-1] ** 0.5)) + 1
    if last >= len(distance):
        return False
    mean_log = np.average(np.log(distance[last] / distance[:last]), weights=counts[:last])
    return bool(abs(np.log(mean_log + 1e-300)) > max(3 / last**0.5, 0.25))

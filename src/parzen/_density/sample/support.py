"""What a user says of each feature's range, and the axis that suits it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from parzen._density.model.axis import INF, Axis
from parzen._density.sample.bins import Bins
from parzen._density.sample.resolution import Resolution

FLAT_NOISE = 4  # over the root of their number: how far a flat sample may seem from flat
LEAST_SHIFT = 5  # cells of a lattice, so that the warp is nearly straight within each
NEAR_EDGE = 6  # times the root of their number: the values that show how a density meets its edge
FARTHEST = 1e305  # an edge beyond this is none, since an image in it would overflow
REMOTE = 1  # times the range of the values: from farther, a logarithm would be nearly straight
LEAST_POWER = 0.25  # a power whose logarithm is nearer 0 than this is served by a mirror


def check_support(
    support: Any, boundary: str, periods: np.ndarray, read: Callable[[int, Any], float]
) -> np.ndarray:
    """Edges by (feature, side). `read` makes a number of one feature's edge."""
    n_features = len(periods)
    if support is None:
        if boundary == "reflect":
            raise ValueError("boundary='reflect' needs a support to reflect at.")
        implied = {"log": (0, INF), "logit": (0, 1)}.get(boundary, (-INF, INF))
        return np.where(periods[:, None] < INF, (-INF, INF), implied)
    try:
        is_each = any(np.ndim(item) for item in support) or len(support) != 2
        pairs = support if is_each else [support] * n_features
        edges = np.array(
            [_ends(pair, partial(read, f)) for f, pair in enumerate(pairs)], np.float64
        )
        valid = edges.shape == (n_features, 2) and (edges[:, 0] < edges[:, 1]).all()
    except TypeError, ValueError:
        valid = False
    if not valid:
        raise ValueError(
            f"support must be (low, high) with low < high, or one such pair for each of the "
            f"{n_features} features; got {support!r}."
        )
    return np.where(abs(edges) > FARTHEST, np.copysign(INF, edges), edges)


def _ends(pair: Any, read: Callable[[Any], float]) -> tuple[float, float]:
    low, high = (None, None) if pair is None else pair
    return -INF if low is None else read(low), INF if high is None else read(high)


def check_period(period: Any, n_features: int) -> np.ndarray:
    """Each feature's period, which is infinite if it has none."""
    if period is None:
        return np.full(n_features, INF)
    try:
        lengths = list(period) if np.ndim(period) else [period] * n_features
        periods = np.array([INF if length is None else length for length in lengths], np.float64)
        if periods.shape == (n_features,) and (periods > 0).all():
            return periods
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"period must be a positive length, or a length or None for each of the {n_features} "
        f"features; got {period!r}."
    )


def cycle(x: np.ndarray, period: float, low: float, high: float, name: str) -> Axis:
    """The turn in which answers are given: the support, or else the one that the values use."""
    if (low, high) == (-INF, INF):
        low = -period / 2 if x.min() < 0 else 0.0
    elif not math.isclose(high - low, period):
        raise ValueError(
            f"{name!r} has the period {period:g}, so its support must be that long or be left "
            f"out; got {low, high}."
        )
    return Axis(low, low + period, wraps=True)


def check_within(x: np.ndarray, axis: Axis, boundary: str, name: str, text: Callable = str) -> None:
    if axis == Axis():
        return
    for value in (float(np.fmin.reduce(x)), float(np.fmax.reduce(x))):
        if not axis.low <= value <= axis.high:
            support = f"({text(axis.low)}, {text(axis.high)})"
            raise ValueError(
                f"{name!r} has the value {text(value)}, outside its support {support}."
            )
        if (value, 0) in ((axis.low, axis.low_shift), (axis.high, axis.high_shift)):
            raise ValueError(
                f"{name!r} has the value {text(value)} on the edge of its support, which "
                f"boundary={boundary!r} cannot take. Use 'auto' or 'reflect'."
            )


def given_axis(low: float, high: float, boundary: str) -> Axis:
    """The paper's logarithm, its two-sided form, or plain mirrors."""
    if boundary not in ("log", "logit"):
        return Axis(low, high)
    at_high = high < INF and (boundary == "logit" or low == -INF)
    return Axis(low, high, 0 if low > -INF else INF, 0 if at_high else INF)


def near_edges(axis: Axis, values: Resolution) -> Axis:
    """Without any edge that is too remote to say how the values lie."""
    first, last = values.x[[0, -1]].tolist()
    reach = REMOTE * (last - first)
    low = axis.low if first - axis.low <= reach else -INF
    return axis if axis.wraps else Axis(low, axis.high if axis.high - last <= reach else INF)


def chosen_axis(axis: Axis, bins: Bins, values: Resolution) -> Axis:
    """A plain logarithm where the density vanishes or diverges at an edge; otherwise a mirror.

    A mirror is biased by the density's slope there, which a shifted logarithm takes most of away.
    """
    if axis == Axis() or axis.wraps:
        return axis
    (low, high), x, counts, step = axis[:2], bins.x, bins.counts, values.step
    distances = np.minimum(x - low, high - x)
    shift = (high - low) / 2
    if (inside := distances > 0).any():
        order = np.argsort(distances[inside])
        ranks = counts[inside][order].cumsum()
        shift = float(distances[inside][order[ranks.searchsorted(ranks[-1] / 2)]])
    if math.isfinite(high - low):  # a flat density, whose median distance is a quarter, needs none
        shortfall = 1 - (4 * shift / (high - low)) ** 2 - FLAT_NOISE / counts.sum() ** 0.5
        shift = shift / shortfall if shortfall > 0 else INF
    shift = max(shift, LEAST_SHIFT * step)

    def shift_at(distance: np.ndarray, counts: np.ndarray, nearest: float) -> float:
        if nearest == INF:
            return INF
        return 0.0 if nearest > step and _is_power_law(distance, counts) else shift

    low_shift = shift_at(x - low, counts, values.x[0] - low)
    return Axis(low, high, low_shift, shift_at((high - x)[::-1], counts[::-1], high - values.x[-1]))


def _is_power_law(distance: np.ndarray, counts: np.ndarray) -> bool:
    """Whether Hill's estimate of a in F(d) ∝ d ** a, near the edge, is clearly other than 1."""
    totals = counts.cumsum()
    last = np.searchsorted(totals, min(totals[-1] / 3, NEAR_EDGE * totals[-1] ** 0.5)) + 1
    if last >= len(distance):
        return False
    limit = distance[last - 1] / 2 + distance[last] / 2
    mean_log = np.log(limit / distance[:last]) @ counts[:last] / totals[last - 1]
    return bool(abs(np.log(mean_log + 1e-300)) > max(3 / totals[last - 1] ** 0.5, LEAST_POWER))

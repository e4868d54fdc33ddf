"""From rows to a mixture: the warp, the bandwidth, and each kernel's place and width."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parzen._core.runtime import thread_count
from parzen._data.summaries import frequencies
from parzen._density.adaptive import adapt_line, correct_tails_and_spikes
from parzen._density.column import Column
from parzen._density.crossval import HeldOut
from parzen._density.mixture import Mixture, by_axis
from parzen._density.rules import Selector, normal_reference
from parzen._density.support import Axis, chosen_axis, fold, given_axis
from parzen.kernels import Gaussian, Kernel
from parzen.smoothing import Smoothing, as_smoothing

RULES = ["auto", "sj", "isj", "iterative", "silverman", "scott", "lscv", "mlcv"]
AS_PUBLISHED = ["sj", "silverman", "scott"]  # these take ties as they come, as R and SciPy do
LEAST_STEPS = 0.55  # of a lattice: the narrowest Gaussian whose ripple over it is below 1%
LONG = 8192  # rows, from which binning a column is faster than sorting it
MAX_MIRRORED = 4  # features, under boundary="auto", since each multiplies the cost


class Request(NamedTuple):
    bandwidth: Any
    kernel: Kernel
    edges: np.ndarray
    boundary: str
    adaptive: bool | str
    n_threads: int | None


def fit_mixture(X: np.ndarray, weights: np.ndarray | None, request: Request) -> Mixture:
    """The mixture shares no memory with X."""
    p, rule = X.shape[1], request.bandwidth if isinstance(request.bandwidth, str) else None
    adaptive = rule == "auto" if request.adaptive == "auto" else bool(request.adaptive)
    plain = p == 1 and weights is None and np.isinf(request.edges).all()
    if plain and adaptive and rule == "auto" and len(X) >= LONG:
        rows = X[:, 0].copy()
        if column := Column.binned(rows, thread_count(request.n_threads)):
            mixture = _fit(column.x[:, None], column.counts, [column], rule, adaptive, request)
            if mixture.smoothing.sigma[0] / request.kernel.sharpness > 8 * column.bin_width:
                return replace(mixture, rows=rows, nodes=column.x)

    columns = [Column.of(x, weights) for x in X.T] if rule or (adaptive and p == 1) else []
    if rule and all(len(column.x) == 1 for column in columns):
        raise ValueError(
            f"No bandwidth can be chosen from {len(X)} sample(s) whose values are all identical. "
            f"Give one, as in KDE(bandwidth=1.0)."
        )
    if any(not column.x[-1] / 2 - column.x[0] / 2 < 1e300 for column in columns):
        raise ValueError("X spans more than 1e300. Rescale it.")
    if p == 1 and columns:
        return _fit(columns[0].x[:, None], columns[0].counts, columns, rule, adaptive, request)
    counts = np.ones(len(X)) if weights is None else frequencies(weights)
    return _fit(X.copy(), counts, columns, rule, adaptive, request)


def _fit(
    X: np.ndarray,
    counts: np.ndarray,
    columns: list[Column],
    rule: str | None,
    adaptive: bool,
    request: Request,
) -> Mixture:
    p, sharpness = X.shape[1], request.kernel.sharpness
    axes = [given_axis(low, high, request.boundary) for low, high in request.edges.tolist()]
    if rule and request.boundary == "auto":
        axes = [
            chosen_axis(axis.low, axis.high, column)
            if axis != Axis() and len(column.x) > 1
            else axis
            for axis, column in zip(axes, columns, strict=True)
        ]
    Y = by_axis(axes, "warp", X)
    lines = [
        _line(column, axis, rule not in AS_PUBLISHED) if len(column.x) > 1 else None
        for column, axis in zip(columns, axes, strict=False)
    ]
    if rule:
        smoothing, widths = _select(rule, lines, Y, counts, adaptive, request)
    else:
        smoothing, widths = as_smoothing(request.bandwidth, p, "bandwidth"), None
        smoothing = Smoothing(np.full(p, smoothing.sigma), smoothing.correlation)
        if adaptive and p > 1:
            Z = Y / smoothing.sigma * sharpness
            widths = HeldOut(Z, counts, request.n_threads).adapt(Z, 1, 1 / p)

    if adaptive and p == 1 and (line := lines[0]):
        h = smoothing.sigma[0] / sharpness
        moves, widths = adapt_line(line.selector.spectrum, h, Y[:, 0])
        correct_tails_and_spikes(Y[:, 0], counts, h, moves, widths)
        if line.step:
            least = LEAST_STEPS * line.step * np.exp(axes[0].log_slope(X[:, 0]))
            widths = np.maximum(widths, least / h)
        Y = fold(np.add(moves, Y[:, 0], out=moves), *axes[0].mirrors)[:, None]
    mixture = Mixture(np.ascontiguousarray(Y), counts, widths, smoothing, request.kernel, axes)
    separable = isinstance(request.kernel, Gaussian) and smoothing.correlation is None
    many = sum(np.isfinite(axis.mirrors).any() for axis in axes) > MAX_MIRRORED if p > 3 else False
    if many and separable and request.boundary == "auto":
        mixture = replace(mixture, truncated=True)
    mixture.images  # noqa: B018 - refuses too many now, not at the first use
    return mixture


class Line(NamedTuple):
    selector: Selector  # on the warped scale
    step: float  # of the lattice, before the warp


def _line(column: Column, axis: Axis, untie: bool) -> Line:
    median = column.quartiles[1]
    column, step = column.untied() if untie else (column, 0.0)
    if step and axis != Axis():  # spreading ties may have crossed an edge
        x = fold(column.x, axis.low, axis.high)
        x = x.clip(axis.low + step / 64, axis.high - step / 64)
        order = np.argsort(x, kind="stable")
        column = Column(x[order], column.counts[order], column.size)
    if axis.is_warped:
        column = Column(axis.warp(column.x), column.counts, column.size)
        if column.x[0] == column.x[-1]:
            raise ValueError("The values are identical once warped. Use boundary='reflect'.")
    floor = LEAST_STEPS * step * math.exp(axis.log_slope(np.array(median))) if step else 0.0
    return Line(Selector(column, axis.mirrors, floor), step)


def _select(
    rule: str,
    lines: list[Line | None],
    Y: np.ndarray,
    counts: np.ndarray,
    adaptive: bool,
    request: Request,
) -> tuple[Smoothing, np.ndarray | None]:
    """A bandwidth for each feature; and in several dimensions, a width for each row."""
    varies = np.array([line is not None for line in lines])
    selectors, p = [line.selector for line in lines if line], int(varies.sum())
    crossed = rule == "mlcv" or (p > 1 and rule in ("auto", "lscv"))
    h = np.array([getattr(s, "auto" if crossed else rule)() for s in selectors])
    floors = np.array([selector.floor for selector in selectors])
    free = (h > 1.05 * floors) | (len(lines) == 1)  # the rest are discrete
    if p > 1:  # each feature's own bandwidth, at the rate and constant of this many dimensions
        sizes = np.array([selector.size for selector in selectors])
        if rule == "scott":
            h *= sizes ** (0.2 - 1 / (p + 4))
        else:
            h *= np.where(free, [normal_reference(n, p) / normal_reference(n, 1) for n in sizes], 1)

    widths, adaptive = None, adaptive and len(lines) > 1
    if (crossed or adaptive) and free.any():
        steps = floors / LEAST_STEPS / h
        if len(lines) == 1:  # its ties have been spread out already
            Y, counts, steps = selectors[0].column.x[:, None], selectors[0].column.counts, 0 * steps
        Z = ((Y[:, varies] - [selector.column.quartiles[1] for selector in selectors]) / h)[:, free]
        held_out = HeldOut(Z.clip(-1e100, 1e100, out=Z), counts, request.n_threads, steps[free])
        factor, score = held_out.mlcv()
        factor = held_out.lscv() if rule == "lscv" else factor if crossed else 1.0
        if adaptive:
            power = 1 / max(Z.shape[1], 2)
            wider, other = held_out.mlcv(held_out.adapt(held_out.patterns.X, factor, power))
            if other < score or request.adaptive is True:
                widths = held_out.adapt(Z, factor, power)
                factor = wider if rule == "auto" else factor
        h[free] *= factor
    sigma = 1e-3 * np.where(Y[0] == 0, 1, abs(Y[0]))  # a constant feature has no scale of its own
    sigma[varies] = np.maximum(h, floors / (1 if widths is None else widths.min()))
    if not (sigma > 1e-300).all():
        raise ValueError("X varies by less than 1e-300. Rescale it.")
    return Smoothing(sigma * request.kernel.sharpness), widths

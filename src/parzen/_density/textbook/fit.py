"""The textbook estimate: one kernel on each row, with a bandwidth that is given or from a rule."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen._data.summaries import frequencies
from parzen._density.model.axis import Axis, warped
from parzen._density.model.mixture import MAX_IMAGES, Mixture
from parzen._density.options import Given, Options
from parzen._density.sample.bins import Bins
from parzen._density.sample.resolution import resolution
from parzen._density.sample.support import chosen_axis
from parzen._density.sample.tally import Tally, constant_width
from parzen._density.textbook.adaptive import adapt_line, correct_tails_and_spikes
from parzen._density.textbook.crossval import CrossValidation
from parzen._density.textbook.rules import Selector, normal_reference
from parzen.smoothing import as_smoothing

AS_PUBLISHED = ["sj", "silverman", "scott"]  # these take ties as they come, as R and SciPy do
LEAST_STEPS = 0.55  # of a lattice: the narrowest Gaussian whose ripple over it is below 1%
MAX_MIRRORED = 4  # features, under boundary="auto", since each multiplies the cost
DISCRETE = 1.05  # times its floor: a bandwidth this low is set by the lattice alone


class Line(NamedTuple):
    selector: Selector  # on the warped scale
    axis: Axis
    step: float  # of the lattice, before the warp


def fit_textbook(
    given: Given, columns: list[Tally], options: Options
) -> tuple[Mixture, np.ndarray]:
    """The mixture, and its bandwidth on the warped scale: by feature, or a covariance matrix."""
    (X, weights, groups), p = given, given.X.shape[1]
    adaptive = options.rule == "auto" if options.adaptive == "auto" else bool(options.adaptive)
    if p == 1 and columns and groups is None:
        X, counts = columns[0].x[:, None], np.ascontiguousarray(columns[0].counts)
    else:
        counts = np.ones(len(X)) if weights is None else frequencies(weights)
    lines = [_line(*pair, options) for pair in zip(columns, options.axes, strict=False)]
    axes = [line.axis if line else options.axes[f] for f, line in enumerate(lines)] or options.axes
    rows, correlation, widths = Given(warped(axes, X), counts, groups), None, None
    if options.rule:
        sigma, widths = _select(options.rule, lines, rows, adaptive, options)
    else:
        smoothing = as_smoothing(options.bandwidth, p, "bandwidth")
        sigma, correlation = np.full(p, smoothing.sigma) / options.sharpness, smoothing.correlation
        if adaptive and p > 1:
            Z = rows.X / sigma
            widths = CrossValidation(rows._replace(X=Z), options.n_threads).adapt(Z, 1, 1 / p)

    Y = rows.X
    if adaptive and p == 1 and (line := lines[0]):
        order = slice(None) if groups is None else np.argsort(X[:, 0])
        Y, widths = _adapted(line, X[order, 0], counts := counts[order], sigma[0])
    sigma = sigma * options.adjust
    mixture = Mixture(np.ascontiguousarray(Y), counts, sigma, axes, options.kernel, widths)
    bandwidth = sigma * options.sharpness
    if correlation is not None:
        shapes, parts = np.linalg.cholesky(correlation)[None], np.zeros(len(Y), np.intp)
        mixture = replace(mixture, shapes=shapes, parts=parts)
        bandwidth = bandwidth[:, None] * correlation * bandwidth
    elif options.is_gaussian and options.boundary == "auto":
        n_mirrored = sum(axis.is_folded and not axis.wraps for axis in axes)
        mixture = replace(mixture, truncated=True) if n_mirrored > MAX_MIRRORED else mixture
    if mixture.n_images > MAX_IMAGES:
        raise ValueError(
            f"Folding at these edges takes more than {MAX_IMAGES:,} images of each point. Use "
            f"boundary='logit', fewer bounded or periodic features, or a narrower bandwidth."
        )
    return mixture, bandwidth


def _adapted(line: Line, x: np.ndarray, counts: np.ndarray, h: float) -> tuple[np.ndarray, ...]:
    """The centre and the width of the kernel for each of some ascending values."""
    y = line.axis.warp(x)
    moves, widths = adapt_line(line.selector.spectrum, h, y)
    correct_tails_and_spikes(y, counts, h, moves, widths)
    if line.step:
        widths = np.maximum(widths, LEAST_STEPS * line.step * np.exp(line.axis.log_slope(x)) / h)
    return line.axis.folded(np.add(moves, y, out=moves))[:, None], widths


def _line(column: Tally, axis: Axis, options: Options) -> Line | None:
    """A feature as its rule is to see it, unless it is constant."""
    if len(column.x) == 1:
        return None
    median, step, is_untied = column.quartiles[1], 0.0, options.rule not in AS_PUBLISHED
    is_chosen = options.rule and options.boundary == "auto" and axis != Axis()
    if is_untied or is_chosen:
        values = resolution(column).smoothed(axis)
        axis = chosen_axis(axis, Bins.of(values), values) if is_chosen else axis
        if is_untied:
            column, step = values.untied(axis), values.step
    if axis.is_warped:
        column = Tally(axis.warp(column.x), column.counts)
        if column.x[0] == column.x[-1]:
            raise ValueError("The values are identical once warped. Use boundary='reflect'.")
    floor = LEAST_STEPS * step * math.exp(axis.log_slope(np.array(median))) if step else 0.0
    return Line(Selector(column, axis.mirrors, floor), axis, step)


def _select(
    rule: str, lines: list[Line | None], rows: Given, adaptive: bool, options: Options
) -> tuple[np.ndarray, np.ndarray | None]:
    """A bandwidth for each feature; and in several dimensions, a width for each row."""
    varies = np.array([line is not None for line in lines])
    selectors, p = [line.selector for line in lines if line], int(varies.sum())
    Y, is_grouped = rows.X, rows.groups is not None
    crossed = rule == "mlcv" or ((p > 1 or is_grouped) and rule in ("auto", "lscv"))
    h = np.array([getattr(s, "auto" if crossed else rule)() for s in selectors])
    if crossed and rows.groups is not None:  # a first guess must not be made by one group's rows
        n_groups = len(np.unique(rows.groups))
        h = np.array([s.column.scale * normal_reference(n_groups, 1) for s in selectors])
    floors = np.array([selector.floor for selector in selectors])
    free = (h > DISCRETE * floors) | (len(lines) == 1)  # the rest are discrete
    if p > 1:  # each feature's own bandwidth, at the rate and constant of this many dimensions
        sizes = np.array([selector.size for selector in selectors])
        if rule == "scott":
            h *= sizes ** (0.2 - 1 / (p + 4))
        else:
            h *= np.where(free, [normal_reference(n, p) / normal_reference(n, 1) for n in sizes], 1)

    widths, adaptive = None, adaptive and len(lines) > 1
    if (crossed or adaptive) and free.any():
        steps = floors / LEAST_STEPS / h
        if len(lines) == 1 and not is_grouped:  # its ties have been spread out already
            Y, steps = selectors[0].column.x[:, None], 0 * steps
            rows = Given(Y, selectors[0].column.counts, None)
        Z = ((Y[:, varies] - [selector.column.quartiles[1] for selector in selectors]) / h)[:, free]
        held_out = CrossValidation(
            rows._replace(X=Z.clip(-1e100, 1e100, out=Z)), options.n_threads, steps[free]
        )
        factor, score = held_out.mlcv()
        factor = held_out.lscv() if rule == "lscv" else factor if crossed else 1.0
        if adaptive:
            power = 1 / max(Z.shape[1], 2)
            wider, other = held_out.mlcv(held_out.adapt(held_out.patterns.X, factor, power))
            if other < score or options.adaptive is True:
                widths = held_out.adapt(Z, factor, power)
                factor = wider if rule == "auto" else factor
        h[free] *= factor
    sigma = constant_width(Y[0])
    sigma[varies] = np.maximum(h, floors / (1 if widths is None else widths.min()))
    return sigma, widths

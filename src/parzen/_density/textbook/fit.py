"""The textbook estimate: one kernel on each row, with a bandwidth that is given or from a rule."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from parzen._core.line import moments, runs
from parzen._data.rows import Rows
from parzen._data.summaries import are_whole, frequencies
from parzen._density.model.axis import Axis, inside, warped
from parzen._density.model.density import Density
from parzen._density.model.mixture import MAX_IMAGES, Mixture
from parzen._density.options import Given, Options
from parzen._density.sample.bins import Bins
from parzen._density.sample.bootstrap import multipliers, reweighted
from parzen._density.sample.resolution import resolution
from parzen._density.sample.support import chosen_axis, near_edges
from parzen._density.sample.tally import Tally, constant_width, given_weights
from parzen._density.textbook.adaptive import adapt_line, correct_tails_and_spikes
from parzen._density.textbook.crossval import CrossValidation
from parzen._density.textbook.rules import Selector, normal_reference
from parzen._density.textbook.ties import untied
from parzen.smoothing import as_smoothing

AS_PUBLISHED = ["sj", "silverman", "scott"]  # these take ties as they come, as R and SciPy do
LEAST_STEPS = 0.55  # of a lattice: the narrowest Gaussian whose ripple over it is below 1%
LEAST_CELLS = 3  # of a sketch, to a bandwidth: merging then takes under 1% from its square
FLOOR_CELLS = 1.5  # and the fewest at which a rule is tried, lest it find the cells themselves
MAX_MIRRORED = 4  # features, under boundary="auto", since each multiplies the cost
OTHER_WIDTHS = 0.7, 1.4  # times the bandwidth, for replicas: these halve the bias and double it
FINE_CELLS = 4  # to a bandwidth: values within one are resampled as one
MAX_RESAMPLED = 2**15  # rows, in several features
DISCRETE = 1.05  # times its floor: a bandwidth this low is set by the lattice alone


class Line(NamedTuple):
    selector: Selector  # on the warped scale
    axis: Axis
    step: float  # of the lattice, before the warp


class TextbookRecipe(NamedTuple):
    """The recipe. Unless it is adaptive, it is linear in the rows."""

    sigma: np.ndarray  # on the warped scale
    correlation: np.ndarray | None
    axes: list[Axis]
    adapt: Callable[[Given], tuple[Given, np.ndarray]] | None  # rows to kernels, and their widths
    options: Options

    @classmethod
    def of(cls, mixture: Mixture, options: Options) -> TextbookRecipe:
        """The one that built a mixture, if its kernels have one width."""
        if mixture.widths is not None:
            raise ValueError(
                "A sharded density takes adaptive=False, unless its bandwidth is auto."
            )
        correlation = None if mixture.shapes is None else mixture.shapes[0] @ mixture.shapes[0].T
        return cls(mixture.sigma, correlation, mixture.axes, None, options)

    @property
    def bandwidth(self) -> np.ndarray:
        """By feature, or a covariance matrix."""
        widths = self.sigma * self.options.sharpness
        return widths if self.correlation is None else widths[:, None] * self.correlation * widths

    def widest_cell(self, sketch: Tally) -> float:
        """That a sketch may have, for its cells to be narrow beside the kernel."""
        least = self.sigma[0] / max(self.options.adjust, 1)
        return least / _cell_slope(sketch, self.axes[0]) / LEAST_CELLS

    def read(self, given: Given) -> Given:
        """Other rows than those that chose it, which may lie on an edge that it warps away."""
        return given._replace(X=inside(self.axes, given.X))

    def build(self, rows: Given) -> Density:
        axes, options, widths = self.axes, self.options, None
        rows = rows._replace(X=warped(axes, rows.X))
        if self.adapt:
            rows, widths = self.adapt(rows)
        weights = np.ones(len(rows.X)) if rows.weights is None else rows.weights
        Y = np.ascontiguousarray(rows.X)
        mixture = Mixture(Y, weights, self.sigma, axes, options.kernel, widths)
        n_mirrored = sum(axis.is_folded and not axis.wraps for axis in axes)
        if self.correlation is not None:
            shapes, parts = np.linalg.cholesky(self.correlation)[None], np.zeros(len(Y), np.intp)
            mixture = replace(mixture, shapes=shapes, parts=parts)
        elif options.is_gaussian and options.boundary == "auto" and n_mirrored > MAX_MIRRORED:
            mixture = replace(mixture, truncated=True)
        if mixture.n_images > MAX_IMAGES:
            raise ValueError(
                f"Folding at these edges takes more than {MAX_IMAGES:,} images of each point. Use "
                f"boundary='logit', fewer bounded or periodic features, or a narrower bandwidth."
            )
        return Density([mixture], np.ones(1))

    def replicas(self, given: Given) -> list[Density]:
        """From reweighted rows, with a narrower or a wider kernel in turn: that shows the bias."""
        X, weights, groups = self.read(given)
        if X.shape[1] == 1 and groups is None:
            tally = Tally.of(X[:, 0], weights)
            ends = runs(self.axes[0].warp(tally.x), self.sigma[0] / FINE_CELLS)
            totals, x, _, own = moments(tally.x, given_weights(tally.counts), ends)
            own = 1 if weights is None or are_whole(weights) else own
            X, drawn = x[:, None], totals * multipliers(totals / own)
        else:
            counts = np.ones(len(X)) if weights is None else frequencies(weights)
            held = counts if groups is None and are_whole(counts) else np.ones(len(X))
            groups = np.arange(len(X)) if groups is None else groups
            rows = Rows(X, np.zeros((len(X), 1)), counts, groups, keys=held)
            (X, *_), drawn = reweighted(rows, MAX_RESAMPLED)
        recipes = cycle([self._replace(sigma=self.sigma * factor) for factor in OTHER_WIDTHS])
        return [next(recipes).build(Given(X, own, None)) for own in drawn]


def choose_textbook(
    given: Given, tallies: list[Tally], options: Options
) -> tuple[TextbookRecipe, Given]:
    (X, weights, groups), p = given, given.X.shape[1]
    adaptive = options.rule == "auto" if options.adaptive == "auto" else bool(options.adaptive)
    if p == 1 and tallies and groups is None:
        X, counts = tallies[0].x[:, None], np.ascontiguousarray(tallies[0].counts)
    else:
        counts = np.ones(len(X)) if weights is None else frequencies(weights)
    lines = [_line(*pair, options) for pair in zip(tallies, options.axes, strict=False)]
    axes = [line.axis if line else options.axes[f] for f, line in enumerate(lines)] or options.axes
    rows, correlation, adapt = Given(X, counts, groups), None, None
    if options.rule:
        sigma, adapt = _select(options.rule, lines, rows, axes, adaptive, options)
    else:
        smoothing = as_smoothing(options.bandwidth, p, "bandwidth")
        sigma, correlation = np.full(p, smoothing.sigma) / options.sharpness, smoothing.correlation
        if adaptive and p > 1:
            pilot = CrossValidation(rows._replace(X=warped(axes, X) / sigma), options.n_threads)
            adapt = partial(_adapted_in_space, pilot, lambda Y: Y / sigma, 1, 1 / p)
    if adaptive and p == 1 and (line := lines[0]):
        adapt = partial(_adapted_on_line, line, sigma[0])
    return TextbookRecipe(sigma * options.adjust, correlation, axes, adapt, options), rows


def _adapted_in_space(
    pilot: CrossValidation, standardised: Callable, factor: float, power: float, rows: Given
) -> tuple[Given, np.ndarray]:
    return rows, pilot.adapt(standardised(rows.X), factor, power)


def _adapted_on_line(line: Line, h: float, rows: Given) -> tuple[Given, np.ndarray]:
    order = np.argsort(rows.X[:, 0], kind="stable")
    y, counts = rows.X[order, 0], np.asarray(rows.weights)[order]
    moves, widths = adapt_line(line.selector.spectrum, h, y)
    correct_tails_and_spikes(y, counts, h, moves, widths)
    if line.step:
        cells = line.step * np.exp(line.axis.log_slope(line.axis.inverse(y)))
        widths = np.maximum(widths, LEAST_STEPS * cells / h)
    return Given(line.axis.folded(np.add(moves, y, out=moves))[:, None], counts, None), widths


def _cell_slope(sketch: Tally, axis: Axis) -> float:
    """The most that the warp stretches any of a sketch's cells."""
    return axis.slope(np.array(sketch.merged)[:2]).max() if axis.is_warped else 1.0


def _line(column: Tally, axis: Axis, options: Options) -> Line | None:
    """A feature as its rule is to see it, unless it is constant."""
    if len(column.x) == 1:
        return None
    step, is_untied = 0.0, options.rule not in AS_PUBLISHED
    given = column
    is_chosen = options.rule and options.boundary == "auto" and axis != Axis()
    if (is_untied and column.has_ties) or is_chosen:
        values = resolution(column).smoothed(axis)
        if is_chosen:
            bins = Bins.of(values, values.clumping())
            axis = chosen_axis(near_edges(axis, values), bins, values).within(axis)
        if is_untied:
            column, step = untied(values, axis), values.step
    if axis.is_warped:
        column = Tally(axis.warp(column.x), column.counts)
        if column.x[0] == column.x[-1]:
            raise ValueError("The values are identical once warped. Use boundary='reflect'.")
    floor = LEAST_STEPS * step * math.exp(axis.log_slope(given.quartiles[1])) if step else 0.0
    if given.merged:  # its cells are a lattice too
        floor = max(floor, FLOOR_CELLS * given.merged[2] * _cell_slope(given, axis))
    return Line(Selector(column, axis.mirrors, floor), axis, step)


def _select(
    rule: str,
    lines: list[Line | None],
    rows: Given,
    axes: list[Axis],
    adaptive: bool,
    options: Options,
) -> tuple[np.ndarray, Callable | None]:
    """A bandwidth for each feature; and in several dimensions, what gives each row a width."""
    varies = np.array([line is not None for line in lines])
    selectors, p = [line.selector for line in lines if line], int(varies.sum())
    is_grouped = rows.groups is not None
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

    adapt, least_width, adaptive = None, 1.0, adaptive and len(lines) > 1
    if (crossed or adaptive) and free.any():
        steps, guess = floors / LEAST_STEPS / h, h.copy()
        medians = [selector.column.quartiles[1] for selector in selectors]

        def standardised(Y: np.ndarray) -> np.ndarray:
            return ((Y[:, varies] - medians) / guess)[:, free].clip(-1e100, 1e100)

        if len(lines) == 1 and not is_grouped:  # its ties have been spread out already
            column, steps = selectors[0].column, 0 * steps
            Z, seen = standardised(column.x[:, None]), Given(column.x, column.counts, None)
        else:
            Z, seen = standardised(warped(axes, rows.X)), rows
        held_out = CrossValidation(seen._replace(X=Z), options.n_threads, steps[free])
        factor, score = held_out.mlcv()
        factor = held_out.lscv() if rule == "lscv" else factor if crossed else 1.0
        if adaptive:
            power = 1 / max(Z.shape[1], 2)
            widths = held_out.adapt(held_out.patterns.X, factor, power)
            wider, other = held_out.mlcv(widths)
            if other < score or options.adaptive is True:
                adapt = partial(_adapted_in_space, held_out, standardised, factor, power)
                factor, least_width = wider if rule == "auto" else factor, widths.min()
        h[free] *= factor
    sigma = h if varies.all() else constant_width(warped(axes, rows.X[:1])[0])
    sigma[varies] = np.maximum(h, floors / least_width)
    return sigma, adapt

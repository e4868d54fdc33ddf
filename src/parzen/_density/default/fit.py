"""From rows to the default density: which scales to try, and on which of the two routes."""

from dataclasses import replace

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._density.default.bends import bent
from parzen._density.default.line import BEND_COST, fit_line
from parzen._density.default.space import fit_space
from parzen._density.default.view import Scale
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.model.mixture import Mixture
from parzen._density.options import Given, Options
from parzen._density.sample.bins import Bins
from parzen._density.sample.observed import distinct, unrounded
from parzen._density.sample.resolution import resolution
from parzen._density.sample.support import chosen_axis, given_axis
from parzen._density.sample.tally import Tally, constant_width

MAX_FOLDED = 3  # features, since each multiplies the cost of a query by three or more
MAX_FEATURES = 512  # each kernel's covariance takes their square in memory and in time
BY_EDGE = 0.1  # of the interquartile range: the rows this near an edge show how much it matters


def can_blend(options: Options) -> bool:
    is_free = options.boundary == "auto"
    n_folded = sum(axis.wraps or (axis.is_folded and not is_free) for axis in options.axes)
    return n_folded <= MAX_FOLDED and len(options.axes) <= MAX_FEATURES


def fit_blend(given: Given, columns: list[Tally], options: Options) -> tuple[Density, np.ndarray]:
    """The density, and its typical bandwidths in the user's units."""
    varying = [f for f, column in enumerate(columns) if len(column.x) > 1]
    axes = [options.axes[f] for f in varying]
    values = [resolution(columns[f]) for f in varying]
    smooth = [value.smoothed(axis) for value, axis in zip(values, axes, strict=True)]
    bins = [Bins.of(value) for value in smooth]
    if options.boundary == "auto":
        axes = [chosen_axis(*each) for each in zip(axes, bins, smooth, strict=True)]
    if len(columns) == 1 and given.groups is None:
        return fit_line(smooth[0], bins[0], axes[0], options)

    rows = distinct(given._replace(X=given.X[:, varying]), options.n_threads)
    rows = unrounded(rows, values, axes, given.groups is not None)
    scales = _scales(rows.X, axes, bins, options)
    with serial_blas():
        members, widths = fit_space(rows, scales, options)
    bandwidths = constant_width(given.X[0]) * options.adjust
    if len(varying) < len(columns):
        members = [_widened(m, varying, given.X[0], bandwidths, options) for m in members]
    bandwidths = bandwidths.copy()
    bandwidths[varying] = widths
    return Density.of(members), bandwidths


def _scales(X: np.ndarray, axes: list[Axis], bins: list[Bins], options: Options) -> list[Scale]:
    """The axes as nearly straight as their edges allow; then warped; and then with cut Gaussians.

    A straight scale keeps linear relations, and a warped one tames skew. Values on an edge that
    a logarithm is to take are moved inside it, in place.
    """
    straight, curved = list(axes), list(axes)
    for f, axis in enumerate(axes):
        if axis == Axis():
            warp, gain = bent(bins[f])
            curved[f] = warp if gain > BEND_COST else axis
    edged = [f for f, axis in enumerate(axes) if axis[:2] != Axis()[:2] and not axis.wraps]
    if options.boundary != "auto":
        edged = []
    plain = [Axis(*axis[:2]) if f in edged else axis for f, axis in enumerate(axes)]
    mirrored = sorted(
        (f for f in edged if axes[f].is_folded), key=lambda f: -_by_edge(X[:, f], axes[f])
    )
    room = MAX_FOLDED - sum(axis.wraps for axis in axes)
    for f in mirrored[:room]:
        straight[f] = plain[f]
    for f in mirrored[room:]:
        straight[f] = curved[f] = given_axis(*axes[f][:2], "logit")
    for x, axis in zip(X.T, curved, strict=True):
        _move_inside(x, axis)
    choices = [straight] + [curved] * (curved != straight)
    is_poor = len(mirrored) > room or sum(np.isfinite(axes[f].mirrors).all() for f in mirrored) > 1
    scales = [Scale(option, is_poor=bool(is_poor)) for option in choices]
    return scales + [Scale(plain, is_cut=True)] * (bool(mirrored) and options.is_gaussian)


def _by_edge(x: np.ndarray, axis: Axis) -> float:
    reach = BY_EDGE * np.subtract(*np.quantile(x, [0.75, 0.25]))
    return float(np.mean(np.minimum(x - axis.low, axis.high - x) <= reach))


def _move_inside(x: np.ndarray, axis: Axis) -> None:
    """To half as far from the edge as the nearest other value is."""
    for edge, shift in ((axis.low, axis.low_shift), (axis.high, axis.high_shift)):
        if shift == 0 and (is_on := x == edge).any():
            others = x[~is_on]
            x[is_on] = edge / 2 + others[abs(others - edge).argmin()] / 2


def _widened(
    member: Mixture, varying: list[int], row: np.ndarray, widths: np.ndarray, options: Options
) -> Mixture:
    """With the constant features put back, each as a narrow kernel of its own."""
    axes = [Axis(axis.low, axis.high, wraps=axis.wraps) for axis in options.axes]
    centres, sigma, own = np.tile(row, (len(member.weights), 1)), widths.copy(), member.shapes
    shapes = np.tile(np.eye(len(row)), (len(np.asarray(own)), 1, 1))
    shapes[np.ix_(range(len(shapes)), varying, varying)] = own
    centres[:, varying], sigma[varying] = member.centres, member.sigma
    for f, axis in zip(varying, member.axes, strict=True):
        axes[f] = axis
    return replace(member, centres=centres, sigma=sigma, axes=axes, shapes=shapes)

"""Pictures of a density: a curve, contours that hold some masses, and all pairs of features."""

from typing import Any

import numpy as np

from parzen._density.answers.cdf import Cdf
from parzen._density.answers.grid import light, marks, on_axes, spaced
from parzen._density.answers.kept import Answers
from parzen._density.answers.regions import Summits
from parzen._density.model.density import Density
from parzen._density.model.slices import marginal
from parzen._display import plotting
from parzen._display.times import Shown

DRAWS = 12  # a power of 2: draws that show where the mass lies
SHOWN = 0.001  # of the mass at each end lies outside the view, but for its margin
MARGIN = 0.08  # of the view, on each side
FENCE = 0.9  # times the middle 95% of the mass: the view reaches no farther beyond it
CURVE_POINTS, PLANE_POINTS, PANEL_POINTS = 1000, 200, 56
OPACITY = 0.6  # of the innermost fill
PANEL_INCHES, CORNER_INCHES = 1.9, 14.0  # a panel's side, and the most that all may take
PANEL_TICKS = 4
MAX_PANELS = 20  # features in a corner plot


class Viewport:
    """The part of each feature that is shown: the bulk, without the farthest outliers."""

    def __init__(self, density: Density) -> None:
        self.density, X = density, density.even_sample(DRAWS)
        first, low, high, last = np.quantile(X, [SHOWN, 0.025, 0.975, 1 - SHOWN], axis=0)
        first = np.maximum(first, low - FENCE * (high - low))
        last = np.minimum(last, high + FENCE * (high - low))
        margin, edges = MARGIN * (last - first), np.array([axis[:2] for axis in density.axes])
        self.limits = np.c_[first - margin, last + margin].clip(edges[:, :1], edges[:, 1:])
        self._marks: dict[int, np.ndarray] = {}

    def points(self, feature: int, size: int) -> np.ndarray:
        if feature not in self._marks:
            low, high = self.limits[feature]
            found = marks(self.density, feature)
            self._marks[feature] = np.r_[low, found[(found > low) & (found < high)], high]
        return spaced(self._marks[feature], size)


def _curve(
    ax: Any,
    density: Density,
    x: np.ndarray,
    shown: Shown,
    masses: Any,
    style: dict,
    n_threads: int | None,
) -> Any:
    """With the highest regions that hold each mass shaded."""
    fill, heights, places = style.pop("fill"), on_axes(density, [x], n_threads), shown.places(x)
    (line,) = ax.plot(places, heights, **style)
    if fill:
        ax.fill_between(places, heights, **_shading(line))
    if len(masses):
        summits = Summits(density, Cdf(density, n_threads), n_threads)
        for mass in masses:
            ax.fill_between(places, heights, where=heights >= summits.level(mass), **_shading(line))
    line.sticky_edges.y.append(0)
    ax.update_datalim([(ax.convert_xunits(places[0]), 0)])
    ax.autoscale_view()
    return line


def _shading(line: Any) -> dict[str, Any]:
    return {"color": line.get_color(), "linewidth": 0, "alpha": OPACITY / 3}


def _levels(values: np.ndarray, points: list, masses: np.ndarray) -> np.ndarray:
    """The heights above which a grid's cells hold each mass, ascending."""
    order = np.argsort(-values, axis=None)
    cells = np.outer(*(np.convolve(np.diff(x), [0.5, 0.5]) for x in points[::-1])) * values
    held = cells.ravel()[order].cumsum() - cells.ravel()[order] / 2
    return np.unique(np.interp(masses, held, values.ravel()[order]))


def _contours(
    ax: Any,
    density: Density,
    points: list,
    shown: list[Shown],
    masses: Any,
    style: dict,
    n_threads: int | None,
) -> Any:
    """Returns an empty line in the same colour, for a legend."""
    from matplotlib.colors import to_rgba

    fill, label = style.pop("fill") is not False, style.pop("label", None)
    dashes = style.pop("linestyle", None)
    (line,) = ax.plot([], [], color=style.pop("color", None), linestyle=dashes, label=label)
    style = {"linestyles": [dashes]} | style if dashes else style
    values, color = on_axes(light(density), points, n_threads).T, line.get_color()
    levels = _levels(values, points, masses)
    points = [own.places(x) for own, x in zip(shown, points, strict=True)]
    if "levels" in style:
        ax.contourf(*points, values, **style) if fill else ax.contour(*points, values, **style)
        return line
    is_coloured = "cmap" in style or "colors" in style
    if fill:
        shades = [to_rgba(color, OPACITY * (k + 1) / len(levels)) for k in range(len(levels))]
        bands = np.r_[levels, max(values.max(), levels[-1]) * 1.01]
        filled = ax.contourf(
            *points, values, bands, **({} if is_coloured else {"colors": shades}) | style
        )
        filled.set(edgecolor=color, linewidth=0.8, antialiased=True)
    else:
        ax.contour(*points, values, levels, **({} if is_coloured else {"colors": [color]}) | style)
    return line


def plot_density(
    ax: Any,
    answers: Answers,
    shown: list[Shown],
    masses: Any,
    band: float | None,
    style: dict,
    n_threads: int | None,
) -> Any:
    """Of one or two features of numbers. Returns a line, for a legend."""
    density, style = answers.density, dict(style)
    view = Viewport(density)
    if len(shown) == 1:
        x = view.points(0, CURVE_POINTS)
        line = _curve(ax, density, x, shown[0], masses, style, n_threads)
        if band:
            ends = answers.spread.band(x[:, None], band, n_threads)
            ax.fill_between(shown[0].places(x), *ends, **_shading(line))
        ax.set_ylabel("Density per day" if shown[0].is_time else "Density")
    else:
        points = [view.points(f, PLANE_POINTS) for f in (0, 1)]
        line = _contours(ax, density, points, shown, masses, style, n_threads)
    for own, axis in zip(shown, (ax.xaxis, ax.yaxis), strict=False):
        own.label(axis)
    return line


def plot_levels(
    ax: Any, answers: Answers, levels: dict[int, Any], name: Any, band: float | None, style: dict
) -> None:
    """Of one column, as bars. `levels` are by code."""
    codes, places = np.array(list(levels), float)[:, None], range(len(levels))
    chances, errors = np.exp(answers.density.log_density(codes, 1)), None
    if band:
        errors = abs(answers.spread.band(codes, band, 1) - chances)
    ax.bar(places, chances, yerr=errors, **style | {"fill": style["fill"] is not False})
    ax.set_xticks(places, list(map(str, levels.values())), parse_math=False, usetex=False)
    plotting.as_typed(ax.set_xlabel(name), ax.set_ylabel("Probability"))


def plot_corner(
    density: Density, shown: list[Shown], axes: Any, masses: Any, style: dict, n_threads: int | None
) -> np.ndarray:
    if (p := len(shown)) > MAX_PANELS:
        raise ValueError(f"corner takes up to {MAX_PANELS} features, not {p}. Use a marginal().")
    if axes is None:
        axes = plotting.triangle(p, min(max(PANEL_INCHES * p, 5), CORNER_INCHES))
    elif np.shape(axes) != (p, p):
        raise ValueError(f"axes must be {p} × {p}, as corner returns them; got {np.shape(axes)}.")
    axes, view, style = np.asarray(axes), Viewport(density), dict(style)
    label, color = style.pop("label", None), style.get("color")
    points = [view.points(f, PANEL_POINTS) for f in range(p)]
    for row in range(p):
        x, own = view.points(row, CURVE_POINTS // 4), {"color": color, "fill": False}
        line = _curve(
            axes[row, row], light(marginal(density, [row])), x, shown[row], (), own, n_threads
        )
        style["color"] = color = line.get_color()
        for column in range(row):
            pair, ax = light(marginal(density, [column, row])), axes[row, column]
            both = [points[column], points[row]], [shown[column], shown[row]]
            _contours(ax, pair, *both, masses, dict(style), n_threads)
        axes[row, row].margins(x=0)
    for row, each in enumerate(shown):
        each.label(axes[-1, row].xaxis, PANEL_TICKS)
        if row:
            each.label(axes[row, 0].yaxis, PANEL_TICKS)
    beside = plotting.BESIDE if p > 1 else {}
    plotting.add_to_legend(axes[0, 0], axes[0, 0].lines[-1], label, **beside)
    return axes

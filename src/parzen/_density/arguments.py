"""Checks of what the methods of a `KDE` are given."""

import math
import warnings
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from parzen._data.arguments import check_floats, is_labelled
from parzen._data.columns import Kind
from parzen._data.parameters import check_numbers
from parzen._data.tables import column_places
from parzen._data.targets import check_groups, check_weights
from parzen._density.default.scales import MAX_FOLDED
from parzen._density.fit import is_blended
from parzen._density.layout import TableLayout, is_number
from parzen._density.model.axis import Axis
from parzen._density.options import FEW_ROWS, Given, Options
from parzen._density.sample.support import (
    check_period,
    check_support,
    check_within,
    cycle,
    given_axis,
)

TURNED = 10  # a table of at most so many rows, and so many times as many columns, looks transposed


def check_rows(
    X: np.ndarray, sample_weight: Any, groups: Any, nan_policy: str, names: list[Any]
) -> Given:
    """A copy of the rows that count: those with some weight, and no gap that rules them out."""
    weights = None if sample_weight is None else check_weights(sample_weight, len(X)).copy()
    given = Given(np.array(X, np.float64, order="C"), weights, check_groups(groups, len(X)))
    if given.groups is not None and not given.groups.any():
        raise ValueError("groups must name at least two groups, so that one can be held out.")
    if nan_policy != "raise":
        is_gap = np.isnan(X)
        given = given.take(~(is_gap.any(axis=1) if nan_policy == "omit" else is_gap.all(axis=1)))
    if given.weights is not None:
        given = given.take(given.weights > 0)
    if given.groups is not None and np.bincount(given.groups).max(initial=0) == 1:
        given = given._replace(groups=None)  # groups of one row say nothing
    if not len(given.X):
        raise ValueError("Every row of X that has some weight has NaN, so none is left to fit.")
    if nan_policy == "marginalize" and (is_empty := np.isnan(given.X).all(axis=0)).any():
        raise ValueError(
            f"Column {names[is_empty.argmax()]!r} has no values, so it has no density."
        )
    return given


def refuse_unless_blended(options: Options, found: str) -> None:
    """Only the default's blend of Gaussians takes levels and gaps."""
    if not (is_blended(options) and options.is_gaussian):
        raise ValueError(
            f"{found}, which only the default density takes: bandwidth='auto' with the Gaussian "
            f"kernel, adaptive left on, and at most {MAX_FOLDED} periodic or reflected features."
        )


def warn_if_turned(n: int, p: int) -> None:
    if 1 < n <= TURNED and p >= TURNED * n:
        warnings.warn(
            f"X has {n} rows and {p} features. SciPy's gaussian_kde takes one column for each "
            f"observation, but KDE takes one row for each: did you mean X.T?",
            stacklevel=4,
        )


def warn_if_few(given: Given) -> None:
    if len(given.X) >= FEW_ROWS**2 and (size := given.few_rows()) < FEW_ROWS:
        warnings.warn(
            f"The weights of these {len(given.X):,} rows have an effective sample size of "
            f"{size:.1f}, so the density says little.",
            stacklevel=4,
        )


def total(logs: np.ndarray, sample_weight: Any) -> float:
    """Of log densities, less those of rows with gaps or with no weight."""
    if sample_weight is None:
        return float(np.nansum(logs))
    weights = check_weights(sample_weight, logs.size)
    return float(np.nansum(logs.ravel()[weights > 0] * weights[weights > 0]))


def check_axes(
    X: np.ndarray, support: Any, period: Any, boundary: str, names: list[str], layout: TableLayout
) -> list[Axis]:
    """The axis of each number. Periodic values are brought within one turn, in place."""

    def edge(column: int, value: Any) -> float:
        """A number is taken as days for a column of time, and says nothing of levels."""
        if is_number(value) or column not in layout.times:
            return float(value)
        return float(layout.numbers(column, "support", value))

    periods, axes = check_period(period, len(names)), []
    edges = check_support(support, boundary, periods, edge).tolist()
    for x, f in zip(X.T[: len(names) - len(layout.leveled)], layout.order, strict=False):
        low, high = edges[f]
        if periods[f] < np.inf:
            axes.append(axis := cycle(x[~np.isnan(x)], float(periods[f]), low, high, names[f]))
            x[:] = axis.folded(x)
        else:
            axes.append(axis := given_axis(low, high, boundary))
            check_within(x, axis, boundary, names[f], partial(layout.text, f))
    return axes


def positions(features: Any, columns: list[Any] | None, n_features: int) -> list[int]:
    """Of some features, given by name or by position. A column's own label comes first."""
    places, found = column_places(columns, n_features), []
    for feature in features:
        is_key = isinstance(feature, str | Integral) or feature in (columns or ())
        if isinstance(feature, bool | np.bool_) or not is_key or feature not in places:
            known = f"one of {columns}" if columns else f"a position below {n_features}"
            raise ValueError(f"The density has no feature {feature!r}. Give {known}.")
        found.append(places[feature])
    if not found or len(set(found)) < len(found):
        raise ValueError(f"Give at least one feature, and none twice; got {list(features)!r}.")
    return found


def check_corner(
    name: str,
    value: Any,
    open_end: float,
    columns: list[Any] | None,
    names: list[Any],
    layout: TableLayout,
) -> np.ndarray:
    """One corner of a box. None, and any feature that a dict leaves out, is an open end."""
    n_features, typed = len(names), layout.leveled + layout.times
    if is_labelled(value):
        entries, value = dict(value.items()), [None] * n_features
        for place, entry in zip(
            positions(entries, columns, n_features) if entries else (),
            entries.values(),
            strict=True,
        ):
            value[place] = entry
    ends = (
        list(value) if np.iterable(value) and not isinstance(value, str) else [value] * n_features
    )
    if len(ends) == n_features and not any(map(np.ndim, ends)):
        corner = np.array(
            [
                end_of(layout, names[f] if f in typed else name, f, end, open_end)
                for f, end in enumerate(ends)
            ]
        )
        if not np.isnan(corner).any():
            return corner
    raise ValueError(
        f"{name} must be a value, one for each of the {n_features} features, or a dict by "
        f"feature, with no NaN; got {value!r}."
    )


def end_of(layout: TableLayout, name: str, column: int, end: Any, open_end: float) -> float:
    if end is None or (is_number(end) and math.isinf(end)):
        return open_end if end is None else float(end)
    return float(layout.numbers(column, name, end))


def check_known(
    layout: TableLayout, known: list[int], values: list[Any], names: list[Any]
) -> np.ndarray:
    """The values that a density is conditioned on."""
    if len(known) == len(names) or any(map(np.ndim, values)):
        raise ValueError("Give one value for each of some features, and leave another out.")
    x = [layout.numbers(f, names[f], value) for f, value in zip(known, values, strict=True)]
    return check_numbers("The values", x)


def check_box(
    low: Any,
    high: Any,
    axes: list[Axis],
    columns: list[Any] | None,
    names: list[Any],
    layout: TableLayout,
) -> tuple[np.ndarray, np.ndarray, dict[int, np.ndarray]]:
    """Its corners in the numbers; and for each column of levels that it bounds, their codes."""
    low = check_corner("low", low, -np.inf, columns, names, layout)
    high = check_corner("high", high, np.inf, columns, names, layout)
    for axis, f in zip(axes, numbers := layout.order[: len(axes)], strict=True):
        if axis.wraps and np.isinf(low[f]) != np.isinf(high[f]):
            raise ValueError(f"{names[f]!r} is periodic, so give both of its ends or neither.")
        if low[f] > high[f] and not (axis.wraps and np.isfinite(low[f])):
            ends = f"{layout.text(f, low[f])} and {layout.text(f, high[f])}"
            raise ValueError(f"low must not be above high, but {names[f]!r} has {ends}.")
    allowed = {
        c: allowed_levels(layout, f, names[f], low[f], high[f])
        for c, f in enumerate(layout.leveled)
        if np.isfinite([low[f], high[f]]).any()
    }
    return low[numbers], high[numbers], allowed


def allowed_levels(
    layout: TableLayout, column: int, name: Any, low: float, high: float
) -> np.ndarray:
    """The codes between two ends, both included."""
    if layout.kind(column) == Kind.CATEGORY and low != high:
        raise ValueError(f"The levels of {name!r} have no order, so give one as both low and high.")
    codes = np.arange(layout.n_levels[layout.leveled.index(column)])
    return codes[(codes >= low) & (codes <= high)]


def check_masses(mass: Any) -> np.ndarray:
    masses = check_floats("mass", mass)
    if not (masses.size and ((masses > 0) & (masses < 1)).all()):
        raise ValueError(f"mass must lie strictly between 0 and 1, as 0.95 does; got {mass!r}.")
    return masses


def check_level(name: str, level: Any) -> float:
    if isinstance(level, bool) or not (is_number(level) and 0 < level < 1):
        raise ValueError(f"{name} must lie strictly between 0 and 1, as 0.95 does; got {level!r}.")
    return float(level)


def check_chances(q: Any) -> np.ndarray:
    chances = check_floats("q", q)
    if len(outside := chances[(chances < 0) | (chances > 1)]):
        raise ValueError(f"q must lie between 0 and 1; got {outside[0]}.")
    return chances

"""Checks of what the methods of a `KDE` are given."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from parzen._data.arguments import check_floats, is_labelled
from parzen._data.tables import column_places
from parzen._data.targets import check_groups, check_weights
from parzen._density.model.axis import Axis
from parzen._density.options import FEW_ROWS, Given
from parzen._density.sample.support import check_within, cycle, given_axis

TURNED = 10  # a table of at most so many rows, and so many times as many columns, looks transposed


def check_rows(X: np.ndarray, sample_weight: Any, groups: Any, may_lack: bool) -> Given:
    """A copy of the rows that count: those with some weight, and with no NaN."""
    weights = None if sample_weight is None else check_weights(sample_weight, len(X)).copy()
    given = Given(np.array(X, np.float64, order="C"), weights, check_groups(groups, len(X)))
    if given.groups is not None and not given.groups.any():
        raise ValueError("groups must name at least two groups, so that one can be held out.")
    if may_lack:
        given = given.take(~np.isnan(X).any(axis=1))
    if given.weights is not None:
        given = given.take(given.weights > 0)
    if given.groups is not None and np.bincount(given.groups).max(initial=0) == 1:
        given = given._replace(groups=None)  # groups of one row say nothing
    if not len(given.X):
        raise ValueError("Every row of X that has some weight has NaN, so none is left to fit.")
    return given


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
    X: np.ndarray, edges: np.ndarray, periods: np.ndarray, boundary: str, names: list[str]
) -> list[Axis]:
    """Each feature's axis. Periodic values are brought within one turn, in place."""
    axes = []
    for x, (low, high), period, name in zip(
        X.T, edges.tolist(), periods.tolist(), names, strict=True
    ):
        if period < np.inf:
            axes.append(axis := cycle(x, period, low, high, name))
            x[:] = axis.folded(x)
        else:
            axes.append(axis := given_axis(low, high, boundary))
            check_within(x, axis, boundary, name)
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
    name: str, value: Any, open_end: float, columns: list[Any] | None, n_features: int
) -> np.ndarray:
    """One corner of a box. None, and any feature that a dict leaves out, is an open end."""
    if is_labelled(value):
        entries, value = dict(value.items()), [None] * n_features
        for place, entry in zip(
            positions(entries, columns, n_features) if entries else (),
            entries.values(),
            strict=True,
        ):
            value[place] = entry
    ends = np.array(value, object)
    corner = check_floats(name, np.where(ends == np.array(None), open_end, ends))
    if corner.shape not in ((), (n_features,)) or np.isnan(corner).any():
        raise ValueError(
            f"{name} must be a number, one for each of the {n_features} features, or a dict by "
            f"feature, with no NaN; got {value!r}."
        )
    return np.broadcast_to(corner, n_features)


def check_masses(mass: Any) -> np.ndarray:
    masses = check_floats("mass", mass)
    if not (masses.size and ((masses > 0) & (masses < 1)).all()):
        raise ValueError(f"mass must lie strictly between 0 and 1, as 0.95 does; got {mass!r}.")
    return masses

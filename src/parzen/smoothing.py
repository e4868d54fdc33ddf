"""The shape and size of a model's kernel: all that a search learns."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._data.encoding import Encoding, LevelScores, Total
from parzen._data.features import FeatureMap
from parzen._data.parameters import check_numbers
from parzen._data.readings.forms import save_forms
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.warps import Warp

__all__ = ["Smoothing"]

IGNORED = 1e9  # the sigma that a search gives a constant feature, in units of its size
BY_FEATURE = ("sigma", "centre", "knee")
ORIGIN_ROWS = 64  # the origin only keeps coordinates small, so any central point will do


@dataclass(frozen=True, eq=False)
class Smoothing:
    """What a search learned. Pass it as ``sigma`` to fit other rows with no search.

    Attributes
    ----------
    sigma : float or ndarray of shape (n_features,)
        The kernel's standard deviation, in the features' own units. Under a warp, that is its
        width at ``centre``. Dates are in seconds, and two different levels are 1 apart.
    correlation : ndarray of shape (n_features, n_features) or None
        With ``sigma``, the kernel's covariance is ``sigma[:, None] * correlation * sigma``. It has
        one more row and column for each of ``gap_distances``, and then for each score of
        ``level_scores``. Those of a categorical column itself are not used.
    centre, knee : ndarray of shape (n_features,) or None
        Features are warped to ``knee * arcsinh((x - centre) / knee)``, which is linear within
        about a knee of the centre and logarithmic beyond it.
    pull : float
        Each kernel is moved this share of the way to its class's mean, which undoes the spread
        that smoothing adds.
    widths : dict
        By label, a factor on that class's sigma. Classes that are not listed have 1.
    offsets : dict
        By label, a term added to that class's log prior. It is no part of the density.
    ridge : float or None
        For regression, the penalty on the slopes of a local-linear fit. None is local-constant.
    gap_distances : dict or None
        By a numeric column's position, how far a gap lies from any value, in that column's units.
    level_scores : dict or None
        By a categorical column's position, then by level, a few numbers that put levels with like
        targets near each other, in that column's units. The level None is a gap.
    committee : dict or None
        The settings of a `Committee`'s other members and of their blend, as plain arrays. All the
        fields above describe its Parzen member. Replace this by None to get that member alone.
    readings : dict or None
        By the position of each column of text or dates, how it is read: the order of day and month,
        the zone, the decimal sign, the unit, or what was learned of its spelling. Its ``"further"``
        names the readings that the default adds, such as a weekday, and its ``"sigma"``,
        ``"centre"`` and ``"knee"`` are theirs. In ``correlation``, ``gap_distances`` and
        ``level_scores``, those count as features that follow the table's own.
    members : dict
        By name, each member's weight in the answers: ``{"parzen": 1.0}`` with no committee.
    corrections : list of dict
        The windows that correct a committee's trend, in the order of their steps. Each has the
        ``"blend"`` that it serves, ``"near"`` or ``"far"``; the positions of its ``"columns"``; and
        for each of those its ``"bins"``, or None if every value has its own.
    """

    sigma: Any
    correlation: np.ndarray | None = None
    centre: np.ndarray | None = None
    knee: np.ndarray | None = None
    pull: float = 0.0
    widths: dict[Any, float] = field(default_factory=dict)
    offsets: dict[Any, float] = field(default_factory=dict)
    ridge: float | None = None
    gap_distances: dict[int, float] | None = None
    level_scores: LevelScores | None = None
    committee: dict[str, Any] | None = field(default=None, repr=False)
    readings: dict[int, dict[str, Any]] | None = field(default=None, repr=False)

    @property
    def members(self) -> dict[str, float]:
        """Each member's weight in the answers, by name."""
        return dict(self.committee["weights"]) if self.committee else {"parzen": 1.0}

    @property
    def corrections(self) -> list[dict[str, Any]]:
        """The windows that correct a committee's trend."""
        return [dict(window) for window in (self.committee or {}).get("corrections", [])]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Smoothing) and all(
            _same(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)
        )


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b, strict=True))
    return np.array_equal(a, b)


def reordered(smoothing: Smoothing, order: np.ndarray) -> Smoothing:
    """The same kernel for the table X[:, order], with no committee."""
    places, correlation = np.argsort(order).tolist(), smoothing.correlation
    if correlation is not None:
        coordinates = np.r_[order, len(order) : len(correlation)]
        correlation = correlation[np.ix_(coordinates, coordinates)]
    changes: dict[str, Any] = {"correlation": correlation, "committee": None}
    for name in BY_FEATURE:
        if np.ndim(by_column := getattr(smoothing, name)):
            changes[name] = by_column[order]
    for name in ("gap_distances", "level_scores"):
        if by_position := getattr(smoothing, name):
            changes[name] = {places[f]: value for f, value in by_position.items()}
    return replace(smoothing, **changes)


def published(smoothing: Smoothing, schema: Schema) -> Smoothing:
    """A model's smoothing, which has an entry for each reading, with one for each user's column."""
    if not schema.forms:
        return smoothing
    readings, changes = save_forms(schema.forms), {}
    for name in BY_FEATURE:
        if np.ndim(entries := getattr(smoothing, name)):
            changes[name], further = np.split(entries, [schema.n_main])
            for f, reading in readings.items():
                reading[name] = further[schema.owners[schema.n_main :] == f]
    return replace(smoothing, readings=readings, **changes)


def _by_reading(given: Smoothing, n_features: int, name: str) -> tuple[Smoothing, int]:
    """The inverse of `published`, and how many readings there are."""
    readings = [own for _, own in sorted((given.readings or {}).items()) if own["further"]]
    changes: dict[str, Any] = {"readings": None}
    for key in BY_FEATURE if readings else ():
        if (entries := getattr(given, key)) is not None and all(key in own for own in readings):
            if np.shape(entries) not in ((), (n_features,)):
                raise ValueError(f"The {key} of {name} does not fit X's {n_features} features.")
            main = np.broadcast_to(entries, n_features)
            changes[key] = np.concatenate([main, *(own[key] for own in readings)])
    return replace(given, **changes), n_features + sum(len(own["further"]) for own in readings)


def feature_map(
    smoothing: Smoothing, some: Rows, schema: Schema | None = None, total: Total | None = None
) -> FeatureMap:
    """The map under which the kernel is round, for a table of which these are some or all rows.

    With no schema, the table is numbers with no gaps.
    """
    p, warp = some.X.shape[1], None
    if smoothing.centre is not None and smoothing.knee is not None:
        warp = Warp(smoothing.centre, smoothing.knee)
    features = FeatureMap(np.broadcast_to(smoothing.sigma, p), warp)
    learned = smoothing.gap_distances, smoothing.level_scores
    if schema and (encoding := Encoding.of(schema, features.warped, some, total, *learned)):
        if wrong := set(encoding.scores) - set(schema.coded):
            raise ValueError(f"sigma scores the levels of column {min(wrong)}, which has none.")
        features = FeatureMap(features.sigma[encoding.owners], warp, encoding)
    if smoothing.correlation is None:
        return features

    correlation, d = smoothing.correlation, features.n_measured
    if features.encoding:
        used = np.r_[features.encoding.numeric, p : len(correlation)]
        correlation = np.eye(d)
        correlation[: len(used), : len(used)] = smoothing.correlation[np.ix_(used, used)]
    with serial_blas():
        matrix = np.triu(np.linalg.inv(np.linalg.cholesky(correlation)).T)
    origin = np.median(features.encoded(some.X[:: len(some.X) // ORIGIN_ROWS + 1]), axis=0)
    return replace(features, origin=origin[:d].astype(float), matrix=matrix)


def _n_learned(smoothing: Smoothing, n_features: int, name: str) -> int:
    """How many coordinates its gaps and scores add, once they have been checked."""
    gaps, scores = smoothing.gap_distances or {}, smoothing.level_scores or {}
    if not {*gaps, *scores} <= set(range(n_features)) or any(
        None not in s for s in scores.values()
    ):
        raise ValueError(f"The gaps or levels of {name} do not fit X's {n_features} features.")
    tables = [check_numbers("level_scores", list(s.values())) for s in scores.values()]
    return len(check_numbers("gap_distances", list(gaps.values()))) + sum(len(t.T) for t in tables)


def as_smoothing(value: Any, n_features: int, name: str = "sigma") -> Smoothing:
    """A checked copy of a number, one for each feature, a covariance matrix or a Smoothing."""
    given = value if isinstance(value, Smoothing) else Smoothing(value)
    given, n_features = _by_reading(given, n_features, name)
    sigma, correlation = check_numbers(name, given.sigma), given.correlation
    square = (n_features, n_features)
    if sigma.shape not in ((), (n_features,), square):
        raise ValueError(
            f"{name} has shape {sigma.shape}, but X has {n_features} features. Give one number, "
            f"one for each feature, or a covariance matrix."
        )
    widths = np.sqrt(np.maximum(sigma.diagonal(), 0)) if sigma.ndim == 2 else sigma
    if not (widths > 1e-300).all():
        raise ValueError(f"{name} must be positive, and above 1e-300; got {given.sigma!r}.")
    if sigma.ndim == 2:
        correlation = sigma / widths / widths[:, None]

    if given.committee and len(given.committee["basis"]["has_gaps"]) != n_features:
        raise ValueError(f"The committee of {name} does not fit X's {n_features} features.")
    size = n_features + _n_learned(given, n_features, name)
    arrays: dict[str, Any] = {
        "correlation": correlation,
        "centre": given.centre,
        "knee": given.knee,
    }
    for key, array in arrays.items():
        if array is not None:
            arrays[key] = check_numbers(key, array)
            if arrays[key].shape != ((size, size) if key == "correlation" else (n_features,)):
                raise ValueError(f"The {key} of {name} does not fit X's {n_features} features.")
    if (given.knee is None) != (given.centre is None):
        raise ValueError(f"The warp of {name} needs both a centre and a knee.")
    check_numbers("pull and offsets", [given.pull, *given.offsets.values()])
    positive = [*given.widths.values(), *([] if given.knee is None else given.knee)]
    positive += [] if given.ridge is None else [given.ridge]
    if not (check_numbers("widths, knee and ridge", positive) > 0).all():
        raise ValueError(f"The widths, knee and ridge of {name} must be positive.")
    if correlation is not None:
        correlation = arrays["correlation"]
        with serial_blas():
            definite = np.linalg.eigvalsh(correlation)[0] > 1e-14
        if not (definite and np.allclose(correlation, correlation.T)):
            raise ValueError(f"A matrix given as {name} must be symmetric and positive definite.")
    return replace(given, sigma=widths if widths.ndim else float(widths), **arrays)

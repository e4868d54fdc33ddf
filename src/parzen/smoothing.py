"""The shape and size of a model's kernel: all that a search learns."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._data.features import FeatureMap
from parzen._data.parameters import check_numbers
from parzen._data.warps import Warp

__all__ = ["Smoothing"]

ORIGIN_ROWS = 64  # the origin only keeps coordinates small, so any central point will do


@dataclass(frozen=True, eq=False)
class Smoothing:
    """What a search learned. Pass it as ``sigma`` to fit other rows with no search.

    Attributes
    ----------
    sigma : float or ndarray of shape (n_features,)
        The kernel's standard deviation, in the features' own units. Under a warp, that is its
        width at ``centre``.
    correlation : ndarray of shape (n_features, n_features) or None
        With ``sigma``, the kernel's covariance is ``sigma[:, None] * correlation * sigma``.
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
    """

    sigma: Any
    correlation: np.ndarray | None = None
    centre: np.ndarray | None = None
    knee: np.ndarray | None = None
    pull: float = 0.0
    widths: dict[Any, float] = field(default_factory=dict)
    offsets: dict[Any, float] = field(default_factory=dict)
    ridge: float | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Smoothing) and all(
            np.array_equal(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)
        )


def feature_map(smoothing: Smoothing, X: np.ndarray) -> FeatureMap:
    """The map under which the kernel is round. Some rows of X place its origin."""
    sigma, warp = np.broadcast_to(smoothing.sigma, X.shape[1]), None
    if smoothing.centre is not None and smoothing.knee is not None:
        warp = Warp(smoothing.centre, smoothing.knee)
    features = FeatureMap(sigma, warp)
    if smoothing.correlation is None:
        return features
    origin = np.median(features.warped(X[:: len(X) // ORIGIN_ROWS + 1]), axis=0).astype(float)
    with serial_blas():
        matrix = np.triu(np.linalg.inv(np.linalg.cholesky(smoothing.correlation)).T)
    return FeatureMap(sigma, warp, origin, matrix)


def as_smoothing(value: Any, n_features: int, name: str = "sigma") -> Smoothing:
    """A checked copy of a number, one for each feature, a covariance matrix or a Smoothing."""
    given = value if isinstance(value, Smoothing) else Smoothing(value)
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

    arrays: dict[str, Any] = {
        "correlation": correlation,
        "centre": given.centre,
        "knee": given.knee,
    }
    for key, array in arrays.items():
        if array is not None:
            arrays[key] = check_numbers(key, array)
            if arrays[key].shape != (square if key == "correlation" else (n_features,)):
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

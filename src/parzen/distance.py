"""The Patrick-Fischer distance between two classes."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import iqr

from parzen._core import series
from parzen._core.runtime import thread_count
from parzen._data.arguments import aligned, as_array, is_frame
from parzen._data.parameters import check_count, check_option, check_threads
from parzen._data.summaries import NORMAL_IQR, WILD, gross_outliers, mean_and_spread
from parzen._data.tables import check_table
from parzen._data.targets import check_labels
from parzen._density.overlap import squared_distance
from parzen._projection.criterion import BASES, n_functions

MAX_TERMS, AUTO_TERMS = 2**20, 2**14  # in a tensor basis: for a given order, and for "auto"
MAX_ORDER = 200
SPANNED = 0.995  # of the rows, that Hermite functions must reach
NARROW = 6  # a class is narrow on an axis if the basis must reach over so many of its widths
LEAST_ROWS = 20  # in each class, for its width to be trusted
USUAL_REACH = 3  # deviations: a normal sample's, at which the basis needs no narrowing
DEGREES_EACH = 1.5  # needed for each width of the narrowest class that the basis must reach over
LOG_LARGEST = math.log(np.finfo(np.float64).max)
RUN_TERMS = 2**27  # at a time, so that Ctrl-C is answered


def patrick_fischer_distance(
    X: ArrayLike,
    y: ArrayLike,
    *,
    basis: str = "auto",
    order: Any = "auto",
    unbiased: bool = True,
    squared: bool = False,
    n_threads: int | None = None,
) -> float:
    """Estimate (∫ |π₁ f₁ − π₂ f₂|² dx)^½ for two classes with densities f₁ and f₂.

    The priors π are the classes' frequencies, and the integral is in X's own units.

    Parameters
    ----------
    X : array-like of shape (n_rows,) or (n_rows, n_features)
    y : array-like of shape (n_rows,)
        With two classes.
    basis : {"auto", "hermite", "trigonometric"}, default="auto"
        "auto" fits `KDE`'s default to each class, and so follows correlations and skew. The others
        are the paper's orthogonal series: Hermite functions of each standardised feature, or sines
        and cosines over its range. They are faster, but miss whatever is narrow for its span.
        Giving an `order`, or ``unbiased=False``, asks for a series: Hermite's, unless you name one.
    order : "auto", int, pair, or dict by label, default="auto"
        The highest degree or harmonic on each axis, up to 200, or one for each class. "auto" takes
        about 4 √n_rows terms in all, or more if a class is narrow, and warns if even that cannot
        resolve it. A tensor basis may have 2²⁰ terms, so project first if there are more than a
        few features.
    unbiased : bool, default=True
        False gives the paper's equation 4, whose terms i = j make it positive even for identical
        classes. True leaves them out, so its square can be negative; the root is then 0.
    squared : bool, default=False
        Whether to return the square, as equation 4 does.
    n_threads : int, optional

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=20_000)
    >>> y = np.arange(20_000) % 2
    >>> round(patrick_fischer_distance(x + 2 * y, y), 2)  # the true value is 0.2986
    0.3
    """
    check_option("basis", basis, ["auto", *BASES])
    check_threads(n_threads)
    given: Any = X if is_frame(X) else as_array(X)
    X = check_table(given if is_frame(X) or given.ndim != 1 else given[:, None])
    labels = check_labels(y, len(X))
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) != 2:
        raise ValueError(f"The distance is between two classes, but y holds {len(classes)}.")
    if unbiased and counts.min() < 2:
        raise ValueError("The unbiased estimate needs at least two rows of each class.")
    if len(constant := np.flatnonzero(X.min(axis=0) == X.max(axis=0))):
        raise ValueError(f"Column {constant[0]} is constant, so the classes have no density.")
    if basis == "auto" and unbiased and isinstance(order, str) and order == "auto":
        value, log_unit = squared_distance(X, codes, n_threads)
    else:
        basis = "hermite" if basis == "auto" else basis
        value, log_unit = _series(X, codes, classes, basis, order, unbiased, n_threads)
    if not squared:
        value, log_unit = max(value, 0) ** 0.5, log_unit / 2
    if not value:
        return 0.0
    if (log_size := math.log(abs(value)) + log_unit) > LOG_LARGEST:
        raise ValueError(
            f"The result is about 1e{log_size / math.log(10):.0f} in X's units, which is past the "
            f"range of float64. Standardise X."
        )
    return math.copysign(math.exp(log_size), value)


def _series(
    X: np.ndarray,
    codes: np.ndarray,
    classes: np.ndarray,
    basis: str,
    order: Any,
    unbiased: bool,
    n_threads: int | None,
) -> tuple[float, float]:
    """The squared distance, in a unit whose logarithm comes with it."""
    (n, d), hermite, counts = X.shape, basis == "hermite", np.bincount(codes)
    centre, scale = _units(X, hermite)
    if isinstance(order, str):
        check_option("order, if text,", order, ["auto"])
        order, scale = _resolving((X - centre) / scale, codes, hermite, scale)
    sizes = [n_functions(basis, m) for m in _orders(order, classes)]
    if max(sizes) ** d > MAX_TERMS:
        raise ValueError(
            f"{max(sizes)} functions on each of {d} features are past the limit of {MAX_TERMS:,} "
            f"terms. Lower the order, or project X first."
        )

    Y, totals, within = ((X - centre) / scale).clip(-1e6, 1e6).T, [], 0.0
    for k, (size, count) in enumerate(zip(sizes, counts.tolist(), strict=True)):
        points, total, squares = Y[:, codes == k], np.zeros(size**d), 0.0
        step = max(RUN_TERMS // (size**d * d), 64)
        for start in range(0, count, step):
            some = np.ascontiguousarray(points[:, start : start + step])
            sums = series.sums(some, hermite, size, thread_count(n_threads))
            total, squares = total + sums[0], squares + sums[1]
        pairs = np.square(total).sum()
        within += (pairs - squares) * count / (count - 1) if unbiased else pairs
        totals.append(total.reshape((size,) * d)[(slice(min(sizes)),) * d])
    return float(within - 2 * (totals[0] * totals[1]).sum()) / n**2, -np.log(scale).sum()


def _resolving(
    Y: np.ndarray, codes: np.ndarray, hermite: bool, scale: np.ndarray
) -> tuple[int, np.ndarray]:
    """An order, and units for Hermite functions, that span the rows and resolve each class."""
    n, d = Y.shape
    order = max(round(((4 * math.sqrt(n)) ** (1 / d) - 1) / (1 if hermite else 2)), 2)
    reach = np.quantile(abs(Y), SPANNED, axis=0) if hermite else np.full(d, math.pi)
    widths = np.min([iqr(Y[codes == k], axis=0) / NORMAL_IQR for k in (0, 1)], axis=0)
    narrow = (widths > 0) & (reach > NARROW * widths) & (np.bincount(codes).min() >= LEAST_ROWS)
    needed = math.ceil(DEGREES_EACH * (reach[narrow] / widths[narrow]).max(initial=0))
    most = min(MAX_ORDER, max(int(AUTO_TERMS ** (1 / d)) // (1 if hermite else 2) - 1, 2))
    if needed > 2 * most:
        warnings.warn(
            f"A class is too narrow for the span of the data: order {most} cannot resolve it, so "
            f"the distance is underestimated. Use basis='auto', or a logarithm.",
            stacklevel=4,
        )
    if hermite:
        scale = scale * np.where(narrow, np.sqrt(reach * widths / USUAL_REACH), 1)
    return min(max(order, 2 * needed), most), scale


def _orders(order: Any, classes: np.ndarray) -> list[int]:
    order = aligned("order", order, classes.tolist(), "class")
    orders = list(order) if np.ndim(order) else [order] * 2
    if len(orders) != 2:
        raise ValueError(
            f"order must be one number, or one for each of the two classes: {order!r}."
        )
    return [check_count("order", m, low=0, high=MAX_ORDER) for m in orders]


def _units(X: np.ndarray, hermite: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centre and unit of each axis of the basis. Gross outliers have no say."""
    if (wild := gross_outliers(X, WILD)) is not None:
        tame = X[~wild.any(axis=1)]
        X = tame if len(tame) and np.ptp(tame, axis=0).all() else X
    if hermite:
        centre, scale = mean_and_spread(X, np.ones(len(X)))
    else:
        centre, scale = X.min(axis=0) / 2 + X.max(axis=0) / 2, np.ptp(X, axis=0) / (2 * math.pi)
    if not scale.all():
        raise ValueError(f"Column {np.argmin(scale)} is constant, so the classes have no density.")
    return centre, scale

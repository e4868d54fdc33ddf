"""Kernel density estimation."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import Tags

from parzen._core.knots import Profile
from parzen._data.arguments import as_array, is_frame, is_labelled, series_name
from parzen._data.parameters import (
    check_numbers,
    check_option,
    check_threads,
)
from parzen._data.tables import Source, by_feature, check_columns
from parzen._density import arguments
from parzen._density.answers.kept import Answers
from parzen._density.fit import RULES, fit_density
from parzen._density.layout import TableLayout, as_table, in_days
from parzen._density.model import slices
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._estimator.base import atomic, shallow_copy
from parzen._estimator.density import DensityEstimator
from parzen.kernels import NAMED, as_kernel
from parzen.smoothing import Smoothing


class KDE(DensityEstimator):
    """An exact kernel density estimate, which by default finds the shape of the sample itself.

    It takes tables with dates and durations, whose density is per day. The default bandwidth also
    takes levels, booleans and gaps.

    Parameters
    ----------
    bandwidth : str, float or array-like, default="auto"
        "auto" follows correlations, clusters, skew, edges and rounding. Anything else gives the
        textbook estimate, with one kernel on each row: the kernel's standard deviation, one for
        each feature, or its covariance matrix; or the rule "sj", "isj", "iterative", "silverman",
        "scott", "lscv" or "mlcv". Under a warp, that is on the warped scale.
        Under "auto", a feature of whole numbers is a *count*: `probability`, `cdf`, `ppf`, `hdi`
        and `sample` speak of its whole values, while `pdf` stays smooth.
    kernel : str or Sharpened, default="gaussian"
        See `parzen.kernels`.
    support : (low, high), or one pair for each feature, optional
        The density is 0 outside it. An end may be infinite or None.
    boundary : {"auto", "log", "logit", "reflect"}, default="auto"
        "log" estimates the density of the logarithm of the distance from the edge, and "logit" of
        the log odds; neither takes values on that edge. "reflect" folds mass back at the edges.
        "auto" chooses for each edge if the bandwidth is a rule, and reflects otherwise.
    period : float, or a float or None for each feature, optional
        The length of a cycle, such as 360 for degrees or 24 for hours. Values are taken modulo it.
    adjust : float, default=1.0
        A factor on the bandwidth: above 1 is smoother, and below 1 is rougher.
    adaptive : bool or "auto", default="auto"
        Whether the width varies from row to row. By default only ``bandwidth="auto"`` adapts.
    categorical_features : "auto", or names, positions or a mask, default="auto"
        Columns to take as levels, beside those whose type says so.
    nan_policy : {"raise", "omit", "marginalize"}, default="raise"
        With "omit", `fit` leaves out the rows that have gaps, and such a query is answered by NaN.
        With "marginalize", every row counts for the cells that it has.
    n_threads : int, optional
        By default, as many as OpenMP allows.

    Attributes
    ----------
    bandwidth_ : float or ndarray
        A float for one feature. Where widths vary, this is a typical one. Time is in days, and a
        column of levels has 0.
    columns_ : dict of ndarray
        Each column's "name", and what it was "read_as".
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> x = np.random.default_rng(0).exponential(size=2000)
    >>> kde = KDE(support=(0, None)).fit(x)
    >>> kde.pdf([-1, 0, 1]).round(1)
    array([0. , 1. , 0.4])
    >>> kde.hdi(0.9).round(1)
    array([[0. , 2.3]])
    """

    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        kernel: Any = "gaussian",
        support: Any = None,
        boundary: str = "auto",
        period: Any = None,
        adjust: float = 1.0,
        adaptive: bool | str = "auto",
        categorical_features: Any = "auto",
        nan_policy: str = "raise",
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.support = support
        self.boundary = boundary
        self.period = period
        self.adjust = adjust
        self.adaptive = adaptive
        self.categorical_features = categorical_features
        self.nan_policy = nan_policy
        self.n_threads = n_threads

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Estimate the density of some rows.

        Parameters
        ----------
        X : array-like or frame of shape (n_rows,) or (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Whole numbers are frequencies. Other weights count as their effective sample size.
        groups : array-like of shape (n_rows,), optional
            Rows that are not independent, such as one animal's fixes. They are held out together
            by "auto", "lscv" and "mlcv", and by `typicality`.
        """
        self._check_parameters()
        rows = self._read_first(X)
        arguments.warn_if_turned(*rows.shape)
        names = [self._names[f] for f in self._layout.order]
        given = arguments.check_rows(rows, sample_weight, groups, self.nan_policy, names)
        options = self._options(given.X)
        if options.n_levels:
            arguments.refuse_unless_blended(options, f"Column {names[-1]!r} holds levels")
        if self.nan_policy == "marginalize" and np.isnan(given.X).any():
            arguments.refuse_unless_blended(options, "X has gaps")
        if options.rule:
            arguments.warn_if_few(given)
        recipe, built, sketch = fit_density(given, options)
        self._answers = Answers(built, (given, options), None, sketch, recipe)
        self._has_rule, bandwidth = bool(options.rule), recipe.bandwidth
        if options.n_levels:
            bandwidth = np.append(bandwidth, [0.0] * len(options.n_levels))[self._layout.places]
        is_one = len(names) == 1 or not (options.rule or np.ndim(options.bandwidth))
        self.bandwidth_ = float(bandwidth.flat[0]) if is_one and bandwidth.ndim == 1 else bandwidth
        return self

    def _read_first(self, X: Any) -> np.ndarray:
        """The rows as the density takes them, once their columns have been recorded."""
        is_table = is_frame(X) or issparse(X)
        table: Any = X if is_table else as_array(X)
        self._is_flat = not is_table and table.ndim == 1
        source = Source(table[:, None] if self._is_flat else table)
        check_columns(self, source, reset=True)
        p = source.shape[1]
        generic = [str(series_name(X) or "x")] if p == 1 else [f"x{f}" for f in range(p)]
        self._names = list(getattr(self, "feature_names_in_", generic))
        if self._is_flat and table is not X:
            source = Source(as_table(X))
        self._layout, rows = TableLayout.read(
            source, self.categorical_features, self._is_default, self.nan_policy != "raise"
        )
        return rows

    def _check_parameters(self) -> None:
        check_option("boundary", self.boundary, ["auto", "log", "logit", "reflect"])
        check_option("adaptive", self.adaptive, ["auto", True, False])
        check_option("nan_policy", self.nan_policy, ["raise", "omit", "marginalize"])
        if isinstance(self.bandwidth, str):
            check_option("bandwidth, if text,", self.bandwidth, RULES)
        if not (isinstance(self.adjust, Real) and 1e-6 <= float(self.adjust) <= 1e6):
            raise ValueError(f"adjust must be a number from 1e-6 to 1e6; got {self.adjust!r}.")
        check_threads(self.n_threads)

    def _options(self, X: np.ndarray) -> Options:
        layout, kernel = self._layout, as_kernel(self.kernel, density=True)
        period = by_feature(self, "period", self.period, optional=True)
        support = by_feature(self, "support", self.support, optional=True)
        bandwidth = by_feature(self, "bandwidth", self.bandwidth)
        if layout.times:
            period, bandwidth = in_days(period), in_days(bandwidth)
        return Options(
            bandwidth
            if isinstance(bandwidth, str | Smoothing)
            else check_numbers("bandwidth", bandwidth),
            NAMED["gaussian"] if kernel.profile == Profile.GAUSSIAN else kernel,
            kernel.sharpness,
            arguments.check_axes(X, support, period, self.boundary, self._names, layout),
            self.boundary,
            self.adaptive if isinstance(self.adaptive, str) else bool(self.adaptive),
            float(self.adjust),
            self.n_threads,
            layout.n_levels,
        )

    def marginal(self, features: Any) -> KDE:
        """The exact density of some of the features, given by name or position."""
        self._fitted(gaussian="marginal")
        is_flat = np.isscalar(features)
        kept = arguments.positions(
            [features] if is_flat else features, self._columns, len(self._names)
        )
        cut = partial(slices.marginal, features=self._features(kept))
        return self._of(kept, cut, cut(self._density), self._bandwidths(kept), is_flat)

    def _features(self, columns: list[int]) -> list[int]:
        """The density's, for some columns, in the order that a density of those has them."""
        return [self._layout.places[columns[k]] for k in self._layout.of(columns).order]

    def conditional(self, values: Mapping[Any, Any]) -> KDE:
        """The exact density of the other features, given a value for each of some.

        `values` is a dict by name or position, such as ``{"age": 40, "town": "Leeds"}``.
        """
        density, p = self._fitted(gaussian="conditional").density, self.n_features_in_
        if not is_labelled(values) or is_frame(values):
            raise TypeError(f"conditional takes a dict of values by feature; got {values!r}.")
        entries = dict(values.items())
        known = arguments.positions(entries, self._columns, p)
        layout, rest = self._layout, [f for f in range(p) if f not in known]
        x = arguments.check_known(layout, known, list(entries.values()), self._names)
        cut = partial(slices.conditional, known=[layout.places[f] for f in known], values=x)
        if (found := cut(density)) is None:
            raise ValueError(f"The density is 0 at {entries!r}, so nothing can be said given that.")
        widths = self._bandwidths(rest)
        if np.ndim(self.bandwidth_) == 2:
            widths = slices.conditional_covariance(np.asarray(self.bandwidth_), known, rest)
        elif self._has_rule:
            numbers = self._features(rest)[: len(found.axes)]
            places = layout.of(rest).order[: len(numbers)]
            widths[places] *= slices.narrowing(density, found, numbers)
        return self._of(rest, cut, found, widths, False)

    def _bandwidths(self, features: list[int]) -> np.ndarray:
        widths = np.asarray(self.bandwidth_)
        return widths[np.ix_(*[features] * widths.ndim)]

    def _of(
        self,
        features: list[int],
        cut: Callable,
        density: Density,
        widths: np.ndarray,
        is_flat: bool,
    ) -> KDE:
        """A fitted density of some features, with the settings that apply to those."""
        other, layout = shallow_copy(self), self._layout.of(features)
        axes = [[*density.axes, *[Axis()] * len(layout.leveled)][k] for k in layout.places]
        is_number = widths.size == 1 and widths.ndim < 2
        other.bandwidth_, other._layout = widths.item() if is_number else widths, layout
        if not self._has_rule:
            other.bandwidth = other.bandwidth_ / self.adjust
        if self.support is not None:
            other.support = [axis[:2] for axis in axes]
        if self.period is not None:
            other.period = [axis.high - axis.low if axis.wraps else None for axis in axes]
        if not isinstance(self.categorical_features, str):
            other.categorical_features = [f in layout.leveled for f in range(len(features))]
        if hasattr(self, "feature_names_in_"):
            other.feature_names_in_ = self.feature_names_in_[features]
        other._columns = self._columns and [self._columns[f] for f in features]
        other._names, other._is_flat = [self._names[f] for f in features], is_flat
        other.n_features_in_ = len(features)
        other._answers = self._answers.of(self._features(features), cut, density, self.n_threads)
        return other

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.nan_policy != "raise"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_answers" in state:
            state |= {"_answers": self._answers.saved(), "_layout": self._layout.saved()}
        return state

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "_answers" not in state:
            return state
        return state | {
            "_answers": Answers.load(state["_answers"]),
            "_layout": TableLayout.load(state["_layout"]),
        }


def source_of(kde: KDE) -> tuple[Given, Options, Density]:
    """The rows and the settings that an estimator was fitted with, and its density."""
    assert kde._answers.source
    return *kde._answers.source, kde._density

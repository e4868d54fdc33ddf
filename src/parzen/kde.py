"""Kernel density estimation."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import DensityMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from parzen._core.knots import Profile
from parzen._data.arguments import as_array, is_frame, is_labelled, series_name
from parzen._data.columns import Kind
from parzen._data.parameters import (
    as_generator,
    check_count,
    check_numbers,
    check_option,
    check_threads,
)
from parzen._data.schema import Schema
from parzen._data.tables import Source, by_feature, check_columns
from parzen._density import arguments
from parzen._density.answers.grid import density_grid
from parzen._density.answers.kept import Answers
from parzen._density.answers.picture import MASSES, Picture
from parzen._density.fit import RULES, fit_density
from parzen._density.layout import TableLayout, alike, as_table, in_days
from parzen._density.model import slices
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._estimator.base import TableEstimator, atomic, shallow_copy
from parzen._estimator.lazy import blockwise
from parzen.kernels import NAMED, as_kernel
from parzen.smoothing import Smoothing

GRID_SIZES = {1: 1024, 2: 1024, 3: 64}  # points along each axis, by the number of features


class KDE(DensityMixin, TableEstimator):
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
        is_table = is_frame(X) or issparse(X)
        table: Any = X if is_table else as_array(X)
        self._is_flat = not is_table and table.ndim == 1
        check_columns(
            self, source := Source(table[:, None] if self._is_flat else table), reset=True
        )
        n, p = source.shape
        generic = [str(series_name(X) or "x")] if p == 1 else [f"x{f}" for f in range(p)]
        self._names = list(getattr(self, "feature_names_in_", generic))
        if self._is_flat and table is not X:
            source = Source(as_table(X))
        self._layout, rows = TableLayout.read(
            source, self.categorical_features, self._is_default, self.nan_policy != "raise"
        )
        arguments.warn_if_turned(n, p)

        names = self._in_order(self._names)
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
        is_one = p == 1 or not (options.rule or np.ndim(options.bandwidth))
        self.bandwidth_ = float(bandwidth.flat[0]) if is_one and bandwidth.ndim == 1 else bandwidth
        return self

    @property
    def _is_default(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth == "auto"

    def _in_order(self, by_column: Any) -> list[Any]:
        """By the density's feature."""
        return [by_column[f] for f in self._layout.order]

    def _fitted_schema(self) -> Schema:
        return self._layout.schema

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

    @property
    def _density(self) -> Density:
        return self._fitted().density

    def _fitted(self, one_feature: str = "", gaussian: str = "", numbers: str = "") -> Answers:
        """The answers, for a method that may need one feature, the Gaussian kernel or no levels."""
        if "_answers" not in self.__dict__:
            check_is_fitted(self)
        check_threads(self.n_threads)
        if one_feature and self.n_features_in_ > 1:
            raise ValueError(
                f"{one_feature} needs one feature, but the density has {self.n_features_in_}. "
                f"Take a marginal() first."
            )
        leveled = self._layout.leveled
        if one_feature and leveled and self._layout.kind(0) == Kind.CATEGORY:
            raise ValueError(
                f"{one_feature} needs an order, which the levels of {self._names[0]!r} lack. pdf "
                f"gives each one's probability."
            )
        if numbers and leveled:
            raise ValueError(
                f"{numbers} needs numbers or dates, but {self._names[leveled[0]]!r} holds levels. "
                f"Take a marginal() without it, or a conditional() on it."
            )
        if gaussian and self._answers.density.profile != Profile.GAUSSIAN:
            raise ValueError(f"{gaussian} needs the Gaussian kernel: no other gives it exactly.")
        return self._answers

    def _by_row(self, method: Any, X: Any) -> np.ndarray:
        """A method's answer for each row of X, or each point of an array that `grid` returned.

        Any further axes of the answer come first.
        """
        shape = None
        if not (is_frame(X) or issparse(X)):
            X = as_array(X)
            if X.ndim < 2 and self.n_features_in_ == 1:
                shape, X = X.shape, X.reshape(-1, 1)
            elif X.ndim > 2:
                shape, X = X.shape[:-1], X.reshape(-1, X.shape[-1])
        source = Source(X)
        if shape is None or source.shape[1] != self.n_features_in_:  # else it has no names to check
            check_columns(self, source, reset=False)
        rows = self._layout.rows(source, self.nan_policy != "raise")
        if self.nan_policy == "omit":
            is_whole = ~np.isnan(rows).any(axis=1)
            found = method(rows[is_whole], self.n_threads)
            answers = np.full((*found.shape[:-1], len(rows)), np.nan)
            answers[..., is_whole] = found
        else:
            if self.nan_policy == "marginalize" and np.isnan(rows).any():
                self._fitted(gaussian="A query with gaps")
            answers = method(rows, self.n_threads)
        return answers if shape is None else answers.reshape(answers.shape[:-1] + shape)[()]

    @blockwise
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density at each row of X, or at each point of an array that `grid` returned."""
        self._fitted()
        return self._by_row(self._log_density, X)

    def _log_density(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        if self.nan_policy == "marginalize":
            return slices.partial_log_density(self._density, X, n_threads)
        return self._density.log_density(X, n_threads)

    @blockwise
    def pdf(self, X: ArrayLike) -> np.ndarray:
        """The density at each row of X."""
        return np.exp(self.score_samples(X))

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The total log likelihood of X, with each row's multiplied by its weight."""
        return arguments.total(np.asarray(self.score_samples(X)), sample_weight)

    @blockwise
    def typicality(self, X: ArrayLike) -> np.ndarray:
        """For each row, the share of the training rows that are at most as likely: a p-value.

        No training row counts its own kernel, so 5% of those rows and of new ones fall below 0.05.
        The first call fits the density eight more times.
        """
        return self._by_row(self._fitted().typicality, X)

    def band(self, X: ArrayLike, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """A pointwise confidence band for `pdf`: its low and its high end at each row of X.

        The first call builds the density again from reweighted rows, or groups, without searching
        again. The band allows for the bias of smoothing, but not for detail too fine for the rows
        to show.
        """
        answers, level = self._fitted(), arguments.check_level("level", level)
        low, high = self._by_row(lambda rows, n: answers.spread.band(rows, level, n), X)
        return low, high

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """The probability of a value of at most x, for one feature."""
        law = self._fitted("cdf").distribution(self.n_threads)
        return self._on_line(law.cdf, "x", self._layout.numbers(0, "x", x))[()]

    def ppf(self, q: ArrayLike) -> np.ndarray:
        """The quantile function: the least value at which `cdf` reaches q."""
        law = self._fitted("ppf").distribution(self.n_threads)
        return self._layout.values(0, self._on_line(law.ppf, "q", arguments.check_chances(q)))[()]

    def _on_line(self, method: Any, name: str, values: np.ndarray) -> np.ndarray:
        if (is_gap := np.isnan(values)).any() and self.nan_policy == "raise":
            raise ValueError(f"{name} contains NaN.")
        answers = np.full(values.shape, np.nan)
        answers[~is_gap] = method(values[~is_gap])
        return answers[:, 0] if values.shape[1:] == (1,) else answers

    def probability(self, low: Any = None, high: Any = None) -> float:
        """The mass of the box from `low` to `high`.

        Each is a value, one for each feature, or a dict by name or position. None, or a feature
        that a dict leaves out, is an open end. On a cycle the box runs upward from `low`, so 350
        to 10 degrees passes north. For a count or for levels, both ends are included. Levels
        that have no order take the same one at both ends.

        It is exact if only one feature is bounded, or Gaussian kernels follow the axes. Otherwise
        it is within 0.0002; or 0.002 with another kernel and several features.
        """
        density, layout, names = self._density, self._layout, self._names
        low = arguments.check_corner("low", low, -np.inf, self._columns, names, layout)[
            layout.order
        ]
        high = arguments.check_corner("high", high, np.inf, self._columns, names, layout)[
            layout.order
        ]
        arguments.check_box(low, high, density.axes, names, layout)
        p = len(density.axes)
        allowed = {
            c: arguments.allowed_levels(layout, f, names[f], low[p + c], high[p + c])
            for c, f in enumerate(layout.leveled)
            if np.isfinite([low[p + c], high[p + c]]).any()
        }
        return float(self._answers.probability(low[:p], high[:p], allowed, self.n_threads))

    def level(self, mass: ArrayLike) -> Any:
        """The density above which this much of the mass lies; or one for each of several masses.

        The mass above it is right to 0.0001 for one feature, and to 0.005 for several.
        """
        return self._fitted().levels(arguments.check_masses(mass), self.n_threads)[()]

    def hdi(self, mass: float = 0.95) -> np.ndarray:
        """The highest-density intervals of one feature: the shortest set that holds this mass.

        Returns
        -------
        ndarray of shape (n_intervals, 2)
            In ascending order. One that passes the end of a cycle runs on, as from 340 to 380.
            For a count the ends are whole and included, and hold at least this mass.
        """
        answers, mass = self._fitted("hdi"), check_scalar(mass, "mass", Real)
        found = answers.intervals(float(arguments.check_masses(mass)), self.n_threads)
        return self._layout.values(0, found)

    def modes(self) -> np.ndarray:
        """The local maxima of `pdf`, as (n_modes, n_features), highest first.

        Bumps below ``level(0.999)`` are left out. So is a ripple of the default density: a bump
        that rises under 5% above the valley toward a higher one. With several features the search
        starts from draws, so it may miss a mode that holds under about 1% of the mass.
        """
        answers = self._fitted(gaussian="modes", numbers="modes")
        return self._layout.array(answers.modes(self._is_default, self.n_threads))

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
            widths[layout.of(rest).order[: len(numbers)]] *= slices.narrowing(
                density, found, numbers
            )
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

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Random draws, one a row; a vector if the density was fitted to one.

        A frame that is not all numbers gives a frame of the same library, columns and types.
        """
        answers, n_samples = self._fitted(), check_count("n_samples", n_samples, low=0)
        draws = answers.sample(n_samples, as_generator(random_state), self.n_threads)
        return self._layout.values(0, draws[:, 0]) if self._is_flat else self._layout.table(draws)

    def grid(self, size: int | tuple[int, ...] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The density on a grid that covers it, for up to three features.

        Under a rule, the points are evenly spaced unless that would miss some of the density; then
        they crowd where it changes. With a number as bandwidth, they are always even on the warped
        scale. The density is scaled so that its trapezoid integral is 1, however coarse the grid.

        Parameters
        ----------
        size : int, or one for each feature, optional
            Points along each axis, at least 4. By default 1,024, or 64 for three features.

        Returns
        -------
        points : ndarray of shape (size,) for one feature, or (size, ..., size, n_features)
        density : ndarray of shape (size, ..., size)
        """
        density, p = self._fitted(numbers="grid").sketch or self._density, self.n_features_in_
        sizes = np.ravel(GRID_SIZES.get(p, 0) if size is None else size)
        if p not in GRID_SIZES or len(sizes) not in (1, p):
            raise ValueError(
                f"grid takes up to 3 features, and one size or one each; there are {p}."
            )
        sizes = np.full(p, [check_count("size", n, low=4, high=2**31) for n in sizes])
        axes, values = density_grid(density, sizes, not self._has_rule, self.n_threads)
        axes = alike([self._layout.values(f, x) for f, x in enumerate(axes)])
        if p == 1:
            return axes[0], values
        return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1), values

    def plot(
        self,
        ax: Any = None,
        mass: ArrayLike | None = None,
        *,
        color: Any = None,
        label: Any = None,
        fill: bool | None = None,
        band: float | None = None,
        by: Any = None,
        **style: Any,
    ) -> Any:
        """Draw a curve for one feature, or contours for two, and return the axes.

        Columns of levels are left out, but for `by`. One that stands alone is drawn as bars.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Pass those of an earlier plot to overlay this one. By default, a new figure's.
        mass : float or floats, optional
            What each contour holds; by default 0.68 and 0.95. A curve is shaded above `level`.
        color : optional
            By default, the next of the axes' colours.
        label : str, optional
            For the legend.
        fill : bool, optional
            By default contours are filled, unless there are several sets, and a curve is not.
        band : float, optional
            A level of confidence, such as 0.95, at which to shade a curve's `band`.
        by : name or position, optional
            A column of levels. Each gets its own density, of mass 1, and a line in the legend.
        **style
            For matplotlib.
        """
        self._fitted()
        style |= {k: v for k, v in (("color", color), ("label", label)) if v is not None}
        masses = None if mass is None else arguments.check_masses(mass).ravel()
        band = None if band is None else arguments.check_level("band", band)
        return self._picture(by).plot(ax, masses, band, style | {"fill": fill})

    def _picture(self, by: Any) -> Picture:
        if by is not None:
            (by,) = arguments.positions([by], self._columns, self.n_features_in_)
        return Picture(self._answers, self._layout, self._names, by, self.n_threads)

    def corner(
        self,
        mass: ArrayLike = MASSES,
        *,
        axes: Any = None,
        color: Any = None,
        label: Any = None,
        fill: bool | None = None,
        by: Any = None,
        **style: Any,
    ) -> np.ndarray:
        """Draw each feature's marginal, and below those the contours of each pair.

        Returns the axes by (row, column), with None above the diagonal. Pass them as `axes` to
        overlay another density. The other parameters are those of `plot`, but for `band`.
        """
        if "ax" in style or any(hasattr(each, "figure") for each in np.ravel(mass)):
            raise TypeError("To overlay, pass what corner returned by name: corner(axes=axes).")
        if "band" in style:
            raise TypeError("corner draws no band. Plot the marginal() of one feature.")
        self._fitted(gaussian="corner")
        style |= {k: v for k, v in (("color", color), ("label", label)) if v is not None}
        masses = arguments.check_masses(mass).ravel()
        return self._picture(by).corner(axes, masses, style | {"fill": fill})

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

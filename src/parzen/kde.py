"""Kernel density estimation."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import DensityMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from parzen._core.knots import Profile
from parzen._data.arguments import as_array, check_floats, is_frame, is_labelled, series_name
from parzen._data.parameters import (
    as_generator,
    check_count,
    check_numbers,
    check_option,
    check_threads,
)
from parzen._data.tables import by_feature, check_features, check_table
from parzen._density import arguments
from parzen._density.answers.grid import density_grid
from parzen._density.answers.kept import Answers
from parzen._density.answers.plot import plot_corner, plot_density
from parzen._density.fit import RULES, fit_density
from parzen._density.model import slices
from parzen._density.model.density import Density
from parzen._density.options import Given, Options
from parzen._density.sample.support import check_period, check_support
from parzen._estimator.base import Estimator, atomic, shallow_copy
from parzen._estimator.lazy import blockwise
from parzen.kernels import NAMED, as_kernel
from parzen.smoothing import Smoothing

MASSES = (0.68, 0.95)  # what one and two standard deviations of a normal law hold
GRID_SIZES = {1: 1024, 2: 1024, 3: 64}  # points along each axis, by the number of features


class KDE(DensityMixin, Estimator):
    """An exact kernel density estimate, which by default finds the shape of the sample itself.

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
    nan_policy : {"raise", "omit"}, default="raise"
        With "omit", `fit` leaves out the rows that have NaN, and such a query is answered by NaN.
    n_threads : int, optional
        By default, as many as OpenMP allows.

    Attributes
    ----------
    bandwidth_ : float or ndarray
        A float for one feature. Where widths vary, this is a typical one.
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
        X : array-like of shape (n_rows,) or (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Whole numbers are frequencies. Other weights count as their effective sample size.
        groups : array-like of shape (n_rows,), optional
            Rows that are not independent, such as one animal's fixes. They are held out together
            by "auto", "lscv" and "mlcv", and by `typicality`.
        """
        self._check_parameters()
        name, may_lack = series_name(X), self.nan_policy == "omit"
        table: Any = X if is_frame(X) or issparse(X) else as_array(X)
        self._is_flat = not is_frame(X) and table.ndim == 1
        table = table[:, None] if self._is_flat else table
        X = check_features(self, table, reset=True, may_lack=may_lack)
        generic = [str(name or "x")] if X.shape[1] == 1 else [f"x{f}" for f in range(X.shape[1])]
        self._names = list(getattr(self, "feature_names_in_", generic))
        arguments.warn_if_turned(*X.shape)

        given = arguments.check_rows(X, sample_weight, groups, may_lack)
        options = self._options(given.X)
        if options.rule:
            arguments.warn_if_few(given)
        recipe, built, sketch = fit_density(given, options)
        bandwidth = recipe.bandwidth
        self._answers = Answers(built, (given, options), None, sketch)
        self._has_rule = bool(options.rule)
        is_one = X.shape[1] == 1 or not (options.rule or np.ndim(options.bandwidth))
        self.bandwidth_ = float(bandwidth.flat[0]) if is_one and bandwidth.ndim == 1 else bandwidth
        return self

    def _check_parameters(self) -> None:
        check_option("boundary", self.boundary, ["auto", "log", "logit", "reflect"])
        check_option("adaptive", self.adaptive, ["auto", True, False])
        check_option("nan_policy", self.nan_policy, ["raise", "omit"])
        if isinstance(self.bandwidth, str):
            check_option("bandwidth, if text,", self.bandwidth, RULES)
        if not (isinstance(self.adjust, Real) and 1e-6 <= float(self.adjust) <= 1e6):
            raise ValueError(f"adjust must be a number from 1e-6 to 1e6; got {self.adjust!r}.")
        check_threads(self.n_threads)

    def _options(self, X: np.ndarray) -> Options:
        p, kernel = X.shape[1], as_kernel(self.kernel, density=True)
        periods = check_period(by_feature(self, "period", self.period, optional=True), p)
        support = by_feature(self, "support", self.support, optional=True)
        edges = check_support(support, self.boundary, periods)
        bandwidth = by_feature(self, "bandwidth", self.bandwidth)
        return Options(
            bandwidth
            if isinstance(bandwidth, str | Smoothing)
            else check_numbers("bandwidth", bandwidth),
            NAMED["gaussian"] if kernel.profile == Profile.GAUSSIAN else kernel,
            kernel.sharpness,
            arguments.check_axes(X, edges, periods, self.boundary, self._names),
            self.boundary,
            self.adaptive if isinstance(self.adaptive, str) else bool(self.adaptive),
            float(self.adjust),
            self.n_threads,
        )

    @property
    def _density(self) -> Density:
        return self._fitted().density

    def _fitted(self, one_feature: str = "", gaussian: str = "") -> Answers:
        """The answers, for a method that may need one feature or the Gaussian kernel."""
        if "_answers" not in self.__dict__:
            check_is_fitted(self)
        check_threads(self.n_threads)
        if one_feature and self.n_features_in_ > 1:
            raise ValueError(
                f"{one_feature} needs one feature, but the density has {self.n_features_in_}. "
                f"Take a marginal() first."
            )
        if gaussian and self._answers.density.profile != Profile.GAUSSIAN:
            raise ValueError(f"{gaussian} needs the Gaussian kernel: no other gives it exactly.")
        return self._answers

    def _by_row(self, method: Any, X: Any) -> np.ndarray:
        """A method's answer for each row of X, or each point of an array that `grid` returned."""
        shape, may_lack = None, self.nan_policy == "omit"
        if not (is_frame(X) or issparse(X)):
            X = as_array(X)
            if X.ndim < 2 and self.n_features_in_ == 1:
                shape, X = X.shape, X.reshape(-1, 1)
            elif X.ndim > 2:
                shape, X = X.shape[:-1], X.reshape(-1, X.shape[-1])
        if shape is not None and np.shape(X)[1] == self.n_features_in_:
            rows = check_table(X, may_lack)  # a vector or a grid has no column names to check
        else:
            rows = check_features(self, X, reset=False, may_lack=may_lack).astype(float, copy=False)
        if may_lack:
            answers, is_whole = np.full(len(rows), np.nan), ~np.isnan(rows).any(axis=1)
            answers[is_whole] = method(rows[is_whole], self.n_threads)
        else:
            answers = method(rows, self.n_threads)
        return answers if shape is None else answers.reshape(shape)[()]

    @blockwise
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density at each row of X, or at each point of an array that `grid` returned."""
        return self._by_row(self._density.log_density, X)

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

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """The probability of a value of at most x, for one feature."""
        return self._on_line(self._fitted("cdf").distribution(self.n_threads).cdf, "x", x)

    def ppf(self, q: ArrayLike) -> np.ndarray:
        """The quantile function: the least value at which `cdf` reaches q."""
        return self._on_line(self._fitted("ppf").distribution(self.n_threads).ppf, "q", q)

    def _on_line(self, method: Any, name: str, given: ArrayLike) -> np.ndarray:
        values = check_floats(name, given)
        if (is_gap := np.isnan(values)).any() and self.nan_policy != "omit":
            raise ValueError(f"{name} contains NaN.")
        answers = np.full(values.shape, np.nan)
        answers[~is_gap] = method(values[~is_gap])
        return answers[:, 0] if values.shape[1:] == (1,) else answers[()]

    def probability(self, low: Any = None, high: Any = None) -> float:
        """The mass of the box from `low` to `high`.

        Each is a number, one for each feature, or a dict by name or position. None, or a feature
        that a dict leaves out, is an open end. On a cycle the box runs upward from `low`, so 350
        to 10 degrees passes north. For a count, both ends are included.

        It is exact if only one feature is bounded, or Gaussian kernels follow the axes. Otherwise
        it is within 0.0002; or 0.002 with another kernel and several features.
        """
        density, columns = self._density, (self._columns, self.n_features_in_)
        low = arguments.check_corner("low", low, -np.inf, *columns)
        high = arguments.check_corner("high", high, np.inf, *columns)
        for axis, name, a, b in zip(density.axes, self._names, low, high, strict=True):
            if axis.wraps and np.isinf(a) != np.isinf(b):
                raise ValueError(f"{name!r} is periodic, so give both of its ends or neither.")
            if a > b and not (axis.wraps and np.isfinite(a)):
                raise ValueError(f"low must not be above high, but {name!r} has {a} and {b}.")
        return self._answers.probability(low, high, self.n_threads)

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
        return answers.intervals(float(arguments.check_masses(mass)), self.n_threads)

    def modes(self) -> np.ndarray:
        """The local maxima of `pdf`, as (n_modes, n_features), highest first.

        Bumps below ``level(0.999)`` are left out. So is a ripple of the default density: a bump
        that rises under 5% above the valley toward a higher one. With several features the search
        starts from draws, so it may miss a mode that holds under about 1% of the mass.
        """
        is_default = isinstance(self.bandwidth, str) and self.bandwidth == "auto"
        return self._fitted(gaussian="modes").modes(is_default, self.n_threads)

    def marginal(self, features: Any) -> KDE:
        """The exact density of some of the features, given by name or position."""
        density, is_flat = self._fitted(gaussian="marginal").density, np.isscalar(features)
        kept = arguments.positions(
            [features] if is_flat else features, self._columns, len(self._names)
        )
        return self._of(kept, slices.marginal(density, kept), self._bandwidths(kept), is_flat)

    def conditional(self, values: Mapping[Any, float]) -> KDE:
        """The exact density of the other features, given a value for each of some.

        `values` is a dict by name or position, such as ``{"age": 40}``.
        """
        density, p = self._fitted(gaussian="conditional").density, self.n_features_in_
        if not is_labelled(values) or is_frame(values):
            raise TypeError(f"conditional takes a dict of values by feature; got {values!r}.")
        entries = dict(values.items())
        known = arguments.positions(entries, self._columns, p)
        x = check_numbers("The values", list(entries.values()))
        if len(known) == p or x.ndim > 1:
            raise ValueError("Give one value for each of some features, and leave another out.")
        if (found := slices.conditional(density, known, x)) is None:
            raise ValueError(f"The density is 0 at {entries!r}, so nothing can be said given that.")
        rest = [f for f in range(p) if f not in known]
        if np.ndim(self.bandwidth_) == 2:
            widths = slices.conditional_covariance(np.asarray(self.bandwidth_), known, rest)
        elif self._has_rule:
            widths = self._bandwidths(rest) * slices.narrowing(density, found, rest)
        else:
            widths = self._bandwidths(rest)
        return self._of(rest, found, widths, False)

    def _bandwidths(self, features: list[int]) -> np.ndarray:
        widths = np.asarray(self.bandwidth_)
        return widths[np.ix_(*[features] * widths.ndim)]

    def _of(self, features: list[int], density: Density, widths: np.ndarray, is_flat: bool) -> KDE:
        """A fitted density of some features, with the settings that apply to those."""
        other, axes = shallow_copy(self), density.axes
        is_number = widths.size == 1 and widths.ndim < 2
        other.bandwidth_ = widths.item() if is_number else widths
        if not self._has_rule:
            other.bandwidth = other.bandwidth_ / self.adjust
        if self.support is not None:
            other.support = [axis[:2] for axis in axes]
        if self.period is not None:
            other.period = [axis.high - axis.low if axis.wraps else None for axis in axes]
        if hasattr(self, "feature_names_in_"):
            other.feature_names_in_ = self.feature_names_in_[features]
        other._columns = self._columns and [self._columns[f] for f in features]
        other._names, other._is_flat = [self._names[f] for f in features], is_flat
        other.n_features_in_ = len(features)
        other._answers = self._answers.of(features, density, self.n_threads)
        return other

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Random draws, one a row; a vector if the density was fitted to one."""
        answers, n_samples = self._fitted(), check_count("n_samples", n_samples, low=0)
        draws = answers.sample(n_samples, as_generator(random_state), self.n_threads)
        return draws[:, 0] if self._is_flat else draws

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
        density, p = self._fitted().sketch or self._density, self.n_features_in_
        sizes = np.ravel(GRID_SIZES.get(p, 0) if size is None else size)
        if p not in GRID_SIZES or len(sizes) not in (1, p):
            raise ValueError(
                f"grid takes up to 3 features, and one size or one each; there are {p}."
            )
        sizes = np.full(p, [check_count("size", n, low=4, high=2**31) for n in sizes])
        axes, values = density_grid(density, sizes, not self._has_rule, self.n_threads)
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
        **style: Any,
    ) -> Any:
        """Draw a curve for one feature, or contours for two, and return the axes.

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
            By default contours are filled, and a curve is not.
        **style
            For matplotlib.
        """
        density, style = self._density, style | {"fill": fill}
        style |= {k: v for k, v in (("color", color), ("label", label)) if v is not None}
        masses: Any = np.array(MASSES) if self.n_features_in_ > 1 else ()
        masses = masses if mass is None else arguments.check_masses(mass).ravel()
        return plot_density(density, self._names, ax, masses, style, self.n_threads)

    def corner(
        self,
        mass: ArrayLike = MASSES,
        *,
        axes: Any = None,
        color: Any = None,
        label: Any = None,
        fill: bool = True,
        **style: Any,
    ) -> np.ndarray:
        """Draw each feature's marginal, and below those the contours of each pair.

        Returns the axes by (row, column), with None above the diagonal. Pass them as `axes` to
        overlay another density. The other parameters are those of `plot`.
        """
        if "ax" in style or any(hasattr(each, "figure") for each in np.ravel(mass)):
            raise TypeError("To overlay, pass what corner returned by name: corner(axes=axes).")
        density, masses = self._fitted(gaussian="corner").density, arguments.check_masses(mass)
        style |= {"color": color, "label": label, "fill": fill}
        return plot_corner(density, self._names, axes, masses.ravel(), style, self.n_threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.nan_policy == "omit"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_answers" in state:
            state["_answers"] = self._answers.saved()
        return state

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        return (
            state | {"_answers": Answers.load(state["_answers"])} if "_answers" in state else state
        )


def source_of(kde: KDE) -> tuple[Given, Options, Density]:
    """The rows and the settings that an estimator was fitted with, and its density."""
    assert kde._answers.source
    return *kde._answers.source, kde._density

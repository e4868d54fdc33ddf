"""All that a fitted `KDE` can be asked, but for the densities of some of its features."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import DensityMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from parzen._core.knots import Profile
from parzen._data.arguments import as_array, is_frame
from parzen._data.columns import Kind
from parzen._data.parameters import as_generator, check_count, check_threads
from parzen._data.schema import Schema
from parzen._data.tables import Source, check_columns
from parzen._density import arguments
from parzen._density.answers.grid import density_grid
from parzen._density.answers.kept import Answers
from parzen._density.answers.picture import MASSES, Picture
from parzen._density.layout import TableLayout, alike
from parzen._density.model import slices
from parzen._density.model.density import Density
from parzen._estimator.base import TableEstimator
from parzen._estimator.lazy import blockwise

GRID_SIZES = {1: 1024, 2: 1024, 3: 64}  # points along each axis, by the number of features


class DensityEstimator(DensityMixin, TableEstimator):
    bandwidth: Any
    nan_policy: str
    n_threads: int | None
    _answers: Answers
    _layout: TableLayout
    _names: list[Any]
    _is_flat: bool
    _has_rule: bool

    def _fitted_schema(self) -> Schema:
        return self._layout.schema

    @property
    def _is_default(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth == "auto"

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
        density, layout = self._density, self._layout
        box = arguments.check_box(low, high, density.axes, self._columns, self._names, layout)
        return float(self._answers.probability(*box, self.n_threads))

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

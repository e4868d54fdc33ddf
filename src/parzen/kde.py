"""Kernel density estimation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parzen._data.arguments import as_array, check_floats, is_frame, series_name
from parzen._data.parameters import as_generator, check_count, check_option, check_threads
from parzen._data.tables import by_feature, check_features, check_table
from parzen._data.targets import check_weights
from parzen._density.cdf import Distribution
from parzen._density.fit import RULES, Request, fit_mixture
from parzen._density.grid import density_grid
from parzen._density.mixture import Mixture
from parzen._density.plot import plot_density
from parzen._density.support import check_support, check_within
from parzen._estimator.base import Estimator, atomic
from parzen._estimator.lazy import blockwise
from parzen.kernels import as_kernel


class KDE(DensityMixin, Estimator):
    """An exact kernel density estimate, with plug-in bandwidths and bounded support.

    Parameters
    ----------
    bandwidth : str, float or array-like, default="auto"
        The kernel's standard deviation, one for each feature, or its covariance matrix; or a rule:
        "auto", "sj", "isj", "iterative", "silverman", "scott", "lscv" or "mlcv". Under a warp it
        is on the warped scale.
    kernel : str or Sharpened, default="gaussian"
        See `parzen.kernels`.
    support : (low, high), or one pair for each feature, optional
        The density is 0 outside it. An end may be infinite or None.
    boundary : {"auto", "log", "logit", "reflect"}, default="auto"
        "log" estimates the density of the logarithm of the distance from the edge, and "logit" of
        the log odds; neither takes values on that edge. "reflect" folds mass back at the edges.
        "auto" chooses a warp for each edge if the bandwidth is a rule, and reflects otherwise.
    adaptive : bool or "auto", default="auto"
        Whether the width varies from row to row. By default only ``bandwidth="auto"`` adapts.
    n_threads : int, optional
        By default, as many as OpenMP allows.

    Attributes
    ----------
    bandwidth_ : float or ndarray
        A float for one feature. If the estimate adapts, this is the width that it starts from.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    Every method but `grid` is exact. `pdf` costs at most rows × queries, and far less where the
    bandwidth is narrow.

    Examples
    --------
    >>> x = np.random.default_rng(0).exponential(size=2000)
    >>> kde = KDE(support=(0, None)).fit(x)
    >>> kde.pdf([-1, 0, 1]).round(1)
    array([0. , 1. , 0.4])
    >>> kde.ppf([0.5]).round(1)
    array([0.7])
    """

    _cache: dict[str, Distribution]

    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        kernel: Any = "gaussian",
        support: Any = None,
        boundary: str = "auto",
        adaptive: bool | str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.support = support
        self.boundary = boundary
        self.adaptive = adaptive
        self.n_threads = n_threads

    @atomic
    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the bandwidth, and keep the rows.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            Whole numbers are frequencies. Other weights count as their effective sample size.
        """
        check_option("boundary", self.boundary, ["auto", "log", "logit", "reflect"])
        check_option("adaptive", self.adaptive, ["auto", True, False])
        if isinstance(self.bandwidth, str):
            check_option("bandwidth, if text,", self.bandwidth, RULES)
        check_threads(self.n_threads)
        kernel, name = as_kernel(self.kernel, density=True), series_name(X)
        given: Any = X if is_frame(X) or issparse(X) else as_array(X)
        self._is_flat = not is_frame(X) and given.ndim == 1
        X = check_features(self, given[:, None] if self._is_flat else given, reset=True)
        X = X.astype(np.float64, copy=False)
        p, weights = X.shape[1], None
        generic = [str(name or "x")] if p == 1 else [f"x{f}" for f in range(p)]
        self._names = list(getattr(self, "feature_names_in_", generic))
        if sample_weight is not None:
            weights = check_weights(sample_weight, len(X))
            X, weights = X[weights > 0], weights[weights > 0]

        edges = check_support(by_feature(self, "support", self.support), self.boundary, p)
        check_within(X, edges, self.boundary, self._names)
        bandwidth = by_feature(self, "bandwidth", self.bandwidth)
        request = Request(bandwidth, kernel, edges, self.boundary, self.adaptive, self.n_threads)
        self._mixture, self._cache = fit_mixture(X, weights, request), {}
        sigma, correlation = self._mixture.smoothing.sigma, self._mixture.smoothing.correlation
        if correlation is not None:
            self.bandwidth_ = sigma[:, None] * correlation * sigma
        elif p == 1 or (np.ndim(bandwidth) == 0 and not isinstance(bandwidth, str)):
            self.bandwidth_ = float(sigma[0])
        else:
            self.bandwidth_ = sigma.copy()
        return self

    @blockwise
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density at each row of X, or at each point of an array that `grid` returned."""
        check_is_fitted(self)
        check_threads(self.n_threads)
        shape = None
        if not (is_frame(X) or issparse(X)):
            X = as_array(X)
            if X.ndim < 2 and self.n_features_in_ == 1:
                shape, X = X.shape, X.reshape(-1, 1)
            elif X.ndim > 2:
                shape, X = X.shape[:-1], X.reshape(-1, X.shape[-1])
        if shape is not None and np.shape(X)[1] == self.n_features_in_:
            rows = check_table(X)  # a vector or a grid has no column names to check
        else:
            rows = check_features(self, X, reset=False).astype(np.float64, copy=False)
        logs = self._mixture.exact.log_density(rows, self.n_threads)
        return logs if shape is None else logs.reshape(shape)[()]

    @blockwise
    def pdf(self, X: ArrayLike) -> np.ndarray:
        """The density at each row of X."""
        return np.exp(self.score_samples(X))

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The total log likelihood of X."""
        return float(self.score_samples(X).sum())

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """The probability of a value of at most x, for one feature."""
        values, shape = self._on_line("x", x)
        return self._cache["distribution"].cdf(values).reshape(shape)[()]

    def ppf(self, q: ArrayLike) -> np.ndarray:
        """The quantile function, which inverts `cdf`."""
        values, shape = self._on_line("q", q)
        if len(outside := values[(values < 0) | (values > 1)]):
            raise ValueError(f"q must lie between 0 and 1; got {outside[0]}.")
        return self._cache["distribution"].ppf(values).reshape(shape)[()]

    def _on_line(self, name: str, x: ArrayLike) -> tuple[np.ndarray, tuple[int, ...]]:
        check_is_fitted(self)
        if self.n_features_in_ > 1:
            raise ValueError(
                f"cdf and ppf need one feature; the density has {self.n_features_in_}."
            )
        values = check_floats(name, x)
        if np.isnan(values).any():
            raise ValueError(f"{name} contains NaN.")
        if "distribution" not in self._cache:
            self._cache["distribution"] = Distribution(self._mixture.exact, self.n_threads)
        return values.ravel(), values.shape[:1] if values.shape[1:] == (1,) else values.shape

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Random draws, one a row; a vector if the density was fitted to one."""
        check_is_fitted(self)
        n_samples = check_count("n_samples", n_samples, low=0)
        draws = self._mixture.exact.sample(n_samples, as_generator(random_state))
        return draws[:, 0] if self._is_flat else draws

    def grid(self, size: int | tuple[int, ...] = 1024) -> tuple[np.ndarray, np.ndarray]:
        """The density on a grid that covers it, by binning and the FFT; for up to three features.

        The density is never negative, and its trapezoid integral is 1 however coarse the grid.
        Where the step is s of the narrowest kernel's widths along each axis, a Gaussian estimate is
        off by at most Σ s² / 8 of its peak, plus 1% (several features: 8%) if it adapts.

        Parameters
        ----------
        size : int, or one for each feature, default=1024
            Points along each axis, at least 4. They are evenly spaced on the warped scale.

        Returns
        -------
        points : ndarray of shape (size,) for one feature, or (size, ..., size, n_features)
        density : ndarray of shape (size, ..., size)
        """
        check_is_fitted(self)
        p, sizes = self.n_features_in_, np.ravel(size)
        if p > 3 or len(sizes) not in (1, p):
            raise ValueError(
                f"grid takes up to 3 features, and one size or one each; there are {p}."
            )
        sizes = np.resize([check_count("size", n, low=4, high=2**31) for n in sizes], p)
        axes, density = density_grid(self._mixture, sizes, self.n_threads)
        if p == 1:
            return axes[0], density
        return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1), density

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw a curve for one feature, or filled contours for two, and return the axes.

        `style` goes to matplotlib. The view leaves out the farthest outliers.
        """
        check_is_fitted(self)
        return plot_density(self._mixture.exact, self._names, ax, self.n_threads, style)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.pop("_cache", None) is not None:
            state["_mixture"] = self._mixture.saved()
        return state

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "_mixture" not in state:
            return state
        return state | {"_mixture": Mixture.load(state["_mixture"]), "_cache": {}}

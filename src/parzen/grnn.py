"""The general regression neural network."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from parzen._data.arguments import check_floats
from parzen._data.parameters import check_numbers, check_option
from parzen._data.rows import Rows
from parzen._data.targets import check_groups, check_targets, check_weights
from parzen._estimator.base import atomic
from parzen._estimator.lazy import blockwise
from parzen._estimator.supervised import ParzenEstimator
from parzen._model.fitted import ParzenModel
from parzen._model.local_linear import EXACT, check_plane_size
from parzen._uncertainty.calibration import distributed


class GRNNRegressor(MultiOutputMixin, RegressorMixin, ParzenEstimator):
    """Specht's general regression neural network: a kernel-weighted local fit of the targets.

    Parameters
    ----------
    sigma : "auto", float, array-like, search or Smoothing, default="auto"
        As in `PNNClassifier`. Several targets share one smoothing.
    kernel : str or Sharpened, default="gaussian"
        See `parzen.kernels`. A query that a compact kernel does not reach gets the target of its
        nearest pattern.
    degree : {"auto", 0, 1}, default="auto"
        0 is Specht's weighted mean. 1 fits a plane around each query, which follows slopes, and
        extrapolates them for a few sigmas before it levels off.
        Either gives that local fit alone.
        With "auto", the default search blends the better of the two with its other members, and
        `Gradient` picks it; without such a search, it means 0. The default continues slopes
        beyond the rows; with any other `sigma`, predictions stay within the targets' range.
    categorical_features, n_threads, random_state, verbose
        As in `PNNClassifier`.

    Attributes
    ----------
    degree_ : int
    sigma_, smoothing_, search_results_, columns_, feature_importances_, patterns_
        As in `PNNClassifier`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> model = GRNNRegressor(sigma=1.0).fit([[0], [1]], [100, 200])
    >>> model.predict([[0], [1000]]).round(3)
    array([137.754, 200.   ])
    """

    def __init__(
        self,
        sigma: Any = "auto",
        *,
        kernel: Any = "gaussian",
        degree: int | str = "auto",
        categorical_features: Any = "auto",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.kernel = kernel
        self.degree = degree
        self.categorical_features = categorical_features
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Keep a copy of the rows, and choose the smoothing. See `PNNClassifier.fit`.

        `y` has shape (n_rows,) or (n_rows, n_targets).
        """
        check_option("degree", self.degree, ["auto", 0, 1])
        table = self._read(X, first=True)
        X = table.X
        y, weights = check_targets(y, len(X)), check_weights(sample_weight, len(X))
        self._target_shape = y.shape[1:]
        rows = Rows(X, y.reshape(len(X), -1), weights, check_groups(groups, len(X)))
        self._start(table, rows, None, self.degree)
        return self

    @atomic
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows. The search runs again when that is due: see `PNNClassifier.partial_fit`."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        table = self._read(X, first=False)
        X = table.X
        y = check_targets(y, len(X)).reshape(len(X), -1)
        n_targets = int(np.prod(self._target_shape))
        if y.shape[1] != n_targets:
            raise ValueError(f"y has {y.shape[1]} targets, but the model has {n_targets}.")
        self._extend(
            self._model, table, Rows(X, y, check_weights(sample_weight, len(X), allow_zero=True))
        )
        return self

    def _smoothed(self, model: ParzenModel, rows: Rows) -> ParzenModel:
        model = super()._smoothed(model, rows)
        if model.degree == "auto":
            return model
        ridge = (model.smoothing.ridge or EXACT) if model.degree else None
        return replace(model, smoothing=replace(model.smoothing, ridge=ridge, committee=None))

    def _adopt(self, model: ParzenModel) -> None:
        ridge, n_targets = model.smoothing.ridge, int(np.prod(self._target_shape))
        if ridge is not None and (model.degree == 1 or ridge <= EXACT):
            check_plane_size(
                len(model.store), model.schema.n_columns - len(model.schema.coded), n_targets, ridge
            )
        super()._adopt(model)
        self.degree_ = int(ridge is not None)

    @blockwise
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The local fit's value at each row of X."""
        model, X = self._ask(X)
        return model.means(X, self.n_threads).reshape(len(X), *self._target_shape)

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> np.ndarray:
        """Quantiles of the target at each row of X, by (row, quantile); with several targets, by
        (row, quantile, target).

        Each is the least value at which `predict_cdf` reaches its probability, so they never cross.

        Parameters
        ----------
        X : table of shape (n_queries, n_features)
        quantiles : float or array-like of float
            Between 0 and 1. ``[0.05, 0.95]`` gives a 90% interval.
        """
        levels = check_numbers("quantiles", quantiles).ravel()
        if not (len(levels) and (levels > 0).all() and (levels < 1).all()):
            raise ValueError(f"quantiles must lie strictly between 0 and 1; got {quantiles!r}.")
        return self._distributed(X, levels, is_inverse=True)

    def predict_cdf(self, X: ArrayLike, values: ArrayLike) -> np.ndarray:
        """The probability that the target is at most each value, by (row, value); with several
        targets, by (row, value, target).

        The distribution comes from the errors on held-out rows. It has atoms where targets pile up,
        and is wider where errors are larger and for a query that is unlike the training rows.

        Parameters
        ----------
        X : table of shape (n_queries, n_features)
        values : float or array-like of shape (n_values,)
            The same for every row, in the target's units.
        """
        values = check_floats("values", values)
        if values.ndim > 1 or not values.size or np.isnan(values).any():
            raise ValueError(
                "values must be a number or a list of numbers, which serves every row, with no NaN."
            )
        return self._distributed(X, values.ravel(), is_inverse=False)

    def _distributed(self, X: ArrayLike, asked: np.ndarray, is_inverse: bool) -> np.ndarray:
        model, X = self._ask(X)
        found = distributed(model, X, asked, is_inverse, self.n_threads)
        return found.reshape(len(X), len(asked), *self._target_shape)

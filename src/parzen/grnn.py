"""The general regression neural network."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from parzen._base import atomic
from parzen._core.sums import Block
from parzen._lazy import blockwise
from parzen._local_linear import EXACT
from parzen._model import ParzenModel
from parzen._store import Rows
from parzen._task import Task
from parzen._validation import (
    check_features,
    check_groups,
    check_option,
    check_targets,
    check_weights,
)


class GRNNRegressor(MultiOutputMixin, RegressorMixin, ParzenModel):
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
        With "auto", a `Gradient` search picks the better of the two and predictions
        stay within the range of the training targets; without such a search, it means 0.
    n_threads, random_state, verbose
        As in `PNNClassifier`.

    Attributes
    ----------
    degree_ : int
    sigma_, smoothing_, search_results_, feature_importances_, patterns_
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
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.kernel = kernel
        self.degree = degree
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
        X = check_features(self, X, reset=True)
        y, weights = check_targets(y, X), check_weights(sample_weight, len(X))
        self._target_shape, self._degree = y.shape[1:], self.degree
        self._start(X, y.reshape(len(X), -1), weights, check_groups(groups, len(X)))
        if self.degree_:
            self._layer  # noqa: B018 - refuses a fit that is too large now, not in predict
        return self

    @atomic
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows. The search runs again when their number has doubled."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        X = check_features(self, X, reset=False)
        y, n_targets = check_targets(y, X).reshape(len(X), -1), int(np.prod(self._target_shape))
        if y.shape[1] != n_targets:
            raise ValueError(f"y has {y.shape[1]} targets, but the model has {n_targets}.")
        self._extend(X, y, check_weights(sample_weight, len(X), allow_zero=True))
        return self

    def _smooth(self, rows: Rows) -> None:
        super()._smooth(rows)
        if self._degree != "auto":
            ridge = (self.smoothing_.ridge or EXACT) if self._degree else None
            self.smoothing_ = replace(self.smoothing_, ridge=ridge)
        self.degree_ = int(self.smoothing_.ridge is not None)

    def _task(self, rows: Rows, groups: np.ndarray | None = None) -> Task:
        return replace(super()._task(rows, groups), degree=self._degree)

    def _log_group_shares(self, block: Block) -> np.ndarray:
        return np.zeros_like(block.nearest)

    @blockwise
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The local fit's value at each row of X."""
        X = self._queries(X)
        predictions = self._layer.regress(X, self.n_threads)
        if self._degree == "auto":
            predictions = predictions.clip(*self._layer.target_range)
        return predictions.reshape(len(X), *self._target_shape)

"""What the classifier and the regressor share: rows that can be added, removed and explained."""

import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from parzen._base import Estimator, atomic
from parzen._condense import condense
from parzen._core.sums import Block
from parzen._layer import Layer
from parzen._statistics import mean_and_spread
from parzen._store import Rows, Store
from parzen._task import Task
from parzen._validation import (
    by_feature_name,
    check_count,
    check_features,
    check_option,
    check_threads,
)
from parzen.kernels import Gaussian, Kernel, as_kernel
from parzen.search import Gradient, Grid
from parzen.search._base import Search
from parzen.smoothing import Smoothing, as_smoothing


class ParzenModel(Estimator):
    """A model that is its training rows and a smoothing. All else is built from those on demand."""

    sigma: Any
    kernel: Any
    n_threads: int | None
    random_state: Any
    verbose: bool

    smoothing_: Smoothing
    _store: Store
    _kernel: Kernel
    _n_arrived: int
    _n_searched: int
    _cache: dict[str, Any]

    def _task(self, rows: Rows, groups: np.ndarray | None = None) -> Task:
        settings = self._kernel, self.n_threads, self.random_state, self.verbose
        return Task(rows.X, rows.y, rows.weights, groups, *settings)

    def _rows_changed(self) -> None:
        """Bring what depends on the rows up to date after `forget` or `condense`."""

    def _log_group_shares(self, block: Block) -> np.ndarray:
        """By (group, row), the logarithm of each group's share in the answer."""
        raise NotImplementedError

    def _start(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: Any = None) -> None:
        """Fit from nothing."""
        check_threads(self.n_threads)
        check_scalar(self.verbose, "verbose", (Integral, np.bool_))
        self._kernel = as_kernel(self.kernel, density=y.ndim == 2)
        self._n_arrived = 0
        rows = self._arrive(X, y, weights, groups)
        self._smooth(rows)  # with weightless rows still in place, for a splitter's indices
        self._store, self._cache = Store(rows.take(np.flatnonzero(weights))), {}

    def _extend(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Add rows, and search again if their number has doubled."""
        rows = self._arrive(X, y, weights, None).take(np.flatnonzero(weights))
        self._store, self._cache = self._store.plus(rows), {}
        if len(self._store) >= 2 * self._n_searched:
            self._smooth(self._store.rows)

    def _arrive(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: Any) -> Rows:
        ids = np.arange(self._n_arrived, self._n_arrived + len(X))
        self._n_arrived += len(X)
        return Rows(X, y, weights, np.full(len(X), -1) if groups is None else groups, ids)

    def _smooth(self, rows: Rows) -> None:
        search = self.sigma
        if isinstance(search, str):
            check_option("sigma, if text,", search, ["auto"])
            search = Gradient() if isinstance(self._kernel, Gaussian) else Grid()
        if isinstance(search, Search):
            groups = None
            if rows.groups.max() >= 0:  # rows that came later are each a group of their own
                groups = np.where(rows.groups < 0, rows.groups.max() + 1 + rows.ids, rows.groups)
            self.smoothing_, self.search_results_ = search.run(self._task(rows, groups))
        else:
            given = by_feature_name(self, "sigma", search)
            self.smoothing_, self.search_results_ = as_smoothing(given, rows.X.shape[1]), {}
        self.sigma_ = self.smoothing_.sigma
        self._n_searched = int(np.count_nonzero(rows.weights))

    @property
    def _layer(self) -> Layer:
        if "layer" not in self._cache:
            self._cache["layer"] = Layer.for_task(self._task(self._store.rows), self.smoothing_)
        return self._cache["layer"]

    def _queries(self, X: ArrayLike) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        check_threads(self.n_threads)
        return check_features(self, X, reset=False)

    def __sklearn_is_fitted__(self) -> bool:
        return "_store" in self.__dict__

    @property
    def patterns_(self) -> np.ndarray:
        """The training rows that the model holds, in order of arrival; read-only."""
        check_is_fitted(self)
        view = self._store.rows.X.view()
        view.flags.writeable = False
        return view

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the mean squared distance between rows, in kernel widths."""
        check_is_fitted(self)
        rows, smoothing = self._store.rows, self.smoothing_
        lengths = mean_and_spread(smoothing.warp(rows.X), rows.weights)[1] / smoothing.sigma
        if (whitening := smoothing.whitening()) is not None:
            lengths *= np.linalg.norm(whitening, axis=1)
        shares = np.square(lengths / lengths.max()) if lengths.any() else np.ones_like(lengths)
        return shares / shares.sum()

    def explain(self, X: ArrayLike, top: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """The training rows that carry each prediction.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        top : int, default=5
            How many rows to give for each query, or all of them if the model has fewer.

        Returns
        -------
        indices : ndarray of shape (n_queries, top)
            Arrival numbers, largest share first. -1 stands where too few rows have any share.
        shares : ndarray of shape (n_queries, top)
            Over all training rows they sum to 1, and over a class's rows to its probability.
            For regression they are the kernel weights of the local fit.
        """
        X, layer, ids = self._queries(X), self._layer, self._store.rows.ids
        as_kernel(self._kernel, density=True)
        top = min(check_count("top", top, high=10_000), len(ids))
        indices, shares = np.empty((len(X), top), np.int64), np.empty((len(X), top))
        for block in layer.columns(X, self.n_threads, largest=top):
            assert block.sources is not None
            found = block.columns[0] > 0
            logs = np.log(np.where(found, block.columns[0], 1))
            logs = np.where(found, logs + self._log_group_shares(block)[:, None], -np.inf)
            logs, sources = (a.reshape(-1, a.shape[2]).T for a in (logs, block.sources))
            order = np.argsort(-logs, axis=1, kind="stable")[:, :top]
            logs, sources = (np.take_along_axis(a, order, axis=1) for a in (logs, sources))
            indices[block.rows] = np.where(logs > -np.inf, ids[sources], -1)
            shares[block.rows] = np.exp(logs)
        return indices, shares

    @atomic
    def forget(self, indices: ArrayLike) -> Self:
        """Remove training rows, in place. The smoothing stays as it is.

        Parameters
        ----------
        indices : int or array-like of int
            Arrival numbers: `fit` numbers its rows from 0, each `partial_fit` goes on from there,
            and no number ever shifts. Naming a row that is already gone is harmless.
        """
        check_is_fitted(self)
        gone = np.asarray(list(indices) if isinstance(indices, set) else indices).ravel()
        if len(gone) and gone.dtype.kind not in "iu":
            raise ValueError(f"indices must be integers, not {gone.dtype}.")
        if len(unknown := gone[(gone < 0) | (gone >= self._n_arrived)]):
            raise ValueError(
                f"No row has index {unknown[0]}: indices run from 0 to {self._n_arrived - 1}."
            )
        rows = self._store.rows
        kept = np.flatnonzero(~np.isin(rows.ids, gone))
        if not len(kept):
            raise ValueError("Forgetting these rows would leave the model with none.")
        self._store, self._cache = Store(rows.take(kept)), {}
        self._rows_changed()
        return self

    def condense(self, n_patterns: int) -> Self:
        """A new model with at most `n_patterns` weighted patterns in place of the training rows.

        Each pattern stands for a cluster of rows. Its index, for `explain` and `forget`, is its
        place in ``patterns_``. This model is left as it is.
        """
        check_is_fitted(self)
        check_count("n_patterns", n_patterns)
        model, rows = copy.deepcopy(self), self._store.rows
        if n_patterns < len(rows.ids):
            task = self._task(rows)
            condensed, model.smoothing_ = condense(task, self.smoothing_, n_patterns)
            if task.labels is not None:  # the task's codes skip classes that have no rows
                condensed = condensed._replace(y=np.unique(rows.y)[condensed.y])
            rows = condensed
            model._store, model._n_arrived = Store(rows), len(rows.ids)
            model.sigma_, model.search_results_ = model.smoothing_.sigma, {}
            model._rows_changed()
        return model

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.pop("_cache", None) is not None:
            state["_store"] = self._store.rows._asdict()
            state["_kernel"] = self._kernel.saved()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_store" in state:
            self._store, self._cache = Store(Rows(**state["_store"])), {}
            self._kernel = as_kernel(state["_kernel"])

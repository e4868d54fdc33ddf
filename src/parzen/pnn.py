"""The probabilistic neural network."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from parzen import _decision
from parzen._base import atomic
from parzen._core import taylor
from parzen._core.runtime import thread_count
from parzen._core.sums import Block
from parzen._lazy import blockwise
from parzen._model import ParzenModel
from parzen._store import Rows, Store
from parzen._task import Task
from parzen._validation import check_features, check_groups, check_labels, check_weights
from parzen.kernels import Taylor


def _has_density(model: "PNNClassifier") -> bool:
    if isinstance(getattr(model, "_kernel", model.kernel), Taylor):
        raise AttributeError("A Taylor kernel is not a density, so it gives no probabilities.")
    return True


class PNNClassifier(ClassifierMixin, ParzenModel):
    """Specht's probabilistic neural network: Bayes' rule on a Parzen density for each class.

    The pattern layer puts a kernel on every training row. The summation layer averages them by
    class. The decision layer weighs those densities by priors and losses. All of it is exact and
    in the log domain, so nothing underflows however far a query lies.

    Parameters
    ----------
    sigma : "auto", float, array-like, search or Smoothing, default="auto"
        The kernel's standard deviation, or one for each feature, in the features' own units; or
        a search from `parzen.search`; or another model's ``smoothing_``. "auto" is `Gradient()`
        for Gaussian kernels and `Grid()` for the others.
    kernel : str, Sharpened or Taylor, default="gaussian"
        See `parzen.kernels`. A query that a compact kernel does not reach goes to the class of
        its nearest pattern.
    priors : "uniform", array-like or dict by label, optional
        Relative class probabilities. By default, the classes' frequencies.
    loss : array-like, or dict by label, optional
        The cost of missing each class, or a matrix of costs by (true, predicted) class. It
        changes `predict` only.
    n_threads : int, optional
        By default, as many as OpenMP allows. It changes no bit of any result.
    random_state : int or RandomState, optional
        For a `MonteCarlo` or `Genetic` search that has none of its own.
    verbose : bool, default=False
        Show the search's progress.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    priors_ : ndarray of shape (n_classes,)
    sigma_ : float or ndarray of shape (n_features,)
    smoothing_ : Smoothing
        All that the search learned.
    search_results_ : dict of ndarray
        A row for each candidate or step, with its "score" (lower is better) and "rank".
    feature_importances_ : ndarray of shape (n_features,)
    patterns_ : ndarray of shape (n_patterns, n_features)
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> model = PNNClassifier(sigma=1.0).fit([[0], [1], [5], [6]], ["low", "low", "high", "high"])
    >>> model.predict([[2], [100]]).tolist()
    ['low', 'high']
    >>> model.predict_log_proba([[100]]).round(1)
    array([[   0. , -482.5]])
    """

    def __init__(
        self,
        sigma: Any = "auto",
        *,
        kernel: Any = "gaussian",
        priors: Any = None,
        loss: Any = None,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.kernel = kernel
        self.priors = priors
        self.loss = loss
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    # Training

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Keep a copy of the rows, and choose the smoothing.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Frequencies: 2 is the same as giving a row twice, and 0 as leaving it out.
        groups : array-like of shape (n_rows,), optional
            Rows that the search holds out together, such as repeated measures of one patient.
        """
        X = check_features(self, X, reset=True)
        y, weights = check_labels(y, X), check_weights(sample_weight, len(X))
        self.classes_ = self._declared = y[:0].copy()
        self._totals = np.zeros(0)
        self._start(X, self._encode(y, weights), weights, check_groups(groups, len(X)))
        return self

    @atomic
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows, of old or new classes. The search runs again when their number has doubled.

        Until then the smoothing stays, so a feature that has been constant stays ignored.
        `classes` is optional. Those it names get a column, of probability 0, before they arrive.
        """
        first = not self.__sklearn_is_fitted__()
        X = check_features(self, X, reset=first)
        y, weights = check_labels(y, X), check_weights(sample_weight, len(X), allow_zero=not first)
        if first:
            self.classes_ = self._declared = y[:0].copy()
            self._totals = np.zeros(0)
        if classes is not None:
            self._declared = _union(self._declared, check_labels(classes, np.asarray(classes)))
        before = self.classes_
        codes = self._encode(y, weights)
        if not first and len(self.classes_) > len(before):
            self._recode(np.searchsorted(self.classes_, before))
        (self._start if first else self._extend)(X, codes, weights)
        return self

    def _encode(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Count these rows among the classes, and return their codes."""
        before = self.classes_
        self.classes_ = _union(_union(before, self._declared), y[weights > 0])
        codes = np.searchsorted(self.classes_, y).clip(max=len(self.classes_) - 1)
        totals = np.bincount(codes, weights, len(self.classes_)).astype(np.float64)
        totals[np.searchsorted(self.classes_, before)] += self._totals
        self._weigh_classes(totals, self.priors, self.loss)
        return codes

    def _weigh_classes(self, totals: np.ndarray, priors: Any, loss: Any) -> None:
        self._totals = totals
        self.priors_ = _decision.check_priors(priors, self.classes_, totals)
        self._loss = _decision.check_loss(loss, self.classes_)

    def _recode(self, new_codes: np.ndarray) -> None:
        rows = self._store.rows
        self._store = Store(rows._replace(y=new_codes[rows.y]))

    def _rows_changed(self) -> None:
        rows = self._store.rows
        totals = np.bincount(rows.y, rows.weights, minlength=len(self.classes_))
        stays = (totals > 0) | np.isin(self.classes_, self._declared)
        self.classes_ = self.classes_[stays]
        self._recode(stays.cumsum() - 1)
        loss = None if self._loss is None else self._loss[np.ix_(*[stays] * self._loss.ndim)]
        self._weigh_classes(
            totals[stays], None if self.priors is None else self.priors_[stays], loss
        )

    def _task(self, rows: Rows, groups: np.ndarray | None = None) -> Task:
        present = self._totals > 0
        codes = np.maximum(present.cumsum() - 1, 0)[rows.y]
        return replace(super()._task(rows, groups), y=codes, labels=self.classes_[present].tolist())

    # Pattern and summation layers

    def _by_row(self, X: np.ndarray, function: Callable[[Block], np.ndarray], empty: float) -> Any:
        """A table by (row, class) of a function of the summation layer."""
        table = np.empty((len(X), len(self.classes_)))
        for block in self._layer.sums(X, self.n_threads):
            table[block.rows] = self._all_classes(function(block), empty).T
        return table

    def _all_classes(self, by_group: np.ndarray, empty: float) -> np.ndarray:
        if len(by_group) == len(self._totals):
            return by_group
        return _decision.with_absent(by_group, self._totals > 0, empty)

    def _log_density(self, block: Block) -> np.ndarray:
        return block.sums[0] + self._layer.log_height[:, None]

    @available_if(_has_density)
    @blockwise
    def class_log_density(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of each class's Parzen density, by (row, class)."""
        X = self._queries(X)
        table = self._by_row(X, self._log_density, -np.inf)
        table += self.smoothing_.log_jacobian(X)[:, None]
        return table

    @blockwise
    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Each class's activation f(x) as the paper prints it, by (row, class).

        Unlike the other methods, this is not in the log domain, so it can underflow to 0.
        """
        X, kernel, layer = self._queries(X), self._kernel, self._layer
        if isinstance(kernel, Taylor):

            def activation(block: Block) -> np.ndarray:
                sums = taylor.sums(block.sums, 1, kernel.constant, thread_count(self.n_threads))
                with np.errstate(over="ignore", invalid="ignore"):
                    return _finite(sums * np.exp(layer.log_height)[:, None], block)

            return self._by_row(X, activation, 0) * np.exp(self.smoothing_.log_jacobian(X))[:, None]
        logs = self._by_row(X, self._log_density, -np.inf) - X.shape[1] * np.log(kernel.sharpness)
        with np.errstate(over="ignore"):
            return np.exp(logs + self.smoothing_.log_jacobian(X)[:, None])

    # Decision layer

    def _log_joint(self, block: Block) -> np.ndarray:
        """Log prior plus log density, up to a constant for each row."""
        log_priors, log_weights = self._class_terms()
        if isinstance(self._kernel, Taylor):
            _finite(taylor.sums(block.sums, 1, True, 1), block)
            log_sums = _decision.log(taylor.evidence(block.sums))
        else:
            log_sums = block.sums[0]
        return _decision.nearest_where_unreached(log_sums + log_weights, block.nearest, log_priors)

    def _class_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's log prior, and that plus what turns its log sum into a log density."""
        if "terms" not in self._cache:
            layer = self._layer
            log_priors = _decision.log(self.priors_[self._totals > 0])[:, None]
            heights = layer.log_height - layer.log_height.max() + layer.offsets
            self._cache["terms"] = log_priors, log_priors + heights[:, None]
        return self._cache["terms"]

    def _log_group_shares(self, block: Block) -> np.ndarray:
        return _decision.log_posterior(self._log_joint(block))

    @available_if(_has_density)
    @blockwise
    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Log posterior probabilities, by (row, class). They do not underflow."""
        return self._by_row(self._queries(X), self._log_group_shares, -np.inf)

    @available_if(_has_density)
    @blockwise
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Posterior probabilities, by (row, class). They stop short of underflowing to 0."""
        X = self._queries(X)
        return self._by_row(X, lambda b: _decision.posterior(self._log_joint(b)), 0)

    @blockwise
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of least expected loss: by default, the most probable.

        Rows are screened in float32, and those too close to call are redone in float64.
        """
        X = self._queries(X)
        codes = np.full(len(X), -1)
        for block, error in self._layer.screened(X, self.n_threads):
            log_joint = self._all_classes(self._log_joint(block), -np.inf)
            codes[block.rows] = _decision.certain(
                log_joint, self._all_classes(error, 0), self._loss
            )
        for block in self._layer.sums(X, self.n_threads, only=np.flatnonzero(codes < 0)):
            log_joint = self._all_classes(self._log_joint(block), -np.inf)
            codes[block.rows] = _decision.merits(log_joint, self._loss).argmax(axis=0)
        return self.classes_[codes]


def _union(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    if not len(new):
        return known
    if len(known) and (known.dtype.kind in "OU") != (new.dtype.kind in "OU"):
        raise ValueError(f"Labels such as {new[0]!r} cannot join labels such as {known[0]!r}.")
    if len(known) and known.dtype.kind in "biu" and (new.astype(known.dtype) == new).all():
        new = new.astype(known.dtype)
    return np.union1d(known, new)


def _finite(polynomial: np.ndarray, block: Block) -> np.ndarray:
    if (spoilt := ~np.isfinite(polynomial).all(axis=0)).any():
        raise ValueError(
            f"The Taylor polynomial overflows at row {np.asarray(block.rows)[spoilt].min()} of X. "
            f"Raise sigma or lower the order."
        )
    return polynomial

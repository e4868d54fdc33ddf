"""The probabilistic neural network."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from parzen._data.parameters import check_coverage
from parzen._data.rows import Rows
from parzen._data.targets import check_groups, check_labels, check_weights
from parzen._estimator.base import atomic
from parzen._estimator.lazy import blockwise
from parzen._estimator.supervised import ParzenEstimator
from parzen._model import decision
from parzen._model.classes import Classes
from parzen._model.fitted import ParzenModel
from parzen._uncertainty.calibration import sets
from parzen.kernels import Taylor


def _has_density(estimator: Any) -> bool:
    if isinstance(getattr(estimator, "_model", estimator).kernel, Taylor):
        raise AttributeError("A Taylor kernel is not a density, so it gives no probabilities.")
    return True


class PNNClassifier(ClassifierMixin, ParzenEstimator):
    """Specht's probabilistic neural network: Bayes' rule on a Parzen density for each class.

    The pattern layer puts a kernel on every training row. The summation layer averages them by
    class. The decision layer weighs those densities by priors and losses. All of it is exact and
    in the log domain, so nothing underflows however far a query lies.

    Parameters
    ----------
    sigma : "auto", float, array-like, search or Smoothing, default="auto"
        The kernel's standard deviation, or one for each feature, in the features' own units; or
        a search from `parzen.search`; or another model's ``smoothing_``. "auto" is `Committee()`
        for Gaussian kernels and `Grid()` for the others.
    kernel : str, Sharpened or Taylor, default="gaussian"
        See `parzen.kernels`. A query that a compact kernel does not reach goes to the class of
        its nearest pattern.
    priors : "uniform", array-like or dict by label, optional
        Relative class probabilities. By default, the classes' frequencies.
    loss : array-like, or dict by label, optional
        The cost of missing each class, or a matrix of costs by (true, predicted) class. It
        changes `predict` only.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Columns to take as plain levels, whatever their numbers, dates or spelling may suggest.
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
        All that the search learned. Its ``members`` are the weights of the default's three models.
    search_results_ : dict of ndarray
        A row for each member, candidate or step, with its "score" (lower is better) and "rank".
    columns_ : dict of ndarray
        Each column's "name", and what it was "read_as".
    feature_importances_ : ndarray of shape (n_features,)
        How much the answers depend on each column.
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
        categorical_features: Any = "auto",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.sigma = sigma
        self.kernel = kernel
        self.priors = priors
        self.loss = loss
        self.categorical_features = categorical_features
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
        X : table of shape (n_rows, n_features)
            It may hold numbers, text, categories, booleans, dates, durations and gaps.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            2 is the same as giving a row twice, and 0 as leaving it out. Only their ratios matter.
        groups : array-like of shape (n_rows,), optional
            Rows that the search holds out together, such as repeated measures of one patient.
        """
        table = self._read(X, first=True)
        y, weights = check_labels(y, len(table.X)), check_weights(sample_weight, len(table.X))
        classes, codes = Classes.none(y).plus(y, weights, self.priors, self.loss)
        self._start(
            table, Rows(table.X, codes, weights, check_groups(groups, len(table.X))), classes
        )
        return self

    @atomic
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows, of old or new classes. The search runs again when that is due.

        It is due when a class first appears or a constant feature first varies, and when half as
        many rows as it saw have come or gone: in all, in one class, or off a feature's usual value.
        `classes` is optional. Those it names get a column, of probability 0, before they arrive.
        """
        first = not self.__sklearn_is_fitted__()
        table = self._read(X, first)
        y = check_labels(y, len(table.X))
        weights = check_weights(sample_weight, len(table.X), allow_zero=not first)
        before = Classes.none(y) if first else self._model.classes
        assert before is not None
        if classes is not None:
            before = before.declaring(check_labels(classes, None))
        after, codes = before.plus(y, weights, self.priors, self.loss)
        if first:
            self._start(table, Rows(table.X, codes, weights), after)
        else:
            self._extend(self._model.with_classes(after), table, Rows(table.X, codes, weights))
        return self

    def _adopt(self, model: ParzenModel) -> None:
        super()._adopt(model)
        assert model.classes is not None
        self.classes_, self.priors_ = model.classes.labels, model.classes.priors

    # Pattern and summation layers

    @available_if(_has_density)
    @blockwise
    def class_log_density(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of each class's Parzen density, by (row, class)."""
        model, X = self._ask(X)
        return model.log_density(X, self.n_threads).T

    @blockwise
    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Each class's activation f(x) as the paper prints it, by (row, class).

        Unlike the other methods, this is not in the log domain, so it can underflow to 0.
        """
        model, X = self._ask(X)
        return model.activations(X, self.n_threads).T

    # Decision layer

    @available_if(_has_density)
    @blockwise
    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Log posterior probabilities, by (row, class). They do not underflow."""
        model, X = self._ask(X)
        return model.log_joint(X, self.n_threads, decision.log_posterior).T

    @available_if(_has_density)
    @blockwise
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Posterior probabilities, by (row, class). They stop short of underflowing to 0."""
        model, X = self._ask(X)
        return model.log_joint(X, self.n_threads, decision.posterior).T

    @blockwise
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of least expected loss: by default, the most probable.

        With no committee, rows may be screened in float32; close calls are redone in float64.
        """
        model, X = self._ask(X)
        assert model.classes is not None
        return model.classes.labels[model.decisions(X, self.n_threads)]

    @available_if(_has_density)
    def predict_set(self, X: ArrayLike, coverage: float = 0.9) -> np.ndarray:
        """The classes that cannot be ruled out, as booleans by (row, class).

        Of the new rows of each class, rare or common, at least `coverage` have that class in their
        sets, on average. A class with too few rows to promise that is in every set, and no set is
        empty. Priors and losses change nothing here.

        Parameters
        ----------
        X : table of shape (n_queries, n_features)
        coverage : float, default=0.9
            Between 0 and 1.
        """
        model, X = self._ask(X)
        return sets(model, X, check_coverage(coverage), self.n_threads)

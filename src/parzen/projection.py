"""Projection onto the directions in which the classes' densities differ most."""

import math
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parzen._core.runtime import serial_blas, thread_count
from parzen._data.encoding import Encoding
from parzen._data.features import FeatureMap
from parzen._data.holdout import merged, sample
from parzen._data.parameters import as_seed, check_count, check_option, check_threads
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import gross_outliers
from parzen._data.tables import column_names
from parzen._data.targets import check_labels, check_weights
from parzen._data.training import open_queries, read_first
from parzen._display import plotting
from parzen._display.progress import progress
from parzen._estimator.base import TableEstimator, atomic, taking_tables
from parzen._estimator.lazy import blockwise
from parzen._model.classes import Classes
from parzen._projection.criterion import BASES
from parzen._projection.linear import linear_rows, numbers
from parzen._projection.pursuit import SEARCH_ROWS, Pursuit
from parzen._projection.shrinking import directions_worth_keeping
from parzen._projection.whiten import whitening
from parzen.kde import KDE


class PatrickFischerProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableEstimator):
    """A supervised linear projection that sees whole densities, where LDA sees only means.

    It maximises an orthogonal-series estimate of the Patrick-Fischer distance between the
    projected classes. Followed by `PNNClassifier` in a pipeline, it is PF-Bayes.

    Parameters
    ----------
    n_components : int, default=1
        Any number up to that of the features, however few the classes.
    basis : {"hermite", "trigonometric"}, default="hermite"
    order : int or "auto", default="auto"
        The highest degree or harmonic on each axis, up to 64. "auto" takes the simplest of LDA, 2,
        4 and 8 that three-fold cross-validation cannot tell from the best.
    criterion : {"normalized", "l2"}, default="normalized"
        "l2" is the paper's distance, made unbiased and extended to any classes. "normalized"
        divides by the overall density, so that sparse regions count too.
    priors : "uniform", array-like or dict by label, optional
        By default, the classes' frequencies.
    categorical_features : "auto", or a list of names, positions or booleans, default="auto"
        Columns to take as plain levels, whatever their numbers, dates or spelling may suggest.
    n_threads : int, optional
    random_state : int or RandomState, optional
        Seeds some of the starting directions. None is the same as 0.
    verbose : bool, default=False

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        ``transform(X)`` is ``(X - mean_) @ components_.T``: nearly uncorrelated, of variance at
        most 1. Rows beyond the rank of X are zero. With categories or gaps, X here is the table
        encoded as numbers, and what is unknown in a query counts as ``mean_``.
    mean_ : ndarray of shape (n_features,)
    encoded_names_ : ndarray of str
        What each column of ``components_`` stands for, such as "age" or "ward=B".
    columns_ : dict of ndarray
        Each column's "name", and what it was "read_as".
    order_ : int
        0 if LDA's directions were kept.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from parzen import PNNClassifier, datasets
    >>> X, y = datasets.make_hidden_modes(2000, random_state=0)
    >>> model = make_pipeline(PatrickFischerProjection(), PNNClassifier()).fit(X[:1000], y[:1000])
    >>> model.score(X[1000:], y[1000:]) > 0.88
    True
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        basis: str = "hermite",
        order: int | str = "auto",
        criterion: str = "normalized",
        priors: Any = None,
        categorical_features: Any = "auto",
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.basis = basis
        self.order = order
        self.criterion = criterion
        self.priors = priors
        self.categorical_features = categorical_features
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the directions. Weights are frequencies."""
        check_option("basis", self.basis, BASES)
        check_option("criterion", self.criterion, ["normalized", "l2"])
        check_threads(self.n_threads)
        if isinstance(self.order, str):
            check_option("order, if text,", self.order, ["auto"])
        order = None if self.order == "auto" else check_count("order", self.order, high=64)
        X, schema = read_first(self, X)[:2]
        y, weights = check_labels(y, len(X)), check_weights(sample_weight, len(X))
        classes, codes = Classes.none(y).plus(y, weights, self.priors, None)
        self.classes_ = classes.labels
        if len(self.classes_) < 2:
            raise ValueError("y holds only 1 class, so there is nothing to separate.")

        rows = Rows(X, codes, weights).take(np.flatnonzero(weights))
        self._schema, X = schema.pruned(rows.X)
        rows = merged(rows._replace(X=X), self._schema.coded).rows
        rows, self._encoding, self._meanings = linear_rows(rows, self._schema)
        p = max(rows.X.shape[1], X.shape[1])
        if check_count("n_components", self.n_components) > p:
            raise ValueError(f"n_components={self.n_components}, but n_features={p}.")
        if not rows.X.size:
            raise ValueError("No column has a value that recurs, so there is nothing to project.")
        totals, priors = np.bincount(rows.y, rows.weights), np.maximum(classes.priors, 1e-12)
        rows = rows._replace(weights=rows.weights * (priors / totals)[rows.y])
        with (
            serial_blas(),
            progress("PatrickFischerProjection", 1 if order else 4, self.verbose) as advance,
        ):
            self.mean_, whiten, tame = whitening(rows.X, rows.weights)
            # Outliers stay, since they may be a class, but are drawn in so as to swamp no moment.
            Z = np.nan_to_num(_linear_map(self.mean_, whiten)(rows.X)).clip(-1e100, 1e100)
            norms = np.linalg.norm(Z, axis=1)
            Z[~tame] *= np.minimum(1, norms[tame].max() / (norms[~tame, None] + 1e-300))
            if self.order == "auto":
                some = sample(rows._replace(X=Z), SEARCH_ROWS, stratify=True)
                k = directions_worth_keeping(some, int(self.n_components), self.n_threads)
                Z, whiten = Z[:, -k:], whiten[-k:]
            d = min(int(self.n_components), len(whiten))
            rng = np.random.default_rng(as_seed(self.random_state))
            pursuit = Pursuit(
                d, self.basis, self.criterion, rng, thread_count(self.n_threads), advance
            )
            W, self.order_ = pursuit.run(rows._replace(X=Z), order)
            self.components_ = np.zeros((self.n_components, rows.X.shape[1]))
            skew = (Z @ W.T).T ** 3 @ rows.weights  # a sign that the features' units do not affect
            self.components_[:d] = np.where(skew < 0, -1, 1)[:, None] * W @ whiten
        self._n_features_out = self.n_components
        return self

    def _fitted_schema(self) -> Schema:
        return self._schema

    @blockwise
    def transform(self, X: ArrayLike) -> np.ndarray:
        """The projected rows, in float64."""
        return self._project(X)

    def _project(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        X = numbers(self._encoding, self._schema.cells(open_queries(self, X)))
        return _linear_map(self.mean_, self.components_)(np.where(np.isnan(X), self.mean_, X))

    @property
    def encoded_names_(self) -> np.ndarray:
        """What each column of ``components_`` stands for, such as "age" or "ward=B"."""
        check_is_fitted(self)
        names = column_names(self)
        return np.array([f"{names[f]}{meaning}" for f, meaning in self._meanings], object)

    def plot(self, X: ArrayLike, y: ArrayLike, ax: Any = None) -> Any:
        """Draw each class's density along one component, or its rows in the first two."""
        Y = self._project(X)
        ax, y = plotting.axes(ax), check_labels(y, len(Y))
        (classes, counts), handles = np.unique_counts(y), []
        for k, (label, style) in enumerate(zip(classes, plotting.line_styles(), strict=False)):
            rows = Y[y == label]
            if Y.shape[1] > 1:  # a rarer class is drawn later, larger and more solid
                rarity = 1 - math.sqrt(counts[k] / counts.max())
                marks = {"s": 12 + 24 * rarity, "alpha": 0.5 + 0.5 * rarity, "zorder": 1 + rarity}
                marker = plotting.MARKERS[k % len(plotting.MARKERS)]
                handles.append(ax.scatter(*rows.T[:2], marker=marker, linewidths=0, **marks))
            elif np.ptp(rows) > 0:
                handles.append(KDE().fit(rows).plot(ax, color=f"C{k}", **style).lines[-1])
            else:
                handles.append(ax.axvline(rows[0, 0], color=f"C{k}", **style))
        if Y.shape[1] > 1 and (wild := gross_outliers(Y[:, :2], 3)) is not None:
            ax.ignore_existing_data_limits = True  # the view leaves them out
            ax.update_datalim(Y[~wild.any(axis=1), :2])
            ax.autoscale_view()
        ax.set(xlabel="Component 1", ylabel="Component 2" if Y.shape[1] > 1 else "Density")
        options = {"title": "Class", "ncols": 1 + len(classes) // 14} | plotting.BESIDE
        plotting.legend(ax, handles, list(classes), **options)
        return ax

    def __sklearn_tags__(self) -> Tags:
        tags = taking_tables(super().__sklearn_tags__())
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_schema" not in state:
            return state
        encoding = self._encoding and asdict(self._encoding)
        return state | {"_schema": self._schema.saved(), "_encoding": encoding}

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "_schema" not in state:
            return state
        encoding = state["_encoding"] and Encoding(**state["_encoding"])
        return state | {"_schema": Schema.load(state["_schema"]), "_encoding": encoding}


def _linear_map(mean: np.ndarray, directions: np.ndarray) -> FeatureMap:
    return FeatureMap(np.ones(len(mean)), origin=mean, matrix=directions.T)

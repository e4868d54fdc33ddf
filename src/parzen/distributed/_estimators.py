"""scikit-learn's interface to a sharded model."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import dask
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from parzen._committee.members.trend import SEARCHED_ROWS
from parzen._committee.model import CommitteeModel
from parzen._data.parameters import check_count
from parzen._data.readings.forms import load_forms
from parzen._data.rows import joined
from parzen._data.schema import Schema
from parzen._data.tables import check_columns
from parzen._data.training import Cells
from parzen._estimator.base import TableEstimator, atomic
from parzen._estimator.lazy import is_dask_array
from parzen._estimator.supervised import fitted_model
from parzen._gradient.search import MAX_PATTERNS
from parzen._model import decision
from parzen._model.fitted import ParzenModel
from parzen.distributed._committee import ShardedCommittee
from parzen.distributed._model import ShardedModel, whole
from parzen.distributed._shards import (
    aligned_with,
    blocks_of,
    checked,
    header,
    is_dask_table,
    raw_shards,
    sample_of,
    table_schema,
)
from parzen.grnn import GRNNRegressor
from parzen.kernels import Gaussian, as_kernel
from parzen.pnn import PNNClassifier
from parzen.search import Committee
from parzen.smoothing import Smoothing


class _Sharded(TableEstimator):
    def __init__(self, estimator: Any = None, *, n_sampled: int | None = None) -> None:
        self.estimator = estimator
        self.n_sampled = n_sampled

    def _fit_sample(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        """Check every shard, and fit the estimator to a sample of them."""
        as_kernel(estimator.kernel, density=True)
        is_default = _is_default(estimator)
        check_columns(self, source := header(X), reset=True)
        is_lazy = is_dask_array(X) or is_dask_table(X)
        X, sizes = X if is_lazy else copy.deepcopy(source.native), blocks_of(X)[1]
        # Persisted blocks last only as long as their collection, so the collections are kept.
        self._arrays = [X, *aligned_with(sizes, y, sample_weight)]
        given = load_forms(getattr(estimator.sigma, "readings", None))
        schema = table_schema(
            self._arrays, source, estimator.categorical_features, given, is_default
        )
        classify = isinstance(estimator, PNNClassifier)
        n_sampled = SEARCHED_ROWS if _is_blended(estimator) else MAX_PATTERNS
        if self.n_sampled is not None:
            n_sampled = check_count("n_sampled", self.n_sampled)
        share = n_sampled / sum(sizes)
        shards = _shards(self._arrays, schema, classify)
        sample = joined(*sample_of(shards, share))
        y = sample.y if classify else sample.y.reshape(-1, *self._arrays[1].shape[1:])
        self.estimator_ = estimator.fit(Cells(sample.X, schema, source, None), y, sample.weights)
        if is_default:  # which has chosen further readings
            shards = _shards(self._arrays, fitted_model(estimator).schema, classify)
        self.smoothing_ = estimator.smoothing_
        self._model = _sharded(fitted_model(estimator), shards)
        self._model.prepare(estimator.n_threads)

    def _fitted_schema(self) -> Schema:
        return self._model.sample.schema

    def _answer(self, X: Any, ask: Callable[[ShardedModel, Any, int | None], Any]) -> Any:
        """Lazy for a Dask array, and computed for anything else."""
        check_is_fitted(self)
        check_columns(self, header(X), reset=False)
        result = ask(self._model, X, self.estimator_.n_threads)
        return result if is_dask_array(X) else result.compute()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_model"}

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "estimator_" not in state:
            return state
        sample = fitted_model(state["estimator_"])
        shards = _shards(state["_arrays"], sample.schema, sample.classes is not None)
        return state | {"_model": _sharded(sample, shards)}


def _is_default(estimator: Any) -> bool:
    sigma, is_gaussian = estimator.sigma, isinstance(as_kernel(estimator.kernel), Gaussian)
    return is_gaussian and (
        isinstance(sigma, Committee) or (isinstance(sigma, str) and sigma == "auto")
    )


def _is_blended(estimator: Any) -> bool:
    """Whether it is given a committee, or will search for one."""
    if isinstance(estimator.sigma, Smoothing):
        return estimator.sigma.committee is not None
    return _is_default(estimator) and getattr(estimator, "degree", "auto") == "auto"


def _sharded(sample: ParzenModel, shards: list[Any]) -> ShardedModel:
    if isinstance(sample, CommitteeModel):
        return ShardedCommittee(sample, shards)
    return ShardedModel(sample, shards)


def _shards(arrays: list[Any], schema: Schema, classify: bool) -> list[Any]:
    shared = whole(schema)
    return [dask.delayed(checked)(*shard, shared, classify) for shard in raw_shards(arrays)]


class ShardedPNNClassifier(ClassifierMixin, _Sharded):
    """A `PNNClassifier` over a training set too large for one machine.

    The default fits its trend and its pattern weights to a sample, and sums its corrections and its
    Parzen member over all the shards. With any other ``sigma``, it answers as
    ``PNNClassifier(sigma=model.smoothing_)`` would on all the rows, within the accuracy contract.
    It refers to X without copying it: persist X first, and do not change it.

    Parameters
    ----------
    estimator : PNNClassifier, optional
        Gives the search, kernel, priors, loss and ``categorical_features``.
    n_sampled : int, optional
        About how many rows the smoothing is chosen on: 131,072 for the default model, and 32,768
        for any other.

    Attributes
    ----------
    estimator_ : PNNClassifier
        Fitted to the sample, with weights that stand for the whole.
    smoothing_, columns_, classes_, n_features_in_
    """

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is a Dask array or frame, whose blocks of rows are the shards."""
        model = PNNClassifier() if self.estimator is None else clone(self.estimator)
        self._fit_sample(model, X, y, sample_weight)
        self.classes_ = model.classes_
        return self

    def class_log_density(self, X: Any) -> Any:
        return self._answer(X, lambda model, *query: model.log_density(*query).T)

    def predict_log_proba(self, X: Any) -> Any:
        return self._answer(X, partial(_by_row, decision.log_posterior))

    def predict_proba(self, X: Any) -> Any:
        return self._answer(X, partial(_by_row, decision.posterior))

    def predict(self, X: Any) -> Any:
        return self._answer(X, _labels)


class ShardedGRNNRegressor(RegressorMixin, _Sharded):
    """A `GRNNRegressor` over shards: the default, or a local-constant one. See
    `ShardedPNNClassifier`."""

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is a Dask array or frame, whose blocks of rows are the shards."""
        model = GRNNRegressor() if self.estimator is None else clone(self.estimator)
        if model.degree == 1 or as_kernel(model.kernel).profile.is_compact:
            raise ValueError("A sharded regressor takes neither degree=1 nor a compact kernel.")
        if not _is_blended(model):
            model.set_params(degree=0)
        self._fit_sample(model, X, y, sample_weight)
        self._target_shape = self._arrays[1].shape[1:]
        return self

    def predict(self, X: Any) -> Any:
        means = self._answer(X, lambda model, *query: model.means(*query))
        return means if self._target_shape else means[:, 0]


def _by_row(
    rule: Callable[..., np.ndarray], model: ShardedModel, X: Any, n_threads: int | None
) -> Any:
    return model.log_joint(X, n_threads, rule).T


def _labels(model: ShardedModel, *query: Any) -> Any:
    classes = model.sample.classes
    assert classes is not None
    merits = _by_row(partial(decision.merits, loss=classes.loss), model, *query)
    return merits.map_blocks(
        _best, classes.labels.tolist(), classes.labels.dtype, drop_axis=1, meta=classes.labels[:0]
    )


def _best(merits: np.ndarray, labels: list[Any], dtype: np.dtype) -> np.ndarray:
    return np.array(labels, dtype)[merits.argmax(axis=1)]

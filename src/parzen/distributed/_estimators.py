"""scikit-learn's interface to a sharded model."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import dask
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from parzen._committee.further import read_further
from parzen._data.parameters import check_count
from parzen._data.readings.forms import load_forms
from parzen._data.rows import joined
from parzen._data.schema import Schema
from parzen._data.tables import check_columns
from parzen._data.training import Cells
from parzen._estimator.base import TableEstimator, atomic
from parzen._estimator.lazy import is_dask_array
from parzen._estimator.supervised import fitted_model
from parzen._model import decision
from parzen.distributed._model import ShardedModel
from parzen.distributed._shards import (
    aligned_with,
    blocks_of,
    checked,
    drawn,
    header,
    is_dask_table,
    raw_shards,
    table_schema,
)
from parzen.grnn import GRNNRegressor
from parzen.kernels import Gaussian, as_kernel
from parzen.pnn import PNNClassifier
from parzen.search import Committee, Gradient
from parzen.smoothing import Smoothing


class _Sharded(TableEstimator):
    def __init__(self, estimator: Any = None, *, n_sampled: int = 32_768) -> None:
        self.estimator = estimator
        self.n_sampled = n_sampled

    def _fit_sample(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        """Check every shard, and fit the estimator to a sample of them."""
        as_kernel(estimator.kernel, density=True)
        # The sums of a committee's other members do not add up over shards.
        if is_default := _is_default(estimator):
            estimator.set_params(sigma=Gradient())
        elif isinstance(estimator.sigma, Smoothing):
            estimator.set_params(sigma=replace(estimator.sigma, committee=None))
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
        share = check_count("n_sampled", self.n_sampled) / sum(sizes)
        shards = _shards(self._arrays, schema, classify)
        sample = joined(*dask.compute(*(dask.delayed(drawn)(shard, share) for shard in shards)))
        cells = sample.X
        if is_default:
            y = np.unique(sample.y, return_inverse=True)[1] if classify else sample.y
            schema, (cells, *_) = read_further(schema, sample._replace(y=y))
            shards = _shards(self._arrays, schema, classify)
        self.estimator_ = estimator.fit(
            Cells(cells, schema, source, None), sample.y, sample.weights
        )
        self.smoothing_ = estimator.smoothing_
        self._model = ShardedModel(fitted_model(estimator), shards)
        self._model.placement  # noqa: B018 - its passes over the shards belong in fit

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
        return state | {"_model": ShardedModel(sample, shards)}


def _is_default(estimator: Any) -> bool:
    sigma, is_gaussian = estimator.sigma, isinstance(as_kernel(estimator.kernel), Gaussian)
    return is_gaussian and (
        isinstance(sigma, Committee) or (isinstance(sigma, str) and sigma == "auto")
    )


def _shards(arrays: list[Any], schema: Schema, classify: bool) -> list[Any]:
    shared = dask.delayed(schema, traverse=False)
    return [dask.delayed(checked)(*shard, shared, classify) for shard in raw_shards(arrays)]


class ShardedPNNClassifier(ClassifierMixin, _Sharded):
    """A `PNNClassifier` over a training set too large for one machine.

    It answers as ``PNNClassifier(sigma=model.smoothing_)`` would on all the rows, within the
    accuracy contract. It refers to X without copying it: persist X first, and do not change it.

    Parameters
    ----------
    estimator : PNNClassifier, optional
        Gives the search, kernel, priors, loss and ``categorical_features``. Of a `Committee`, only
        the Parzen member is learned, with the further readings of dates, amounts and text.
    n_sampled : int, default=32768
        About how many rows the smoothing is chosen on.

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
    """A local-constant `GRNNRegressor` over shards. See `ShardedPNNClassifier`."""

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is a Dask array or frame, whose blocks of rows are the shards."""
        model = GRNNRegressor() if self.estimator is None else clone(self.estimator)
        if model.degree == 1 or as_kernel(model.kernel).profile.is_compact:
            raise ValueError("A sharded regressor takes neither degree=1 nor a compact kernel.")
        self._fit_sample(model.set_params(degree=0), X, y, sample_weight)
        self._target_shape = self._arrays[1].shape[1:]
        return self

    def predict(self, X: Any) -> Any:
        means = self._answer(X, ShardedModel.means)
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

"""scikit-learn's interface to a sharded model."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from parzen._data.parameters import check_count
from parzen._data.rows import joined
from parzen._data.tables import Source, check_columns, check_features
from parzen._estimator.base import Estimator, atomic
from parzen._estimator.lazy import by_rows, is_dask_array
from parzen._estimator.supervised import fitted_model
from parzen._model import decision
from parzen.distributed._model import ShardedModel
from parzen.distributed._shards import as_blocks, drawn, shards_of
from parzen.grnn import GRNNRegressor
from parzen.kernels import as_kernel
from parzen.pnn import PNNClassifier


class _Sharded(Estimator):
    def __init__(self, estimator: Any = None, *, n_sampled: int = 32_768) -> None:
        self.estimator = estimator
        self.n_sampled = n_sampled

    def _fit_sample(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        """Check every shard, and fit the estimator to a sample of them."""
        as_kernel(estimator.kernel, density=True)
        # Persisted blocks last only as long as their array, so the arrays are kept.
        self._arrays = as_blocks(self._table(X, reset=True), y, sample_weight)
        shards = shards_of(self._arrays, isinstance(estimator, PNNClassifier))
        share = check_count("n_sampled", self.n_sampled) / len(self._arrays[0])
        sample = joined(*dask.compute(*(dask.delayed(drawn)(shard, share) for shard in shards)))
        self.estimator_ = estimator.fit(sample.X, sample.y, sample.weights)
        self.smoothing_ = estimator.smoothing_
        self._model = ShardedModel(fitted_model(estimator), shards)
        self._model.placement  # noqa: B018 - its pass over the shards belongs in fit

    def _table(self, X: Any, reset: bool) -> Any:
        if not is_dask_array(X):
            return da.asarray(check_features(self, X, reset=reset))
        check_columns(self, Source(np.zeros((1, *X.shape[1:]))), reset=reset)
        return by_rows(X)

    def _answer(self, X: Any, ask: Callable[[ShardedModel, Any, int | None], Any]) -> Any:
        """Lazy for a Dask array, and computed for anything else."""
        check_is_fitted(self)
        result = ask(self._model, self._table(X, reset=False), self.estimator_.n_threads)
        return result if is_dask_array(X) else result.compute()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_model"}

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "estimator_" not in state:
            return state
        shards = shards_of(state["_arrays"], "classes_" in state)
        return state | {"_model": ShardedModel(fitted_model(state["estimator_"]), shards)}


class ShardedPNNClassifier(ClassifierMixin, _Sharded):
    """A `PNNClassifier` over a training set too large for one machine.

    It answers as ``PNNClassifier(sigma=model.smoothing_)`` would on all the rows, within the
    accuracy contract. It refers to X without copying it: persist X first, and do not change it.

    Parameters
    ----------
    estimator : PNNClassifier, optional
        Gives the search, kernel, priors and loss.
    n_sampled : int, default=32768
        About how many rows the smoothing is chosen on.

    Attributes
    ----------
    estimator_ : PNNClassifier
        Fitted to the sample, with weights that stand for the whole.
    smoothing_, classes_, n_features_in_
    """

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is a Dask array, whose blocks of rows are the shards."""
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
        """X is a Dask array, whose blocks of rows are the shards."""
        model = GRNNRegressor() if self.estimator is None else clone(self.estimator)
        if model.degree == 1 or as_kernel(model.kernel).profile.is_compact:
            raise ValueError("A sharded regressor takes neither degree=1 nor a compact kernel.")
        self._fit_sample(model.set_params(degree=0), X, y, sample_weight)
        self._target_shape = self._arrays[1].shape[1:]
        return self

    def predict(self, X: Any) -> Any:
        means = self._answer(X, ShardedModel.means)
        return means if self._target_shape else means[:, 0]


def _by_row(rule: Callable[..., np.ndarray], model: ShardedModel, *query: Any) -> Any:
    return model.log_joint(*query).map_blocks(_unless_empty, rule, meta=np.empty((0, 0))).T


def _unless_empty(log_joint: np.ndarray, rule: Callable[..., np.ndarray]) -> np.ndarray:
    return rule(log_joint) if log_joint.size else log_joint


def _labels(model: ShardedModel, *query: Any) -> Any:
    classes = model.sample.classes
    assert classes is not None
    merits = _by_row(partial(decision.merits, loss=classes.loss), model, *query)
    return merits.map_blocks(
        _best, classes.labels.tolist(), classes.labels.dtype, drop_axis=1, meta=classes.labels[:0]
    )


def _best(merits: np.ndarray, labels: list[Any], dtype: np.dtype) -> np.ndarray:
    return np.array(labels, dtype)[merits.argmax(axis=1)]

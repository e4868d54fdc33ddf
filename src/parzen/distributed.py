"""Models whose training rows stay in the blocks of a Dask array. Needs the extra ``dask``.

Each pair of a block of queries and a shard of training rows is one task, which returns log sums.
Dask schedules the tasks and merges the sums, and redoes any that a lost worker held.
"""

from dataclasses import replace
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from parzen import _decision
from parzen._base import Estimator, atomic
from parzen._core.sums import Block, merge_pieces
from parzen._layer import Layer, checked
from parzen._lazy import by_rows, is_dask_array
from parzen._statistics import group_sums
from parzen._task import Task
from parzen._validation import check_count, check_labels, check_table, check_targets, check_weights
from parzen.grnn import GRNNRegressor
from parzen.kernels import as_kernel
from parzen.pnn import PNNClassifier
from parzen.smoothing import Smoothing

__all__ = ["ShardedGRNNRegressor", "ShardedPNNClassifier"]

FAN_IN = 8  # partial sums merged by one task
Sums = tuple[np.ndarray, np.ndarray, np.ndarray]  # as in a Block: sums, nearest and columns


class _Sharded(Estimator):
    def __init__(self, estimator: Any = None, *, n_sampled: int = 32_768) -> None:
        self.estimator = estimator
        self.n_sampled = n_sampled

    def _fit_sample(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        """Check every shard, and fit `model` to a sample of them."""
        as_kernel(model.kernel, density=True)
        X = by_rows(X if is_dask_array(X) else da.asarray(check_table(X)))
        if X.ndim != 2 or np.isnan(X.shape).any():
            raise ValueError("X must be a 2-D array with known chunks: see compute_chunk_sizes.")
        columns = [
            X,
            y,
            da.ones(len(X), chunks=X.chunks[:1]) if sample_weight is None else sample_weight,
        ]
        if any(len(column) != len(X) for column in columns):
            raise ValueError("X, y and sample_weight must have the same number of rows.")
        arrays = [by_rows(_aligned(column, X.chunks[0])) for column in columns]
        blocks = zip(X.chunks[0], *(a.to_delayed().ravel() for a in arrays), strict=True)
        classify, share = (
            isinstance(model, PNNClassifier),
            check_count("n_sampled", self.n_sampled) / len(X),
        )
        self._arrays = arrays  # persisted blocks last only as long as their array
        self._shards = [dask.delayed(_checked)(*shard, classify) for size, *shard in blocks if size]
        samples = dask.compute(*(dask.delayed(_sample)(shard, share) for shard in self._shards))
        self.estimator_ = model.fit(*map(np.concatenate, zip(*samples, strict=True)))
        self.smoothing_, self.n_features_in_ = model.smoothing_, X.shape[1]
        self._anchors: np.ndarray | None = None

    def _sums(self, queries: Any) -> Any:
        """The lazy sums of a block of queries over every shard."""
        model = self.estimator_
        settings = self.smoothing_, model._kernel, model.n_threads, getattr(model, "classes_", None)
        parts = [
            dask.delayed(_shard_sums)(s, queries, settings, self._anchors) for s in self._shards
        ]
        while len(parts) > 1:
            parts = [
                dask.delayed(_merge)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)
            ]
        return parts[0]

    def _answer(self, X: Any, function: Any, *arguments: Any, like: np.ndarray) -> Any:
        """Lazy for a Dask array, and computed for anything else."""
        queries = by_rows(X if is_dask_array(X) else da.asarray(check_table(X)))
        if queries.shape[1:] != (self.n_features_in_,):
            raise ValueError(
                f"X has shape {queries.shape}, but {self.n_features_in_} features were fitted."
            )
        blocks = [
            da.from_delayed(
                dask.delayed(function)(self._sums(block), block, *arguments),
                (size, *like.shape[1:]),
                like.dtype,
            )
            for size, block in zip(queries.chunks[0], queries.to_delayed().ravel(), strict=True)
            if size
        ]
        result = da.concatenate(blocks) if blocks else da.from_array(like[:0], chunks=-1)
        return result if is_dask_array(X) else result.compute()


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
        if self.smoothing_.pull:
            sums = [
                dask.delayed(_class_sums)(s, self.smoothing_, self.classes_) for s in self._shards
            ]
            self._anchors = sum(dask.compute(*sums)) / model._totals[:, None]
        return self

    def _decide(self, X: Any, what: str) -> Any:
        check_is_fitted(self)
        like = self.classes_ if what == "predict" else np.empty((0, len(self.classes_)))
        return self._answer(
            X, _decide, dask.delayed(self.estimator_, traverse=False), what, like=like
        )

    def class_log_density(self, X: Any) -> Any:
        return self._decide(X, "class_log_density")

    def predict_log_proba(self, X: Any) -> Any:
        return self._decide(X, "predict_log_proba")

    def predict_proba(self, X: Any) -> Any:
        return self._decide(X, "predict_proba")

    def predict(self, X: Any) -> Any:
        return self._decide(X, "predict")


class ShardedGRNNRegressor(RegressorMixin, _Sharded):
    """A local-constant `GRNNRegressor` over shards. See `ShardedPNNClassifier`."""

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is a Dask array, whose blocks of rows are the shards."""
        model = GRNNRegressor() if self.estimator is None else clone(self.estimator)
        if model.degree == 1 or as_kernel(model.kernel).profile.is_compact:
            raise ValueError("A sharded regressor takes neither degree=1 nor a compact kernel.")
        self._fit_sample(model.set_params(degree=0), X, y, sample_weight)
        self._target_shape = np.shape(y)[1:]
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._answer(X, _means, self._target_shape, like=np.empty((0, *self._target_shape)))


def _aligned(column: Any, rows: tuple[int, ...]) -> Any:
    if is_dask_array(column):
        return column.rechunk({0: rows})
    column = np.asarray(column)
    return da.from_array(column, chunks=(rows, *column.shape[1:]))


# What follows runs on the workers. A shard is (X, y, weights).


def _checked(X: Any, y: Any, weights: Any, classify: bool) -> tuple[np.ndarray, ...]:
    X = check_table(X)
    y = check_labels(y, X) if classify else check_targets(y, X).reshape(len(X), -1)
    weights = check_weights(weights, len(X), allow_zero=True)
    return (X, y, weights) if weights.all() else tuple(a[weights > 0] for a in (X, y, weights))


def _sample(shard: Any, share: float) -> tuple[np.ndarray, ...]:
    """Rows of every class, whose weights add up to the class's."""
    X, y, weights = shard
    strata = np.unique(y, return_inverse=True)[1] if y.ndim == 1 else np.zeros(len(y), np.intp)
    chosen = np.random.default_rng(0).random(len(y)) < share
    chosen[np.unique(strata, return_index=True)[1]] = True
    growth = np.bincount(strata, weights) / np.bincount(strata[chosen], weights[chosen])
    return X[chosen], y[chosen], weights[chosen] * growth[strata[chosen]]


def _class_sums(shard: Any, smoothing: Smoothing, classes: np.ndarray) -> np.ndarray:
    X, y, weights = shard
    return group_sums(smoothing.warp(X), np.searchsorted(classes, y), weights, len(classes))


def _shard_sums(shard: Any, queries: Any, settings: Any, anchors: np.ndarray | None) -> Sums:
    (X, y, weights), (smoothing, kernel, n_threads, classes) = shard, settings
    queries, task = check_table(queries), Task(X, y, weights, None, kernel)
    present = np.ones(1, bool) if classes is None else np.isin(classes, y)
    sums = np.full((1, len(present), len(queries)), -np.inf)
    nearest = np.full(sums.shape[1:], np.inf)
    columns = np.zeros((1, len(present), y.shape[1] if classes is None else 0, len(queries)))
    if len(X):
        if classes is not None:
            task = replace(
                task, y=np.searchsorted(classes[present], y), labels=classes[present].tolist()
            )
        layer = Layer.for_task(task, smoothing, None if anchors is None else anchors[present])
        for block in layer.unchecked(queries, n_threads):
            at = np.ix_(present, np.asarray(block.rows))
            sums[0][at], nearest[at] = block.sums[0], block.nearest
            if classes is None:
                columns[..., block.rows] = block.columns
    return sums, nearest, columns


def _merge(*parts: Sums) -> Sums:
    def interleaved(field: int, axis: int) -> np.ndarray:
        stacked = np.stack([part[field] for part in parts], axis + 1)
        shape = stacked.shape
        return stacked.reshape(*shape[:axis], shape[axis] * len(parts), *shape[axis + 2 :])

    firsts = np.arange(len(parts[0][1])) * len(parts)
    return merge_pieces(interleaved(0, 1), interleaved(1, 0), interleaved(2, 1), firsts)


def _block(merged: Sums) -> Block:
    return checked(Block(np.arange(merged[1].shape[1]), *merged, None))


def _decide(merged: Sums, queries: np.ndarray, model: PNNClassifier, what: str) -> np.ndarray:
    """The sample's class weights are the whole's, so its model can read the whole's sums."""
    if what == "class_log_density":
        return (model._log_density(_block(merged)) + model.smoothing_.log_jacobian(queries)).T
    log_joint = model._log_joint(_block(merged))
    if what == "predict":
        return model.classes_[_decision.merits(log_joint, model._loss).argmax(axis=0)]
    return (_decision.posterior if what == "predict_proba" else _decision.log_posterior)(
        log_joint
    ).T


def _means(merged: Sums, queries: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return _block(merged).columns[0, 0].T.reshape(len(queries), *shape)

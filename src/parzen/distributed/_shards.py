"""Cuts a table into shards of rows, and what the workers do to one shard alone."""

from typing import Any

import dask
import dask.array as da
import numpy as np

from parzen._data.arguments import as_array
from parzen._data.rows import Rows
from parzen._data.tables import check_table
from parzen._data.targets import check_labels, check_targets, check_weights
from parzen._estimator.lazy import by_rows, is_dask_array


def as_blocks(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """X, y and the weights as Dask arrays with the same blocks of rows."""
    X = by_rows(X if is_dask_array(X) else da.asarray(X))
    if X.ndim != 2 or np.isnan(X.shape).any():
        raise ValueError("X must be a 2-D array with known chunks: see compute_chunk_sizes.")
    weights = da.ones(len(X), chunks=X.chunks[:1]) if sample_weight is None else sample_weight
    return [X, *(by_rows(_aligned(column, X.chunks[0])) for column in (y, weights))]


def _aligned(column: Any, sizes: tuple[int, ...]) -> Any:
    column = column if is_dask_array(column) else as_array(column)
    if column.shape[:1] != (sum(sizes),):
        raise ValueError("X, y and sample_weight must have the same number of rows.")
    if is_dask_array(column):
        return column.rechunk({0: sizes})
    return da.from_array(column, chunks=(sizes, *column.shape[1:]), asarray=False)


def shards_of(arrays: list[Any], classify: bool) -> list[Any]:
    """Lazy `Rows`, which hold labels and not yet class codes."""
    blocks = zip(arrays[0].chunks[0], *(a.to_delayed().ravel() for a in arrays), strict=True)
    return [dask.delayed(checked)(*shard, classify) for size, *shard in blocks if size]


def checked(X: Any, y: Any, weights: Any, classify: bool) -> Rows:
    X = check_table(X)
    y = check_labels(y, len(X)) if classify else check_targets(y, len(X)).reshape(len(X), -1)
    rows = Rows(X, y, check_weights(weights, len(X), allow_zero=True))
    return rows if rows.weights.all() else rows.take(np.flatnonzero(rows.weights))


def drawn(shard: Rows, share: float) -> Rows:
    """Rows of every class, whose weights add up to the class's."""
    strata = np.unique(shard.classes, return_inverse=True)[1]
    chosen = np.random.default_rng(0).random(len(strata)) < share
    chosen[np.unique(strata, return_index=True)[1]] = True
    rows = shard.take(chosen)
    growth = np.bincount(strata, shard.weights) / np.bincount(strata[chosen], rows.weights)
    return rows._replace(weights=rows.weights * growth[strata[chosen]])

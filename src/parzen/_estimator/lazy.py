"""Lets a fitted model's methods take Dask arrays, without importing Dask."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from sklearn.utils import get_tags

from parzen._estimator.base import shallow_copy


def is_dask_array(X: Any) -> bool:
    """Asked of the type, since a frame's columns pass for attributes."""
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "rechunk")


def by_rows(X: Any) -> Any:
    """A Dask array whose blocks hold whole rows."""
    return (
        X
        if all(n == 1 for n in X.numblocks[1:])
        else X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    )


def stand_in(X: Any, takes_gaps: bool = True) -> np.ndarray:
    """One row in the shape of X's, which suits columns of any type if it may be all gaps."""
    return np.full((1, *X.shape[1:]), np.nan if takes_gaps else 0.0)


def blockwise[Method: Callable[..., Any]](method: Method) -> Method:
    """Given a Dask array, return a lazy one: the method's result for each block of rows."""

    @wraps(method)
    def run(self: Any, X: Any) -> Any:
        if not is_dask_array(X):
            return method(self, X)
        import dask.array

        # Checks the features now, and shows the type and width of the result.
        empty = method(self, stand_in(X, get_tags(self).input_tags.allow_nan))[:0]
        # A snapshot, as one task, so that refitting does not change a pending result.
        X, task = by_rows(X), dask.delayed(shallow_copy(self), traverse=False)
        widths = dict(enumerate(empty.shape[1:], X.ndim))
        return dask.array.blockwise(
            _on_block, (0, *widths), X, tuple(range(X.ndim)), task, None, method.__name__, None,
            empty, None, new_axes=widths, concatenate=True, meta=empty,
        )  # fmt: skip

    return cast(Method, run)


def _on_block(block: np.ndarray, model: Any, name: str, empty: np.ndarray) -> np.ndarray:
    method: Callable[[np.ndarray], np.ndarray] = getattr(model, name)
    return method(block) if len(block) else empty

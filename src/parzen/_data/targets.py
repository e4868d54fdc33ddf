"""What comes with each row of X: its label or targets, its weight, and its group."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from parzen._data.arguments import check_floats, check_present, is_gap

WEIGHT_LIMIT = 1e250  # and its inverse: sums and squares of shares then stay within float64


def check_labels(y: ArrayLike | None, n_rows: int | None) -> np.ndarray:
    """Class labels as a vector, in the type they came in."""
    _require_target(y)
    labels = check_present("y", y)
    if labels.dtype.kind in "OT":
        labels = _one_type(labels.astype(object), y)
    labels = column_or_1d(labels, warn=True)
    _check_length(labels, n_rows)
    if labels.dtype.kind not in "biuUO":
        check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
    return labels


def _one_type(labels: np.ndarray, given: Any) -> np.ndarray:
    items = labels.ravel().tolist()
    kinds = set(map(type, items))
    if all(issubclass(kind, str) for kind in kinds):
        return labels.astype(str) if isinstance(given, list | tuple) else labels
    is_categorical = hasattr(getattr(given, "dtype", None), "categories")
    if is_categorical and len(kinds) == 1 and not is_gap(items[0]):
        return labels
    numbers = np.array(items).reshape(labels.shape)
    if numbers.dtype.kind not in "biuf":
        raise ValueError(
            f"Unknown label type: y must be all text or all numbers, with none missing, "
            f"but it holds {', '.join(sorted(kind.__name__ for kind in kinds))}."
        )
    return numbers


def check_targets(y: ArrayLike | None, n_rows: int | None) -> np.ndarray:
    _require_target(y)
    targets = check_array(check_floats("y", y), ensure_2d=False, input_name="y")
    _check_length(targets, n_rows)
    return targets


def _check_length(y: np.ndarray, n_rows: int | None) -> None:
    if n_rows not in (None, len(y)):
        check_consistent_length(range(n_rows or 0), y)


def _require_target(y: ArrayLike | None) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def check_weights(
    sample_weight: ArrayLike | None, n_rows: int, allow_zero: bool = False
) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        check_floats("sample_weight", sample_weight),
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not weights.any():
        if allow_zero:
            return weights
        raise ValueError("Every sample_weight is zero: at least one must be positive.")
    if not 1 / WEIGHT_LIMIT < weights.max() < WEIGHT_LIMIT:
        raise ValueError("The largest sample_weight must lie between 1e-250 and 1e250.")
    return weights


def check_groups(groups: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Group labels as codes from 0. Integers never pass through floats, which would merge them."""
    if groups is None:
        return None
    labels = check_present("groups", groups)
    if labels.dtype.kind == "f" and isinstance(groups, list | tuple):
        labels = np.array(groups, object)  # NumPy makes floats of integers on both sides of 2**63
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but X has {n_rows} rows.")
    try:
        distinct, codes = np.unique(labels, return_inverse=True)
        if not (distinct.dtype.kind in "fO" and any(map(is_gap, distinct.tolist()))):
            return codes
    except TypeError:
        pass
    raise ValueError("groups must be all text or all numbers, with none missing.")

"""scikit-learn's validation, with the column names that its messages lack."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import (
    check_array,
    check_consistent_length,
    check_random_state,
    check_scalar,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

FLOATS = (np.float64, np.float32)


def check_features(
    estimator: BaseEstimator, X: ArrayLike, *, reset: bool, dtype: Any = FLOATS
) -> np.ndarray:
    """X as a finite array of floats, which may share memory with the caller's."""
    if (  # for a few rows that are clean already, validation would outlast the work
        type(X) is np.ndarray
        and (X.dtype, X.ndim, X.flags.aligned) == (np.float64, 2, True)
        and 0 < X.size < 100_000
        and (reset or X.shape[1] == estimator.n_features_in_)
        and not hasattr(estimator, "feature_names_in_")
        and np.isfinite(X).all()
    ):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return X
    with naming_columns(X, None if reset else getattr(estimator, "feature_names_in_", None)):
        return np.require(validate_data(estimator, X, reset=reset, dtype=dtype), None, ["A", "E"])


def check_table(X: ArrayLike) -> np.ndarray:
    """The same for a function, which has no fitted features to compare with."""
    with naming_columns(X, None):
        return check_array(X, dtype=np.float64, input_name="X")


@contextmanager
def naming_columns(X: Any, expected: np.ndarray | None) -> Iterator[None]:
    if np.ma.is_masked(X):
        raise ValueError("X has masked values. Drop or impute them first.")
    refuse_dates(X)
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # finiteness is first tried by a sum
            yield
    except (TypeError, ValueError) as error:
        names = list(getattr(X, "columns", ()))
        if expected is not None and names != list(expected) and set(names) == set(expected):
            moved = [(a, b) for a, b in zip(names, expected, strict=False) if a != b][:5]
            cause = "Found " + ", ".join(f"{a!r} where fit had {b!r}" for a, b in moved) + "."
        elif bad := _bad_columns(X, names):
            cause = f"Not all values are finite numbers in column {', '.join(map(repr, bad))}."
        else:
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{cause}\n{error}") from None


def refuse_dates(X: Any) -> None:
    """They would be read as counts of whichever unit they happen to be in, and NaT as a number."""
    types = [X.dtype] if hasattr(X, "dtype") else list(getattr(X, "dtypes", ()))
    for kind in {kind for kind in types if getattr(kind, "kind", "M") in "mM"}:
        if str(kind).lower().startswith(("date", "time", "duration")):
            where = f"Column {X.columns[types.index(kind)]!r}" if hasattr(X, "columns") else "X"
            raise ValueError(f"{where} is of type {kind}. Convert it to numbers, such as seconds.")


def _bad_columns(X: Any, names: list[Any]) -> list[Any]:
    """The first few columns that do not convert to finite floats."""
    table = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
    bad = []
    for index in range(table.shape[1] if table.ndim == 2 else 0):
        try:
            check_array(table[:, [index]], dtype=np.float64, ensure_min_samples=0)
        except (TypeError, ValueError):
            bad.append(names[index] if names else index)
            if len(bad) == 5:
                break
    return bad


def check_labels(y: ArrayLike | None, X: ArrayLike) -> np.ndarray:
    """Class labels as a vector, in the type they came in."""
    _require_target(y)
    labels = np.asarray(y)  # scikit-learn would turn pandas's nullable types into floats
    if labels.dtype.kind == "T":
        labels = labels.astype(object)
    if labels.dtype == object or (labels.dtype.kind == "U" and isinstance(y, list | tuple)):
        items = np.asarray(y, dtype=object).ravel().tolist()
        kinds = set(map(type, items))
        categories = hasattr(getattr(y, "dtype", None), "categories") and len(kinds) == 1
        if not all(issubclass(kind, str) or (categories and kind is not float) for kind in kinds):
            labels = np.array(items).reshape(labels.shape)
            if labels.dtype.kind not in "biuf":
                found = ", ".join(sorted(kind.__name__ for kind in kinds))
                raise ValueError(
                    f"Unknown label type: y must be all text or all numbers, with none missing, "
                    f"but it holds {found}."
                )
    labels = column_or_1d(labels, warn=True)
    check_consistent_length(X, labels)
    if labels.dtype.kind not in "biuUO":
        check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
    return labels


def check_targets(y: ArrayLike | None, X: np.ndarray) -> np.ndarray:
    _require_target(y)
    targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    check_consistent_length(X, targets)
    return targets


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
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not weights.any():
        if allow_zero:
            return weights
        raise ValueError("Every sample_weight is zero: at least one must be positive.")
    if not 1e-250 < weights.max() < 1e250:
        raise ValueError("The largest sample_weight must lie between 1e-250 and 1e250.")
    return weights


def check_groups(groups: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Group labels as codes from 0."""
    if groups is None:
        return None
    try:
        labels = check_array(groups, ensure_2d=False, dtype=None, input_name="groups")
        codes = np.unique(labels, return_inverse=True)[1]
    except (TypeError, ValueError):
        raise ValueError("groups must be all text or all numbers, with none missing.") from None
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but X has {n_rows} rows.")
    return codes


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not (np.isscalar(value) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_count(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    return int(check_scalar(value, name, Integral, min_val=low, max_val=high))


def check_threads(n_threads: Any) -> None:
    if n_threads is not None and check_scalar(n_threads, "n_threads", Integral) == 0:
        raise ValueError("n_threads must be None, positive or negative, but not 0.")


def check_numbers(name: str, value: Any) -> np.ndarray:
    """A parameter as a new array of finite floats."""
    try:
        numbers = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numeric; got {value!r}.") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite; got {value!r}.")
    return numbers


def as_generator(random_state: Any) -> np.random.Generator:
    """From a Generator, or from what scikit-learn takes as a random_state."""
    if isinstance(random_state, np.random.Generator | Integral):
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def by_feature_name(estimator: BaseEstimator, name: str, value: Any) -> Any:
    """A parameter given as a dict or a Series, in the order of the fitted features."""
    if not (hasattr(value, "keys") and np.ndim(value) < 2):
        return value
    features = list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))
    if set(features) <= set(value.keys()):
        return [value[feature] for feature in features]
    if isinstance(value, Mapping) or any(key in features for key in value.keys()):  # noqa: SIM118
        raise ValueError(f"{name} is given by feature, but not for each of {features}.")
    return value


def as_seed(random_state: Any) -> int:
    """For what must give the same result on every run: None is 0."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0)
    return int(as_generator(random_state).integers(2**31))

"""X as users hold it: frames, arrays or lists, with their column names."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from parzen._data.arguments import aligned, as_array, in_memory, is_frame
from parzen._data.columns import Column, Kind, looked_up, read_series, read_values

FLOATS = (np.float64, np.float32)


class Source:
    """A table of any kind, whose columns can be read one by one.

    Attributes
    ----------
    names : list or None
        Of the columns, if it is a frame.
    index : pandas.Index or None
    native : frame or ndarray
    numbers : ndarray or None
        The whole table, if its type says that it holds only numbers. It may be the caller's own.
    """

    def __init__(self, X: Any) -> None:
        self.names = self.index = self.numbers = self._frame = None
        if is_frame(X):
            self._frame = frame = nw.from_native(in_memory(X))
            self.names, self.index = frame.columns, nw.maybe_get_index(frame)
            self.native, self.shape, array = frame.to_native(), frame.shape, None
            if all(kind.is_float() or kind.is_integer() for kind in set(frame.schema.dtypes())):
                array = frame.to_numpy() if self.names else np.empty(self.shape)
        else:
            self.native = array = self._dense(X)
            self.shape = array.shape
        if len(self.shape) != 2 or 0 in self.shape:  # scikit-learn has the words for these
            check_array(np.broadcast_to(0.0, self.shape), input_name="X")
        if array is not None and array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array):
            dtype = array.dtype if array.dtype in FLOATS else np.float64
            self.numbers = array.astype(dtype, copy=not array.flags.aligned)

    @staticmethod
    def _dense(X: Any) -> np.ndarray:
        if sparse.issparse(X):
            check_array(X)
        return as_array(X)

    def name(self, position: int) -> str:
        """A column's name or position, for a message."""
        return repr(self.names[position] if self.names else int(position))

    def column(self, position: int, as_levels: bool = False) -> Column:
        try:
            if self._frame is None:
                return read_values(self.native[:, position], as_levels)
            return read_series(self._frame.get_column(self.names[position]), as_levels)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"X cannot be read in column {self.name(position)}: {error}") from None


def check_columns(estimator: BaseEstimator, source: Source, *, reset: bool) -> None:
    """Record a table's columns at `fit`, or compare them with those recorded."""
    names = source.names
    if reset:
        estimator._columns = names
    elif (names, source.shape[1]) == (estimator._columns, estimator.n_features_in_):
        return
    elif names and (fitted := estimator._columns) and set(names) == set(fitted):
        moved = [f"{a!r} where fit had {b!r}" for a, b in zip(names, fitted, strict=True) if a != b]
        raise ValueError(
            f"Found {', '.join(moved[:5])}.\n"
            f"The feature names should match those that were passed during fit.\n"
            f"Feature names must be in the same order as they were in fit.\n"
        )
    validate_data(estimator, source.native, reset=reset, skip_check_array=True)


def by_feature(estimator: BaseEstimator, name: str, value: Any) -> Any:
    """A parameter that may be labelled by column, in the order of the fitted columns."""
    return aligned(name, value, estimator._columns or range(estimator.n_features_in_), "feature")


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> np.ndarray:
    """X as finite floats in the estimator's columns. It may share memory with the caller's."""
    source = Source(X)
    check_columns(estimator, source, reset=reset)
    return finite_numbers(source)


def check_table(X: Any) -> np.ndarray:
    """The same in float64, for a function, which has no fitted columns to compare with."""
    return finite_numbers(Source(X)).astype(np.float64, copy=False)


def finite_numbers(source: Source) -> np.ndarray:
    X = source.numbers
    if X is None:
        X = np.column_stack([_numbers(source, position) for position in range(source.shape[1])])
    with np.errstate(over="ignore", invalid="ignore"):
        is_finite = np.isfinite(X.sum())  # one pass, and no table of flags
    if not is_finite and len(bad := np.flatnonzero(~np.isfinite(X).all(axis=0))):
        found = "infinity" if np.isinf(X[:, bad]).any() else "NaN or masked values"
        raise ValueError(
            f"Not all values are finite numbers in column {', '.join(map(source.name, bad[:5]))}: "
            f"X contains {found}."
        )
    return X


def _numbers(source: Source, position: int) -> np.ndarray:
    kind, cells, levels = source.column(position)
    where = f"X holds {kind} in column {source.name(position)}"
    if kind in (Kind.DATE, Kind.DURATION):
        raise ValueError(f"{where}. Convert datetime64 and the like to numbers, such as seconds.")
    try:
        return looked_up(np.array(levels, np.float64), cells) if levels else cells
    except (TypeError, ValueError) as error:
        raise ValueError(f"{where}, where numbers are needed: {error}.") from None

"""X as users hold it: frames, arrays or lists, with their column names."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from parzen._data.arguments import (
    WIDE_INTEGERS,
    aligned,
    as_array,
    check_present,
    in_memory,
    is_frame,
)
from parzen._data.columns import Column, Kind, looked_up, read_series, read_values
from parzen._data.parameters import check_option

LEAST_SPAN = 1e-280  # of a column that varies: any less, and its kernel loses its digits
FLOATS = (np.float64, np.float32)
NO_COLUMNS = np.zeros(0, np.intp)
MANY_FLOATS = 12  # columns: picking them out of a frame costs as much as reading so many
MAX_DENSE = 2**28  # cells of a sparse matrix, which is made dense: 2 GB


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
        self.names: Any = None
        self.index: Any = None
        self.numbers = self._frame = None
        self._read: dict[tuple[int, bool], Column] = {}
        if is_frame(X):
            self._frame = frame = nw.from_native(in_memory(X))
            self.names, self.index = frame.columns, nw.maybe_get_index(frame)
            self.native, self.shape, array = frame.to_native(), frame.shape, None
            self._kinds = frame.schema.dtypes()
            if all(map(_is_plain_number, set(self._kinds))):
                array = frame.to_numpy() if self.names else np.empty(self.shape)
        else:
            self.native = array = self._dense(X)
            self.shape = array.shape
        if len(self.shape) < 2:
            raise ValueError(
                f"Expected 2D array, but X has shape {self.shape}. Reshape your data: one row of a "
                f"frame is X.iloc[[i]], and one feature of an array is X.reshape(-1, 1)."
            )
        if len(self.shape) > 2 or 0 in self.shape:  # scikit-learn has the words for these
            check_array(np.broadcast_to(0.0, self.shape), input_name="X")
        if array is not None and array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array):
            dtype = array.dtype if array.dtype in FLOATS else np.float64
            self.numbers = array.astype(dtype, copy=not array.flags.aligned)

    @staticmethod
    def _dense(X: Any) -> np.ndarray:
        if not sparse.issparse(X):
            return as_array(X)
        if math.prod(X.shape) > MAX_DENSE:
            raise ValueError(
                f"X is sparse, and its {' × '.join(f'{n:,}' for n in X.shape)} cells are past the "
                f"limit of {MAX_DENSE:,}. Give categorical columns as they are, not one-hot."
            )
        return X.toarray()

    def like(self, X: np.ndarray) -> Any:
        """Some numbers, under this table's column names if it has any."""
        if self._frame is None:
            return X
        columns = dict(zip(self.names, X.T, strict=True))
        return nw.from_dict(columns, backend=self._frame.implementation).to_native()

    def keys(self) -> np.ndarray:
        """A copy of the index, as integers or else as objects."""
        return self.index.to_numpy(None if self.index.dtype == np.int64 else object, copy=True)

    def name(self, position: int) -> str:
        """A column's name or position, for a message."""
        return repr(self.names[position] if self.names else int(position))

    def column(self, position: int, as_levels: bool = False) -> Column:
        if (position, as_levels) not in self._read:
            self._read[position, as_levels] = self._column(position, as_levels)
        return self._read[position, as_levels]

    @cached_property
    def _floats(self) -> dict[int, np.ndarray]:
        """By position, a frame's columns of floats, if they are many enough to read at once."""
        places = [place for place, kind in enumerate(self._kinds) if kind.is_float()]
        if self._frame is None or len(places) < MANY_FLOATS:
            return {}
        return dict(zip(places, self._frame[:, places].to_numpy().T.astype(float), strict=True))

    def _column(self, position: int, as_levels: bool) -> Column:
        try:
            if self._frame is None:
                return read_values(self.native[:, position], as_levels)
            if not as_levels and position in self._floats:
                return Column(Kind.NUMBER, self._floats[position])
            return read_series(self._frame.get_column(self.names[position]), as_levels)
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"X cannot be read in column {self.name(position)}: {error}") from None


def _is_plain_number(kind: nw.dtypes.DType) -> bool:
    return kind.is_float() or (kind.is_integer() and not isinstance(kind, WIDE_INTEGERS))


def check_columns(estimator: BaseEstimator, source: Source, *, reset: bool) -> None:
    """Record a table's columns at `fit`, or compare them with those recorded."""
    names = source.names
    if reset:
        estimator._columns = names
        if names is None and not hasattr(estimator, "feature_names_in_"):
            estimator.n_features_in_ = source.shape[1]  # validate_data is slower than a small fit
            return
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


def column_names(estimator: BaseEstimator) -> list[Any]:
    """Those of the fitted frame, or else x0, x1 and so on."""
    return estimator._columns or [f"x{f}" for f in range(estimator.n_features_in_)]


def by_feature(estimator: BaseEstimator, name: str, value: Any, optional: bool = False) -> Any:
    """A parameter that may be labelled by column, in the order of the fitted columns.

    If it is `optional`, a dict may leave columns out, and they get None.
    """
    labels = estimator._columns or range(estimator.n_features_in_)
    if optional and isinstance(value, Mapping):
        if unknown := [key for key in value if key not in labels]:
            raise ValueError(f"{name} names {unknown[0]!r}, but X has no such feature.")
        value = dict.fromkeys(labels) | dict(value)
    return aligned(name, value, labels, "feature")


def check_table(X: Any, may_lack: bool = False) -> np.ndarray:
    """X as finite float64, which may share memory with the caller's. With `may_lack`, a gap is NaN
    instead of an error."""
    return finite_numbers(Source(X), may_lack).astype(np.float64, copy=False)


def columns_with(test: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    """The columns in which some cell passes a test that no finite number passes."""
    if np.isfinite(X).all():
        return NO_COLUMNS
    return np.flatnonzero(test(X).any(axis=0))


def column_places(names: list[Any] | None, n_columns: int) -> dict[Any, int]:
    """By all that may name a column, its position. A column's label comes before any position."""
    places = {place: place % n_columns for place in range(-n_columns, n_columns)}
    return places | {name: place for place, name in enumerate(names or ())}


def check_categorical(source: Source, listed: Any) -> list[int]:
    """The positions of the columns that `categorical_features` lists."""
    if listed is None or isinstance(listed, str):
        check_option("categorical_features, unless it is a list,", listed or "auto", ["auto"])
        return []
    n, items = source.shape[1], list(listed) if isinstance(listed, set) else listed
    items = check_present("categorical_features", items).ravel().tolist()
    if items and all(isinstance(item, bool) for item in items):
        if len(items) != n:
            raise ValueError(
                f"categorical_features is a mask of {len(items)}, but X has {n} columns."
            )
        return np.flatnonzero(items).tolist()
    places = column_places(source.names, n)
    if unknown := [item for item in items if item not in places]:
        raise ValueError(f"categorical_features lists {unknown[0]!r}, but X has no such column.")
    return sorted({places[item] for item in items})


def finite_numbers(source: Source, may_lack: bool = False) -> np.ndarray:
    X = source.numbers
    if X is None:
        X = np.column_stack([_numbers(source, position) for position in range(source.shape[1])])
    return check_finite(X, source, may_lack)


def check_finite(X: np.ndarray, source: Source, may_lack: bool) -> np.ndarray:
    if len(bad := columns_with(np.isinf if may_lack else lambda X: ~np.isfinite(X), X)):
        found = "infinity" if np.isinf(X[:, bad]).any() else "NaN or masked values"
        raise ValueError(
            f"Not all values are finite numbers in column {', '.join(map(source.name, bad[:5]))}: "
            f"X contains {found}."
        )
    return X


def _numbers(source: Source, position: int) -> np.ndarray:
    kind, cells, levels, *_ = source.column(position)
    where = f"Column {source.name(position)} of X holds {kind}"
    if kind in (Kind.DATE, Kind.DURATION):
        raise ValueError(f"{where}. Convert datetime64 and the like to numbers, such as seconds.")
    try:
        return looked_up(np.array(levels, np.float64), cells) if levels else cells
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{where}, where numbers are needed: {error}.") from None


def check_spans(X: np.ndarray, names: list[Any]) -> None:
    """Refuse a column that varies, but by so little that a search would take it for a constant."""
    with np.errstate(over="ignore"):
        spans = np.fmax.reduce(X, axis=0) - np.fmin.reduce(X, axis=0).astype(np.float64)
    for f in np.flatnonzero((spans > 0) & (spans < LEAST_SPAN))[:1]:
        raise ValueError(f"Column {names[f]!r} spans less than {LEAST_SPAN:g}. Rescale it.")

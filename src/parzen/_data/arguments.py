"""The door that every array-like argument comes through.

A plain `numpy.asarray` drops masks, reads dates as counts of their unit, and turns a list of
numbers and text into text. Here nothing is lost, so that each caller can refuse what it cannot use.
"""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

DATES = (datetime.date, np.datetime64)
DURATIONS = (datetime.timedelta, np.timedelta64, datetime.time)
WIDE_INTEGERS = (nw.Int128, nw.UInt128)  # which NumPy lacks


def is_frame(value: Any) -> bool:
    """Whether it is a table with named columns. Attributes cannot tell: a column may be one."""
    found = nw.dependencies
    return not isinstance(value, np.ndarray | list | tuple | str | float | int | None) and (
        found.is_into_dataframe(value) or is_lazy_frame(value)
    )


def is_lazy_frame(value: Any) -> bool:
    return nw.dependencies.is_dask_dataframe(value) or nw.dependencies.is_polars_lazyframe(value)


def in_memory(value: Any) -> Any:
    """A lazy frame's rows; anything else as it is."""
    if nw.dependencies.is_dask_dataframe(value):
        return value.compute()
    return value.collect() if is_lazy_frame(value) else value


def series_name(value: Any) -> Any:
    return None if is_frame(value) else getattr(value, "name", None)


def as_array(value: Any) -> np.ndarray:
    """An array of the values as they are, which is masked if any of them is."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, list | tuple):
        is_masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, value)))
        array = np.ma.stack(value) if is_masked else np.asarray(value)
        if not is_masked and array.dtype.kind not in "biufc":
            return np.array(value, object)
    elif is_frame(value):
        frame = nw.from_native(in_memory(value))
        if not any(map(_needs_list, set(frame.schema.dtypes()))):
            return frame.to_numpy()
        return np.column_stack([_of_series(column) for column in frame.iter_columns()])
    elif nw.dependencies.is_pyarrow_chunked_array(value) or nw.dependencies.is_polars_series(value):
        return _of_series(nw.from_native(value, series_only=True))
    else:
        array = np.asanyarray(value.compute() if hasattr(type(value), "compute") else value)
    return array if np.ma.is_masked(array) else np.asarray(array)


def _needs_list(kind: nw.dtypes.DType) -> bool:
    """On the way to NumPy, a gap in an Arrow dictionary becomes its last level."""
    return isinstance(kind, (nw.Categorical, *WIDE_INTEGERS))


def _of_series(series: nw.Series) -> np.ndarray:
    if series.implementation.is_pandas_like() or not _needs_list(series.dtype):
        return series.to_numpy()
    return as_array(series.to_list())


def is_gap(item: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas's NA."""
    return item is None or ((item == item) is not True and (item == item) is not np.True_)


def check_present(name: str, value: Any) -> np.ndarray:
    """An array with no value hidden by a mask or by NaT, which would be read as a number."""
    try:
        array = as_array(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None
    if np.ma.is_masked(array):
        raise ValueError(f"{name} has masked values. Drop or fill them first.")
    if array.dtype.kind in "mM" and np.isnat(array).any():
        raise ValueError(f"{name} has missing dates or durations (NaT). Drop or fill them first.")
    return array


def check_floats(name: str, value: Any) -> np.ndarray:
    """An array of float64, which may hold NaN and may share memory with the caller's."""
    array = check_present(name, value)
    kinds = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if any(issubclass(kind, DATES + DURATIONS) for kind in kinds):
        raise ValueError(
            f"{name} holds dates or durations. Convert them to numbers, such as seconds."
        )
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be numeric: {error}.") from None


def is_labelled(value: Any) -> bool:
    if value is None or isinstance(value, str | float | tuple):  # asking the libraries is slow
        return False
    return (
        isinstance(value, Mapping)
        or nw.dependencies.is_pandas_like_series(value)
        or is_frame(value)
    )


def aligned(name: str, value: Any, labels: Sequence[Any], noun: str, strict: bool = False) -> Any:
    """A dict, a Series or a square frame in the order of `labels`; anything else as it is.

    A frame that has none of the labels is taken by position, and unless `strict` so is a Series.
    """
    if not is_labelled(value):
        return value
    frame = nw.from_native(value, eager_only=True) if is_frame(value) else None
    keys = list(value.keys()) if frame is None else frame.columns
    may_count = frame is not None or not (strict or isinstance(value, Mapping))
    if may_count and set(keys).isdisjoint(labels):
        return value if frame is None else frame.to_numpy()
    places = _places(name, keys, labels, noun)
    if frame is None:
        entries = [entry for _, entry in value.items()]
        return [entries[place] for place in places]
    index = nw.maybe_get_index(frame)
    if index is not None and not set(index).isdisjoint(labels):
        return frame.to_numpy()[np.ix_(_places(name, list(index), labels, noun), places)]
    if len(frame) != len(keys):
        raise ValueError(f"{name} is a frame, so it needs a row and a column for each {noun}.")
    return frame.to_numpy()[np.ix_(places, places)]  # unlabelled rows go as the columns do


def _places(name: str, keys: list[Any], labels: Sequence[Any], noun: str) -> list[int]:
    places = {key: place for place, key in enumerate(keys)}
    if missing := [label for label in labels if label not in places]:
        raise ValueError(f"{name} has no entry for {noun} {', '.join(map(repr, missing[:5]))}.")
    return [places[label] for label in labels]

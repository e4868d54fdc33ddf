"""One column of a table as floats, with what they stand for."""

import datetime
import functools
import zoneinfo
from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from parzen._data.arguments import DATES, DURATIONS, WIDE_INTEGERS, is_gap

SECOND = np.timedelta64(1, "s")
LAST_SECOND = 253_402_300_799  # of the year 9999, a common stand-in for "never", and Python's limit
BOOLEANS = (bool, np.bool_)
NUMBERS = (Real, Decimal, *BOOLEANS)
_zone_names = functools.cache(zoneinfo.available_timezones)


class Kind(StrEnum):
    """What a column's cells are. A gap is NaN in every kind."""

    NUMBER = "numbers"
    BOOLEAN = "booleans"  # 0 and 1
    DATE = "dates"  # seconds since 1970 began in UTC
    DURATION = "durations"  # seconds
    TEXT = "text"  # places in the list of levels
    CATEGORY = "categories"  # the same, where the user has said that they are levels
    EMPTY = "no values"
    ORDERED = "ordered categories"  # the same, with the levels in their declared order


class Column(NamedTuple):
    kind: Kind
    cells: np.ndarray
    levels: tuple[Any, ...] = ()
    offsets: np.ndarray | None = None  # of dates that have a zone: seconds ahead of UTC, by cell
    zone: str | None = None  # its name, if they share one that has a name


def read_series(series: nw.Series, as_levels: bool) -> Column:
    """A column of a frame. With `as_levels`, its values are categories whatever their type."""
    if isinstance(series.dtype, nw.Categorical | nw.Enum):
        return _read_categorical(series, as_levels)
    if as_levels and series.dtype.is_integer():  # a gap would turn them into floats, and round them
        return factorised(Kind.CATEGORY, series.to_list())
    if isinstance(series.dtype, WIDE_INTEGERS):
        series = series.cast(nw.Float64)
    column = read_values(series.to_numpy(), as_levels)
    if as_levels or not (zone := getattr(series.dtype, "time_zone", None)):
        return column
    on_the_wall = _seconds(series.dt.replace_time_zone(None).to_numpy())
    offsets = np.rint(on_the_wall - column.cells)
    return column._replace(offsets=offsets, zone=zone if zone in _zone_names() else None)


def _read_categorical(series: nw.Series, as_levels: bool) -> Column:
    """Through lists, since NumPy's arrays lose an Arrow dictionary's gaps and round integers."""
    native = series.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):  # pandas has no `.cat` for these
        series = nw.from_native(native.array.__arrow_array__(), series_only=True)
    column = factorised(Kind.CATEGORY, items := series.to_list())
    if not as_levels and (typed := _typed(column)).kind in (Kind.DATE, Kind.DURATION, Kind.BOOLEAN):
        return typed
    is_by_arrival = series.implementation.is_polars() and series.dtype == nw.Categorical
    if not is_by_arrival and nw.is_ordered_categorical(series):
        native = series.to_native()
        is_arrow = nw.dependencies.is_pyarrow_chunked_array(native)
        order = (
            native.unify_dictionaries().chunk(0).dictionary.to_pylist()
            if is_arrow
            else series.cat.get_categories().to_list()
        )
        return factorised(Kind.ORDERED, items, order)
    return column


def read_values(values: np.ndarray, as_levels: bool) -> Column:
    """A vector of any type, which may be masked."""
    if np.ma.isMaskedArray(values):
        shown = ~np.ma.getmaskarray(values)
        column = read_values(values.data[shown], as_levels)
        places = np.where(shown, shown.cumsum() - 1, np.nan)
        offsets = None if column.offsets is None else looked_up(column.offsets, places)
        return column._replace(cells=looked_up(column.cells, places), offsets=offsets)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if values.ndim != 1:
        raise TypeError("each cell must hold one value, not a list or a record.")
    if values.dtype.kind == "S":
        values = np.char.decode(values, "latin-1")
    if values.dtype.kind in "mM":
        column = Column(Kind.DATE if values.dtype.kind == "M" else Kind.DURATION, _seconds(values))
        return factorised(Kind.CATEGORY, as_objects(column).tolist()) if as_levels else column
    if as_levels:
        return factorised(Kind.CATEGORY, values.tolist())
    if values.dtype.kind in "biuf":
        return Column(Kind.BOOLEAN if values.dtype == bool else Kind.NUMBER, values.astype(float))
    items = values.tolist()
    if not isinstance(items and items[0], str) and set(map(type, items)) <= {int, float}:
        return Column(Kind.NUMBER, values.astype(float))
    return _typed(factorised(Kind.TEXT, items))


def factorised(kind: Kind, items: list[Any], order: Iterable[Any] = ()) -> Column:
    """Levels come in the given order, then in order of arrival, so spelling plays no part."""
    try:
        places: dict[Any, Any] = dict.fromkeys(order) | dict.fromkeys(items)
    except TypeError as error:
        raise TypeError(f"each argument must be a string or a number or a date: {error}") from None
    levels: list[Any] = []
    for item in places:
        is_blank = not item.strip() if isinstance(item, str) else is_gap(item)
        places[item] = np.nan if is_blank else len(levels)
        if not is_blank:
            levels.append(item)
    return Column(kind, np.fromiter(map(places.__getitem__, items), float), tuple(levels))


def _typed(column: Column) -> Column:
    """Objects as the numbers, dates or durations that they all are, if they are."""
    if column.levels and all(hasattr(level, "start_time") for level in column.levels):
        column = column._replace(levels=tuple(period.start_time for period in column.levels))
    types = set(map(type, column.levels))

    def all_are(kinds: tuple[type, ...]) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if types and (all_are(DATES) or all_are(DURATIONS)):
        kind, unit = (Kind.DATE, "M8[us]") if all_are(DATES) else (Kind.DURATION, "m8[us]")
        values = _seconds(np.array([_naive(level) for level in column.levels], unit))
        return Column(kind, looked_up(values, column.cells), (), *_zones(column, kind))
    if all_are(NUMBERS):
        kind = Kind.BOOLEAN if types and all_are(BOOLEANS) else Kind.NUMBER
        return Column(kind, looked_up(np.array(column.levels, float), column.cells))
    return column


def _zones(column: Column, kind: Kind) -> tuple[np.ndarray | None, str | None]:
    """`Column.offsets` and `Column.zone`, for levels that are Python's dates."""
    zones = [getattr(level, "tzinfo", None) for level in column.levels]
    if kind != Kind.DATE or all(zone is None for zone in zones):
        return None, None
    offsets = [
        0.0 if zone is None else level.utcoffset().total_seconds()
        for level, zone in zip(column.levels, zones, strict=True)
    ]
    names = {getattr(zone, "key", None) for zone in zones}
    return looked_up(np.array(offsets), column.cells), names.pop() if len(names) == 1 else None


def _naive(item: Any) -> Any:
    """A moment in UTC, or a time of day as the time since midnight."""
    if isinstance(item, datetime.time):
        return datetime.datetime.combine(datetime.date.min, item, None) - datetime.datetime.min
    if isinstance(item, datetime.datetime) and item.tzinfo is not None:
        return item.astimezone(datetime.UTC).replace(tzinfo=None)
    return item


def _seconds(values: np.ndarray) -> np.ndarray:
    """Whole seconds and their fractions are converted apart, so the unit changes no bit."""
    whole = values.astype(f"{values.dtype.kind}8[s]")
    return whole.astype(np.int64) + (values - whole) / SECOND


def looked_up(table: np.ndarray, places: np.ndarray, gap: Any = np.nan) -> np.ndarray:
    """The entries of a table at some places, and `gap` where a place is NaN."""
    padded = np.concatenate((table, np.full((1, *table.shape[1:]), gap, table.dtype)))
    return padded[np.fmin(places, len(table)).astype(np.intp)]


def as_objects(column: Column) -> np.ndarray:
    """The values that the cells stand for. A gap is NaN among numbers, and otherwise None."""
    kind, cells, levels, *_ = column
    if kind in (Kind.DATE, Kind.DURATION):
        last = LAST_SECOND if kind == Kind.DATE else None
        whole, fraction = np.divmod(np.nan_to_num(cells).clip(-np.inf, last), 1)
        ticks = whole.astype(np.int64) * 10**6 + np.rint(fraction * 1e6).astype(np.int64)
        moments = ticks.astype("M8[us]" if kind == Kind.DATE else "m8[us]").astype(object)
        moments[np.isnan(cells)] = None
        return moments
    if kind == Kind.BOOLEAN and np.isin(cells[~np.isnan(cells)], (0, 1)).all():
        levels = (False, True)
    elif kind in (Kind.NUMBER, Kind.BOOLEAN):
        return cells.astype(object)
    return looked_up(np.fromiter(levels, object), cells, None)

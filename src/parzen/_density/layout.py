"""Between the user's columns and a density's features.

A density has its numbers first and its levels last, as codes. It counts time in days.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from parzen._data.arguments import DATES, DURATIONS, as_array, check_floats
from parzen._data.columns import LAST_SECOND, Kind, as_objects
from parzen._data.fields import LEVELS, Field
from parzen._data.frames import FrameTypes
from parzen._data.readings.calendar import DAY, FIRST_SECOND
from parzen._data.schema import Schema
from parzen._data.tables import Source, check_finite, finite_numbers
from parzen._data.training import read_table

TIMES = {Kind.DATE: "M8[us]", Kind.DURATION: "m8[us]"}
TICKS = DAY * 10**6  # microseconds in a day
LONGEST = 2**62 // 10**6  # seconds of a duration, that its microseconds can count


@dataclass(frozen=True, eq=False)
class TableLayout:
    schema: Schema
    leveled: list[int]  # the user's columns that the density takes as levels
    types: FrameTypes | None = None  # of the frame, if it is not all numbers

    @classmethod
    def read(
        cls, source: Source, categorical_features: Any, takes_booleans: bool, may_lack: bool
    ) -> tuple[TableLayout, np.ndarray]:
        """A first table's, and its rows. Booleans are levels, or else 0 and 1."""
        p, is_boolean = source.shape[1], source.names is None and source.native.dtype == bool
        is_unlisted = isinstance(categorical_features, str) and categorical_features == "auto"
        if source.numbers is not None and is_unlisted and not is_boolean:
            return cls(Schema(p, {}), []), finite_numbers(source, may_lack)
        X, schema, *_ = read_table(source, categorical_features)
        if is_boolean:
            booleans = dict.fromkeys(range(p), Field(Kind.BOOLEAN))
            schema = replace(schema, fields=booleans | schema.fields)
        leveled = schema.positions(*LEVELS, *[Kind.BOOLEAN] * takes_booleans)
        if not (leveled or schema.forms or schema.positions(*TIMES)):
            schema = Schema(p, {})
        layout = cls(schema, sorted(leveled))
        if layout.is_typed and source.names:
            layout = replace(layout, types=FrameTypes.of(source.native))
        return layout, layout.in_order(check_finite(X, source, may_lack))

    @cached_property
    def order(self) -> list[int]:
        """For each of the density's features, the user's column."""
        return sorted(set(range(self.schema.n_columns)) - set(self.leveled)) + self.leveled

    @cached_property
    def places(self) -> list[int]:
        """For each of the user's columns, the density's feature."""
        return np.argsort(self.order).tolist()

    @cached_property
    def times(self) -> list[int]:
        return self.schema.positions(*TIMES)

    @property
    def is_typed(self) -> bool:
        """Whether some values were not given as numbers."""
        return bool(self.leveled or self.times or self.schema.forms)

    def kind(self, column: int) -> Kind:
        return self.schema.field(column).kind

    @property
    def n_levels(self) -> tuple[int, ...]:
        return tuple(len(self.schema.field(f).levels) or 2 for f in self.leveled)

    def rows(self, source: Source, may_lack: bool) -> np.ndarray:
        """A later table, as the density takes it."""
        if not self.schema.fields and not self.schema.forms:
            return finite_numbers(source, may_lack).astype(np.float64, copy=False)
        return self.in_order(check_finite(self.schema.cells(source), source, may_lack))

    def in_order(self, cells: np.ndarray) -> np.ndarray:
        X = cells.take(self.order, axis=1).astype(np.float64, copy=False)
        X[:, [self.places[f] for f in self.times]] /= DAY
        return X

    def numbers(self, column: int, name: str, values: Any) -> np.ndarray:
        """Some values of one column, in any shape. A gap is NaN. `name` is for messages."""
        if column not in self.leveled + self.times:
            return check_floats(name, values)
        array = as_array(getattr(values, "asm8", values))  # pandas's times keep their nanoseconds
        if not array.size:
            return np.zeros(array.shape)
        source = Source(array.reshape(-1, 1))
        source.names = [name]
        return self.of([column]).rows(source, may_lack=True).reshape(array.shape)

    def values(self, column: int, x: np.ndarray) -> np.ndarray:
        """The inverse of `numbers`. A date is in UTC, and within the years 1 to 9999."""
        if column in self.leveled:
            own = self.schema.field(column)
            return x > 0 if own.kind == Kind.BOOLEAN else as_objects(own.column(x))
        if column not in self.times:
            return x
        is_date = self.kind(column) == Kind.DATE
        low, high = (FIRST_SECOND, LAST_SECOND) if is_date else (-LONGEST, LONGEST)
        days, fractions = np.divmod(np.clip(np.nan_to_num(x), low / DAY, high / DAY), 1)
        ticks = days.astype(np.int64) * TICKS + np.rint(fractions * TICKS).astype(np.int64)
        never = np.iinfo(np.int64).min  # NaT
        return np.where(np.isnan(x), never, ticks).astype(TIMES[self.kind(column)])

    def text(self, column: int, x: float) -> str:
        """One value, for a message."""
        return str(self.values(column, np.array(x))[()] if math.isfinite(x) else x)

    def array(self, X: np.ndarray) -> np.ndarray:
        """Rows of the density, as the user's. Several types make an array of objects."""
        if not self.is_typed:
            return X
        return np.stack(alike([self.values(f, X[..., k]) for f, k in enumerate(self.places)]), -1)

    def table(self, X: np.ndarray) -> Any:
        """The same, as a frame if one was fitted that is not all numbers."""
        if not (self.types and self.is_typed):
            return self.array(X)
        return self.types.frame([self.values(f, X[:, k]) for f, k in enumerate(self.places)])

    def of(self, columns: list[int]) -> TableLayout:
        leveled = [k for k, f in enumerate(columns) if f in self.leveled]
        return TableLayout(
            self.schema.of_columns(columns), leveled, self.types and self.types.take(columns)
        )

    def saved(self) -> dict[str, Any]:
        types = self.types and tuple(self.types)
        return {"schema": self.schema.saved(), "leveled": self.leveled, "types": types}

    @classmethod
    def load(cls, state: dict[str, Any]) -> TableLayout:
        types = state["types"] and FrameTypes(*state["types"])
        return cls(Schema.load(state["schema"]), state["leveled"], types)


def alike(columns: list[np.ndarray]) -> list[np.ndarray]:
    """As objects, unless they share a type."""
    if len({column.dtype for column in columns}) == 1:
        return columns
    return [column.astype(object) for column in columns]


def as_table(X: Any) -> Any:
    """A vector as a table of one column. A series keeps its type, if that is more than numbers."""
    pandas = nw.dependencies.get_pandas()
    if pandas and isinstance(X, pandas.Categorical | pandas.Index):
        X = pandas.Series(X)
    if nw.dependencies.is_into_series(X):
        series = nw.from_native(X, series_only=True)
        if not series.dtype.is_numeric():
            return series.to_frame().to_native()
    return as_array(X)[:, None]


def in_days(value: Any) -> Any:
    """A setting, with any durations in it as numbers."""
    if isinstance(value, DURATIONS):
        return Source([[value]]).column(0).cells[0] / DAY
    may_hold_times = isinstance(value, np.ndarray) and value.dtype.kind in "mO"
    if may_hold_times or isinstance(value, list | tuple):
        return [in_days(each) for each in value]
    return value


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, DATES + DURATIONS)

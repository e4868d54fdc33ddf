"""Makes frames of the library, the columns and the types of one that was given."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

HALF_DAY, MIDNIGHT = np.timedelta64(12, "h"), np.datetime64("2000-01-01", "us")
NANOSECOND_RANGE = 2**63 // 1000 - 1  # in microseconds


class FrameTypes(NamedTuple):
    library: str
    names: list[Any]
    dtypes: list[Any]  # the library's own

    @classmethod
    def of(cls, native: Any) -> FrameTypes:
        frame = nw.from_native(native, eager_only=True)
        dtypes = native.schema.types if frame.implementation.is_pyarrow() else native.dtypes
        return cls(str(frame.implementation), frame.columns, list(dtypes))

    def take(self, columns: list[int]) -> FrameTypes:
        return FrameTypes(self.library, *([own[f] for f in columns] for own in self[1:]))

    def frame(self, columns: list[np.ndarray]) -> Any:
        """From numbers, datetime64, timedelta64, and objects for levels. A column whose values its
        type cannot hold, as text cannot hold dates, has their own type."""
        library = nw.Implementation.from_string(self.library).to_native_namespace()
        series = [_series(library, *pair) for pair in zip(columns, self.dtypes, strict=True)]
        by_name = dict(zip(self.names, series, strict=True))
        return library.table(by_name) if self.library == "pyarrow" else library.DataFrame(by_name)


def _typed(library: Any, values: Any, dtype: Any) -> Any:
    """A series of a library's own type, or else of that of the values."""
    if library.__name__ == "pyarrow":
        return library.chunked_array([library.array(values, dtype)])
    return library.Series(values, dtype=dtype)


def _series(library: Any, x: np.ndarray, dtype: Any) -> Any:
    is_object = str(dtype) == "object"  # an empty one would pass for text
    kind = (
        nw.Object()
        if is_object
        else nw.from_native(_typed(library, [], dtype), series_only=True).dtype
    )
    if (values := _suited(x, kind)) is None:
        return _typed(library, x, None)
    if isinstance(values, list):
        return _typed(library, values, dtype)
    series = nw.from_native(_typed(library, values, None), series_only=True)
    if getattr(kind, "time_zone", None):
        series = series.dt.replace_time_zone("UTC")
    native = series.to_native()
    return native.astype(dtype) if series.implementation.is_pandas_like() else native.cast(dtype)


def _suited(x: np.ndarray, kind: nw.dtypes.DType) -> list[Any] | np.ndarray | None:
    """Python's objects that a type takes, or an array that can be cast to it with no loss."""
    if x.dtype.kind == "O":  # levels
        return _suited(x.astype("M8[us]"), kind) if kind == nw.Datetime else x.tolist()
    if x.dtype.kind == "b":
        return x if kind in (nw.Boolean, nw.Object) else None
    if x.dtype.kind != "f":
        return _suited_times(x, kind)
    if kind.is_float():
        return x.astype(np.float32) if kind == nw.Float32 else x
    if not kind.is_integer():
        return None
    limits = np.iinfo(type(kind).__name__.lower().replace("128", "64"))
    return x.astype(limits.dtype) if (x == np.rint(x).clip(limits.min, limits.max)).all() else None


def _suited_times(x: np.ndarray, kind: nw.dtypes.DType) -> list[Any] | np.ndarray | None:
    is_date = x.dtype.kind == "M"
    if kind == nw.Date or (kind == nw.Object and is_date and (x == x.astype("M8[D]")).all()):
        return (x + HALF_DAY).astype("M8[D]").tolist()
    if kind == nw.Object:
        return x.tolist()
    if kind == nw.Time:
        return [moment.time() for moment in (MIDNIGHT + x % (2 * HALF_DAY)).tolist()]
    if not isinstance(kind, nw.Datetime | nw.Duration):
        return x if kind == nw.Unknown and is_date else None  # pandas's periods
    if kind.time_unit == "ns":
        return x.view(np.int64).clip(-NANOSECOND_RANGE, NANOSECOND_RANGE).view(x.dtype)
    return x.astype(f"{x.dtype.kind}8[{kind.time_unit}]")

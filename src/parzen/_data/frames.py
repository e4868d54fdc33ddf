"""Makes frames of the library, the columns and the types of one that was given."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from parzen._data.summaries import are_whole

HALF_DAY = np.timedelta64(12, "h")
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
        backend = nw.Implementation.from_string(self.library)
        empty = self._cast(nw.from_dict({name: [] for name in self.names}, backend=backend), ())
        pairs = zip(nw.from_native(empty).schema.dtypes(), self.dtypes, strict=True)
        kinds = [nw.Object() if str(own) == "object" else kind for kind, own in pairs]
        suited = [_suited(*pair) for pair in zip(columns, kinds, strict=True)]
        values = [x if own is None else own for x, own in zip(columns, suited, strict=True)]
        frame = nw.from_dict(dict(zip(self.names, values, strict=True)), backend=backend)
        for name, x, kind in zip(self.names, columns, kinds, strict=True):
            if x.dtype.kind == "M" and getattr(kind, "time_zone", None):
                frame = frame.with_columns(frame.get_column(name).dt.replace_time_zone("UTC"))
        return self._cast(frame, [f for f, own in enumerate(suited) if own is None])

    def _cast(self, frame: nw.DataFrame, skipped: Any) -> Any:
        """Each library has its own words for its own types."""
        native, pairs = frame.to_native(), enumerate(zip(self.names, self.dtypes, strict=True))
        dtypes = {name: dtype for f, (name, dtype) in pairs if f not in skipped}
        if frame.implementation.is_pyarrow():
            own = dict(zip(self.names, native.schema.types, strict=True))
            schema = frame.implementation.to_native_namespace().schema(own | dtypes)
            return native.cast(schema, safe=False)
        return native.cast(dtypes) if frame.implementation.is_polars() else native.astype(dtypes)


def _suited(x: np.ndarray, kind: nw.dtypes.DType) -> Any:
    """Values that can be cast to a type; None if they cannot."""
    if x.dtype.kind == "O":
        return x.tolist()
    if x.dtype.kind == "b":
        return x if kind in (nw.Boolean, nw.Object) else None
    if x.dtype.kind == "f":
        if not kind.is_integer() or not len(x):
            return x if kind.is_numeric() else None
        limits = np.iinfo(type(kind).__name__.lower().replace("128", "64"))
        return x if are_whole(x) and limits.min <= x.min() <= x.max() <= limits.max else None
    if kind == nw.Object:
        is_days = x.dtype.kind == "M" and (x == x.astype("M8[D]")).all()
        return x.astype("M8[D]" if is_days else x.dtype).astype(object)
    if kind == nw.Date:
        return (x + HALF_DAY).astype("M8[D]").astype(x.dtype)
    if getattr(kind, "time_unit", None) == "ns":
        return x.view(np.int64).clip(-NANOSECOND_RANGE, NANOSECOND_RANGE).view(x.dtype)
    return x if isinstance(kind, nw.Datetime | nw.Duration | nw.Unknown) else None

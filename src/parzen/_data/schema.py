"""What each column of a fitted table holds, so that later tables are read the same way.

A table is kept as *cells*: one float for each value. A gap is NaN, a date is seconds, a level of an
ordered column is its rank, and any other level is a code.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parzen._data import text
from parzen._data.columns import Column, Kind, as_objects
from parzen._data.fields import LEVELS, NUMBERS, Field
from parzen._data.tables import Source, check_categorical, check_columns, columns_with


@dataclass(frozen=True, eq=False)
class Schema:
    n_columns: int
    fields: dict[int, Field]  # by position, for each column that is not plain numbers

    @classmethod
    def of(cls, source: Source, categorical: Collection[int] = (), is_part: bool = False) -> Schema:
        """`categorical` lists columns that hold levels, whatever their type.

        A part of a table cannot tell what its text is, which is left as text until `settled`.
        """
        fields = {}
        for position in range(source.shape[1]) if source.numbers is None else categorical:
            if (
                field := Field.of(source.column(position, position in categorical))
            ).kind != Kind.NUMBER:
                fields[position] = field
        if source.numbers is not None:
            empty = np.flatnonzero(np.isnan(np.fmax.reduce(source.numbers, axis=0))).tolist()
            fields = dict.fromkeys(empty, Field(Kind.EMPTY)) | fields
        schema = cls(source.shape[1], dict(sorted(fields.items())))
        return schema if is_part else schema.settled(source)

    def settled(self, source: Source) -> Schema:
        """With each column of text read as the booleans, dates or levels that it holds."""
        fields = dict(self.fields)
        for position in self.positions(Kind.TEXT):
            levels = tuple(fields[position].levels)
            column = text.interpreted(Column(Kind.TEXT, np.zeros(1), levels))
            if column.kind == Kind.TEXT:
                text.refuse_lookalikes(column, source.name(position))
                column = column._replace(kind=Kind.CATEGORY)
            fields[position] = Field.of(column)
        return Schema(self.n_columns, fields)

    def positions(self, *kinds: Kind) -> list[int]:
        return [position for position, field in self.fields.items() if field.kind in kinds]

    @cached_property
    def coded(self) -> list[int]:
        """The columns whose cells are only compared. An empty one has the one level, a gap."""
        return self.positions(Kind.CATEGORY, Kind.EMPTY)

    @cached_property
    def leveled(self) -> list[int]:
        """The columns that have levels, ordered or not."""
        return self.positions(*LEVELS)

    @cached_property
    def is_numeric(self) -> bool:
        return len(self.positions(Kind.BOOLEAN, Kind.EMPTY)) == len(self.fields)

    def field(self, position: int) -> Field:
        return self.fields.get(position, NUMBERS)

    def reordered(self, order: np.ndarray) -> Schema:
        """For the table X[:, order]."""
        fields = {
            new: self.fields[old] for new, old in enumerate(order.tolist()) if old in self.fields
        }
        return Schema(self.n_columns, fields)

    def joined(self, other: Schema, source: Source) -> Schema:
        """With the levels of some more rows added. The cells so far keep their meaning."""
        fields = {
            position: self.field(position).joined(other.field(position), source.name(position))
            for position in sorted(self.fields.keys() | other.fields.keys())
        }
        return Schema(self.n_columns, {k: f for k, f in fields.items() if f.kind != Kind.NUMBER})

    def pruned(self, X: np.ndarray) -> tuple[Schema, np.ndarray]:
        """With no level or type that these cells lack; and the cells, coded to match."""
        fields, recoded = dict(self.fields), X.copy() if self.fields else X
        for position in self.positions(Kind.CATEGORY, Kind.TEXT):
            fields[position], recoded[:, position] = fields[position].recoded(X[:, position])
        for position in np.flatnonzero(np.isnan(np.fmax.reduce(X, axis=0))).tolist():
            if self.field(position).kind not in LEVELS:
                fields[position] = Field(Kind.EMPTY)
        return Schema(self.n_columns, dict(sorted(fields.items()))), recoded

    def cells(self, source: Source) -> np.ndarray:
        """A table with these columns, as cells. They may share memory with the caller's."""
        X = source.numbers
        if X is None or self.fields:
            positions = range(self.n_columns) if X is None else self.fields
            X = np.empty(source.shape) if X is None else X.copy()
            for position in positions:
                field = self.field(position)
                column = text.interpreted(source.column(position, field.kind in LEVELS))
                X[:, position] = field.cells(column, source.name(position))
        if len(bad := columns_with(np.isinf, X)):
            raise ValueError(
                f"In column {', '.join(map(source.name, bad[:5]))}, X holds infinity. A gap is NaN."
            )
        return X

    def values(self, X: np.ndarray) -> np.ndarray:
        """What some cells stand for, as an array of objects."""
        values = np.empty(X.shape, object)
        for position, cells in enumerate(X.T.astype(np.float64, copy=False)):
            values[:, position] = as_objects(self.field(position).column(cells))
        return values

    def saved(self) -> dict[str, Any]:
        fields = {k: (str(f.kind), f.levels) for k, f in self.fields.items()}
        return {"n_columns": self.n_columns, "fields": fields}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Schema:
        fields = {k: Field(Kind(kind), levels) for k, (kind, levels) in state["fields"].items()}
        return cls(state["n_columns"], fields)


class Cells(NamedTuple):
    """A training table that has been read."""

    X: np.ndarray
    schema: Schema
    source: Source  # of its column names
    keys: np.ndarray | None  # the frame's index


def read_training(estimator: Any, X: Any, known: Schema | None = None) -> Cells:
    """An estimator's first table; or a later one, whose levels join those that are `known`."""
    source = X.source if isinstance(X, Cells) else Source(X)
    check_columns(estimator, source, reset=known is None)
    if isinstance(X, Cells):
        return X
    listed = check_categorical(source, estimator.categorical_features)
    schema = Schema.of(source, listed if known is None else {*listed, *known.leveled})
    schema = schema if known is None else known.joined(schema, source)
    keys = None if source.index is None else source.keys()
    return Cells(schema.cells(source), schema, source, keys)


def open_queries(estimator: Any, X: Any) -> Source:
    check_columns(estimator, source := Source(X), reset=False)
    return source

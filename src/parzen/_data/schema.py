"""What each column of a fitted table holds, so that later tables are read the same way.

A table is kept as *cells*: one float for each value. A gap is NaN, a date is seconds, a level of an
ordered column is its rank, and any other level is a code. The first columns of cells are the main
readings of the user's columns, and any further readings follow them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from parzen._data.columns import Column, Kind
from parzen._data.fields import LEVELS, NUMBERS, Field
from parzen._data.readings.base import MAIN, Readings
from parzen._data.readings.forms import Forms, as_fitted, load_forms, read_in, save_forms
from parzen._data.readings.text import Text
from parzen._data.tables import Source, columns_with


@dataclass(frozen=True, eq=False)
class Schema:
    n_columns: int  # of cells
    fields: dict[int, Field]  # by position, for each column of cells that is not plain numbers
    forms: Forms = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        source: Source,
        forms: Forms,
        categorical: Collection[int] = (),
        known: Schema | None = None,
        may_widen: bool = False,
    ) -> tuple[Schema, dict[int, Column]]:
        """A table's own schema, and the columns that were read for it. Those that `categorical`
        lists hold levels, whatever their type."""
        forms, readings = read_in(forms, source, may_widen)
        columns = _laid_out(source.shape[1], forms, readings)
        special = {*categorical, *(known.main.leveled if known else ())}
        for f in set(range(source.shape[1]) if source.numbers is None else special) - forms.keys():
            if known is None or f in categorical:
                columns[f] = source.column(f, as_levels=f in categorical)
            else:
                columns[f] = known._plain(source, f)
        fields = {f: Field.of(column) for f, column in columns.items()}
        if source.numbers is not None:
            empty = np.flatnonzero(np.isnan(np.fmax.reduce(source.numbers, axis=0))).tolist()
            fields = dict.fromkeys(empty, Field(Kind.EMPTY)) | fields
        n_further = sum(len(form.further) for form in forms.values())
        return cls(source.shape[1] + n_further, _special(fields), forms), columns

    @cached_property
    def further(self) -> list[tuple[int, str]]:
        """The user's column and the name of each reading that follows the main ones."""
        return list(_further(self.forms))

    @property
    def n_main(self) -> int:
        """The user's columns."""
        return self.n_columns - len(self.further)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each column of cells, the user's."""
        return np.array([*range(self.n_main), *(f for f, _ in self.further)], np.intp)

    @cached_property
    def main(self) -> Schema:
        """Of the main readings alone."""
        return Schema(self.n_main, {f: own for f, own in self.fields.items() if f < self.n_main})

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

    def reordered(self, order: Any) -> Schema:
        """For the table X[:, order]."""
        places = {old: new for new, old in enumerate(np.asarray(order).tolist())}
        fields = {new: self.fields[old] for old, new in places.items() if old in self.fields}
        return Schema(len(places), fields)

    def of_columns(self, columns: list[int]) -> Schema:
        """Of some of the user's columns, if those have no further readings."""
        forms = {new: self.forms[old] for new, old in enumerate(columns) if old in self.forms}
        return replace(self.reordered(columns), forms=forms)

    def joined(self, other: Schema, source: Source) -> Schema:
        """With the levels of some more rows added. The cells so far keep their meaning."""
        fields = {
            f: self.field(f).joined(other.field(f), *self._about(source, f))
            for f in self.fields.keys() | other.fields.keys()
        }
        return Schema(self.n_columns, _special(fields), other.forms)

    def _about(self, source: Source, position: int) -> tuple[str, bool]:
        """A column's name, for a message; and whether it folds case and spaces."""
        form = self.forms.get(position)
        return source.name(self.owners[position]), isinstance(form, Text) and form.is_lenient

    def readings(self, X: np.ndarray, position: int) -> Readings:
        """Those of one of the user's columns, from some cells."""
        places = {MAIN: position}
        places |= {own: i for i, (f, own) in enumerate(self.further, self.n_main) if f == position}
        return {own: self.field(i).column(X[:, i].astype(np.float64)) for own, i in places.items()}

    def reformed(self, X: np.ndarray, forms: Forms) -> tuple[Schema, np.ndarray]:
        """The same rows, under forms that have other further readings, or that read levels anew."""
        readings = {f: self.readings(X, f) for f in forms}
        for f, form in forms.items():
            if isinstance(self.forms.get(f), Text) and not isinstance(form, Text):
                readings[f] = form.read(readings[f][MAIN], str(f))
        columns = _laid_out(self.n_main, forms, {f: forms[f].completed(readings[f]) for f in forms})
        n_further = len(columns) - len(forms)
        X = np.hstack((X[:, : self.n_main], np.empty((len(X), n_further))))
        for f, column in columns.items():
            X[:, f] = column.cells
        fields = self.main.fields | {f: Field.of(column) for f, column in columns.items()}
        return Schema(X.shape[1], _special(fields), forms), X

    def pruned(self, X: np.ndarray) -> tuple[Schema, np.ndarray]:
        """With no level or type that these cells lack; and the cells, coded to match."""
        fields, recoded = dict(self.fields), X.copy() if self.fields else X
        for position in self.positions(Kind.CATEGORY):
            fields[position], recoded[:, position] = fields[position].recoded(X[:, position])
        for position in np.flatnonzero(np.isnan(np.fmax.reduce(X, axis=0))).tolist():
            if self.field(position).kind not in LEVELS:
                fields[position] = Field(Kind.EMPTY)
        return replace(self, fields=_special(fields)), recoded

    def cells(self, source: Source, read: dict[int, Column] | None = None) -> np.ndarray:
        """A table with these columns, as cells. They may share memory with the caller's.

        `read` are its columns from `of`, if that has read it in these forms.
        """
        X = source.numbers
        if X is None or self.fields or self.forms:
            if read is None:
                read = _laid_out(self.n_main, *read_in(self.forms, source, may_widen=False))
            positions = range(self.n_columns) if X is None else sorted({*self.fields, *read})
            X = np.empty((source.shape[0], self.n_columns), _precision(source, self.forms))
            if source.numbers is not None:
                X[:, : self.n_main] = source.numbers
            for f in positions:
                column = read[f] if f in read else self._plain(source, f)
                X[:, f] = self.field(f).cells(column, *self._about(source, f))
        if len(bad := columns_with(np.isinf, X[:, : self.n_main])):
            raise ValueError(
                f"In column {', '.join(map(source.name, bad[:5]))}, X holds infinity. A gap is NaN."
            )
        return X

    def _plain(self, source: Source, position: int) -> Column:
        """A later table's column that has no form."""
        if (kind := self.field(position).kind) in LEVELS:
            return source.column(position, as_levels=True)
        return as_fitted(kind, source, position)

    def saved(self) -> dict[str, Any]:
        fields = {k: (str(f.kind), f.levels) for k, f in self.fields.items()}
        return {"n_columns": self.n_columns, "fields": fields, "forms": save_forms(self.forms)}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Schema:
        """Formats 1 and 2 have no forms."""
        fields = {k: Field(Kind(kind), levels) for k, (kind, levels) in state["fields"].items()}
        return cls(state["n_columns"], fields, load_forms(state.get("forms")))


def _further(forms: Forms) -> Iterator[tuple[int, str]]:
    return ((f, name) for f in sorted(forms) for name in forms[f].further)


def _laid_out(n_main: int, forms: Forms, readings: dict[int, Readings]) -> dict[int, Column]:
    """By position among the cells."""
    further = {i: readings[f][name] for i, (f, name) in enumerate(_further(forms), n_main)}
    return {f: own[MAIN] for f, own in readings.items()} | further


def _special(fields: dict[int, Field]) -> dict[int, Field]:
    return {f: fields[f] for f in sorted(fields) if fields[f].kind != Kind.NUMBER}


def _precision(source: Source, forms: Forms) -> Any:
    return np.float64 if source.numbers is None or forms else source.numbers.dtype

"""Reads an estimator's tables: the first, later ones, and queries."""

from typing import Any, NamedTuple

import numpy as np

from parzen._data.columns import Kind
from parzen._data.readings.base import is_no_value
from parzen._data.readings.forms import Forms, chosen, suited, surveys
from parzen._data.readings.text import Text
from parzen._data.rows import Store
from parzen._data.schema import Schema
from parzen._data.tables import Source, check_categorical, check_columns


class Cells(NamedTuple):
    """A training table that has been read."""

    X: np.ndarray
    schema: Schema
    source: Source  # of its column names
    keys: np.ndarray | None  # the frame's index
    earlier: np.ndarray | None = None  # the cells of the rows before it, if it added readings


def read_table(
    source: Source, categorical_features: Any, given: Forms | None = None, may_widen: bool = False
) -> Cells:
    """A first table. The columns that have no `given` form get the one that they show."""
    listed = check_categorical(source, categorical_features)
    forms = suited(given or {}, source, listed)
    forms |= chosen(surveys(source, {*listed, *forms}), source)
    schema, read = Schema.of(source, forms, listed, None, may_widen)
    return Cells(schema.cells(source, read), schema, source, _keys(source))


def read_first(
    estimator: Any, X: Any, given: Forms | None = None, may_widen: bool = False
) -> Cells:
    source = X.source if isinstance(X, Cells) else Source(X)
    check_columns(estimator, source, reset=True)
    if isinstance(X, Cells):
        return X
    return read_table(source, estimator.categorical_features, given, may_widen)


def read_later(estimator: Any, X: Any, known: Schema, store: Store, may_widen: bool) -> Cells:
    """More rows, whose levels join those that are `known`. A column can get a new form only if it
    has had no value so far: nothing but gaps, or words such as "?" that say as much."""
    source, earlier = open_queries(estimator, X), None
    listed = check_categorical(source, estimator.categorical_features)
    empty = set(known.main.positions(Kind.EMPTY)) - {*listed, *known.forms}
    silent = {
        f
        for f, form in known.forms.items()
        if may_widen
        and isinstance(form, Text)
        and all(is_no_value(str(level)) for level in known.field(f).levels)
    }
    new = chosen(surveys(source, set(range(known.n_main)) - empty - silent), source)
    reread = {f: new[f] for f in silent & new.keys() if not isinstance(new[f], Text)}
    forms = new | known.forms | reread
    own, read = Schema.of(source, forms, listed, known, may_widen)
    if reread or own.further != known.further:
        known, earlier = known.reformed(store.rows.X, own.forms)
    schema = known.joined(own, source)
    return Cells(schema.cells(source, read), schema, source, _keys(source), earlier)


def open_queries(estimator: Any, X: Any) -> Source:
    check_columns(estimator, source := Source(X), reset=False)
    return source


def _keys(source: Source) -> np.ndarray | None:
    return None if source.index is None else source.keys()

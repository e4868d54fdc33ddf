"""What a table's cells stand for, and how its columns were read, in the user's terms."""

import re

import numpy as np

from parzen._data.columns import Kind, as_objects
from parzen._data.readings.amounts import OTHER_UNITS
from parzen._data.readings.base import MAIN, MARK, UNMARKED
from parzen._data.readings.text import Text
from parzen._data.schema import Schema
from parzen._data.tables import Source

NUMBERED = re.compile(r" (\d+|sine|cosine)$")  # readings that are parts of one
READ_AS = {
    Kind.NUMBER: "number",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.DURATION: "duration",
    Kind.CATEGORY: "levels",
    Kind.ORDERED: "ordered levels",
    Kind.EMPTY: "empty",
}


def values(schema: Schema, X: np.ndarray) -> np.ndarray:
    """By (row, the user's column), as objects. A cell that has a mark is text, such as "<1"."""
    table = np.empty((len(X), schema.n_main), object)
    for f in range(schema.n_main):
        found = schema.readings(X, f)
        table[:, f] = as_objects(found[MAIN])
        if MARK in found:
            marks = as_objects(found[MARK])
            numbers = np.fmin(found[MAIN].cells, found.get(OTHER_UNITS, found[MAIN]).cells)
            for i in np.flatnonzero((marks != UNMARKED) & ~np.isnan(found[MARK].cells)):
                mark, x = marks[i], numbers[i]
                table[i, f] = mark if np.isnan(x) else mark.replace(UNMARKED, f"{x:.15g}")
    return table


def given_values(schema: Schema, source: Source) -> list[np.ndarray]:
    """By column, as they were given, since a new level or a lost mark has no cell."""
    return [as_objects(source.column(f, f in schema.leveled)) for f in range(schema.n_main)]


def descriptions(schema: Schema) -> list[str]:
    """For each of the user's columns, its main reading and then its further ones."""
    found = []
    for f in range(schema.n_main):
        name, form = READ_AS[schema.field(f).kind], schema.forms.get(f)
        if isinstance(form, Text):
            name = "text" if form.spelling else name
        elif form:
            name = form.name
        further = (NUMBERED.sub("", own) for own in (form.further if form else ()))
        found.append(", ".join(dict.fromkeys([name, *further])))
    return found

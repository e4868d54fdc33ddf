"""Chooses each column's form, and reads a table in those forms."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from parzen._data.columns import Column, Kind
from parzen._data.fields import text_among
from parzen._data.readings.amounts import Amounts
from parzen._data.readings.base import (
    LONGEST,
    MAIN,
    MARK,
    Form,
    Readings,
    Survey,
    lost_levels,
)
from parzen._data.readings.calendar import zone_of
from parzen._data.readings.dates import Dates
from parzen._data.readings.durations import Durations
from parzen._data.readings.text import TRUTH, Text, Truths
from parzen._data.tables import Source

Forms = dict[int, Form]  # by position, for each column of text or dates
FORMS: dict[str, type[Form]] = {own.name: own for own in (Truths, Dates, Durations, Amounts, Text)}
MAIN_KINDS = {
    Truths.name: Kind.BOOLEAN,
    Dates.name: Kind.DATE,
    Durations.name: Kind.DURATION,
    Amounts.name: Kind.NUMBER,
    Text.name: Kind.CATEGORY,
}
# For text that comes to a column which held none at fit.
PLAIN = {Kind.BOOLEAN: Truths(), Kind.DATE: Dates(), Kind.DURATION: Durations()}


def surveys(source: Source, skipped: Collection[int]) -> dict[int, Survey]:
    """Of the columns that may need a form."""
    positions = range(source.shape[1]) if source.numbers is None else ()
    columns = {f: source.column(f) for f in positions if f not in skipped}
    return {f: Survey.of(own) for f, own in columns.items() if own.levels or own.kind == Kind.DATE}


def chosen(found: Mapping[int, Survey], source: Source) -> Forms:
    forms = {f: _form(survey, source.name(f)) for f, survey in found.items()}
    return {f: form for f, form in forms.items() if form}


def _form(survey: Survey, name: str) -> Form | None:
    """A categorical type says that its values are levels, whatever they look like."""
    if survey.kinds == {Kind.DATE}:
        return Dates(zone=zone_of(survey.zones))
    if Kind.TEXT not in survey.kinds:
        is_text = survey.kinds == {Kind.CATEGORY} and set(map(type, survey.levels)) == {str}
        return Text() if is_text else None
    if (texts := survey.texts) and all(text.lower() in TRUTH for text in texts):
        return Truths()
    return (
        Dates.chosen(texts, name)
        or Durations.chosen(texts, name)
        or Amounts.chosen(texts, name)
        or Text()
    )


def read_in(forms: Forms, source: Source, may_widen: bool) -> tuple[Forms, dict[int, Readings]]:
    """Each of these columns' readings. If the forms `may_widen`, they gain the further readings
    that these cells need; and if not, what those would hold is left out."""
    forms, readings = dict(forms), {}
    for f, form in forms.items():
        column, name = source.column(f, isinstance(form, Text)), source.name(f)
        found = form.read(column, name)
        if may_widen and (new := [own for own in found if own not in (MAIN, *form.further)]):
            forms[f] = form = replace(form, further=(*form.further, *new))
        is_unheld = MARK in found and MARK not in form.further
        if is_unheld and (lost := lost_levels(found[MAIN], column)):
            warnings.warn(
                f"Column {name} holds {str(lost[0])[:LONGEST]!r}, which is not like the "
                f"{MAIN_KINDS[form.name]} that it is read as. It is taken as a gap.",
                stacklevel=2,
            )
        readings[f] = form.completed(found)
    return forms, readings


def suited(given: Forms, source: Source, listed: Collection[int]) -> Forms:
    """The forms of a given smoothing, once they have been checked against a table."""
    for f, form in given.items():
        if f >= source.shape[1]:
            raise ValueError(f"The readings of sigma do not fit X's {source.shape[1]} features.")
        if f in listed:
            is_suited, found = not form.further, "is in categorical_features"
        else:
            kind, cells, levels, *_ = source.column(f)
            is_suited = bool(levels or kind == MAIN_KINDS[form.name] or np.isnan(cells).all())
            found = f"holds {kind}"
        if not is_suited:
            raise ValueError(f"sigma reads column {source.name(f)} as {form.name}, but it {found}.")
    return {f: form for f, form in given.items() if f not in listed}


def as_fitted(kind: Kind, source: Source, position: int) -> Column:
    """A column that has no form. Any text must say a value of its kind, or that there is none."""
    if not (column := source.column(position)).levels or kind == Kind.EMPTY:
        return column
    main = PLAIN.get(kind, Amounts()).read(column, source.name(position))[MAIN]
    if odd := lost_levels(main, column):
        raise ValueError(
            f"Column {source.name(position)} held {kind} at fit, but now holds text, such as "
            f"{text_among(odd)!r}."
        )
    return main


def save_forms(forms: Forms) -> dict[int, dict[str, Any]]:
    return {f: form.saved() for f, form in forms.items()}


def load_forms(state: Mapping[int, dict[str, Any]] | None) -> Forms:
    return {f: FORMS[own["read_as"]].load(own) for f, own in (state or {}).items()}

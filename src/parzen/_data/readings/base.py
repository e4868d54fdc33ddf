"""What the ways of reading a column share.

A *form* is how a column is written: as amounts with a decimal comma, say. It turns the column into
*readings*, each of which is a column of cells. Every column has its main reading. The default model
adds *further* ones, such as a date's weekday.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar, NamedTuple

import numpy as np

from parzen._data.columns import Column, Kind, factorised, looked_up

MAIN = ""
MARK = "mark"  # what a cell says beside its value, as a level: "<#", "# lb" or "unknown"
UNMARKED = "#"  # in a mark, this stands for the value
NO_VALUE = {"?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "missing"}
NO_VALUE |= {"unknown"}
LONGEST = 80  # characters in a date or an amount. No pattern sees more, so none can take long
GLANCE = 1000  # texts: if a quarter of so many do not have a form, half of them all do not
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

Readings = dict[str, Column]


class Survey(NamedTuple):
    """What a column, or a part of one, shows of its form. The order of the rows plays no part."""

    kinds: frozenset[Kind]
    levels: frozenset[Any]
    zones: frozenset[str | int]  # of its dates: a zone's name, or offsets in seconds

    @classmethod
    def of(cls, column: Column) -> Survey:
        zones: Collection[Any] = ()
        if column.kind == Kind.DATE:
            offsets = np.zeros(1) if column.offsets is None else column.offsets
            offsets = np.unique(offsets[~np.isnan(offsets)]).astype(int).tolist()
            zones = [column.zone] if column.zone else offsets
        if np.isnan(column.cells).all():
            return cls(frozenset(), frozenset(), frozenset())
        return cls(frozenset([column.kind]), frozenset(column.levels), frozenset(zones))

    def joined(self, other: Survey) -> Survey:
        return Survey._make(a | b for a, b in zip(self, other, strict=True))

    @property
    def texts(self) -> list[str]:
        """The levels that may say something, in a fixed order."""
        texts = (str(level).strip() for level in self.levels)
        return sorted({text for text in texts if not is_no_value(text)})


@dataclass(frozen=True, eq=False, kw_only=True)
class Form:
    name: ClassVar[str]

    further: tuple[str, ...] = ()  # the readings in use, after the main one

    def read(self, column: Column, name: str) -> Readings:
        """The main reading, and any other that it would not show and that these cells need."""
        raise NotImplementedError

    def completed(self, found: Readings) -> Readings:
        """With every further reading that is in use."""
        if MARK in self.further and MARK not in found:
            return found | {MARK: Column(Kind.CATEGORY, found[MAIN].cells * 0, (UNMARKED,))}
        return found

    def saved(self) -> dict[str, Any]:
        return {"read_as": self.name} | vars(self)

    @classmethod
    def load(cls, state: dict[str, Any]) -> Form:
        return cls(**{key: state[key] for key in cls.__dataclass_fields__ if key != "name"})


def is_no_value(text: str) -> bool:
    return len(text) < LONGEST and text.strip().lower() in NO_VALUE


def are_most(count: int, texts: Collection[str]) -> bool:
    return 2 * count > len(texts)


def glance(texts: list[str]) -> list[str]:
    return texts[:: len(texts) // GLANCE + 1]


def if_most[Parts](parse: Callable[[str], Parts | None], texts: list[str]) -> dict[str, Parts]:
    """By text, what `parse` makes of it, if it takes most of them. A glance rules out the rest."""
    some = glance(texts)
    if not are_most(2 * sum(parse(text) is not None for text in some), some):
        return {}
    found = {text: parts for text in texts if (parts := parse(text)) is not None}
    return found if are_most(len(found), texts) else {}


def marked(
    column: Column, kind: Kind, values: np.ndarray, marks: Sequence[str | None] = ()
) -> Readings:
    """From each level's value, and perhaps its mark. A level with neither is its own mark. The
    marks are left out if they say nothing."""
    found = {MAIN: Column(kind, looked_up(values, column.cells))}
    marks = [
        mark or (tidied(level) if is_lacking else UNMARKED)
        for level, is_lacking, mark in zip_longest(column.levels, np.isnan(values).tolist(), marks)
    ]
    if set(marks) - {UNMARKED}:
        found[MARK] = relevelled(column, marks)
    return found


def relevelled(column: Column, levels: Sequence[Any]) -> Column:
    """With these in place of its levels. Those that are equal become one."""
    by_level = factorised(Kind.CATEGORY, list(levels))
    return by_level._replace(cells=looked_up(by_level.cells, column.cells))


def tidied(level: Any) -> str:
    """In lower case, with one space between its words."""
    return " ".join(str(level).split()).casefold()


def lost_levels(main: Column, column: Column) -> tuple[Any, ...]:
    """Those of a column that are gaps in its main reading, unless that is what they say."""
    lost = column.cells[np.isnan(main.cells) & ~np.isnan(column.cells)]
    levels = (column.levels[code] for code in np.unique(lost).astype(np.intp))
    return tuple(level for level in levels if not is_no_value(str(level)))

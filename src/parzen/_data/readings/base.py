"""What the ways of reading a column share.

A *form* is how a column is written: as amounts with a decimal comma, say. It turns the column into
*readings*, each of which is a column of cells. Every column has its main reading. The default model
adds *further* ones, such as a date's weekday.
"""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from parzen._data.columns import Column, Kind, factorised, looked_up

MAIN = ""
MARK = "mark"  # what a cell says beside its value, as a level: "<#", "# lb" or "unknown"
UNMARKED = "#"  # in a mark, this stands for the value
NO_VALUE = {"?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "missing"}
NO_VALUE |= {"unknown"}
LONGEST = 80  # characters in a date or an amount. No pattern sees more, so none can take long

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

    def pruned(self, main: Column) -> Form:
        """Less any word that the rows of this main reading lack."""
        return self

    def saved(self) -> dict[str, Any]:
        return {"read_as": self.name} | vars(self)

    @classmethod
    def load(cls, state: dict[str, Any]) -> Form:
        return cls(**{key: state[key] for key in cls.__dataclass_fields__ if key != "name"})


def is_no_value(text: str) -> bool:
    return len(text) < LONGEST and text.strip().lower() in NO_VALUE


def are_most(count: int, texts: Collection[str]) -> bool:
    return 2 * count > len(texts)


def marked(column: Column, kind: Kind, values: list[float], marks: list[str]) -> Readings:
    """From each level's value and mark. The marks are left out if they say nothing."""
    found = {MAIN: Column(kind, looked_up(np.array(values, np.float64), column.cells))}
    if set(marks) - {UNMARKED}:
        by_level = factorised(Kind.CATEGORY, marks)
        found[MARK] = by_level._replace(cells=looked_up(by_level.cells, column.cells))
    return found


def as_mark(level: Any) -> str:
    """Of a cell that has no value."""
    return " ".join(str(level).split()).casefold()


def point_out_losses(found: Readings, column: Column, name: str, noun: str) -> None:
    """Warn of text that has become a gap, unless that is what it says."""
    lost = column.cells[np.isnan(found[MAIN].cells) & ~np.isnan(column.cells)]
    for code in np.unique(lost).astype(np.intp):
        if not is_no_value(text := str(column.levels[code])):
            warnings.warn(
                f"Column {name} holds {text[:LONGEST]!r}, which is not like the {noun} that it is "
                f"read as. It is taken as a gap.",
                stacklevel=2,
            )
            return

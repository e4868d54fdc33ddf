"""What one fitted column holds, and how a later column is matched to it."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from parzen._data.columns import Column, Kind, looked_up

UNSEEN = -1.0  # the cell of a query's level that no training row has
LEVELS = (Kind.TEXT, Kind.CATEGORY, Kind.ORDERED)


@dataclass(frozen=True, eq=False)
class Field:
    kind: Kind
    levels: dict[Any, float] = field(default_factory=dict)  # the cell of each

    @classmethod
    def of(cls, column: Column) -> Field:
        if column.kind in LEVELS:
            return cls(
                column.kind, {level: float(cell) for cell, level in enumerate(column.levels)}
            )
        return cls(Kind.EMPTY if np.isnan(column.cells).all() else column.kind)

    def joined(self, other: Field, name: str, folds: bool = False) -> Field:
        """With the levels of another part of the same column. If the model `folds` case and spaces,
        a new spelling of a known level is no cause for a warning."""
        if other.kind == Kind.EMPTY or self.kind == Kind.EMPTY:
            return other if self.kind == Kind.EMPTY else self
        if self.kind not in LEVELS:
            self._check_kind(other.kind, tuple(other.levels), name)
            return self if self.kind == other.kind else NUMBERS
        if not (new := self._new(tuple(other.levels), name, folds)):
            return self
        if self.kind != Kind.ORDERED:
            cells = np.arange(len(new), dtype=float) + len(self.levels)
            wider = Field(self.kind, self.levels | dict(zip(new, cells.tolist(), strict=True)))
            wider.__dict__["_by_spelling"] = _spellings(new, self._by_spelling)  # dear to make anew
            return wider
        ranks = self._ranks(other.kind, tuple(other.levels))
        if np.isnan(ranks).any():
            raise ValueError(
                f"Column {name} is ordered, but nothing says where its new level {new[0]!r} goes. "
                f"Give it as an ordered categorical that also lists the known levels."
            )
        return Field(self.kind, self.levels | dict(zip(other.levels, ranks.tolist(), strict=True)))

    def cells(self, column: Column, name: str, folds: bool = False) -> np.ndarray:
        """A column's values as this field's cells. If it `folds`, a new spelling is taken for the
        known level that differs from it only in case or spaces, provided that there is just one."""
        if self.kind == Kind.EMPTY or np.isnan(column.cells).all():
            return np.full(len(column.cells), np.nan)
        if self.kind not in LEVELS:
            self._check_kind(column.kind, column.levels, name)
            return column.cells
        new = self._new(column.levels, name, folds)
        if self.kind == Kind.ORDERED:
            ranks = self._ranks(column.kind, column.levels)
            for place in np.flatnonzero(np.isnan(ranks))[:1]:
                warnings.warn(
                    f"Column {name} is ordered, but nothing says where {column.levels[place]!r} "
                    f"goes. It is taken as a gap.",
                    stacklevel=2,
                )
            return looked_up(ranks, column.cells)
        alike = {level: self._by_spelling.get(folded(level), ()) for level in new if folds}
        taken = {level: self.levels[own[0]] for level, own in alike.items() if len(own) == 1}
        codes = [self.levels.get(level, taken.get(level, UNSEEN)) for level in column.levels]
        return looked_up(np.array(codes), column.cells)

    def column(self, cells: np.ndarray) -> Column:
        """The inverse of `cells`."""
        if self.kind not in LEVELS:
            return Column(Kind.NUMBER if self.kind == Kind.EMPTY else self.kind, cells)
        levels = sorted(self.levels, key=self.levels.__getitem__)
        places = np.searchsorted(sorted(self.levels.values()), cells)
        return Column(self.kind, np.where(np.isnan(cells), np.nan, places), tuple(levels))

    def recoded(self, cells: np.ndarray) -> tuple[Field, np.ndarray]:
        """With only the levels in use, coded from 0; and the same cells in those codes."""
        used = np.unique(cells[~np.isnan(cells)]).astype(np.intp)
        levels, codes = list(self.levels), np.full(len(self.levels), np.nan)
        codes[used] = np.arange(len(used))
        kept = {levels[old]: float(new) for new, old in enumerate(used.tolist())}
        return Field(self.kind, kept), looked_up(codes, cells)

    def _check_kind(self, kind: Kind, levels: tuple[Any, ...], name: str) -> None:
        numeric = {Kind.NUMBER, Kind.BOOLEAN}
        if kind != self.kind and not {kind, self.kind} <= numeric:
            example = f", such as {text_among(levels)!r}" if levels else ""
            found = Kind.TEXT if kind in LEVELS else kind
            raise ValueError(
                f"Column {name} held {self.kind} at fit, but now holds {found}{example}."
            )

    def _new(self, levels: tuple[Any, ...], name: str, folds: bool) -> list[Any]:
        """Those that are not known. Any that look like a known one are pointed out."""
        new = [level for level in levels if level not in self.levels]
        for level in new:
            known = None if folds else self._by_spelling.get(folded(level), [None])[0]
            if self.levels and isinstance(level, str) not in self._are_text:
                example = next(iter(self.levels)) if known is None else known
                raise ValueError(
                    f"Column {name} held levels such as {example!r} at fit, but now holds "
                    f"{level!r}. One is text and the other is not, so they can never match."
                )
            if known is not None:
                warnings.warn(
                    f"Column {name} holds {level!r}, which differs from the known level {known!r} "
                    f"only in case or spaces. It is taken as a new level.",
                    stacklevel=2,
                )
                break
        return new

    @cached_property
    def _by_spelling(self) -> dict[str, tuple[Any, ...]]:
        return _spellings(self.levels, {})

    @property
    def n_folded(self) -> int:
        """How many levels there are, once case and spaces are ignored."""
        return len(self._by_spelling)

    @cached_property
    def _are_text(self) -> set[bool]:
        return {issubclass(kind, str) for kind in set(map(type, self.levels))}

    def _ranks(self, kind: Kind, levels: tuple[Any, ...]) -> np.ndarray:
        """A new level lies between the known ones that its own column's order puts around it."""
        ranks = np.array([self.levels.get(level, np.nan) for level in levels])
        known, places = np.flatnonzero(~np.isnan(ranks)), np.arange(len(levels))
        if kind != Kind.ORDERED or not len(known) or (np.diff(ranks[known]) < 0).any():
            return ranks
        beyond = places - places.clip(known[0], known[-1])
        return np.interp(places, known, ranks[known]) + beyond


NUMBERS = Field(Kind.NUMBER)


def text_among(levels: tuple[Any, ...]) -> Any:
    """The first level that is not even a number's text, or else the first."""
    for level in levels:
        try:
            float(level)
        except TypeError, ValueError:
            return level
    return levels[0]


def _spellings(
    levels: Iterable[Any], known: dict[str, tuple[Any, ...]]
) -> dict[str, tuple[Any, ...]]:
    """By folded level, the first and the last that fold to it."""
    spellings = dict(known)
    for level in levels:
        key = folded(level)
        spellings[key] = (*spellings.get(key, ())[:1], level)
    return spellings


def folded(level: Any) -> str:
    return "".join(str(level).split()).casefold()

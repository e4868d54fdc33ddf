"""Text that is neither dates nor amounts: truth values, or levels and their spelling."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen._data.columns import Column, Kind, looked_up
from parzen._data.fields import folded
from parzen._data.readings.base import MAIN, Form, Readings, marked, relevelled, tidied
from parzen._data.readings.spelling import Spelling

TRUTH = {"false": 0.0, "true": 1.0}
FOLDED = "folded"  # the reading in which case and spaces make no difference
SPELLING = "spelling"  # with a number, those of `Spelling`


@dataclass(frozen=True, eq=False, kw_only=True)
class Truths(Form):
    name = "boolean"

    def read(self, column: Column, name: str) -> Readings:
        truths = [TRUTH.get(tidied(level), np.nan) for level in column.levels]
        return marked(column, Kind.BOOLEAN, np.array(truths)) if truths else {MAIN: column}


@dataclass(frozen=True, eq=False, kw_only=True)
class Text(Form):
    name = "text"

    is_lenient: bool = False  # whether a query's new spelling is the level that it folds to
    spelling: Spelling | None = None
    has_gaps: bool = False  # if so a gap is spelled as no text is; and if not, it is unknown

    def read(self, column: Column, name: str) -> Readings:
        return {MAIN: column._replace(kind=Kind.CATEGORY)}

    def completed(self, found: Readings) -> Readings:
        main, found = found[MAIN], dict(found)
        if FOLDED in self.further:
            found[FOLDED] = relevelled(main, [folded(level) for level in main.levels])
        if self.spelling:
            table = self.spelling([tidied(level) for level in main.levels])
            numbers = looked_up(table, main.cells, 0 if self.has_gaps else np.nan)
            found |= {f"{SPELLING} {i}": Column(Kind.NUMBER, x) for i, x in enumerate(numbers.T)}
        return found

    def pruned(self, levels: Iterable[Any], keeps_grams: bool = False) -> Text:
        """With no text in its spelling that these levels lack, and perhaps no such n-gram."""
        if not self.spelling:
            return self
        spelling = self.spelling.knowing(texts := [tidied(level) for level in levels])
        return replace(self, spelling=spelling if keeps_grams else spelling.pruned(texts))

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"spelling": self.spelling and vars(self.spelling)}

    @classmethod
    def load(cls, state: dict[str, Any]) -> Form:
        spelling = state["spelling"] and Spelling(**state["spelling"])
        return super().load(state | {"spelling": spelling})
